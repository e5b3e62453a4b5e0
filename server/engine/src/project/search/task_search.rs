//! Finds the code that a message or a test is about, so that the model need not explore for it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kairo_index::outline::find_definitions;
use kairo_index::syntax::split_identifiers;
use kairo_index::{Excerpt, ExcerptBuilder, Hit, Query, Scope, Snapshot};
use kairo_workspace::run_blocking;

use super::IndexView;
use crate::Project;

const HEADING: &str = include_str!("pointers.md").trim_ascii_end();
const MAX_HITS: usize = 3;
/// About a hundred tokens.
const MAX_LOCATION_LIST_BYTES: usize = 400;
/// Below this file count, a file listing is as informative as code locations.
const MIN_FILES: usize = 4;
const MAX_LISTED_FILES: usize = 30;
const MAX_LOOKED_UP_NAMES: usize = 200;
/// A name defined in more files than this is too ambiguous to use.
const MAX_DEFINING_FILES: usize = 8;
/// Long enough for the model request to be sent, and for a process with one short task to exit.
pub(crate) const REFRESH_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CodeLocation {
    pub path: String,
    /// 1-based.
    pub line: u32,
}

impl CodeLocation {
    pub fn filter_lines(locations: &[Self], path: &str) -> Vec<u32> {
        locations.iter().filter(|location| location.path == path).map(|location| location.line).collect()
    }
}

pub(crate) struct TaskHit {
    pub location: CodeLocation,
    pub is_confident: bool,
    excerpt: Excerpt,
}

pub(crate) struct TaskSearch {
    /// The best first.
    pub hits: Vec<TaskHit>,
    /// The project is too large to index for each message.
    pub is_stored: bool,
    view: IndexView,
}

/// Uses the existing, possibly stale index, unless `waits_for_index` is true.
pub(crate) async fn search_for_task(project: &Project, text: &str, waits_for_index: bool) -> TaskSearch {
    let (owned_project, query) = (project.clone(), Query::new(text));
    let buffers = project.workspace().read_unsaved_buffers().await;
    let (mut view, is_stored) = run_blocking(move || open_view(owned_project, buffers)).await;
    if is_stored && waits_for_index {
        view = project.load_current_view().await.unwrap_or(view);
    } else if is_stored {
        project.refresh_index_after(REFRESH_DELAY);
    }
    run_blocking(move || TaskSearch { hits: view.find_hits(&query), is_stored, view }).await
}

/// The `bool` is true if the project is too large to index now, so that the stored index is used.
fn open_view(project: Project, buffers: HashMap<PathBuf, String>) -> (IndexView, bool) {
    project.secrets().scan_top_directories();
    let (stored, index_filter) = (Snapshot::load(project.project_state()), project.build_index_filter());
    let fresh =
        if stored.is_large() { None } else { Snapshot::from_small_project(project.workspace().root(), &index_filter) };
    let is_stored = fresh.is_none();
    (IndexView::new(project, fresh.unwrap_or(stored), buffers, index_filter), is_stored)
}

impl TaskSearch {
    pub fn snapshot(&self) -> &Snapshot {
        &self.view.snapshot
    }

    /// The lines of `path` that `text` is most likely about: the definitions that it names, or else the best hit.
    pub fn find_lines_in(&self, path: &str, text: &str) -> Vec<u32> {
        let names: Vec<_> = split_identifiers(text).collect();
        let mut named = find_definitions(Path::new(path), &self.view.read_masked_text(path).unwrap_or_default());
        named.retain(|definition| names.contains(&definition.name.as_str()));
        let has_named_member = |name: &String| named.iter().any(|member| member.parent.as_ref() == Some(name));
        let lines: Vec<_> = named
            .iter()
            .filter(|definition| !has_named_member(&definition.name))
            .map(|definition| definition.line)
            .collect();
        let hit_lines =
            || self.hits.iter().filter(|hit| hit.location.path == path).map(|hit| hit.location.line).collect();
        if lines.is_empty() { hit_lines() } else { lines }
    }

