//! Decides whether a message asks for an answer or for a change, by one short question to the model.
//!
//! The question follows the thread's own messages, so the server's cached prefix holds, and it is never saved.

use std::sync::Arc;

use futures::{StreamExt, future};
use kairo_config::Protocol;
use kairo_models::model::{Chunk, Model, Reply, Request, SamplingOptions};
use kairo_models::tool_call_parser::{ToolCallParserContext, parse_reply_stream};
use kairo_protocol::EventKind;
use kairo_protocol::message::Message;
use kairo_text::truncate_middle;
use serde_json::json;

use super::TaskState;
use crate::edits_protocol::EditsProtocol;
use crate::model_middleware::ModelMiddleware;
use crate::pipeline::Step;
use crate::{Transcript, Turn, TurnError, prompts};

/// One example a line: its label, a tab, and the message.
const EXAMPLES: &str = include_str!("intent_examples.tsv");
const MAX_MESSAGE_BYTES: usize = 800;
const MAX_LABEL_TOKENS: u32 = 4;
const QUESTION_MARKS: [char; 5] = ['?', '？', '¿', '؟', '՞'];
/// For a question that was typed without its mark. A match can only prevent a change; the model labels the rest.
const INTERROGATIVES: &str =
    "how why what which wie warum was welche cómo qué pourquoi как почему что 如何 怎么 怎样 为什么";
/// Only a hint to run the tests early: the model's answer decides what the task is.
const TEST_STEMS: [&str; 9] = ["test", "specs", "prueba", "тест", "测试", "測試", "テスト", "테스트", "اختبار"];
/// For a model that gives no usable answer.
const CHANGE_VERBS: &str = "add change create delete fix implement make modify refactor remove rename replace update";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    /// No file needs to change.
    Answer,
    Change,
    /// A change that repairs a bug or a failing test.
    Fix,
}

const LABELS: [(&str, Intent); 3] =
    [("answer", Intent::Answer), ("change code", Intent::Change), ("fix a bug", Intent::Fix)];

pub(crate) fn mentions_tests(text: &str) -> bool {
    let text = text.to_lowercase();
    let starts_word = |index: usize| !text[..index].ends_with(|previous: char| previous.is_ascii_alphabetic());
    TEST_STEMS
        .iter()
        .chain(&["pytest", "unittest"])
        .any(|stem| text.match_indices(stem).any(|(index, _)| !stem.is_ascii() || starts_word(index)))
}

fn is_question(text: &str) -> bool {
    let text = text.trim_start().to_lowercase();
    let starts_text = |word: &str| {
        text.strip_prefix(word)
            .is_some_and(|rest| word.starts_with(|first| first > '\u{2E80}') || rest.starts_with([' ', '\'']))
    };
    has_question_mark(&text) || INTERROGATIVES.split(' ').any(starts_text)
}

/// A question mark inside code, as in `a?.b`, does not count.
fn has_question_mark(text: &str) -> bool {
    let ends_sentence = |prose: &str, index: usize, mark: &str| {
        mark != "?"
            || !prose[index + 1..].starts_with(|next: char| next.is_ascii_alphanumeric() || ".?;".contains(next))
    };
    text.split('`')
        .step_by(2)
        .any(|prose| prose.match_indices(QUESTION_MARKS).any(|(index, mark)| ends_sentence(prose, index, mark)))
}

/// A small model follows examples far better than definitions.
pub(crate) async fn classify_by_examples(
    turn: &Turn,
    model: &Arc<dyn Model>,
    transcript: &Transcript,
    text: &str,
) -> Result<Intent, TurnError> {
    // Such a model takes a question about a fix for a request, so it does not get to decide.
    if is_question(text) {
        return Ok(Intent::Answer);
    }
    let build_question = |text: &str| render_question(prompts::INTENT_QUESTION, text);
    let examples = EXAMPLES.lines().filter_map(|line| line.split_once('\t'));
    let turns =
        examples.flat_map(|(label, message)| [Message::user(build_question(message)), Message::assistant(label)]);
    let turns = [Message::user(prompts::INTENT_INSTRUCTION)]
        .into_iter()
        .chain(turns)
        .chain([Message::user(build_question(text))]);
    let request = Request {
        messages: transcript.messages().iter().cloned().chain(turns.map(Arc::new)).collect(),
        options: SamplingOptions {
            max_tokens: Some(MAX_LABEL_TOKENS),
            temperature: Some(0.0),
            thinking: Some(false),
            ..SamplingOptions::default()
        },
        ..Request::default()
    };
    let reply = request_reply(turn, &*EditsProtocol.wrap_model(model.clone()), request).await?;
    Ok(parse_intent(reply.trim(), text))
}

