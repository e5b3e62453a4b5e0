//! In review mode, asks the user to approve each edit before it is applied.

use anyhow::bail;
use kairo_protocol::{Answer, Mode, Question, QuestionKind};
use kairo_text::change::{ChangeSet, build_file_diff};

use super::ToolContext;

/// The removed and the inserted text of each change.
type Hunk = Vec<(String, String)>;

/// The review state of one edit, retained across write attempts.
#[derive(Default)]
pub(super) struct Review {
    /// The hunks that the user reviewed, and the answer.
    previous_answer: Option<(Vec<Hunk>, Answer)>,
    /// The accepted and total hunk counts, if the user rejected some hunks.
    pub partial_acceptance: Option<(usize, usize)>,
}

impl Review {
    /// Returns `before` with the accepted hunks applied. Asks again only if the hunks have changed.
    pub async fn apply_accepted_hunks(
        &mut self,
        context: &ToolContext,
        name: &str,
        before: Option<&str>,
        after: String,
    ) -> anyhow::Result<String> {
        if context.turn.mode() != Mode::Review || before == Some(&after) {
            return Ok(after);
        }
        let changes = ChangeSet::between(before.unwrap_or_default(), &after);
        let texts = changes.hunks().map(|hunk| hunk.iter().map(|c| (c.removed.clone(), c.inserted.clone())).collect());
        let hunks: Vec<_> = texts.collect();
        let answer = match self.previous_answer.take() {
            Some((reviewed, answer)) if reviewed == hunks => answer,
            _ => {
                let text =
                    if before.is_some() { format!("Make this edit to {name}?") } else { format!("Create {name}?") };
                let diff = Some(build_file_diff(name, before, Some(&after)));
                context.turn.ask_user(Question { diff, ..Question::new(QuestionKind::ReviewEdit, text) }).await
            }
        };
        let hunk_count = hunks.len();
        let is_accepted =
            |hunk: u32| answer.is_approval() || matches!(&answer, Answer::Hunks(accepted) if accepted.contains(&hunk));
        let accepted = (0..hunk_count as u32).filter(|hunk| is_accepted(*hunk)).count();
        let text = changes.select(is_accepted).apply(before.unwrap_or_default());
        let Some(text) = text.filter(|_| accepted > 0 || answer.is_approval()) else {
            bail!("The user rejected this edit, so {name} is unchanged. Do not send it again.");
        };
        self.partial_acceptance = (accepted < hunk_count).then_some((accepted, hunk_count));
        self.previous_answer = Some((hunks, answer));
        Ok(text)
    }
}
