//! Cancellable background jobs that outlive their command's response and report LSP progress.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tower_lsp_server::ls_types::request::WorkDoneProgressCreate;
use tower_lsp_server::ls_types::{ProgressToken, WorkDoneProgressCreateParams};

use super::peer::Peer;

/// Limits the wait for an editor that never responds to `window/workDoneProgress/create`.
const PROGRESS_END_TIMEOUT: Duration = Duration::from_secs(1);

type RunningJobs = Arc<Mutex<HashMap<ProgressToken, CancellationToken>>>;

#[derive(Default)]
pub struct Jobs {
    running: RunningJobs,
    next_id: AtomicU32,
}

/// The job ends when this is dropped.
pub struct Job {
    token: ProgressToken,
    cancellation: CancellationToken,
    message: watch::Sender<String>,
    running: RunningJobs,
    progress_task: Option<JoinHandle<()>>,
}

impl Jobs {
    pub fn start_job(&self, peer: &Arc<Peer>, initial_message: &str) -> Job {
        let token = ProgressToken::String(format!("kairo-{}", self.next_id.fetch_add(1, Ordering::Relaxed)));
        let (cancellation, (message, messages)) =
            (CancellationToken::new(), watch::channel(initial_message.to_owned()));
        self.running.lock().insert(token.clone(), cancellation.clone());
        let show = || tokio::spawn(show_progress(peer.clone(), token.clone(), messages));
        let progress_task = peer.features().supports_progress.then(show);
        Job { token, cancellation, message, running: self.running.clone(), progress_task }
    }

    pub fn has_running(&self) -> bool {
        !self.running.lock().is_empty()
    }

    pub fn cancel_job(&self, token: &ProgressToken) {
        self.running.lock().get(token).into_iter().for_each(CancellationToken::cancel);
    }

    pub fn cancel_all(&self) {
        self.running.lock().values().for_each(CancellationToken::cancel);
    }
}

impl Job {
    pub fn report_progress(&self, message: impl Into<String>) {
        self.message.send_replace(message.into());
    }

    pub async fn wait_for_cancellation(&self) {
        self.cancellation.cancelled().await;
    }

    /// Call before showing a final message: Helix clears the message when the progress ends.
    pub async fn end_progress(mut self) {
        let progress_task = self.progress_task.take();
        drop(self);
        if let Some(progress_task) = progress_task {
            let _ = tokio::time::timeout(PROGRESS_END_TIMEOUT, progress_task).await;
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.running.lock().remove(&self.token);
    }
}

async fn show_progress(peer: Arc<Peer>, token: ProgressToken, mut messages: watch::Receiver<String>) {
    let create = WorkDoneProgressCreateParams { token: token.clone() };
    if peer.client.send_request::<WorkDoneProgressCreate>(create).await.is_err() {
        return;
    }
    let first = messages.borrow_and_update().clone();
    let progress = peer.client.progress(token, "Kairo").with_message(first).with_cancel_button().begin().await;
    while messages.changed().await.is_ok() {
        let message = messages.borrow_and_update().clone();
        progress.report_with_message(message, None).await;
    }
    progress.finish().await;
}
