//! The tick model's decision. The model has no tools: it can only sleep, nudge, or draft a comment.

use anyhow::Result;
use kairo_protocol::watch::{Draft, Nudge, NudgeSource, PullRequest};
use kairo_store::{to_single_line, truncate_with_ellipsis};
use kairo_text::secrets::Masker;
use serde::Deserialize;
use serde_json::{Value, json};

use super::model_client::BackgroundRequestError;
use super::tick::Trigger;
use crate::Watcher;
use crate::snapshot::{Repository, Snapshot, WHOLE_PROJECT};
use crate::state::{Component, PendingNudge, Subject, WatchState, compute_short_hash};

const INSTRUCTIONS: &str = include_str!("../prompts/tick.md");
const MAX_MESSAGE_CHARS: usize = 600;
const RECALL_BYTES: usize = 600;

#[derive(Deserialize)]
struct Decision {
    action: Action,
    #[serde(default)]
    about: String,
    #[serde(default)]
    message: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Action {
    Sleep,
    Nudge,
    Comment,
}

fn build_schema(names: &[String]) -> Value {
    json!({
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ["sleep", "nudge", "comment"]},
            "about": {"type": "string", "enum": names},
            "message": {"type": "string", "maxLength": MAX_MESSAGE_CHARS},
        },
        "required": ["action", "about", "message"],
        "additionalProperties": false,
    })
}

impl Watcher {
    /// Queries the model if the snapshot changed. Returns a description of the outcome, and the nudge if any.
    pub(crate) async fn query_tick_model(
        &self,
        trigger: Trigger,
        started: i64,
        repository: &Repository,
    ) -> Result<(String, Option<Nudge>)> {
        let state = self.read_state().await?;
        let snapshot = Snapshot::new(repository, &state);
        let digest = snapshot.compute_digest(&state);
        // The first tick has no previous digest. Existing commits alone are sent only for `Trigger::Request`.
        let is_trivial = snapshot.is_idle() && (trigger != Trigger::Request || repository.commits.is_empty());
        if state.answered.as_ref().map_or(is_trivial, |answered| *answered == digest) {
            self.update_state(|state| state.answered = Some(digest)).await?;
            return Ok(("not asked, since nothing changed".to_owned(), None));
        }
        let masker = self.refresh_masker().await?;
        let result = self.request_decision(trigger, &snapshot, &masker).await;
        let pulls = snapshot.pulls.to_vec();
        let held = self.setup().settings.auto_comment;
        self.update_state(move |state| {
            if let Err(busy @ BackgroundRequestError::ServerBusy) = result {
                return (format!("put off, since {busy}"), None);
            }
            state.asked_at = Some(started);
            let problem = result.as_ref().err().map(|error| format!("the tick's model request failed: {error}"));
            state.set_problem(Component::Model, problem);
            // Retry after a server failure or timeout, but not after an invalid reply, which would recur.
            if !matches!(result, Err(BackgroundRequestError::Failed(_) | BackgroundRequestError::TimedOut)) {
                state.answered = Some(digest);
                state.unseen_by_model.clear();
            }
            match result {
                Ok(decision) => decision.apply_to_state(state, &pulls, held),
                Err(_) => ("no answer".to_owned(), None),
            }
        })
        .await
    }

    /// The returned `message` is masked, and `about` is one of the snapshot's names.
    async fn request_decision(
        &self,
        trigger: Trigger,
        snapshot: &Snapshot<'_>,
        masker: &Masker,
    ) -> Result<Decision, BackgroundRequestError> {
        let client = self.create_model_client("tick", trigger == Trigger::Request).await?;
        // Prompt injection in a pull request could leak recalled facts through an unreviewed comment.
        let may_leak = self.setup().settings.auto_comment && !snapshot.pulls.is_empty();
        let facts = if may_leak {
            Ok(Vec::new())
        } else {
            self.shared.memory.recall(&snapshot.build_recall_query(), RECALL_BYTES)
        };
        let description = snapshot.describe(&facts.unwrap_or_default(), masker, client.get_input_byte_budget());
        let decision: Decision =
            client.request_json(INSTRUCTIONS, description.text, build_schema(&description.names)).await?;
        let raw_subject = decision.about.trim();
        let about = description
            .names
            .into_iter()
            .find(|name| name == raw_subject || name.strip_prefix('#') == Some(raw_subject));
        Ok(Decision {
            about: about.unwrap_or_else(|| WHOLE_PROJECT.to_owned()),
            message: truncate_with_ellipsis(&to_single_line(&masker.mask(&decision.message)), MAX_MESSAGE_CHARS * 3),
            action: decision.action,
        })
    }
}

impl Decision {
    fn apply_to_state(self, state: &mut WatchState, pulls: &[PullRequest], held: bool) -> (String, Option<Nudge>) {
        let Self { action, about, message } = self;
        if action == Action::Sleep || message.is_empty() {
            return ("nothing to say".to_owned(), None);
        }
        let pull = pulls.iter().find(|pull| about == format!("#{}", pull.number));
        let commented = pull.filter(|_| action == Action::Comment);
        let subject = commented.map_or_else(|| Subject::Named(about.clone()), |pull| Subject::Comment(pull.number));
        if !state.mark_reported(&subject) {
            return (format!("spoke of {about} again, which is not repeated today"), None);
        }
        let url = pull.map(|pull| pull.url.clone());
        let pending_nudge = match commented {
            Some(pull) => {
                let text = format!("Drafted a comment for pull request {about}: {message}");
                let id = compute_short_hash(&format!("{about} {message}"));
                state.drafts.retain(|draft| draft.pull != pull.number);
                state.drafts.push(Draft { id, pull: pull.number, head: pull.head.clone(), body: message, held });
                PendingNudge { subject, text, task: None, url }
            }
            None => {
                let is_named = about == WHOLE_PROJECT || message.contains(&about);
                let text = if is_named { message } else { format!("{about}: {message}") };
                PendingNudge { subject, task: pull.is_none().then(|| text.clone()), text, url }
            }
        };
        (format!("spoke of {about}"), Some(state.add_nudge(NudgeSource::Model, pending_nudge)))
    }
}
