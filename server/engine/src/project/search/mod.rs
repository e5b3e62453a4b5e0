//! The engine's interface to the code index: synchronized with files and buffers, with secrets masked.

mod semantic_search;
mod suspect_lines;
mod suspects;
mod task_search;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use kairo_index::outline::{Definition, find_definitions};
use kairo_index::{Excerpt, ExcerptBuilder, Hit, IndexFilter, Query, Scope, Snapshot};
use kairo_workspace::watcher::WatchedIndex;
use kairo_workspace::{list_private_paths, run_blocking};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub(crate) use self::suspect_lines::SuspectLine;
pub(crate) use self::suspects::{FailingTest, FailureTrace, Suspect};
pub(crate) use self::task_search::{CodeLocation, REFRESH_DELAY, search_for_task};
use crate::Project;

/// This many top files show several passages. The others show one line of one passage.
const DETAILED_FILE_COUNT: usize = 3;
const DETAILED_LINE_COUNT: usize = 3;
const MAX_DEFINING_FILES: usize = 20;

#[derive(Default)]
pub(super) struct SearchState {
    index: Mutex<Option<WatchedIndex>>,
    vectors: Mutex<Option<kairo_index::embedding::VectorStore>>,
    pub shutdown: CancellationToken,
}

#[derive(Clone)]
pub struct SearchRequest {
    pub query: String,
    pub scope: Scope,
    /// The maximum number of files.
    pub limit: usize,
}

pub struct SearchResults {
    /// Each file's excerpts, with the best file and the best excerpt first. Secrets are masked.
    pub files: Vec<Vec<Excerpt>>,
    /// The number of files not embedded yet. Each search embeds more of them.
    pub unembedded_count: usize,
    /// Why the embedding model was not used.
    pub warning: Option<String>,
}

/// An index snapshot with the unsaved buffers overlaid.
struct IndexView {
    project: Project,
    snapshot: Snapshot,
    buffers: HashMap<PathBuf, String>,
    index_filter: IndexFilter,
}

impl Project {
    /// Ranks the project's files for any text. The first search of a project waits for it to be indexed.
    pub async fn search(&self, request: SearchRequest) -> anyhow::Result<SearchResults> {
        let (view, mut query) = (Arc::new(self.load_current_view().await?), Query::new(&request.query));
        let (mut unembedded_count, mut warning) = (0, None);
        if let Some(model) = self.settings().models.roles.get("embedding").filter(|_| !self.settings().models.mock) {
            match semantic_search::add_similar_files(&view, model, &mut query, &request).await {
                Ok(remaining_count) => unembedded_count = remaining_count,
                Err(error) => warning = Some(format!("Searched without the embedding model: {error:#}")),
            }
        }
        let files = run_blocking(move || view.search(&query, &request)).await;
        Ok(SearchResults { files, unembedded_count, warning })
    }

    /// Finds the definitions of `name`, `Parent.name` or `Parent::name`, as relative paths with source before tests.
    /// Matching is case-insensitive only if there is no exact match.
    pub async fn find_definitions(&self, name: &str) -> anyhow::Result<Vec<(String, Definition)>> {
        let (view, name) = (self.load_current_view().await?, name.to_owned());
        Ok(run_blocking(move || view.find_definitions(&name)).await)
    }

    /// Returns an up-to-date snapshot of the project's paths and symbols.
    pub async fn load_code_index(&self) -> anyhow::Result<Snapshot> {
        Ok(self.load_current_view().await?.snapshot)
    }

    /// After `delay`, brings the index up to date in the background and has it watch for changes.
    pub(crate) fn refresh_index_after(&self, delay: Duration) {
        let project = self.clone();
        tokio::spawn(async move {
            if project.0.search.shutdown.run_until_cancelled(tokio::time::sleep(delay)).await.is_none() {
                return;
            }
            project.load_masker().await;
            let index_filter = project.build_index_filter();
            if let Err(error) = run_blocking(move || project.with_index(|index| index.watch(&index_filter))).await {
                tracing::warn!("the code index was not updated: {error}");
            }
        });
    }

    /// Starts watching for file changes, for a caller that will search again.
    pub(crate) fn watch_index(&self) {
        if self.0.search.index.try_lock().is_some_and(|index| index.as_ref().is_some_and(WatchedIndex::should_watch)) {
            self.refresh_index_after(Duration::ZERO);
        }
    }

