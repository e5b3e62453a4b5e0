//! JSON-RPC over a [`MessageChannel`], with request ids, timeouts, cancellation and rate limits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kairo_protocol::extension::Report;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::MessageChannel;

/// The rate limit per second, excluding responses to pending requests.
const MAX_MESSAGES_PER_SECOND: usize = 1_000;
const MAX_BYTES_PER_SECOND: usize = 4 << 20;
/// The cleanup time for a cancelled request. It is shorter than the turn's grace period.
const CANCEL_GRACE: Duration = Duration::from_secs(2);
const QUOTED_BYTES: usize = 200;

/// Each message is a phrase that follows "the extension".
#[derive(Clone, Debug)]
pub enum RpcError {
    /// The extension returned an error response. The connection is still usable.
    ErrorResponse(String),
    ConnectionFailed(String),
    Cancelled,
}

pub struct RequestTimeout {
    pub seconds: u32,
    /// Whether each progress report resets the timeout.
    pub resets_on_progress: bool,
}

enum IncomingMessage {
    Report(Report),
    Response(Result<Value, String>),
}

/// The sender for each pending request id, or the reason that the connection closed.
type PendingRequests = Mutex<Result<HashMap<String, UnboundedSender<IncomingMessage>>, String>>;

pub struct RpcClient {
    outgoing: UnboundedSender<String>,
    pending_requests: Arc<PendingRequests>,
    _reader: AbortOnDropHandle<()>,
}

impl RpcClient {
    pub(super) fn new(MessageChannel { outgoing, incoming }: MessageChannel) -> Self {
        let waiting = Arc::new(Mutex::new(Ok(HashMap::new())));
        let shared = waiting.clone();
        let reader = tokio::spawn(async move {
            let close_reason = dispatch_messages(incoming, &shared).await;
            *shared.lock() = Err(close_reason);
        });
        Self { outgoing, pending_requests: waiting, _reader: AbortOnDropHandle::new(reader) }
    }

    pub fn is_open(&self) -> bool {
        self.pending_requests.lock().is_ok()
    }

    pub async fn send_request<T: DeserializeOwned>(
        &self,
        (method, params): (&str, Value),
        request_timeout: RequestTimeout,
        cancelled: impl Future<Output = ()>,
        mut on_report: impl FnMut(Report),
    ) -> Result<T, RpcError> {
        // The id is random, since one service may have many Kairo processes as clients.
        let id = uuid::Uuid::new_v4().simple().to_string();
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let to_error = |reason: &mut String| RpcError::ConnectionFailed(reason.clone());
        self.pending_requests.lock().as_mut().map_err(to_error)?.insert(id.clone(), sender);
        let pending = RequestGuard { client: self, id };
        let mut request = json!({"jsonrpc": "2.0", "id": pending.id, "method": method});
        request["params"] = params;
        self.send_message(&request);

        let duration = Duration::from_secs(request_timeout.seconds.into());
        let mut deadline = Instant::now() + duration;
        let mut cancelled = std::pin::pin!(cancelled);
        let result = loop {
            tokio::select! {
                biased;
                () = &mut cancelled => {
                    pending.cancel();
                    let wait_for_response = async { while let Some(IncomingMessage::Report(_)) = receiver.recv().await {} };
                    let _ = timeout(CANCEL_GRACE, wait_for_response).await;
                    return Err(RpcError::Cancelled);
                }
                next = receiver.recv() => match next {
                    Some(IncomingMessage::Response(response)) => break response.map_err(RpcError::ErrorResponse)?,
                    Some(IncomingMessage::Report(report)) => {
                        if request_timeout.resets_on_progress && matches!(report, Report::Progress { .. }) {
                            deadline = Instant::now() + duration;
                        }
                        on_report(report);
                    }
                    None => return Err(RpcError::ConnectionFailed(self.pending_requests.lock().as_ref().err().cloned().unwrap_or_default())),
                },
                () = sleep_until(deadline) => {
                    return Err(RpcError::ConnectionFailed(format!("did not answer {method} within {} s", request_timeout.seconds)));
                }
            }
        };
        serde_json::from_value(if result.is_null() { json!({}) } else { result })
            .map_err(|error| RpcError::ConnectionFailed(format!("sent an invalid `{method}` response: {error}")))
    }

