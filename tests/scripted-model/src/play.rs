//! Plays one step on one connection.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::Request;
use crate::http::Connection;
use crate::script::Part;
use crate::state::SharedState;
use crate::wire::{self, ReplyEnd};

/// How often a held reply checks whether its client has disconnected.
const DISCONNECT_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Numbers tool calls, so that no two share an id.
static NEXT_CALL_ID: AtomicUsize = AtomicUsize::new(1);

/// Returns whether the connection stays open. An error means that the client disconnected.
pub fn send_step(
    parts: &[Part],
    request: &Request,
    connection: &mut Connection,
    shared: &SharedState,
) -> io::Result<bool> {
    let format = wire::select_format(request);
    let byte_by_byte = shared.lock().facts.byte_by_byte;
    let mut response = Response { connection, head: Some(build_head(parts, format.content_type())), byte_by_byte };
    let mut call_count = 0;
    for part in parts {
        match part {
            Part::Say(text) => split_words(text).try_for_each(|word| response.send(&format.encode_text(word)))?,
            Part::Think(text) => split_words(text).try_for_each(|word| response.send(&format.encode_thinking(word)))?,
            Part::Call { name, arguments } => {
                let id = format!("call_{}", NEXT_CALL_ID.fetch_add(1, Ordering::Relaxed));
                response.send(&format.encode_call(call_count, &id, name, arguments))?;
                call_count += 1;
            }
            Part::Raw(frame) => response.send(frame)?,
            Part::Hold => wait_for_release(response.connection, shared)?,
            Part::Disconnect => return Ok(false),
            Part::Usage { .. } | Part::CutOff | Part::Status(_) | Part::Headers(_) | Part::Computed(_) => {}
        }
    }
    let is_raw = parts.iter().any(|part| matches!(part, Part::Raw(_)));
    response.send(&if is_raw { String::new() } else { format.encode_end(&build_reply_end(parts, request)) })?;
    // A client may disconnect after the closing frame, which does not set `hung_up`.
    Ok(response.connection.write_chunk(b"").is_ok())
}

type Head = (u16, BTreeMap<String, String>);

struct Response<'a> {
    connection: &'a mut Connection,
    /// Deferred until the first frame, so that a leading hold simulates an unresponsive server.
    head: Option<Head>,
    byte_by_byte: bool,
}

impl Response<'_> {
    fn send(&mut self, frame: &str) -> io::Result<()> {
        if let Some((status, headers)) = self.head.take() {
            self.connection.write_head(status, &headers)?;
        }
        let size = if self.byte_by_byte { 1 } else { usize::MAX };
        frame.as_bytes().chunks(size).try_for_each(|chunk| self.connection.write_chunk(chunk))
    }
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(char::is_whitespace)
}

fn build_head(parts: &[Part], content_type: &str) -> Head {
    let mut status = 200;
    let mut headers = BTreeMap::from([("content-type".to_owned(), content_type.to_owned())]);
    for part in parts {
        match part {
            Part::Status(code) => status = *code,
            Part::Headers(extra_headers) => {
                headers.extend(extra_headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone())));
            }
            _ => {}
        }
    }
    (status, headers)
}

fn build_reply_end(parts: &[Part], request: &Request) -> ReplyEnd {
    let tokens = |bytes: usize| bytes.div_ceil(4) as u64;
    let request_bytes = request.headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    let mut end =
        ReplyEnd { is_truncated: false, has_tool_calls: false, input_tokens: tokens(request_bytes), output_tokens: 0 };
    let mut scripted_usage = None;
    for part in parts {
        match part {
            Part::Say(text) | Part::Think(text) => end.output_tokens += tokens(text.len()),
            Part::Call { arguments, .. } => {
                end.has_tool_calls = true;
                end.output_tokens += tokens(arguments.to_string().len());
            }
            Part::CutOff => end.is_truncated = true,
            Part::Usage { input, output } => scripted_usage = Some((*input, *output)),
            _ => {}
        }
    }
    let (input_tokens, output_tokens) = scripted_usage.unwrap_or((end.input_tokens, end.output_tokens));
    ReplyEnd { input_tokens, output_tokens, ..end }
}

fn wait_for_release(connection: &Connection, shared: &SharedState) -> io::Result<()> {
    shared.update(|state| state.hold_count += 1);
    loop {
        let guard = shared.wait_until(DISCONNECT_POLL_INTERVAL, |state| state.pending_releases > 0 || state.stopped);
        // If the client has disconnected, this hold must not consume a release.
        let open = connection.check_open();
        match (guard, open) {
            (None, Ok(())) => {}
            (Some(mut state), Ok(())) => {
                state.pending_releases = state.pending_releases.saturating_sub(1);
                state.hold_count -= 1;
                return Ok(());
            }
            (guard, Err(error)) => {
                guard.unwrap_or_else(|| shared.lock()).hold_count -= 1;
                return Err(error);
            }
        }
    }
}
