//! Decides which file each edit in a reply is for, and what each file becomes.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use kairo_index::language::Language;
use kairo_index::merge::{MergeOptions, list_defined_names};
use kairo_index::outline::find_definitions;
use kairo_index::paths::is_test;
use kairo_protocol::message::Role;
use kairo_text::change::ChangeSet;
use serde_json::Value;

use super::parser::{Content, ReplyEdit, parse_reply};
use super::rewrite::{RewriteError, rewrite_text};
use crate::pipeline::Step;
use crate::read_tracking::ReadState;
use crate::task::{Task, TaskState, extract_paths, list_shown_files};
use crate::tool_context::ToolContext;
use crate::{Turn, TurnError};

/// Fence languages that show how to run code or what it prints, and the extension of a file in each.
const OUTPUT_LANGUAGES: [(&str, &str); 7] = [
    ("sh", "sh"),
    ("bash", "sh"),
    ("shell", "sh"),
    ("console", "sh"),
    ("text", "txt"),
    ("plaintext", "txt"),
    ("output", "txt"),
];
const MAX_DELETION_QUESTIONS: usize = 3;

/// A file with LF line endings and masked secrets.
pub(super) struct PlannedFile {
    pub path: String,
    /// `None` if the file does not exist.
    pub before: Option<String>,
    pub after: String,
}

/// Why none of a reply's edits is made.
pub(super) struct PlanRefusal {
    pub reason: String,
    /// The file whose real code the model needs to see.
    pub path: Option<String>,
}

struct Planner<'a> {
    turn: &'a Arc<Turn>,
    step: &'a Step<'a>,
    task: Task,
    /// The files that the model has been shown or that the task names, the likeliest target first.
    files: Vec<PlannedFile>,
    task_state: &'a TaskState,
}

/// The files that the reply changes. An edit that repeats a file's present code changes nothing.
pub(super) async fn plan_changes(
    turn: &Arc<Turn>,
    step: &Step<'_>,
    task_state: &TaskState,
) -> Result<Result<Vec<PlannedFile>, PlanRefusal>, TurnError> {
    let mut planner = Planner { turn, step, task: task_state.get(), files: Vec::new(), task_state };
    for path in planner.list_candidate_paths() {
        planner.load_file(&path).await;
    }
    // A file with fences of its own changes where the reply's fence closes.
    let reply = &step.reply.message.text;
    let fenced_file = planner
        .files
        .iter()
        .find(|file| file.after.contains("\n```") && Language::from_path(Path::new(&file.path)).is_none());
    let fenced_file = fenced_file.filter(|file| reply.contains(&file.path) || planner.files.len() == 1);
    let edits = parse_reply(reply, fenced_file.map_or("", |file| &file.after));

    let mut unrelated = None;
    for edit in &edits {
        let Some(index) = planner.find_target(edit).await else { continue };
        let path = planner.files[index].path.clone();
        match planner.apply_edit(index, edit).await? {
            Ok(()) => {}
            Err(RewriteError::Refused(reason)) => return Ok(Err(PlanRefusal { reason, path: Some(path) })),
            Err(RewriteError::Unrelated) => {
                let reason = format!(
                    "{path} was not changed, because the code is neither whole definitions nor the whole file."
                );
                unrelated = Some(PlanRefusal { reason, path: Some(path) });
                if edit.path.is_some() && edits.iter().filter(|other| other.path == edit.path).count() == 1 {
                    return Ok(unrelated.map_or(Ok(Vec::new()), Err));
                }
            }
        }
    }

    planner.files.retain(|file| file.before.as_deref().unwrap_or_default() != file.after);
    Ok(match planner.files.iter().find_map(|file| planner.check_file(file)) {
        Some(refusal) => Err(refusal),
        None => unrelated.filter(|_| planner.files.is_empty()).map_or(Ok(planner.files), Err),
    })
}

