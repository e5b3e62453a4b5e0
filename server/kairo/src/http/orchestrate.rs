//! Starts a task and streams it, or rejoins one. A task outlives the request that started it.

use std::convert::Infallible;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{KeepAlive, Sse};
use axum::response::{IntoResponse, Response, sse};
use futures::{Stream, StreamExt};
use kairo_engine::{Engine, Events, Thread};
use kairo_protocol::message::Image;
use kairo_protocol::{EventKind, Mode, Prompt};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ApiError;
use super::error::{Body, Path, Result};
use super::stream::{Milestone, Translator, to_sse_event};
use super::threads::get_existing_thread;

#[derive(Deserialize, JsonSchema)]
pub(super) struct TaskRequest {
    message: String,
    /// Creates or resumes this thread. A task on a busy thread is queued.
    thread_id: Option<String>,
    #[serde(default)]
    mode: Mode,
    worker: Option<String>,
    model: Option<String>,
    #[serde(default)]
    images: Vec<Image>,
    /// Wait for an answer to each `asked` event. Otherwise every question is answered no.
    #[serde(default)]
    interactive: bool,
}

pub(super) async fn start_task(
    State(engine): State<Engine>,
    headers: HeaderMap,
    Body(task): Body<TaskRequest>,
) -> Result<Response> {
    let TaskRequest { message, thread_id, mode, worker, model, images, interactive } = task;
    // A client that reconnects sends its request again, and must not start the task twice.
    if let Some(last_seen_id) = parse_last_event_id(&headers)? {
        let id =
            thread_id.ok_or_else(|| ApiError::bad_request("Last-Event-ID needs the thread_id that `started` gave"))?;
        return resume_stream(get_existing_thread(&engine, &id)?, Some(last_seen_id));
    }
    let thread = thread_id.map_or_else(|| Ok(engine.new_thread()), |id| engine.get_thread(&id))?;
    let prompt = Prompt { mode, worker, model, images, unattended: !interactive, ..Prompt::new(message) };
    let queued_turn = thread.start_when_idle(prompt)?;
    let translator = Translator::new(thread.id());
    Ok(build_sse_response(async_stream::stream! {
        yield translator.build_started_event();
        match queued_turn.await {
            Ok(events) => for await message in stream_until_finished(events, translator) {
                yield message;
            },
            Err(error) => {
                yield to_sse_event(&Milestone::Error { error: error.to_string(), thread_id: thread.id(), outcome: None });
            }
        }
    }))
}

pub(super) async fn follow_task(
    State(engine): State<Engine>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response> {
    resume_stream(get_existing_thread(&engine, &id)?, parse_last_event_id(&headers)?)
}

/// Streams the rest of the turn that contains event `last_seen_id`, or the whole latest turn if it is `None`.
fn resume_stream(thread: Thread, last_seen_id: Option<u32>) -> Result<Response> {
    let history = thread.load_history()?;
    let last = history.last().map_or(0, |event| event.seq);
    let latest_turn = history.iter().rfind(|event| matches!(event.kind, EventKind::TurnStarted { .. }));
    let last_seen_id = last_seen_id.unwrap_or_else(|| latest_turn.map_or(0, |event| event.seq - 1));
    if last_seen_id > last {
        let error = format!("Last-Event-ID is {last_seen_id}, but the thread's last event is {last}");
        return Err(ApiError::bad_request(error));
    }
    let mut translator = Translator::new(thread.id());
    let before = &history[..history.partition_point(|event| event.seq <= last_seen_id)];
    before.iter().for_each(|event| translator.record_event(&event.kind));
    // Resend the `Finished` event if the client has seen it, so that every stream ends with one.
    let last_seen = before.last().filter(|event| event.seq == last_seen_id);
    let has_ended = last_seen.is_some_and(|event| matches!(event.kind, EventKind::Finished { .. }));
    let started = futures::stream::iter([translator.build_started_event()]);
    let events = thread.subscribe_after(last_seen_id - u32::from(has_ended));
    Ok(build_sse_response(started.chain(stream_until_finished(events, translator))))
}

fn stream_until_finished(mut events: Events, mut translator: Translator) -> impl Stream<Item = sse::Event> {
    async_stream::stream! {
        while let Some(event) = events.next().await {
            yield translator.translate_event(&event);
            if matches!(event.kind, EventKind::Finished { .. }) {
                break;
            }
        }
    }
}

fn build_sse_response(messages: impl Stream<Item = sse::Event> + Send + 'static) -> Response {
    Sse::new(messages.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
}

fn parse_last_event_id(headers: &HeaderMap) -> Result<Option<u32>> {
    let parse = |value: &axum::http::HeaderValue| value.to_str().ok().and_then(|text| text.trim().parse().ok());
    let id = headers.get("last-event-id").filter(|value| !value.is_empty());
    id.map(|value| parse(value).ok_or_else(|| ApiError::bad_request("Last-Event-ID must be the id of an event")))
        .transpose()
}
