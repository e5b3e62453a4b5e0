//! Newline-delimited messages on stdio. The library's transport exits on invalid UTF-8 and has no size limit.

use std::io::{self, Write};

use agent_client_protocol::{Agent, ConnectTo, Lines};
use futures::StreamExt;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

const MAX_LINE_BYTES: u64 = 128 << 20;
const MAX_BATCH_LINES: usize = 256;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// Also returns the writer task, which ends once the transport is dropped and all output is flushed.
pub fn open_stdio() -> (impl ConnectTo<Agent>, JoinHandle<io::Result<()>>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let outgoing = futures::sink::unfold(sender, |sender, line: String| async move {
        sender.send(line).map(|()| sender).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))
    });
    let stdin = BufReader::with_capacity(READ_BUFFER_BYTES, tokio::io::stdin());
    let incoming = futures::stream::unfold(stdin, |mut stdin| async move {
        Some((read_line(&mut stdin, MAX_LINE_BYTES).await.transpose()?, stdin))
    });
    (Lines::new(outgoing, incoming.fuse()), tokio::task::spawn_blocking(|| write_lines(receiver)))
}

/// Writes queued lines in batches, since a reply consists of thousands of short lines.
fn write_lines(mut receiver: mpsc::UnboundedReceiver<String>) -> io::Result<()> {
    let (mut stdout, mut lines) = (io::stdout(), Vec::new());
    while receiver.blocking_recv_many(&mut lines, MAX_BATCH_LINES) > 0 {
        stdout.write_all((lines.join("\n") + "\n").as_bytes())?;
        stdout.flush()?;
        lines.clear();
    }
    Ok(())
}

/// Replaces an oversized or non-UTF-8 line with an error message, which the library returns in a parse error.
async fn read_line(input: &mut (impl AsyncBufRead + Unpin), limit: u64) -> io::Result<Option<String>> {
    let mut is_too_long = false;
    loop {
        let mut line = Vec::new();
        let length = (&mut *input).take(limit).read_until(b'\n', &mut line).await? as u64;
        if length == limit && !line.ends_with(b"\n") {
            is_too_long = true;
        } else if is_too_long {
            return Ok(Some(format!("a message is limited to {} MiB", limit >> 20)));
        } else if length == 0 {
            return Ok(None);
        } else if !line.trim_ascii().is_empty() {
            let text = std::str::from_utf8(&line).unwrap_or("a message must be UTF-8");
            return Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned()));
        }
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn invalid_line_does_not_affect_later_lines() {
        let mut input = &b"1234567\n\r\n12345678901234567890\n\xff\n\xef\xbb\xbf{}\r\nlast"[..];
        let mut lines = Vec::new();
        while let Some(line) = super::read_line(&mut input, 8).await.unwrap() {
            lines.push(line);
        }
        assert_eq!(lines, ["1234567", "a message is limited to 0 MiB", "a message must be UTF-8", "{}", "last"]);
    }
}