impl Planner<'_> {
    fn list_candidate_paths(&self) -> Vec<String> {
        let calls = self.step.transcript.messages().iter().rev().flat_map(|message| &message.tool_calls);
        let read_paths = calls
            .filter(|call| call.name == "read_file")
            .filter_map(|call| Some(serde_json::from_str::<Value>(&call.arguments).ok()?["path"].as_str()?.to_owned()));
        // A file that the task names may not exist yet.
        let is_new_file =
            |path: &&str| !self.task.named_files.iter().any(|named| named.ends_with(path)) && is_file_name(path);
        let new_paths = extract_paths(&self.task.text).filter(is_new_file).map(str::to_owned);
        let named_paths = self.task.named_files.iter().cloned();
        named_paths.chain(new_paths).chain(read_paths.take(10)).chain(list_shown_files(self.turn)).collect()
    }

    /// The index of the file in `files`. A file that `ToolContext` denies looks absent, and writing it fails.
    async fn load_file(&mut self, raw_path: &str) -> usize {
        let location = self.turn.project().workspace().resolve_path(raw_path);
        let path = location.map_or_else(|_| raw_path.to_owned(), |location| location.name);
        if let Some(index) = self.files.iter().position(|file| file.path == path) {
            return index;
        }
        let before = ToolContext::for_program(self.turn.clone(), "")
            .read_project_file(&path)
            .await
            .map(|text| text.replace("\r\n", "\n"));
        self.files.push(PlannedFile { path, after: before.clone().unwrap_or_default(), before });
        self.files.len() - 1
    }

    async fn find_target(&mut self, edit: &ReplyEdit) -> Option<usize> {
        let find_known = |path: &str| {
            let exact = self.files.iter().position(|file| file.path == path);
            exact.or_else(|| self.files.iter().position(|file| file.path.ends_with(&format!("/{path}"))))
        };
        if let Some(path) = edit.path.as_deref().filter(|path| matches_language(path, &edit.language)) {
            return Some(match find_known(path) {
                Some(index) => index,
                None => self.load_file(path).await,
            });
        }
        let nearby: Vec<_> = edit.nearby_paths.iter().filter_map(|path| find_known(path)).collect();
        let mut candidates: Vec<_> = nearby.iter().copied().chain(0..self.files.len()).collect();
        candidates.retain(|index| matches_language(&self.files[*index].path, &edit.language));
        let contains_target = |index: &&usize| {
            let PlannedFile { path, after: text, .. } = &self.files[**index];
            match (&edit.content, Language::from_path(Path::new(path))) {
                (Content::Replacements(pairs), _) => pairs[0].0.lines().all(|line| text.contains(line.trim())),
                (Content::Code(code), Some(language)) => {
                    let names = list_defined_names(language, code);
                    find_definitions(Path::new(path), text).iter().any(|definition| names.contains(&definition.name))
                }
                (Content::Code(_), None) => false,
            }
        };
        let is_new = |index: &&usize| self.files[**index].before.is_none();
        let nearby_new = candidates.iter().filter(|index| nearby.contains(index)).find(is_new);
        let new_file = candidates.iter().find(is_new).filter(|_| nearby.is_empty());
        let is_likely = |index: &&usize| {
            nearby.contains(index)
                || !is_test(&self.files[**index].path)
                || self.task.named_files.contains(&self.files[**index].path)
        };
        nearby_new
            .or(candidates.iter().find(contains_target))
            .or(new_file)
            .or(candidates.iter().find(is_likely))
            .copied()
    }

    async fn apply_edit(&mut self, index: usize, edit: &ReplyEdit) -> Result<Result<(), RewriteError>, TurnError> {
        let file = &self.files[index];
        let options = MergeOptions { request: &self.task.text, is_bug_fix: self.task.is_about_failure, deletions: &[] };
        let before = file.before.as_deref().unwrap_or_default();
        // A reply may quote the old code after the new, or show a usage example after a new file.
        let quotes_old_code =
            || rewrite_text(&file.path, before, &edit.content, options).is_ok_and(|merged| merged.text == before);
        if file.after != before && quotes_old_code() {
            return Ok(Ok(()));
        }
        let mut merged = match rewrite_text(&file.path, &file.after, &edit.content, options) {
            Ok(merged) => merged,
            Err(error) => return Ok(Err(error)),
        };
        let mut deletions = Vec::new();
        for name in merged.omitted.iter().filter(|_| !options.is_bug_fix).take(MAX_DELETION_QUESTIONS) {
            deletions.extend(self.task_state.confirm_deletion(self.turn, self.step, name).await?.then(|| name.clone()));
        }
        if !deletions.is_empty() {
            merged =
                rewrite_text(&file.path, &file.after, &edit.content, MergeOptions { deletions: &deletions, ..options })
                    .unwrap_or(merged);
        }
        self.files[index].after = merged.text;
        Ok(Ok(()))
    }

    /// Refuses to overwrite lines that the model has not seen, and to change the tests that the task is about.
    fn check_file(&self, file: &PlannedFile) -> Option<PlanRefusal> {
        let (path, before) = (&file.path, file.before.as_deref()?);
        if self.task.is_about_failure && is_test(path) && !self.task.named_files.contains(path) {
            return Some(PlanRefusal {
                reason: format!("{path} was not changed. Fix the code, not the test."),
                path: None,
            });
        }
        let messages = self.step.transcript.messages();
        let is_current_reply = |index: usize| index + 1 == messages.len() && messages[index].role == Role::Assistant;
        let seen_lines: HashSet<_> = (messages.iter().enumerate().filter(|(index, _)| !is_current_reply(*index)))
            .flat_map(|(_, message)| message.text.lines())
            .flat_map(|line| {
                [line.trim(), line.trim_start_matches(|character: char| character.is_ascii_digit()).trim()]
            })
            .collect();
        let is_seen =
            |line: &str| line.is_empty() || seen_lines.contains(line) || self.step.reply.message.text.contains(line);
        let changes = ChangeSet::between(before, &file.after);
        let has_seen_all =
            changes.changes().iter().flat_map(|change| change.removed.lines()).all(|line| is_seen(line.trim()));
        let is_stale = [before.to_owned(), before.replace('\n', "\r\n")]
            .iter()
            .all(|text| self.step.transcript.reads().get_read_state(path, text) == ReadState::Stale);
        let reason = format!("{path} was not changed, because you have not seen its present code.");
        (!has_seen_all || is_stale).then(|| PlanRefusal { reason, path: Some(path.clone()) })
    }
}