    fn send_message(&self, message: &Value) {
        // If the channel is closed, the reader task reports the cause.
        let _ = self.outgoing.send(message.to_string());
    }
}

/// Sends `cancel` to the extension if dropped before the response arrives.
struct RequestGuard<'a> {
    client: &'a RpcClient,
    id: String,
}

impl RequestGuard<'_> {
    fn cancel(&self) {
        self.client.send_message(&json!({"jsonrpc": "2.0", "method": "cancel", "params": {"id": self.id}}));
    }
}

impl Drop for RequestGuard<'_> {
    fn drop(&mut self) {
        let requests = &self.client.pending_requests;
        if requests.lock().as_mut().is_ok_and(|requests| requests.remove(&self.id).is_some()) {
            self.cancel();
        }
    }
}

/// Dispatches each message to its pending request, and returns the reason that the connection closed.
async fn dispatch_messages(
    mut incoming: BoxStream<'static, Result<String, String>>,
    pending_requests: &PendingRequests,
) -> String {
    let (mut window_start, mut message_count, mut byte_count) = (Instant::now(), 0, 0);
    loop {
        let line = match incoming.next().await {
            Some(Ok(line)) => line,
            Some(Err(close_reason)) => return close_reason,
            None => return "closed the connection".to_owned(),
        };
        if !line.trim().is_empty() {
            let Some((id, message)) = parse_message(line.trim_start_matches('\u{feff}')) else {
                let start = &line[..line.floor_char_boundary(QUOTED_BYTES)];
                return format!("sent something that is not in the protocol: {start}");
            };
            let is_response = matches!(message, IncomingMessage::Response(_));
            let request = pending_requests.lock().as_mut().ok().and_then(|pending_requests| match is_response {
                true => pending_requests.remove(&id),
                false => pending_requests.get(&id).cloned(),
            });
            if request.is_some_and(|request| request.send(message).is_ok()) && is_response {
                continue;
            }
        }
        if window_start.elapsed() > Duration::from_secs(1) {
            (window_start, message_count, byte_count) = (Instant::now(), 0, 0);
        }
        (message_count, byte_count) = (message_count + 1, byte_count + line.len());
        if message_count > MAX_MESSAGES_PER_SECOND || byte_count > MAX_BYTES_PER_SECOND {
            return "exceeded the message rate limit".to_owned();
        }
    }
}

fn parse_message(line: &str) -> Option<(String, IncomingMessage)> {
    let mut message: Value = serde_json::from_str(line).ok()?;
    if message.get("method").is_some() {
        let report = Report::deserialize(&message).ok()?;
        let (Report::Progress { id, .. } | Report::Notice { id, .. }) = &report;
        return Some((id.clone(), IncomingMessage::Report(report)));
    }
    let id = message.get("id")?.as_str()?.to_owned();
    let response = match message.get("error").filter(|error| !error.is_null()) {
        Some(error) => Err(error["message"].as_str()?.to_owned()),
        None => Ok(message.get_mut("result")?.take()),
    };
    Some((id, IncomingMessage::Response(response)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_a_result_or_an_error_with_an_id_is_a_response(
            fields in prop::collection::vec(("id|result|error|params", r#"null|1|"a"|\[\]|\{"message":"m"\}"#), 0..4)
        ) {
            let fields: Vec<_> = fields.iter().map(|(name, value)| format!("\"{name}\":{value}")).collect();
            let line = format!("{{{}}}", fields.join(","));
            let message: Value = serde_json::from_str(&line).unwrap();
            let has_outcome = match &message["error"] {
                Value::Null => message.get("result").is_some(),
                error => error.is_object(),
            };
            prop_assert_eq!(parse_message(&line).is_some(), message["id"] == "a" && has_outcome);
        }
    }
}
