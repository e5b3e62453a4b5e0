//! Offers to download a model when Ollama lacks the one that a task needs.

use std::io::{self, IsTerminal};

use console::Term;
use futures::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use kairo_models::model::{ModelCatalog, ModelErrorKind, PullOffer};

const PROGRESS_BAR_TEMPLATE: &str = "{msg:24!} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}";

/// Returns `Ok` for any other model error and for a declined download; the caller reports those later. A download of
/// several gigabytes requires interactive confirmation, so `--yes` does not start it.
pub async fn offer_missing_model(catalog: &dyn ModelCatalog) -> anyhow::Result<()> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(());
    }
    let is_missing = catalog.resolve_model(None).await.is_err_and(|error| error.kind == ModelErrorKind::MissingModel);
    match catalog.get_pull_offer(None).filter(|_| is_missing) {
        Some(offer) if confirm_download(&offer)? => pull_model(catalog, &offer.model).await,
        _ => Ok(()),
    }
}

fn confirm_download(PullOffer { model, gigabytes }: &PullOffer) -> io::Result<bool> {
    let question = match gigabytes {
        Some(size) => format!("Ollama has no local chat model. Download {model} (about {size} GB)? [Y/n] "),
        None => format!("Ollama does not have {model}. Download it? [Y/n] "),
    };
    Term::stderr().write_str(&question)?;
    let mut answer = String::new();
    let has_answered = io::stdin().read_line(&mut answer)? > 0;
    Ok(has_answered && matches!(answer.trim().to_lowercase().as_str(), "" | "y" | "yes"))
}

async fn pull_model(catalog: &dyn ModelCatalog, model: &str) -> anyhow::Result<()> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(PROGRESS_BAR_TEMPLATE)?);
    let mut updates = catalog.pull(model);
    while let Some(progress) = updates.next().await.transpose()? {
        // A bar whose length is 0 is drawn full.
        if progress.total_bytes > 0 {
            bar.set_length(progress.total_bytes);
        }
        bar.set_position(progress.completed_bytes);
        bar.set_message(progress.status);
    }
    bar.finish_and_clear();
    Ok(Term::stderr().write_line(&format!("Downloaded {model}."))?)
}