    async fn load_current_view(&self) -> anyhow::Result<IndexView> {
        let (project, buffers) = (self.clone(), self.workspace().read_unsaved_buffers().await);
        self.load_masker().await;
        run_blocking(move || {
            project.secrets().scan_top_directories();
            let index_filter = project.build_index_filter();
            let updated = project.with_index(|index| index.update(&index_filter));
            let directory = project.project_state().display();
            let snapshot = updated.with_context(|| format!("cannot write the code index in {directory}"))?;
            Ok(IndexView::new(project, snapshot, buffers, index_filter))
        })
        .await
    }

    fn with_index<T>(&self, operation: impl FnOnce(&mut WatchedIndex) -> T) -> T {
        let mut index = self.0.search.index.lock();
        operation(index.get_or_insert_with(|| WatchedIndex::new(self.workspace().root(), self.project_state())))
    }

    fn build_index_filter(&self) -> IndexFilter {
        let root = self.workspace().root();
        let mut private = list_private_paths(root, self.state().path());
        private.retain(|path| path.starts_with(root));
        IndexFilter { private_paths: private, masker: self.secrets().masker() }
    }
}

impl IndexView {
    fn new(
        project: Project,
        snapshot: Snapshot,
        mut buffers: HashMap<PathBuf, String>,
        index_filter: IndexFilter,
    ) -> Self {
        buffers.retain(|path, _| !project.secrets().is_hidden(path));
        let snapshot = snapshot.with_texts(project.workspace().root(), &buffers, &index_filter);
        Self { project, snapshot, buffers, index_filter }
    }

    fn root(&self) -> &Path {
        self.project.workspace().root()
    }

    /// Returns the masked text of `name`. Access is checked again, since the index may be stale.
    fn read_masked_text(&self, name: &str) -> Option<String> {
        let path = self.root().join(name);
        let is_link = self.project.workspace().resolve_path(&path).ok()?.path != path;
        if is_link || self.project.secrets().is_hidden(&path) {
            return None;
        }
        match self.buffers.get(&path) {
            Some(text) => Some(self.index_filter.masker.mask(text).into_owned()),
            None => {
                self.index_filter.read_masked_text(&path, path.metadata().ok().filter(|file| file.is_file())?.len())
            }
        }
    }

    fn search(&self, query: &Query, request: &SearchRequest) -> Vec<Vec<Excerpt>> {
        let mut excerpt_builder = ExcerptBuilder::new(&self.snapshot, query);
        let quote = |(rank, Hit { path, passages, .. }): (usize, Hit)| {
            let text = self.read_masked_text(&path)?;
            let (passage_count, lines) =
                if rank < DETAILED_FILE_COUNT { (passages.len(), DETAILED_LINE_COUNT) } else { (1, 1) };
            let passages = passages.iter().take(passage_count);
            Some(passages.map(|passage| excerpt_builder.build_excerpt(&path, &text, passage, lines)).collect())
        };
        let hits = self.snapshot.search(query, &request.scope, request.limit);
        hits.into_iter().enumerate().filter_map(quote).collect()
    }

    fn find_definitions(&self, qualified_name: &str) -> Vec<(String, Definition)> {
        let mut names = qualified_name.trim_end_matches("()").rsplit(['.', ':', '#']).filter(|name| !name.is_empty());
        let (name, parent) = (names.next().unwrap_or_default(), names.next());
        let mut found = Vec::new();
        for path in self.snapshot.find_defining_files(parent, name).into_iter().take(MAX_DEFINING_FILES) {
            let file_definitions = find_definitions(Path::new(path), &self.read_masked_text(path).unwrap_or_default());
            let is_match = |candidate: &Definition| {
                let is_member =
                    |parent: &str| candidate.parent.as_ref().is_some_and(|actual| actual.eq_ignore_ascii_case(parent));
                candidate.name.eq_ignore_ascii_case(name) && parent.is_none_or(is_member)
            };
            found.extend(file_definitions.into_iter().filter(is_match).map(|definition| (path.to_owned(), definition)));
        }
        if found.iter().any(|(_, definition)| definition.name == name) {
            found.retain(|(_, definition)| definition.name == name);
        }
        found
    }
}
