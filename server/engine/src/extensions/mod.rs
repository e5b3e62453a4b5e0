//! Built-in features, each implemented as an [`Extension`].

mod broad_workspace;
mod compaction;
mod diagnostics;
mod incomplete_reply;
mod loops;
mod memory;
mod mode;
mod tool_calling;
mod tool_selection;
mod undo_notice;

use std::sync::Arc;

pub use self::incomplete_reply::{REFUSED_REASON, TRUNCATED_REASON};
pub(crate) use self::tool_calling::adapt_step_to_model;
use crate::Project;
use crate::pipeline::{Extension, Shortcuts};
use crate::reply_edits::ReplyEdits;

use crate::task::{Completion, TaskState};
use crate::task_context::TaskContext;
use crate::verification::{Baseline, Verification};

/// What the built-in extensions and the graph share during one turn.
#[derive(Clone, Default)]
pub(crate) struct TaskServices {
    pub task: Arc<TaskState>,
    pub baseline: Arc<Baseline>,
}

/// The extensions that last as long as the engine.
pub(crate) struct ExtensionChain {
    broad_workspace: Arc<broad_workspace::BroadWorkspace>,
    added: Vec<Arc<dyn Extension>>,
}

impl ExtensionChain {
    pub fn new(added: Vec<Arc<dyn Extension>>) -> Self {
        Self { broad_workspace: Arc::default(), added }
    }

    /// Each built-in extension is created here, so that its fields are one turn's state. The added ones run after
    /// the features, and before the step is saved.
    pub fn create_for_turn(&self, TaskServices { task, baseline }: TaskServices) -> Vec<Arc<dyn Extension>> {
        let mut extensions: Vec<Arc<dyn Extension>> = vec![
            self.broad_workspace.clone(),
            Arc::new(memory::MemoryExtension::default()),
            Arc::new(mode::ModeNotice),
            Arc::new(tool_selection::ToolSelection),
        ];
        extensions.extend(crate::context::create_extensions());
        extensions.extend::<[Arc<dyn Extension>; _]>([
            Arc::new(TaskContext::new(task.clone(), baseline.clone())),
            Arc::new(compaction::Compaction),
            Arc::new(tool_calling::ToolCalling::default()),
            Arc::new(incomplete_reply::IncompleteReply::default()),
            Arc::new(loops::LoopDetection::default()),
            Arc::new(ReplyEdits::new(task.clone(), baseline.clone())),
            Arc::new(Completion(task.clone())),
            Arc::new(diagnostics::NewErrors::default()),
            Arc::new(Verification::new(task, baseline)),
        ]);
        extensions.extend(
            self.added.iter().map(|added| added.clone().create_turn_instance().unwrap_or_else(|| added.clone())),
        );
        extensions.extend::<[Arc<dyn Extension>; _]>([
            Arc::new(undo_notice::UndoNotice),
            Arc::new(tool_selection::WorkerToolFilter),
        ]);
        extensions
    }

    pub fn list_shortcuts(&self, project: &Project) -> Shortcuts {
        let mut all = Shortcuts::default();
        for Shortcuts { commands, mentions } in self.added.iter().map(|extension| extension.list_shortcuts(project)) {
            all.commands.extend(commands);
            all.mentions.extend(mentions);
        }
        all
    }

    pub fn shut_down(&self) {
        self.added.iter().for_each(|extension| extension.shut_down());
    }
}
