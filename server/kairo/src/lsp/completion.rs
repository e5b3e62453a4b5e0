//! Model completions, inline or in the completion menu. Model requests are debounced by `DEBOUNCE_DELAY`.

use std::time::Duration;

use kairo_engine::assist::{self, COMPLETION_ROLE};
use kairo_protocol::sidecar::TextRange;
use parking_lot::Mutex;
use ropey::Rope;
use tokio_util::sync::CancellationToken;
use tower_lsp_server::ls_types::*;

use super::text::{from_lsp, range_to_lsp};
use super::{Session, standard_client};

const DEBOUNCE_DELAY: Duration = Duration::from_millis(150);
/// Exceeds the length of the prefix and of the suffix that are sent to the model.
const CONTEXT_CHARACTERS: usize = 8192;

#[derive(Default)]
pub struct Completions {
    last_suggestion: Mutex<Option<Suggestion>>,
    /// Cancels the previous request.
    cancellation: Mutex<CancellationToken>,
    /// The last error shown, so that it is not repeated at each keystroke.
    last_error: Mutex<String>,
}

#[derive(Clone)]
struct Cursor {
    uri: String,
    text: Rope,
    offset: usize,
}

struct Suggestion {
    origin: Cursor,
    text: String,
}

impl Suggestion {
    /// Returns the remaining text if the only change since the suggestion is that the user typed a prefix of it.
    fn get_remaining_text(&self, cursor: &Cursor) -> Option<String> {
        let Self { origin, text } = self;
        let (typed, rest) = text.split_at_checked(cursor.offset.checked_sub(origin.offset)?)?;
        let is_same = origin.uri == cursor.uri
            && (!rest.is_empty() || typed.is_empty())
            && cursor.text.get_byte_slice(origin.offset..cursor.offset)? == typed
            && cursor.text.byte_slice(cursor.offset..) == origin.text.byte_slice(origin.offset..)
            && cursor.text.byte_slice(..origin.offset) == origin.text.byte_slice(..origin.offset);
        is_same.then(|| rest.to_owned())
    }
}

pub async fn complete_inline(session: &Session, params: InlineCompletionParams) -> Option<InlineCompletionItem> {
    let is_invoked = params.context.trigger_kind == InlineCompletionTriggerKind::INVOKED;
    let (cursor, insert_text) = get_suggestion(session, &params.text_document_position, is_invoked).await?;
    let range =
        Some(range_to_lsp(session.documents.encoding().to_text_range(&cursor.text, &(cursor.offset..cursor.offset))));
    Some(InlineCompletionItem { insert_text, range, filter_text: None, command: None, insert_text_format: None })
}

/// A menu filters by the word before the cursor, so the item includes that word.
pub async fn complete_in_menu(session: &Session, params: CompletionParams) -> Option<CompletionList> {
    let (cursor, text) = get_suggestion(session, &params.text_document_position, false).await?;
    let before = cursor.text.chars_at(cursor.text.byte_to_char(cursor.offset)).reversed();
    let word: usize = before.take_while(|c| c.is_alphanumeric() || *c == '_').map(char::len_utf8).sum();
    let word = cursor.offset - word..cursor.offset;
    let range: TextRange = session.documents.encoding().to_text_range(&cursor.text, &word);
    let text = format!("{}{text}", cursor.text.byte_slice(word));
    let first_line = text.trim_start().lines().next()?;
    let item = CompletionItem {
        label: if text.trim() == first_line { first_line.to_owned() } else { format!("{first_line} …") },
        kind: Some(CompletionItemKind::TEXT),
        detail: Some("Kairo".into()),
        documentation: Some(Documentation::MarkupContent(MarkupContent {
            kind: MarkupKind::Markdown,
            value: assist::wrap_in_fence("", &text),
        })),
        filter_text: Some(first_line.to_owned()),
        text_edit: Some(TextEdit::new(range_to_lsp(range), text).into()),
        ..Default::default()
    };
    Some(CompletionList { is_incomplete: true, items: vec![item] })
}

async fn get_suggestion(
    session: &Session,
    params: &TextDocumentPositionParams,
    skip_debounce: bool,
) -> Option<(Cursor, String)> {
    let (state, documents, uri) = (&session.completions, &session.documents, params.text_document.uri.as_str());
    let (cursor, path, version) = documents
        .with_document(uri, |document| {
            let offset = documents.encoding().to_offset(&document.text, from_lsp(params.position));
            let cursor = Cursor { uri: document.uri.clone(), text: document.text.clone(), offset };
            (cursor, document.path.clone(), document.version)
        })
        .ok()
        .filter(|_| !standard_client::is_chat(uri))?;
    let superseded = CancellationToken::new();
    std::mem::replace(&mut *state.cancellation.lock(), superseded.clone()).cancel();

    let engine = session.folders.find_for_uri(Some(uri)).find_engine_for_role(COMPLETION_ROLE)?;
    let cached = state.last_suggestion.lock().as_ref().and_then(|last| last.get_remaining_text(&cursor));
    if let Some(rest) = cached {
        return (!rest.is_empty()).then_some((cursor, rest));
    }

    let request = async {
        tokio::time::sleep(if skip_debounce { Duration::ZERO } else { DEBOUNCE_DELAY }).await;
        let (text, cursor_index) = (&cursor.text, cursor.text.byte_to_char(cursor.offset));
        // Align `start` to a fixed step, so that the prompt prefix is stable between keystrokes.
        let start = (cursor_index / CONTEXT_CHARACTERS).saturating_sub(1) * CONTEXT_CHARACTERS;
        let end = text.len_chars().min(cursor_index + CONTEXT_CHARACTERS);
        let (before, after) = (text.slice(start..cursor_index), text.slice(cursor_index..end));
        assist::complete_code(&engine, &path, &before.to_string(), &after.to_string()).await
    };
    let completed = tokio::select! {
        completed = request => completed,
        () = superseded.cancelled() => return None,
        () = documents.wait_until(|| documents.with_document(uri, |document| document.version != version).unwrap_or(true)) => return None,
    };
    match completed {
        Ok(text) => {
            let text = text?;
            state.last_error.lock().clear();
            *state.last_suggestion.lock() = Some(Suggestion { origin: cursor.clone(), text: text.clone() });
            (!text.is_empty()).then_some((cursor, text))
        }
        Err(error) => {
            let message = format!("no completions: {error:#}");
            if std::mem::replace(&mut *state.last_error.lock(), message.clone()) != message {
                session.peer.show_message(MessageType::WARNING, message).await;
            }
            None
        }
    }
}
