//! Reads a thread's events in order and without gaps.

use std::collections::VecDeque;
use std::sync::Arc;

use kairo_protocol::{Event, EventKind};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::Thread;

/// A slow reader neither blocks the turn nor buffers events: it reads missed events from the store.
pub struct Events {
    thread: Thread,
    live: Receiver<Arc<Event>>,
    last_seq: u32,
    is_lagging: bool,
    stored: VecDeque<Event>,
    /// A live event deferred until the earlier stored events are delivered.
    deferred: Option<Arc<Event>>,
    is_single_turn: bool,
    has_ended: bool,
}

impl Events {
    pub(super) fn for_thread(thread: Thread, live: Receiver<Arc<Event>>, last_seq: u32) -> Self {
        let stored = VecDeque::new();
        Self {
            thread,
            live,
            last_seq,
            is_lagging: true,
            stored,
            deferred: None,
            is_single_turn: false,
            has_ended: false,
        }
    }

    pub(super) fn for_turn(thread: Thread, live: Receiver<Arc<Event>>, last_seq: u32) -> Self {
        Self { is_lagging: false, is_single_turn: true, ..Self::for_thread(thread, live, last_seq) }
    }

    /// Safe to cancel: no event is lost if the future is dropped.
    pub async fn next(&mut self) -> Option<Arc<Event>> {
        while !self.has_ended {
            let event = match self.pop_stored_event().or_else(|| self.deferred.take()) {
                Some(event) => event,
                None => match self.live.recv().await {
                    Ok(event) if event.seq > self.last_seq + 1 => {
                        self.is_lagging = true;
                        self.deferred = Some(event);
                        continue;
                    }
                    Ok(event) => event,
                    Err(RecvError::Lagged(_)) => continue,
                    Err(RecvError::Closed) => return None,
                },
            };
            if event.seq > self.last_seq {
                self.last_seq = event.seq;
                self.has_ended = self.is_single_turn && matches!(event.kind, EventKind::Finished { .. });
                return Some(event);
            }
        }
        None
    }

    fn pop_stored_event(&mut self) -> Option<Arc<Event>> {
        if self.is_lagging && self.stored.is_empty() {
            match self.thread.load_events_after(self.last_seq) {
                Ok(events) => self.stored = events.into(),
                Err(error) => tracing::warn!("cannot replay events: {error}"),
            }
            self.is_lagging = !self.stored.is_empty();
        }
        self.stored.pop_front().map(Arc::new)
    }
}
