//! Has the model write a script that shows a reported bug, which then verifies the fix like a test.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use kairo_index::language::Language;
use kairo_models::model::{Model, Request, SamplingOptions};
use kairo_protocol::Level;
use kairo_protocol::message::Message;
use kairo_text::fence::{find_blocks, wrap_in_fence};

use super::Baseline;
use super::output::{extract_error_message, extract_locations};
use super::run::{Phase, TestOutcome, run_tests};
use crate::edits_protocol::EditsProtocol;
use crate::model_middleware::ModelMiddleware;
use crate::task::request_reply;
use crate::{Transcript, Turn, TurnError, prompts};

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_SCRIPT_TOKENS: u32 = 400;

impl Baseline {
    /// `message` is the task with its code, and `path` is the file that it is about. Returns text for the prompt if the
    /// script fails because of that code.
    pub(crate) async fn record_reproduction(
        &self,
        turn: &Arc<Turn>,
        model: &Arc<dyn Model>,
        transcript: &Transcript,
        (message, path): (&str, &str),
    ) -> Result<Option<String>, TurnError> {
        let (language, interpreter) = match Language::from_path(Path::new(path)) {
            Some(Language::Python) if cfg!(unix) => ("Python", "python3 -c"),
            Some(Language::JavaScript) if cfg!(unix) => ("Node.js", "node -e"),
            _ => return Ok(None),
        };
        let instruction = prompts::render_template(prompts::REPRODUCE, &[("language", language), ("path", path)]);
        let message = Arc::new(Message::user(format!("{message}\n\n{instruction}")));
        let request = Request {
            messages: transcript.messages().iter().cloned().chain([message]).collect(),
            options: SamplingOptions {
                max_tokens: Some(MAX_SCRIPT_TOKENS),
                thinking: Some(false),
                ..SamplingOptions::default()
            },
            ..Request::default()
        };
        let reply = request_reply(turn, &*EditsProtocol.wrap_model(model.clone()), request).await?;
        let script = find_blocks(&reply, "").ok().and_then(|blocks| blocks.into_iter().next()).map(|block| block.code);
        let Some((script, quoted)) = script.as_ref().and_then(|script| Some((script, shlex::try_quote(script).ok()?)))
        else {
            return Ok(None);
        };
        let run = run_tests(turn, &format!("{interpreter} {quoted}"), TIMEOUT, Phase::BeforeChanges).await?;
        // A script that cannot even import the code fails too, and would never pass.
        let failure = extract_error_message(&run.output).unwrap_or_default();
        let reaches_code = extract_locations(&run.output).iter().any(|(location, _)| location.ends_with(path));
        if !matches!(run.outcome, TestOutcome::Failed(_)) || !failure.starts_with("AssertionError") && !reaches_code {
            turn.notify(Level::Info, "The model's script does not show the bug, so it is not used.");
            return Ok(None);
        }
        *self.reproduction.lock() = Some(run);
        let values = [("script", &*wrap_in_fence("", script.trim_end())), ("failure", &failure)];
        Ok(Some(prompts::render_template(prompts::REPRODUCTION, &values)))
    }
}
