//! The worker transport: each JavaScript module runs in a worker thread of one Node.js process.
//!
//! Each line to or from the host is `NUMBER VERB TEXT`; sdk/src/host.ts implements the host.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_util::task::AbortOnDropHandle;

use super::{MessageChannel, sdk, stdio};

/// The sender for each worker's incoming messages, by worker id.
type Routes = Mutex<HashMap<u32, UnboundedSender<Result<String, String>>>>;

/// The Node.js process. It exits when its last `Worker` is dropped.
struct Host {
    outgoing: UnboundedSender<String>,
    routes: Arc<Routes>,
    next_worker_id: AtomicU32,
    reader: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub(super) struct SharedHost(Mutex<Weak<Host>>);

/// Dropping it terminates the worker, even one that is stuck in a loop.
struct Worker {
    host: Arc<Host>,
    id: u32,
}

pub(super) fn open_channel(
    shared: &SharedHost,
    state_directory: &Path,
    module: &Path,
    env: &BTreeMap<String, String>,
) -> Result<MessageChannel, String> {
    if !module.is_file() {
        return Err(format!("could not be started, as there is no file {}", module.display()));
    }
    let host = Host::get_or_start(shared, state_directory)?;
    let worker = Worker { id: host.next_worker_id.fetch_add(1, Ordering::Relaxed), host };
    let (route, mut received) = mpsc::unbounded_channel();
    worker.host.routes.lock().insert(worker.id, route);
    worker.send_to_host("open", &json!({"module": module.to_string_lossy(), "env": env}).to_string());

    let (outgoing, mut queued) = mpsc::unbounded_channel::<String>();
    let incoming = async_stream::stream! {
        loop {
            tokio::select! {
                Some(message) = queued.recv() => worker.send_to_host("message", &message),
                message = received.recv() => match message {
                    Some(message) => yield message,
                    None => break,
                },
            }
        }
    };
    Ok(MessageChannel { outgoing, incoming: incoming.boxed() })
}

impl Worker {
    fn send_to_host(&self, verb: &str, text: &str) {
        // If the host has exited, its reader task reports the error.
        let _ = self.host.outgoing.send(format!("{} {verb} {text}", self.id));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.host.routes.lock().remove(&self.id);
        self.send_to_host("close", "");
    }
}

impl Host {
    fn get_or_start(shared: &SharedHost, state_directory: &Path) -> Result<Arc<Self>, String> {
        let mut shared = shared.0.lock();
        if let Some(host) = shared.upgrade().filter(|host| !host.reader.is_finished()) {
            return Ok(host);
        }
        let script =
            sdk::extract_host_script(state_directory).map_err(|error| format!("could not be started: {error}"))?;
        // Do not run in the project directory, where a version manager's file could select the `node` binary.
        let MessageChannel { outgoing, mut incoming } =
            stdio::open_channel("node", &[script.display().to_string()], &BTreeMap::new(), state_directory)?;

        let routes = Arc::<Routes>::default();
        let senders = routes.clone();
        let reader = tokio::spawn(async move {
            while let Some(line) = incoming.next().await {
                match line {
                    Ok(line) => route_message(&senders, &line)
                        .unwrap_or_else(|| tracing::debug!("the Node.js host says: {line}")),
                    Err(reason) => {
                        let reason = format!("lost its Node.js host, which {reason}");
                        return senders.lock().drain().for_each(|(_, route)| drop(route.send(Err(reason.clone()))));
                    }
                }
            }
        });
        let reader = AbortOnDropHandle::new(reader);
        let host = Arc::new(Self { outgoing, routes, next_worker_id: AtomicU32::new(0), reader });
        *shared = Arc::downgrade(&host);
        Ok(host)
    }
}

fn route_message(routes: &Routes, line: &str) -> Option<()> {
    let (worker_id, rest) = line.split_once(' ')?;
    let (verb, text) = rest.split_once(' ')?;
    let message = if verb == "message" { Ok(text.to_owned()) } else { Err(text.to_owned()) };
    routes.lock().get(&worker_id.parse().ok()?)?.send(message).ok()
}