    /// One line for each confident hit whose file the message does not attach.
    pub fn format_code_locations(&self, is_known: impl Fn(&str, &str) -> bool) -> Option<String> {
        self.snapshot().iter_paths().nth(MIN_FILES - 1)?;
        let mut block = HEADING.to_owned();
        for hit in self.hits.iter().filter(|hit| hit.is_confident) {
            let line = format_code_location(&hit.excerpt);

            if !is_known(&hit.location.path, &line) && block.len() + line.len() < MAX_LOCATION_LIST_BYTES {
                block.extend(["\n", &line]);
            }
        }
        (block != HEADING).then_some(block)
    }

    /// The files nearest to the root.
    pub fn list_files(&self) -> Option<String> {
        let mut paths: Vec<_> = self.snapshot().iter_paths().collect();
        paths.sort_by_key(|path| (path.matches('/').count(), *path));
        paths.truncate(MAX_LISTED_FILES);
        (!paths.is_empty()).then(|| format!("Files in the project: {}", paths.join(", ")))
    }
}

impl Project {
    /// The project's definitions of the identifiers in `source`, in the order of their use.
    pub(crate) async fn find_used_definitions(&self, source: &str) -> Vec<(String, CodeLocation)> {
        let (Ok(view), source) = (self.load_current_view().await, source.to_owned()) else {
            return Vec::new();
        };
        run_blocking(move || {
            let mut names = Vec::new();
            for name in split_identifiers(&source) {
                if names.len() < MAX_LOOKED_UP_NAMES && !names.contains(&name) {
                    names.push(name);
                }
            }
            names.retain(|name| view.snapshot.find_defining_files(None, name).len() <= MAX_DEFINING_FILES);
            let found = names.iter().flat_map(|name| {
                view.find_definitions(name).into_iter().filter(move |(_, definition)| definition.name == *name)
            });
            found.map(|(path, definition)| (definition.name, CodeLocation { path, line: definition.line })).collect()
        })
        .await
    }
}

impl IndexView {
    fn find_hits(&mut self, query: &Query) -> Vec<TaskHit> {
        let mut hits = self.snapshot.search(query, &Scope::default(), MAX_HITS);
        let is_stale = |view: &Self, hit: &Hit| {
            !view.buffers.contains_key(&view.root().join(&hit.path)) && view.snapshot.is_stale(view.root(), &hit.path)
        };
        let changed: HashMap<PathBuf, String> = (hits.iter().filter(|hit| is_stale(self, hit)))
            .filter_map(|hit| Some((self.root().join(&hit.path), self.read_masked_text(&hit.path)?)))
            .collect();
        if !changed.is_empty() {
            self.snapshot = self.snapshot.clone().with_texts(self.root(), &changed, &self.index_filter);
            self.buffers.extend(changed);
            hits = self.snapshot.search(query, &Scope::default(), MAX_HITS);
        }
        let mut excerpt_builder = ExcerptBuilder::new(&self.snapshot, query);
        let convert_hit = |hit: &Hit| {
            let excerpt =
                excerpt_builder.build_excerpt(&hit.path, &self.read_masked_text(&hit.path)?, hit.passages.first()?, 0);
            let location = CodeLocation { path: hit.path.clone(), line: excerpt.start_line.midpoint(excerpt.end_line) };
            Some(TaskHit { location, is_confident: hit.is_confident, excerpt })
        };
        hits.iter().filter(|hit| !is_stale(self, hit)).filter_map(convert_hit).collect()
    }
}

fn format_code_location(Excerpt { path, start_line, end_line, signature, parent, .. }: &Excerpt) -> String {
    // Not every secret of a large project is known this early, so no string is quoted.
    let signature = signature.as_deref().and_then(|signature| signature.split(['"', '\'', '`']).next());
    let parent = parent.as_ref().map(|parent| format!("in {parent}: ")).unwrap_or_default();
    format!("{path}:{start_line}-{end_line} {parent}{}", signature.unwrap_or_default()).trim_end().to_owned()
}
