//! Sends a turn's progress notifications to a client that supplied a progress token.

use std::pin::pin;
use std::time::Duration;

use kairo_protocol::EventKind;
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::time::{Instant, timeout_at};

/// Clients time out a call without progress, and a local model can take minutes for one reply.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Progress<'a> {
    context: &'a RequestContext<RoleServer>,
    notification_count: u32,
    message: String,
    last_sent_at: Instant,
}

impl<'a> Progress<'a> {
    pub(super) fn new(context: &'a RequestContext<RoleServer>) -> Self {
        Self { context, notification_count: 0, message: "Working".to_owned(), last_sent_at: Instant::now() }
    }

    /// Resends the last message every `HEARTBEAT_INTERVAL` until `future` completes.
    pub(super) async fn run_with_heartbeat<T>(&mut self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            match timeout_at(self.last_sent_at + HEARTBEAT_INTERVAL, &mut future).await {
                Ok(result) => return result,
                Err(_) => self.send_notification().await,
            }
        }
    }

    pub(super) async fn report_event(&mut self, event: &EventKind, is_task: bool) {
        self.message = match event {
            EventKind::TurnStarted { thread_id, .. } if is_task => format!("Started in thread {thread_id}"),
            EventKind::Routed { next_worker, .. } => format!("supervisor: {next_worker}"),
            EventKind::Generating { model } => format!("Waiting for {model}"),
            EventKind::ToolStarted { name, subject, .. } if is_task => format!("{name} {subject}"),
            EventKind::ToolOutput { text, .. } => text.trim_end().lines().last().unwrap_or_default().to_owned(),
            _ => return,
        };
        self.send_notification().await;
    }

    async fn send_notification(&mut self) {
        self.last_sent_at = Instant::now();
        let Some(token) = self.context.meta.get_progress_token() else { return };
        self.notification_count += 1;
        let progress =
            ProgressNotificationParam::new(token, self.notification_count.into()).with_message(&self.message);
        // A disconnect is detected by EOF on stdin.
        let _ = self.context.peer.notify_progress(progress).await;
    }
}
