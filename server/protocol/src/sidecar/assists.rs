//! Editor assists that run outside any thread.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::ChangedFile;

/// LSP's `Position`, in the encoding agreed in `initialize`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
pub struct TextPosition {
    pub line: u32,
    pub character: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
pub struct TextRange {
    pub start: TextPosition,
    pub end: TextPosition,
}

impl TextRange {
    /// Whole lines, counted from 0, with the last one's line break.
    pub fn from_lines(first: u32, last: u32) -> Self {
        let start_of = |line| TextPosition { line, character: 0 };
        Self { start: start_of(first), end: start_of(last.saturating_add(1)) }
    }

    /// A range that ends at the start of a line excludes that line.
    pub fn last_line(self) -> u32 {
        self.end.line - u32::from(self.end.character == 0 && self.end.line > self.start.line)
    }
}

/// The argument of the commands that code actions carry.
#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct SelectionArguments {
    pub uri: String,
    /// An empty range selects its whole line.
    pub range: TextRange,
    /// For `kairo.fix`, the problems to fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct RewriteParams {
    pub kind: RewriteKind,
    #[serde(flatten)]
    pub selection: SelectionArguments,
}

/// What `kairo.refactor`, `kairo.fix` and `kairo.document` do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RewriteKind {
    Refactor,
    Fix,
    Document,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct ProposeCodeParams {
    /// A document that is open in the editor.
    pub uri: String,
    pub code: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct Proposal {
    pub id: u32,
    pub file: ChangedFile,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct ResolveProposalParams {
    pub id: u32,
    /// If true, applies the proposal as one `workspace/applyEdit`, rebased onto later edits. Otherwise discards it.
    pub accept: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct CommitMessageResponse {
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct DiagnosticsParams {
    pub uri: String,
    pub diagnostics: Vec<Diagnostic>,
}

/// An error or warning from another language server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct Diagnostic {
    /// From 1.
    pub line: u32,
    pub severity: Severity,
    pub message: String,
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Error,
    Warning,
}
