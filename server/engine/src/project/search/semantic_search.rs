//! Ranks files by embedding similarity to a query.
//!
//! Files are embedded only during searches, for `TIME_PER_SEARCH` each, so the model gets no background load.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use kairo_index::embedding::{MAX_SUMMARY_BYTES, PendingFile, VectorStore};
use kairo_index::{Query, Scope};
use kairo_workspace::run_blocking;

use super::{IndexView, SearchRequest};

const TIME_PER_SEARCH: Duration = Duration::from_secs(3);
/// Long enough for a server to load the model.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const TEXTS_PER_REQUEST: usize = 16;
/// The number of top lexical matches that are embedded first.
const PRIORITY_FILE_COUNT: usize = 30;

/// Sets [`Query::similar`], and returns the number of files that still lack vectors.
pub(super) async fn add_similar_files(
    view: &Arc<IndexView>,
    model: &str,
    query: &mut Query,
    request: &SearchRequest,
) -> anyhow::Result<usize> {
    // Mask before truncating, since a truncated secret would not be detected.
    let mut text = view.index_filter.masker.mask(request.query.trim()).into_owned();
    text.truncate(text.floor_char_boundary(MAX_SUMMARY_BYTES));
    let query_vector = embed_texts(view, model, vec![text.clone()]).await?.pop().unwrap_or_default();
    let (deadline, dimensions) = (Instant::now() + TIME_PER_SEARCH, query_vector.len());
    let mut missing = with_vectors(view, model, move |view, vectors| {
        let lexical_hits = view.snapshot.search(&Query::new(&text), &Scope::default(), PRIORITY_FILE_COUNT);
        let mut missing = vectors.find_missing_files(&view.snapshot, dimensions);
        missing.sort_by_cached_key(|name| !lexical_hits.iter().any(|hit| hit.path == *name));
        VecDeque::from(missing)
    })
    .await;
    while !missing.is_empty() {
        let drafts;
        (drafts, missing) =
            with_vectors(view, model, move |view, vectors| (take_next_batch(view, vectors, &mut missing), missing))
                .await;
        let embeddings =
            embed_texts(view, model, drafts.iter().flat_map(|draft| draft.texts.clone()).collect()).await?;
        ensure!(
            embeddings.iter().all(|vector| vector.len() == dimensions),
            "{model} returned vectors of different dimensions"
        );
        with_vectors(view, model, |_, vectors| vectors.insert(drafts, embeddings)).await;
        if Instant::now() > deadline {
            break;
        }
    }
    let scope = request.scope.clone();
    let nearest = move |_: &IndexView, vectors: &mut VectorStore| {
        vectors.save().map(|()| vectors.find_nearest(&query_vector, &scope))
    };
    query.similar = with_vectors(view, model, nearest).await.context("cannot store the vectors")?;
    Ok(missing.len())
}

fn take_next_batch(view: &IndexView, vectors: &VectorStore, missing: &mut VecDeque<String>) -> Vec<PendingFile> {
    let (mut drafts, mut texts) = (Vec::new(), 0);
    while texts < TEXTS_PER_REQUEST
        && let Some(name) = missing.pop_front()
    {
        let draft = vectors.prepare_file(&view.snapshot, &name, &view.read_masked_text(&name).unwrap_or_default());
        texts += draft.texts.len();
        drafts.push(draft);
    }
    drafts
}

async fn embed_texts(view: &IndexView, model: &str, texts: Vec<String>) -> anyhow::Result<Vec<Vec<f32>>> {
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let response = tokio::time::timeout(REQUEST_TIMEOUT, view.project.catalog().embed(model, texts)).await;
    Ok(response.ok().with_context(|| format!("{model} gave no answer in {} s", REQUEST_TIMEOUT.as_secs()))??)
}

async fn with_vectors<T: Send + 'static>(
    view: &Arc<IndexView>,
    model: &str,
    operation: impl FnOnce(&IndexView, &mut VectorStore) -> T + Send + 'static,
) -> T {
    let (view, model) = (view.clone(), model.to_owned());
    run_blocking(move || {
        let mut vectors = view.project.0.search.vectors.lock();
        operation(&view, vectors.get_or_insert_with(|| VectorStore::load(view.project.project_state(), &model)))
    })
    .await
}
