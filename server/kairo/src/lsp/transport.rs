//! Transfers messages between stdio and the service.
//!
//! tower-lsp's loop exits at the first malformed message and handles notifications concurrently. This loop responds
//! with an error and continues, and completes each notification before it handles the next message.

use std::io::{BufRead, Read, Write};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::{io, thread};

use futures::{FutureExt, SinkExt, StreamExt};
use kairo_protocol::sidecar::{Method, method};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};
use tower_lsp_server::{ClientSocket, LspService};
use tower_service::Service;

use super::server::Server;
use super::{Session, uri};

const MAX_MESSAGE_BYTES: u64 = 256 << 20;
const LENGTH_HEADER: &str = "content-length:";
/// Methods that count as user activity, in addition to typing.
const USER_ACTIVITY_METHODS: [&str; 4] =
    ["textDocument/didOpen", "workspace/executeCommand", method::Submit::NAME, method::CompleteInput::NAME];

/// Serves until `exit`, EOF or the completion of `stop`. Returns false for an `exit` without a prior `shutdown`.
pub async fn serve(mut service: LspService<Server>, mut socket: ClientSocket, stop: impl Future) -> bool {
    let session = service.inner().0.clone();
    let mut incoming = read_stdin();
    let (outgoing, writer) = write_stdout();
    let mut stop = std::pin::pin!(stop);
    let mut is_shutdown_requested = false;
    let is_clean_exit = loop {
        let message = tokio::select! {
            Some(request) = socket.next() => {
                outgoing.send(&request);
                continue;
            }
            message = incoming.recv() => message,
            _ = &mut stop => None,
        };
        match message {
            None => break true,
            Some(Incoming::Malformed(id, error)) => outgoing.send(&Response::from_error(id, error)),
            Some(Incoming::Response(response)) => drop(socket.send(response).await),
            Some(Incoming::Request(request)) if request.method() == "exit" => break is_shutdown_requested,
            Some(Incoming::Request(request)) => {
                is_shutdown_requested |= request.method() == "shutdown";
                dispatch_request(&session, &mut service, request, &outgoing).await;
            }
        }
    };
    // Dropping the socket makes pending sends to the editor fail immediately.
    drop(socket);
    session.shut_down().await;
    outgoing.close();
    let _ = writer.join();
    is_clean_exit
}

/// Polls the handler once before the next message is read, so it sees the documents as of its request.
async fn dispatch_request(
    session: &Arc<Session>,
    service: &mut LspService<Server>,
    request: Request,
    outgoing: &Outgoing,
) {
    let (method, id, mut params) = request.into_parts();
    if USER_ACTIVITY_METHODS.contains(&&*method) {
        session.watchers.record_activity();
    }
    if id.is_none() {
        let sync = AssertUnwindSafe(|| session.documents.handle_notification(&method, &mut params));
        if std::panic::catch_unwind(sync).unwrap_or(true) {
            if session.documents.is_user_typing() {
                session.watchers.record_activity();
            }
            return;
        }
    }
    params.iter_mut().for_each(uri::escape_invalid_uris);
    let mut request = Request::build(method.clone());
    if let Some(params) = params {
        request = request.params(params);
    }
    if let Some(id) = id.clone() {
        request = request.id(id);
    }
    let handler = AssertUnwindSafe(service.call(request.finish())).catch_unwind();
    let outgoing = outgoing.clone();
    let mut response_future = Box::pin(async move {
        let response = match handler.await {
            // The service does not respond to unknown `$/` requests, which violates the protocol.
            Ok(response) => response.ok().flatten().ok_or_else(Error::method_not_found),
            Err(_) => Err(Error { message: format!("Kairo hit a bug in {method}").into(), ..Error::internal_error() }),
        };
        if let Some(id) = id {
            outgoing.send(&response.unwrap_or_else(|error| Response::from_error(id, error)));
        }
    });
    if futures::poll!(&mut response_future).is_pending() {
        tokio::spawn(response_future);
    }
}

enum Incoming {
    Request(Request),
    Response(Response),
    Malformed(Id, Error),
}

impl Incoming {
    fn parse(body: &[u8]) -> Self {
        let Ok(mut message) = serde_json::from_str::<Value>(&String::from_utf8_lossy(body)) else {
            return Self::Malformed(Id::Null, Error::parse_error());
        };
        let id = serde_json::from_value(message["id"].clone()).unwrap_or_default();
        let parsed = if message["method"].is_string() {
            serde_json::from_value(message).map(Self::Request)
        } else {
            // Some clients omit a null `result`, and others send `result` together with `error`.
            if message["error"].is_object() {
                message.as_object_mut().map(|fields| fields.remove("result"));
            } else if id != Id::Null && message.get("method").is_none() && message.get("params").is_none() {
                message["result"] = message["result"].take();
            }
            serde_json::from_value(message).map(Self::Response)
        };
        parsed.unwrap_or_else(|_| Self::Malformed(id, Error::invalid_request()))
    }
}

fn read_stdin() -> mpsc::Receiver<Incoming> {
    let (sender, receiver) = mpsc::channel(64);
    thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Ok(Some(message)) = read_message(&mut stdin)
            && sender.blocking_send(message).is_ok()
        {}
    });
    receiver
}

/// `None` at the end of the input.
fn read_message(input: &mut impl BufRead) -> io::Result<Option<Incoming>> {
    let (mut length, mut has_headers) = (None, false);
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // The remainder of a malformed message may precede the next header on the same line.
        if let Some((_, value)) = line.rsplit_once(LENGTH_HEADER) {
            length = value.trim().parse::<u64>().ok();
        }
        match line.trim().is_empty() {
            true if has_headers => break,
            is_blank => has_headers = !is_blank,
        }
    }
    let Some(length) = length.filter(|length| *length <= MAX_MESSAGE_BYTES) else {
        let message = format!("a message needs a Content-Length of at most {MAX_MESSAGE_BYTES}").into();
        return Ok(Some(Incoming::Malformed(Id::Null, Error { message, ..Error::parse_error() })));
    };
    let mut body = vec![0; length as usize];
    input.read_exact(&mut body)?;
    Ok(Some(Incoming::parse(&body)))
}

/// Never blocks, so stdin is still read while the editor is blocked on a write.
#[derive(Clone)]
struct Outgoing(Sender<Option<String>>);

impl Outgoing {
    fn send(&self, message: &impl Serialize) {
        let _ = self.0.send(Some(serde_json::to_string(message).expect("a message is JSON already")));
    }

    fn close(&self) {
        let _ = self.0.send(None);
    }
}

fn write_stdout() -> (Outgoing, thread::JoinHandle<io::Result<()>>) {
    let (sender, receiver) = channel::<Option<String>>();
    let writer = thread::spawn(move || {
        let mut stdout = io::stdout();
        while let Ok(Some(body)) = receiver.recv() {
            write!(stdout, "Content-Length: {}\r\n\r\n{body}", body.len())?;
            stdout.flush()?;
        }
        Ok(())
    });
    (Outgoing(sender), writer)
}
