//! Lists the code actions for a range.

use kairo_protocol::sidecar::{SelectionArguments, TextRange, command};
use serde_json::json;
use tower_lsp_server::ls_types::{
    CodeAction, CodeActionContext, CodeActionKind, CodeActionParams, CodeActionTriggerKind, DiagnosticSeverity,
};

use super::code_action::make_action;
use super::documents::Document;
use super::peer::KnownEditor;
use super::text::range_from_lsp;
use super::{Session, standard_client, watchers};

pub const KINDS: [CodeActionKind; 3] =
    [CodeActionKind::QUICKFIX, CodeActionKind::REFACTOR_REWRITE, CodeActionKind::EMPTY];

/// The comment delimiters that may precede `kairo:`.
const COMMENT_DELIMITERS: [char; 8] = ['/', '#', '-', ';', '%', '*', '!', '\''];
/// Only this many lines of a selection are searched for a comment.
const MAX_COMMENT_LINES: usize = 100;

pub fn list_code_actions(session: &Session, params: CodeActionParams) -> Vec<CodeAction> {
    let CodeActionParams { text_document, range, context, .. } = params;
    let (uri, range) = (text_document.uri.as_str(), range_from_lsp(range));
    let mut actions = standard_client::list_conversation_actions(session, uri);
    actions.extend(watchers::list_finding_actions(uri, &context.diagnostics));
    if !standard_client::is_chat(uri) {
        let on_code = |document: &mut Document| list_document_actions(session, document, range, &context);
        // A client may request actions before it sends `didOpen`.
        let unopened = |_| list_selection_actions(SelectionArguments { uri: uri.to_owned(), range, instruction: None });
        actions.extend(session.documents.with_document(uri, on_code).unwrap_or_else(unopened));
    }
    if let Some(only) = &context.only {
        actions.retain(|action| only.iter().any(|requested_kind| is_of_kind(action, requested_kind.as_str())));
    }
    actions
}

fn is_of_kind(action: &CodeAction, requested_kind: &str) -> bool {
    let rest = action.kind.as_ref().map_or("", CodeActionKind::as_str).strip_prefix(requested_kind);
    requested_kind.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn list_document_actions(
    session: &Session,
    document: &Document,
    mut range: TextRange,
    context: &CodeActionContext,
) -> Vec<CodeAction> {
    let offsets = session.documents.encoding().to_byte_range(&document.text, range);
    // Helix represents a cursor as a selection of one character.
    if session.peer.features().editor == KnownEditor::Helix
        && document.text.byte_slice(offsets.clone()).len_chars() == 1
    {
        range.end = range.start;
    }
    let make_arguments = |range, instruction| SelectionArguments { uri: document.uri.clone(), range, instruction };
    let mut actions = Vec::new();
    if let Some((line, instruction)) = find_instruction_comment(document, range) {
        let argument = json!(make_arguments(TextRange::from_lines(line, line), Some(instruction)));
        let title = "Do what this comment says";
        actions.push(make_action(CodeActionKind::QUICKFIX, title, command::FOLLOW_COMMENT, argument));
    }
    if let Some((lines, messages)) = collect_diagnostics(session, document, range, context) {
        let argument = json!(make_arguments(lines, Some(messages)));
        actions.push(make_action(CodeActionKind::QUICKFIX, "Fix with Kairo", command::FIX, argument));
    }
    // Otherwise the code action indicator would appear at every cursor position.
    if !offsets.is_empty() || context.trigger_kind != Some(CodeActionTriggerKind::AUTOMATIC) {
        actions.extend(list_selection_actions(make_arguments(range, None)));
    }
    actions
}

fn list_selection_actions(selection: SelectionArguments) -> Vec<CodeAction> {
    let entries = [
        (CodeActionKind::REFACTOR_REWRITE, "Refactor with Kairo", command::REFACTOR),
        (CodeActionKind::EMPTY, "Document with Kairo", command::DOCUMENT),
        (CodeActionKind::EMPTY, "Explain with Kairo", command::EXPLAIN),
        (CodeActionKind::EMPTY, "Write tests with Kairo", command::WRITE_TESTS),
    ];
    entries.map(|(kind, title, command)| make_action(kind, title, command, json!(selection))).into()
}

/// Returns the line number and instruction of the first `kairo:` comment in `range`.
fn find_instruction_comment(document: &Document, range: TextRange) -> Option<(u32, String)> {
    (range.start.line..=range.last_line()).take(MAX_COMMENT_LINES).find_map(|number| {
        let line = document.text.get_line(number as usize)?.to_string();
        Some((number, parse_instruction(&line)?.to_owned()))
    })
}

fn parse_instruction(line: &str) -> Option<&str> {
    let lowercase_line = line.to_ascii_lowercase();
    let in_comment = |index: &usize| line[..*index].trim_end().ends_with(COMMENT_DELIMITERS);
    let index = lowercase_line.match_indices("kairo:").map(|(index, _)| index).find(in_comment)?;
    let instruction = line[index + "kairo:".len()..].trim().trim_end_matches("*/").trim_end_matches("-->").trim();
    Some(instruction).filter(|instruction| !instruction.is_empty() && !instruction.starts_with(':'))
}

/// Returns the whole lines that cover `range` and its errors and warnings, and their messages.
fn collect_diagnostics(
    session: &Session,
    document: &Document,
    range: TextRange,
    context: &CodeActionContext,
) -> Option<(TextRange, String)> {
    let (mut first, mut last) = (range.start.line, range.last_line());
    let mut messages = Vec::new();
    // Neovim passes a server only its own diagnostics, so its plugin reports the others.
    for reported in session.buffers.diagnostics.get_for_file(&document.path) {
        if (first..=last).contains(&reported.line.saturating_sub(1)) {
            messages.push(reported.message);
        }
    }
    for diagnostic in &context.diagnostics {
        if diagnostic.severity.is_none_or(|severity| severity <= DiagnosticSeverity::WARNING) {
            let diagnostic_range = range_from_lsp(diagnostic.range);
            (first, last) = (first.min(diagnostic_range.start.line), last.max(diagnostic_range.last_line()));
            messages.push(diagnostic.message.clone());
        }
    }
    messages.sort();
    messages.dedup();
    (!messages.is_empty()).then(|| (TextRange::from_lines(first, last), messages.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instruction_is_parsed_only_from_a_comment() {
        for (line, expected) in [
            ("  // kairo: add a test\r\n", Some("add a test")),
            ("x = 1  #Kairo: name it", Some("name it")),
            ("<!-- kairo: shorten -->", Some("shorten")),
            ("/* kairo: split */", Some("split")),
            ("kairo: true", None),
            ("// kairo::run()", None),
            ("# kairo:", None),
        ] {
            assert_eq!(parse_instruction(line), expected);
        }
    }
}
