//! Lists a long file's definitions with their line ranges, in the most detailed format that fits the output limit.

use std::path::Path;

use kairo_index::outline::{Definition, find_definitions, format_signature};

use super::output::Page;

const MAX_OUTLINE_BYTES: usize = 9_000;

/// `None` for a file without definitions.
pub(super) fn build_outline(path: &Path, text: &str) -> Option<String> {
    let (file_definitions, lines) = (find_definitions(path, text), Vec::from_iter(text.lines()));
    let entry = |Definition { parent, start_line, end_line, .. }: &Definition, label: &str| {
        format!("{start_line}-{end_line} {}{label}", if parent.is_some() { "  " } else { "" })
    };
    let with_signature = |definition: &Definition| {
        entry(definition, &format_signature(lines.iter().copied().skip(definition.line as usize - 1)))
    };
    let with_name = |definition: &Definition| entry(definition, &definition.name);
    let formats: [Vec<String>; 3] = [
        file_definitions.iter().map(with_signature).collect(),
        file_definitions.iter().map(with_name).collect(),
        file_definitions.iter().filter(|definition| definition.parent.is_none()).map(with_name).collect(),
    ];
    let fits =
        |entries: &&Vec<String>| Page::with_limit(MAX_OUTLINE_BYTES).append_lines(*entries).line_count == entries.len();
    let entries = formats.iter().find(fits).unwrap_or(&formats[2]);
    let mut page = Page::with_limit(MAX_OUTLINE_BYTES).append_lines(entries);
    if page.line_count < file_definitions.len() {
        page.append_notice(&format!(
            "{} more definitions not listed; search_code finds them.",
            file_definitions.len() - page.line_count
        ));
    }
    (!file_definitions.is_empty()).then_some(page.text)
}
