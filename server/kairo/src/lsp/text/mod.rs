//! Conversions for LSP positions and edits. The rest of the server uses byte offsets.

mod edits;
mod position;

use kairo_protocol::sidecar::{TextPosition, TextRange};
use tower_lsp_server::ls_types::{Position, Range};

pub use self::edits::{Edit, compute_minimal_edits};
pub use self::position::Encoding;

pub fn from_lsp(Position { line, character }: Position) -> TextPosition {
    TextPosition { line, character }
}

pub fn range_from_lsp(range: Range) -> TextRange {
    TextRange { start: from_lsp(range.start), end: from_lsp(range.end) }
}

pub fn range_to_lsp(TextRange { start, end }: TextRange) -> Range {
    Range::new(Position::new(start.line, start.character), Position::new(end.line, end.character))
}
