//! What a user's message asks for, and the code that goes with it.

mod attachments;
mod completion;
mod focus;
mod intent;
mod named_files;

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

pub(crate) use self::attachments::{Attachments, list_shown_files, record_shown_files, set_shown_files};
pub(crate) use self::completion::Completion;
pub(crate) use self::focus::{Focus, group_suspects, plan_attempts, remove_line_example, render_line_request};
pub(crate) use self::intent::{Intent, classify_by_examples, mentions_tests, request_reply};
pub(crate) use self::named_files::{extract_paths, resolve_paths};

use crate::project::search::{FailureTrace, SuspectLine};

/// The turn's latest message.
#[derive(Clone, Default)]
pub(crate) struct Task {
    pub text: String,
    /// Known once the model has been asked.
    pub intent: Option<Intent>,
    /// Existing files that the message names or attaches.
    pub named_files: Vec<String>,
    /// The message asks for the tests that failed before it to pass.
    pub is_about_failure: bool,
    /// Where those tests fail.
    pub failure_trace: FailureTrace,
    /// An attempt has changed files and failed the tests, so one that changes nothing is no answer.
    pub has_failed_attempt: bool,
    /// The lines that this attempt is to correct, each on its own.
    pub suspect_lines: Vec<SuspectLine>,
}

impl Task {
    pub fn is_known_change(&self) -> bool {
        self.intent.is_some_and(|intent| intent != Intent::Answer)
    }
}

/// Shared by the extensions of one turn.
#[derive(Default)]
pub(crate) struct TaskState {
    task: Mutex<Task>,
    has_retried: AtomicBool,
    has_attempts_left: AtomicBool,
}

impl TaskState {
    pub fn get(&self) -> Task {
        self.task.lock().clone()
    }

    pub fn has_attempts_left(&self) -> bool {
        self.has_attempts_left.load(Ordering::Relaxed)
    }

    pub fn set_attempts_left(&self, has_attempts_left: bool) {
        self.has_attempts_left.store(has_attempts_left, Ordering::Relaxed);
    }

    pub fn set(&self, task: Task) {
        *self.task.lock() = task;
    }
}
