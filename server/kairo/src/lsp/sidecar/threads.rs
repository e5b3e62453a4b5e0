//! Passes ops to threads, and their events to the plugin.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kairo_protocol::Event;
use kairo_protocol::sidecar::*;
use kairo_workspace::run_blocking;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::lsp::Session;
use crate::lsp::folders::WorkspaceFolder;
use crate::lsp::markdown::Markdown;

/// Limits event notifications to about one per frame.
const BATCH_INTERVAL: Duration = Duration::from_millis(16);
const MAX_BATCH_EVENTS: usize = 512;

/// The task that forwards each open thread's events, by workspace folder URI and thread id.
#[derive(Default)]
pub struct Subscriptions(Mutex<HashMap<(String, String), JoinHandle<()>>>);

impl Subscriptions {
    fn unsubscribe(&self, folder: &WorkspaceFolder, thread: &str) -> Option<JoinHandle<()>> {
        self.0.lock().remove(&(folder.uri.clone(), thread.to_owned())).inspect(JoinHandle::abort)
    }
}

pub async fn open_thread(session: Arc<Session>, params: OpenThreadParams) -> anyhow::Result<OpenThreadResponse> {
    let folder = session.folders.find_for_uri(params.folder.as_deref());
    let engine = folder.get_engine()?;
    let thread = params.thread.map_or_else(|| Ok(engine.new_thread()), |id| engine.get_thread(&id))?;
    let response = OpenThreadResponse { folder: folder.uri.clone(), thread: thread.id().to_owned() };
    let key = (response.folder.clone(), response.thread.clone());

    let previous_task = session.subscriptions.unsubscribe(&folder, thread.id());
    let (peer, (error_sender, error_receiver)) = (session.peer.clone(), oneshot::channel());
    let forward_task = tokio::spawn(async move {
        // No event from the previous subscription may be sent after this history.
        if let Some(previous_task) = previous_task {
            let _ = previous_task.await;
        }
        let id = thread.id().to_owned();
        let mut markdown = (params.markdown == Some(true)).then(Markdown::for_plugin);
        let mut send = |history, events: Vec<Event>| {
            peer.send_notification::<method::Events>(EventParams {
                folder: folder.uri.clone(),
                thread: id.clone(),
                history,
                markdown: markdown.as_mut().map(|markdown| markdown.append_events(&events)),
                events,
            })
        };
        let history = match run_blocking(move || thread.load_history()).await {
            Ok(history) => history,
            Err(error) => return drop(error_sender.send(error)),
        };
        let mut subscription = folder.subscribe_to_thread(&id, history.last().map_or(0, |event| event.seq));
        send(true, history).await;
        drop(error_sender);
        while let Some(first) = subscription.next().await {
            let ready = std::iter::from_fn(|| subscription.next().now_or_never().flatten());
            let batch = [first].into_iter().chain(ready).take(MAX_BATCH_EVENTS);
            send(false, batch.map(|event| Event::clone(&event)).collect()).await;
            tokio::time::sleep(BATCH_INTERVAL).await;
        }
    });
    session.subscriptions.0.lock().insert(key, forward_task);
    error_receiver.await.map_or(Ok(response), |error| Err(error.into()))
}

pub async fn close_thread(session: Arc<Session>, params: ThreadParams) -> anyhow::Result<()> {
    session.subscriptions.unsubscribe(&session.folders.find_for_uri(params.folder.as_deref()), &params.thread);
    Ok(())
}

pub async fn submit_op(session: Arc<Session>, params: SubmitParams) -> anyhow::Result<()> {
    session.folders.find_for_uri(params.folder.as_deref()).submit_op(&params.thread, params.op)
}

pub async fn list_threads(session: Arc<Session>, params: ListThreadsParams) -> anyhow::Result<ListThreadsResponse> {
    let engine = session.folders.find_for_uri(params.folder.as_deref()).get_engine()?;
    let threads =
        run_blocking(move || params.query.map_or_else(|| engine.list_threads(), |query| engine.search_threads(&query)));
    Ok(ListThreadsResponse { threads: threads.await? })
}

pub async fn delete_thread(session: Arc<Session>, params: ThreadParams) -> anyhow::Result<()> {
    let folder = session.folders.find_for_uri(params.folder.as_deref());
    let thread = folder.get_engine()?.get_thread(&params.thread)?;
    run_blocking(move || thread.delete()).await?;
    session.subscriptions.unsubscribe(&folder, &params.thread);
    Ok(())
}

pub async fn get_turn_changes(session: Arc<Session>, params: TurnParams) -> anyhow::Result<TurnChangesResponse> {
    let thread = session.folders.find_for_uri(params.folder.as_deref()).get_engine()?.get_thread(&params.thread)?;
    let files = thread.changes(params.turn).await?.into_iter().map(|change| ChangedFile {
        uri: session.documents.get_uri(&change.path),
        diff: change.diff,
        before: change.before.unwrap_or_default(),
        after: change.after.unwrap_or_default(),
    });
    Ok(TurnChangesResponse { files: files.collect() })
}
