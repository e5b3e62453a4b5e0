//! The stdio transport: a child process that exchanges one message per line.

use std::collections::BTreeMap;
use std::path::Path;

use futures::StreamExt;
use kairo_exec::process::StdioProcess;
use kairo_protocol::extension::MAX_MESSAGE_BYTES;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::MessageChannel;

pub(super) fn open_channel(
    program: &str,
    args: &[String],
    env: &BTreeMap<String, String>,
    working_directory: &Path,
) -> Result<MessageChannel, String> {
    let (process, mut stdin, stdout) = StdioProcess::spawn(program, args, env, working_directory).map_err(|error| {
        let hint = if program.contains(' ') { "; a program's arguments go in `args`" } else { "" };
        format!("could not be started with `{program}`: {error}{hint}")
    })?;
    let (outgoing, mut queued) = mpsc::unbounded_channel::<String>();
    tokio::spawn(async move {
        while let Some(line) = queued.recv().await
            && stdin.write_all((line + "\n").as_bytes()).await.is_ok()
        {}
    });
    let incoming = async_stream::stream! {
        let mut lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
        while let Some(line) = lines.next().await {
            yield line.map_err(describe_codec_error);
        }
        let stderr_tail = process.read_stderr_tail().await;
        yield Err(if stderr_tail.is_empty() { "exited".to_owned() } else { format!("exited: {stderr_tail}") });
    };
    Ok(MessageChannel { outgoing, incoming: incoming.boxed() })
}

fn describe_codec_error(error: LinesCodecError) -> String {
    match error {
        LinesCodecError::MaxLineLengthExceeded => format!("sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20),
        LinesCodecError::Io(error) => format!("could not be read: {error}"),
    }
}
