//! Presents a question as code actions, and also as a dialog if the editor supports one.

use std::sync::Arc;

use kairo_protocol::sidecar::command;
use kairo_protocol::{Answer, Question, QuestionKind};
use serde_json::json;
use tower_lsp_server::ls_types::{CodeAction, CodeActionKind, MessageActionItem, MessageType};

use crate::lsp::Session;
use crate::lsp::code_action::make_action;

/// The approximate width of a status line or a menu entry.
const MAX_LINE_BYTES: usize = 100;

struct Choice {
    label: String,
    command: &'static str,
    answer: Answer,
}

fn list_choices(question: &Question) -> Vec<Choice> {
    let choice = |label: &str, command, answer| Choice { label: label.to_owned(), command, answer };
    // Saving the buffers answers this question with yes.
    if question.kind == QuestionKind::SaveBuffers {
        return vec![choice("Go on without saving", command::NO, Answer::No)];
    }
    let mut choices = vec![choice("Yes", command::YES, Answer::Yes), choice("No", command::NO, Answer::No)];
    if let Some(rule) = &question.always {
        choices.insert(1, choice(&format!("Always ({rule})"), command::ALWAYS, Answer::Always));
    }
    choices
}

fn format_one_line(question: &Question) -> String {
    match question.detail.as_ref().filter(|detail| !question.text.contains(*detail)) {
        Some(_) | None if requires_chat_view(question) => format!("{} (see the chat)", question.text),
        Some(detail) => format!("{} {detail}", question.text),
        None => question.text.clone(),
    }
}

/// Whether `question` does not fit on one line. The user must be able to read all of it before approving.
pub(super) fn requires_chat_view(question: &Question) -> bool {
    let is_long = |detail: &String| detail.contains('\n') || question.text.len() + detail.len() > MAX_LINE_BYTES;
    question.diff.is_some() || question.detail.as_ref().is_some_and(is_long)
}

pub(super) fn format_status_line(question: &Question) -> String {
    let hint = if question.kind == QuestionKind::SaveBuffers { "" } else { " (answer with a code action)" };
    format!("{}{hint}", format_one_line(question))
}

pub(super) fn list_answer_actions(id: &str, question: &Question) -> Vec<CodeAction> {
    let as_action = |Choice { label, command, .. }| {
        let is_label_sufficient = question.kind == QuestionKind::SaveBuffers;
        let title = if is_label_sufficient { label } else { format!("{label}: {}", format_one_line(question)) };
        make_action(CodeActionKind::QUICKFIX, title, command, json!(id))
    };
    list_choices(question).into_iter().map(as_action).collect()
}

pub(super) async fn show_question(session: Arc<Session>, id: String, question: Question) {
    // Neovim's modal dialog would prevent the user from saving.
    if !session.peer.features().supports_message_request || question.kind == QuestionKind::SaveBuffers {
        return session.peer.show_message(MessageType::WARNING, format_status_line(&question)).await;
    }
    let text = format_one_line(&question);
    let choices = list_choices(&question);
    let items =
        choices.iter().map(|choice| MessageActionItem { title: choice.label.clone(), properties: Default::default() });
    let request =
        session.peer.client.show_message_request(MessageType::WARNING, format!("Kairo: {text}"), Some(items.collect()));
    // Dismissing the dialog sends no answer, and the code actions remain available.
    let selected =
        request.await.ok().flatten().and_then(|item| choices.into_iter().find(|choice| choice.label == item.title));
    if let Some(Err(error)) = selected.map(|choice| session.conversations.answer_question(choice.answer, Some(&id))) {
        session.peer.show_error(error).await;
    }
}
