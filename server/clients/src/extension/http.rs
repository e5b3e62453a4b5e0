//! The HTTP transport: each message is a POST, answered by JSON or by server-sent events that end in the result.

use futures::{Stream, StreamExt, TryStreamExt};
use kairo_protocol::extension::MAX_MESSAGE_BYTES;
use reqwest::RequestBuilder;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::Deserialize;
use sse_stream::SseByteStream;
use tokio::sync::mpsc;
use url::Url;

use super::MessageChannel;
use crate::http_client::build_http_client;

#[derive(Deserialize)]
struct Envelope {
    id: Option<serde::de::IgnoredAny>,
}

/// Whether `message` is a request or a response, rather than a notification.
fn has_id(message: &str) -> bool {
    serde_json::from_str::<Envelope>(message).is_ok_and(|envelope| envelope.id.is_some())
}

pub(super) fn open_channel(url: &str, token: Option<&str>) -> Result<MessageChannel, String> {
    let url = (Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme())))
        .ok_or("needs a `url` that starts with http:// or https://")?;
    let client = build_http_client(&url).map_err(|error| format!("could not be reached: {error}"))?;
    let token = token.map(str::to_owned);

    let (outgoing, mut queued) = mpsc::unbounded_channel::<String>();
    let exchanges = futures::stream::poll_fn(move |context| queued.poll_recv(context)).map(move |message| {
        let mut request = client.post(url.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(token) = &token {
            request = request.bearer_auth(token);
        }
        let is_request = has_id(&message);
        let request = request.header(ACCEPT, "text/event-stream, application/json").body(message);
        // Drop the result of a notification, so that a failed cancel does not fail the request.
        send_request(request).filter(move |_| std::future::ready(is_request)).boxed()
    });
    Ok(MessageChannel { outgoing, incoming: exchanges.flatten_unordered(None).boxed() })
}

fn send_request(request: RequestBuilder) -> impl Stream<Item = Result<String, String>> {
    async_stream::try_stream! {
        let response = request.send().await.map_err(|error| {
            let origin = error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
            format!("could not be reached at {origin}: {}", anyhow::Error::from(error).root_cause())
        })?;
        let status = response.status();
        status.is_success().then_some(()).ok_or_else(|| format!("answered with HTTP {status}"))?;
        let is_stream =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let mut received = 0;
        let bytes = response.bytes_stream().map(move |bytes| {
            let bytes = bytes.map_err(|error| std::io::Error::other(error.without_url()))?;
            received += bytes.len();
            match received > MAX_MESSAGE_BYTES {
                true => Err(std::io::Error::other(format!("it is over {} MiB", MAX_MESSAGE_BYTES >> 20))),
                false => Ok(bytes),
            }
        });
        let read_error = |cause: &dyn std::fmt::Display| format!("sent an incomplete response: {cause}");
        if is_stream {
            let mut events = std::pin::pin!(SseByteStream::new(bytes));
            loop {
                let event = events.next().await.ok_or_else(|| read_error(&"the stream ended with no result"))?;
                let Some(message) = event.map_err(|error| read_error(&error))?.data else { continue };
                let is_result = has_id(&message);
                yield message;
                if is_result {
                    break;
                }
            }
        } else {
            let body: Vec<u8> = bytes.map_ok(Vec::from).try_concat().await.map_err(|error| read_error(&error))?;
            yield String::from_utf8_lossy(&body).into_owned();
        }
    }
}