/// Tells `util.py` from `os.path`.
fn is_file_name(path: &str) -> bool {
    let extension = path.rsplit('.').next().unwrap_or_default();
    Language::from_path(Path::new(path)).is_some()
        || ["css", "html", "json", "md", "sh", "sql", "toml", "txt", "yaml", "yml"].contains(&extension)
}

fn matches_language(path: &str, fence_language: &str) -> bool {
    let extension = path.rsplit('.').next().unwrap_or_default();
    if let Some((_, expected)) = OUTPUT_LANGUAGES.iter().find(|(language, _)| *language == fence_language) {
        return extension == *expected || Language::from_path(Path::new(path)).is_none() && *expected == "txt";
    }
    let fence_extension = match fence_language {
        "python" | "python3" => "py",
        "javascript" | "typescript" | "node" => "js",
        "rust" => "rs",
        "golang" => "go",
        "ruby" => "rb",
        "c++" => "cpp",
        other => other,
    };
    let get_family = |extension: &str| match Language::from_path(Path::new(&format!("a.{extension}")))? {
        Language::TypeScript | Language::Tsx => Some(Language::JavaScript),
        Language::Cpp => Some(Language::C),
        language => Some(language),
    };
    fence_language.is_empty() || get_family(extension) == get_family(fence_extension)
}
