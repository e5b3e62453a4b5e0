//! Rewrites a selection with a model.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context as _, bail, ensure};
use kairo_index::placeholder::find_placeholder;
use kairo_text::fence::{extract_replacement, wrap_in_fence};
use kairo_text::lines::convert_line_endings;
use kairo_text::secrets::{FileKind, MASK_PREFIX};

use super::fit::SelectionContext;
use super::masked::mask_document;
use super::{get_context_byte_budget, prompt, request_reply};
use crate::Project;
use crate::prompts::render_template;

const ROLE: &str = "refactor";
const BYTES_BEFORE: usize = 1500;
const BYTES_AFTER: usize = 500;
const UNKNOWN_SECRET_ERROR: &str = "the code has a masked secret from elsewhere, so it was not used";

/// Part of a document.
pub struct DocumentRange<'a> {
    /// Canonical, or relative for a document without a file.
    pub path: &'a Path,
    pub language: &'a str,
    /// The whole document.
    pub text: &'a str,
    pub range: Range<usize>,
}

pub enum Rewrite {
    /// Without an instruction, refactors for clarity.
    Refactor(Option<String>),
    Fix {
        problems: String,
    },
    Document,
    /// Merges a code block from a chat, which may omit unchanged parts.
    MergeCode {
        code: String,
    },
}

impl Rewrite {
    fn build_instruction(&self, language: &str) -> String {
        match self {
            Self::Refactor(Some(instruction)) if !instruction.trim().is_empty() => instruction.clone(),
            Self::Refactor(_) => prompt!("refactor").to_owned(),
            Self::Fix { problems } => render_template(prompt!("fix"), &[("problems", problems)]),
            Self::Document => prompt!("document").to_owned(),
            Self::MergeCode { code } => {
                render_template(prompt!("work_in"), &[("code", &wrap_in_fence(language, code))])
            }
        }
    }
}

/// Returns the replacement text for `target`.
pub async fn rewrite_range(project: &Project, rewrite: &Rewrite, target: DocumentRange<'_>) -> anyhow::Result<String> {
    let DocumentRange { path, language, text, range } = target;
    if text[range.clone()].trim().is_empty() {
        let Rewrite::MergeCode { code } = rewrite else { bail!("select some code first") };
        ensure!(!code.contains(MASK_PREFIX), UNKNOWN_SECRET_ERROR);
        return Ok(code.clone());
    }
    // The model keeps indentation better when it sees that of the first line too.
    let line_start = text[..range.start].rfind('\n').map_or(0, |offset| offset + 1);
    let indent = Some(&text[line_start..range.start]).filter(|prefix| prefix.trim().is_empty()).unwrap_or_default();
    let start = range.start - indent.len();
    let original = &text[start..range.end];
    let masked = mask_document(project, path, [&text[..start], original, &text[range.end..]]).await?;
    let selection_context = SelectionContext {
        before: take_last_lines(&masked.before, BYTES_BEFORE),
        selection: &masked.selection,
        after: take_first_lines(&masked.after, BYTES_AFTER),
    };

    let model = project.resolve_model(None, ROLE).await?;
    let user_prompt = build_user_prompt(
        &project.workspace().to_relative_path(path),
        language,
        &rewrite.build_instruction(language),
        &selection_context,
    );
    ensure!(
        user_prompt.len() + selection_context.selection.len() <= get_context_byte_budget(&*model),
        "the selection is too long for the window of {}; select less",
        model.name()
    );
    let reply = request_reply(&*model, prompt!("rewrite"), user_prompt).await?;
    let code = selection_context.adapt_code(&extract_replacement(&reply, selection_context.selection, language)?);
    if let Some(line) = find_placeholder(path, selection_context.selection, &code) {
        bail!("the model left code out, at `{line}`, so its reply was not used");
    }
    let code = masked.masker.restore(original, &code, FileKind::Text).ok();
    let code = code.context(UNKNOWN_SECRET_ERROR)?;
    Ok(code.strip_prefix(indent).unwrap_or(&code).to_owned())
}

fn build_user_prompt(file: &str, language: &str, task: &str, selection_context: &SelectionContext) -> String {
    let format_code = |code| wrap_in_fence(language, &convert_line_endings(code, "\n"));
    let adjacent_code = [("Before", selection_context.before), ("After", selection_context.after)].into_iter();
    let context: String = adjacent_code
        .filter(|(_, code)| !code.trim().is_empty())
        .map(|(side, code)| format!("{side} the selection:\n{}\n", format_code(code)))
        .collect();
    let values = [
        ("file", file),
        ("context", &context),
        ("task", task.trim()),
        ("selection", &format_code(selection_context.selection)),
    ];
    render_template(prompt!("rewrite_request"), &values)
}

/// Returns at most the last `max_bytes` of `text`, starting at a line boundary if there is one.
fn take_last_lines(text: &str, max_bytes: usize) -> &str {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..];
    end.split_once('\n').filter(|_| end.len() < text.len()).map_or(end, |(_, lines)| lines)
}

pub(super) fn take_first_lines(text: &str, max_bytes: usize) -> &str {
    let start = &text[..text.floor_char_boundary(max_bytes)];
    start.rfind('\n').filter(|_| start.len() < text.len()).map_or(start, |offset| &start[..=offset])
}