impl TaskState {
    /// Asks at most once for each message, and only when a decision depends on it.
    pub(crate) async fn get_intent(&self, turn: &Turn, step: &Step<'_>) -> Result<Intent, TurnError> {
        let task = self.get();
        if let Some(intent) = task.intent {
            return Ok(intent);
        }
        // A model with tools makes the edits that a question calls for by itself.
        let intent = if is_question(&task.text) && !mentions_tests(&task.text) {
            Intent::Answer
        } else {
            let question = render_question(prompts::INTENT_DEFINITIONS, &task.text);
            parse_intent(&request_choice(turn, step, question, &LABELS.map(|(label, _)| label)).await?, &task.text)
        };
        self.task.lock().intent = Some(intent);
        Ok(intent)
    }

    /// Whether the message asks for `name` to be gone, which the reply alone does not show.
    pub(crate) async fn confirm_deletion(&self, turn: &Turn, step: &Step<'_>, name: &str) -> Result<bool, TurnError> {
        let message = truncate_middle(self.get().text.trim(), MAX_MESSAGE_BYTES);
        let question = prompts::render_template(prompts::DELETION_QUESTION, &[("message", &message), ("name", name)]);
        Ok(request_choice(turn, step, question, &["keep", "delete"]).await? == "delete")
    }
}

fn render_question(template: &str, text: &str) -> String {
    prompts::render_template(template, &[("message", &truncate_middle(text.trim(), MAX_MESSAGE_BYTES))])
}

fn parse_intent(reply: &str, text: &str) -> Intent {
    let reply = reply.to_lowercase();
    let label =
        LABELS.into_iter().find(|(label, _)| label.split(' ').next().is_some_and(|word| reply.starts_with(word)));
    let starts_with_verb = || {
        text.split_whitespace()
            .next()
            .is_some_and(|first| CHANGE_VERBS.split(' ').any(|verb| verb.eq_ignore_ascii_case(first)))
    };
    match label {
        Some((_, intent)) => intent,
        None if is_question(text) || !starts_with_verb() => Intent::Answer,
        None if mentions_tests(text) => Intent::Fix,
        None => Intent::Change,
    }
}

/// Empty if the model gives none of `choices`.
async fn request_choice(turn: &Turn, step: &Step<'_>, question: String, choices: &[&str]) -> Result<String, TurnError> {
    let mut request = step.build_request();
    request.messages.push(Arc::new(Message::user(question)));
    // A cloud provider drops its prompt cache when this setting changes.
    if step.model.is_local() {
        request.options.thinking = Some(false);
    }
    request.options.temperature = (step.get_protocol() == Protocol::Edits).then_some(0.0);
    request.schema = Some(json!({
        "type": "object",
        "properties": {"choice": {"type": "string", "enum": choices}},
        "required": ["choice"],
        "additionalProperties": false,
    }));
    let reply = request_reply(turn, &*step.model, request).await?;
    let choice = choices.iter().copied().find(|choice| reply.contains(&format!("\"{choice}\"")));
    Ok(choice.unwrap_or_default().to_owned())
}

/// Empty if the request fails. It is not retried, because the task does not depend on it.
pub(crate) async fn request_reply(turn: &Turn, model: &dyn Model, request: Request) -> Result<String, TurnError> {
    let stream = model.stream(request).take_while(|chunk| future::ready(!matches!(chunk, Ok(Chunk::Retry { .. }))));
    let reply = turn
        .run_until_cancelled(Reply::collect(parse_reply_stream(stream.boxed(), ToolCallParserContext::default())))
        .await?
        .unwrap_or_default();
    if let Some(usage) = reply.usage {
        turn.emit(EventKind::Usage { usage, window: model.capabilities().window });
    }
    Ok(reply.message.text)
}
