//! Splits a response body into JSON frames, independently of chunk boundaries.

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt, future};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio_util::bytes::Bytes;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use crate::server::failure::format_root_cause;

const MAX_LINE_BYTES: usize = 32 * 1024 * 1024;

#[derive(Clone, Copy, Debug)]
pub enum Framing {
    /// One JSON value per line.
    Lines,
    /// Server-sent events.
    Events,
}

#[derive(Debug, PartialEq)]
pub enum Frame {
    Data(Value),
    /// The end-of-stream marker.
    End,
}

/// The `Err` value is the cause of the stream failure.
pub type Frames = BoxStream<'static, Result<Frame, String>>;

pub fn has_content_type(response: &Response, media_type: &str) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(media_type.as_bytes()))
}

pub fn read_frames(response: Response, framing: Framing) -> Frames {
    match framing {
        // Some servers and gateways ignore `stream`, and return a single JSON body.
        Framing::Events if has_content_type(&response, "application/json") => Box::pin(
            stream::once(async { response.json().await.map(Frame::Data).map_err(|error| format_root_cause(&error)) })
                .chain(stream::iter([Ok(Frame::End)])),
        ),
        _ => split_frames(response.bytes_stream().map_err(std::io::Error::other), framing),
    }
}

pub(super) fn split_frames(
    bytes: impl Stream<Item = std::io::Result<Bytes>> + Send + 'static,
    framing: Framing,
) -> Frames {
    let payloads = match framing {
        Framing::Lines => FramedRead::new(StreamReader::new(bytes), LinesCodec::new_with_max_length(MAX_LINE_BYTES))
            .map_err(|error| format_root_cause(&error))
            .boxed(),
        // The appended blank line flushes a last event that the server did not terminate.
        Framing::Events => SseByteStream::new(bytes.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))])))
            .map_ok(|event| event.data.unwrap_or_default())
            .map_err(|error| format_root_cause(&error))
            .boxed(),
    };
    Box::pin(payloads.try_filter_map(|payload| future::ready(parse_frame(payload.trim()))))
}

fn parse_frame(payload: &str) -> Result<Option<Frame>, String> {
    match payload {
        "" => Ok(None),
        "[DONE]" => Ok(Some(Frame::End)),
        _ => match serde_json::from_str(payload) {
            Ok(data) => Ok(Some(Frame::Data(data))),
            // Skipping the frame could drop part of a file's content.
            Err(_) => Err(format!("a frame is not valid JSON: {payload}")),
        },
    }
}
