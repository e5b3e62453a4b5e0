//! Builds a code action that only carries a command, since Helix freezes while an action is being resolved.

use serde_json::Value;
use tower_lsp_server::ls_types::{CodeAction, CodeActionKind, Command};

pub fn make_action(kind: CodeActionKind, title: impl Into<String>, command: &str, argument: Value) -> CodeAction {
    let title = title.into();
    let command = Command::new(title.clone(), command.to_owned(), Some(vec![argument]));
    let kind = (kind != CodeActionKind::EMPTY).then_some(kind);
    CodeAction { title, kind, command: Some(command), ..Default::default() }
}
