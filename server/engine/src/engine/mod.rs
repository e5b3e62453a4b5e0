//! A project with its tools, extensions and threads: what a front end holds.

mod thread;

use std::collections::HashMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use kairo_config::Settings;
use kairo_models::model::ModelCatalog;
use kairo_protocol::ThreadSummary;
use kairo_protocol::sidecar::CompleteInputResponse;
use kairo_store::StateDirectory;
use kairo_workspace::Editor;
use parking_lot::Mutex;

use self::thread::ThreadState;
pub use self::thread::{Events, Thread, ThreadError};
use crate::extensions::ExtensionChain;
use crate::id::generate_short_id;
use crate::pipeline::{Extension, SlashCommand};
use crate::project::ProjectOptions;
use crate::tools::Tool;
use crate::{Project, Worker, tools};

/// Cheap to clone. Its threads run on the tokio runtime from which their ops are submitted.
#[derive(Clone)]
pub struct Engine(Arc<EngineInner>);

struct EngineInner {
    project: Project,
    tools: Vec<Arc<dyn Tool>>,
    extensions: ExtensionChain,
    threads: Mutex<HashMap<String, Weak<ThreadState>>>,
}

impl Deref for Engine {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0.project
    }
}

pub struct EngineBuilder {
    project: ProjectOptions,
    tools: Vec<Arc<dyn Tool>>,
    extensions: Vec<Arc<dyn Extension>>,
}

impl EngineBuilder {
    pub fn settings(mut self, settings: Settings) -> Self {
        self.project.settings = settings;
        self
    }

    /// Sets the directory that contains the user's AGENTS.md, `commands` and `skills`.
    pub fn user_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.project.user_directory = Some(directory.into());
        self
    }

    /// Overlays the buffers of `editor` on the file system.
    pub fn editor(mut self, editor: Arc<dyn Editor>) -> Self {
        self.project.editor = Some(editor);
        self
    }

    /// Adds a worker, or replaces the one of that name.
    pub fn worker(mut self, worker: Worker) -> Self {
        self.project.workers.retain(|existing| existing.name != worker.name);
        self.project.workers.push(worker);
        self
    }

    pub fn tool(mut self, tool: Arc<dyn Tool>) -> Self {
        self.tools.push(tool);
        self
    }

    /// At each stage, `extension` runs after the built-in extensions and those added earlier.
    pub fn extension(mut self, extension: Arc<dyn Extension>) -> Self {
        self.extensions.push(extension);
        self
    }

    pub fn build(self) -> anyhow::Result<Engine> {
        let (project, extensions) = (Project::open(self.project)?, ExtensionChain::new(self.extensions));
        Ok(Engine(Arc::new(EngineInner { project, tools: self.tools, extensions, threads: Mutex::default() })))
    }
}

impl Engine {
    pub fn builder(root: impl Into<PathBuf>, state: StateDirectory, models: Arc<dyn ModelCatalog>) -> EngineBuilder {
        let (root, settings, workers) = (root.into(), Settings::default(), Worker::list_built_in());
        EngineBuilder {
            project: ProjectOptions { root, state, models, settings, user_directory: None, editor: None, workers },
            tools: tools::create_built_in_tools(),
            extensions: Vec::new(),
        }
    }

    pub fn tools(&self) -> &[Arc<dyn Tool>] {
        &self.0.tools
    }

    /// Lists the commands that are valid in a prompt.
    pub async fn list_slash_commands(&self) -> Vec<SlashCommand> {
        self.list_commands_with(self.0.extensions.list_shortcuts(self).commands).await
    }

    /// `text` is the message up to the cursor. A front end adds the commands that it handles itself.
    pub async fn complete_input(&self, text: &str) -> CompleteInputResponse {
        self.complete_input_with(text, self.0.extensions.list_shortcuts(self)).await
    }

    /// The thread with the project's latest change that can be undone or, if `is_redo`, its latest undo.
    pub fn find_last_changing_thread(&self, is_redo: bool) -> anyhow::Result<Option<Thread>> {
        let store = self.workspace().change_log().open_existing_store()?;
        Ok(store.map(|store| store.find_last_thread(is_redo)).transpose()?.flatten().map(|id| self.open_thread(&id)))
    }

    /// Returns a handle to thread `id`. The thread is stored when its first turn starts.
    pub fn get_thread(&self, id: &str) -> Result<Thread, ThreadError> {
        Thread::check_id(id)?;
        Ok(self.open_thread(id))
    }

    pub fn new_thread(&self) -> Thread {
        self.open_thread(&generate_short_id())
    }

    /// Returns the most recently used thread that has a title. Threads of only direct tool calls have none.
    pub fn find_last_thread(&self) -> Result<Option<Thread>, ThreadError> {
        let threads = self.list_threads()?;
        Ok(threads.iter().find(|summary| !summary.title.is_empty()).map(|summary| self.open_thread(&summary.id)))
    }

    fn open_thread(&self, id: &str) -> Thread {
        let mut threads = self.0.threads.lock();
        if let Some(state) = threads.get(id).and_then(Weak::upgrade) {
            return Thread(state);
        }
        threads.retain(|_, thread| thread.strong_count() > 0);
        let state = Arc::new(ThreadState::new(self.clone(), id));
        threads.insert(id.to_owned(), Arc::downgrade(&state));
        Thread(state)
    }

    /// The most recently used first.
    pub fn list_threads(&self) -> Result<Vec<ThreadSummary>, ThreadError> {
        Ok(self.store().list(None)?)
    }

    /// Returns the threads that contain every word of `query`, most recently used first.
    pub fn search_threads(&self, query: &str) -> Result<Vec<ThreadSummary>, ThreadError> {
        Ok(self.store().search(query)?)
    }

    /// Whether any of its threads is running a turn.
    pub fn is_busy(&self) -> bool {
        self.list_open_threads().iter().any(Thread::is_running)
    }

    fn list_open_threads(&self) -> Vec<Thread> {
        self.0.threads.lock().values().filter_map(Weak::upgrade).map(Thread).collect()
    }

    /// Cancels every turn, waits until they are saved, and stops their background processes.
    pub async fn shut_down(&self) {
        let open_threads = self.list_open_threads();
        open_threads.iter().for_each(Thread::cancel);
        for thread in open_threads {
            thread.wait_until_idle().await;
        }
        self.0.extensions.shut_down();
        self.0.project.shut_down().await;
    }
}
