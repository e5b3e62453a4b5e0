//! The response latency of `kairo lsp`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use scripted_model::say;
use serde_json::{Value, json};

use super::measure::{collect_samples, print_header, print_times};
use super::{Bench, ScratchProject};

const LINE_COUNT: usize = 50_000;
const KEYSTROKES: u32 = 100;
/// Code actions are requested sequentially until this many event batches have arrived between them.
const BATCH_COUNT: u32 = 20;
const TURN_COUNT: usize = 1000;
const URI: &str = "untitled:large";

pub fn run(bench: &Bench) -> Result<()> {
    let scratch = bench.create_project(&[])?;
    print_header();
    let starts = collect_samples(bench.runs, || measure_duration(|| Editor::start(&scratch)))?;
    print_times("Start to the answer to `initialize`", starts);

    let mut editor = Editor::start(&scratch)?;
    let text: String = (0..LINE_COUNT).map(|line| format!("let value_{line} = \"😀\".repeat({line});\n")).collect();
    let document = json!({"uri": URI, "languageId": "rust", "version": 0, "text": text});
    editor.notify("textDocument/didOpen", json!({"textDocument": document}))?;
    let bursts = collect_samples(bench.runs, || measure_duration(|| editor.type_keys(KEYSTROKES)))?;
    let label = format!("{KEYSTROKES} keystrokes in a file of {LINE_COUNT} lines");
    print_times(&label, bursts);

    scratch.model.append_steps([say(generate_words(200_000)).hold()]);
    editor.submit_prompt("streaming")?;
    editor.read_until("textDelta")?;
    let mut actions = Vec::new();
    while editor.event_batch_count < BATCH_COUNT {
        actions.push(measure_duration(|| editor.request_code_action())?);
        ensure!(actions.len() < 100_000, "the stream ended after {} batches of events", editor.event_batch_count);
    }
    actions.sort();
    print_times("`codeAction` there, while a model streams at full speed", actions.iter().copied());
    print_times("The slowest hundredth of those", actions[actions.len() * 99 / 100..].iter().copied());

    let mut editor = Editor::start(&scratch)?;
    fill_thread(&scratch, &mut editor)?;
    let openings = collect_samples(bench.runs, || {
        measure_duration(|| editor.request("kairo/openThread", json!({"thread": "long"})))
    })?;
    print_times(&format!("Opening a thread of {} messages", TURN_COUNT * 2), openings);
    Ok(())
}

/// One reply in fifty has 50 KB. The context window is large, so that no compaction occurs.
fn fill_thread(scratch: &ScratchProject, editor: &mut Editor) -> Result<()> {
    let settings = json!({"ollama": {"context_window": 4_000_000}});
    scratch.model.update_facts(|facts| facts.window = 4_000_000);
    editor.request("kairo/configure", json!({"settings": settings}))?;
    for turn in 0..TURN_COUNT {
        let count = if turn % 50 == 0 { 5000 } else { 40 };
        scratch
            .model
            .load_script(scripted_model::Script { steps: vec![say(generate_words(count))], ..Default::default() });
        if turn == 0 {
            editor.request("kairo/openThread", json!({"thread": "long"}))?;
        }
        // Each turn resets the model's context, which keeps this fast; all events are retained.
        let op = json!({"type": "prompt", "text": "Go on.", "replacesTurn": (turn > 0).then_some(turn)});
        editor.send(json!({"id": 0, "method": "kairo/submit", "params": {"thread": "long", "op": op}}))?;
        let last = editor.read_until(r#""type":"finished""#)?;
        ensure!(last.contains(r#""ending":"done""#), "a turn failed: {last}");
    }
    Ok(())
}

/// `count` distinct ten-byte words, since Kairo aborts a repetitive reply.
fn generate_words(count: usize) -> String {
    (0..count).map(|word| format!("w{word:08} ")).collect()
}

fn measure_duration<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    let _dropped_after_timing = work()?;
    Ok(start.elapsed())
}

/// Messages are read but not parsed, since that time would be the editor's.
struct Editor {
    child: Child,
    stdout: BufReader<ChildStdout>,
    last_id: u32,
    /// The number of event batches received while a request was pending.
    event_batch_count: u32,
}

impl Editor {
    fn start(scratch: &ScratchProject) -> Result<Self> {
        let mut child = scratch.build_command(&["lsp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let stdout = BufReader::new(child.stdout.take().context("no stdout")?);
        let mut editor = Self { child, stdout, last_id: 0, event_batch_count: 0 };
        editor.request("initialize", json!({"capabilities": {}, "initializationOptions": {"plugin": true}}))?;
        Ok(editor)
    }

    fn submit_prompt(&mut self, thread: &str) -> Result<()> {
        self.request("kairo/openThread", json!({"thread": thread}))?;
        self.request("kairo/submit", json!({"thread": thread, "op": {"type": "prompt", "text": "Talk."}}))
    }

    /// The code action response confirms that the server has processed all keystrokes.
    fn type_keys(&mut self, keys: u32) -> Result<()> {
        for _ in 0..keys {
            self.last_id += 1;
            let position = json!({"line": self.last_id as usize * 7919 % LINE_COUNT, "character": 4});
            let changes = json!([{"range": {"start": position, "end": position}, "text": "x"}]);
            let document = json!({"uri": URI, "version": self.last_id});
            self.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": changes}))?;
        }
        self.request_code_action()
    }

    fn request_code_action(&mut self) -> Result<()> {
        let range = json!({"start": {"line": 30_000, "character": 0}, "end": {"line": 30_020, "character": 0}});
        let params = json!({"textDocument": {"uri": URI}, "range": range, "context": {"diagnostics": []}});
        self.request("textDocument/codeAction", params)
    }

    fn notify(&mut self, method: &str, params: Value) -> Result<()> {
        self.send(json!({"method": method, "params": params}))
    }

    fn request(&mut self, method: &str, params: Value) -> Result<()> {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}))?;
        loop {
            let message = self.read()?;
            if message.ends_with(&format!(r#""id":{}}}"#, self.last_id)) {
                ensure!(message.contains(r#""result":"#), "{method} failed: {message}");
                return Ok(());
            }
            self.event_batch_count += u32::from(method == "textDocument/codeAction");
        }
    }

    fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = json!("2.0");
        let body = message.to_string();
        let stdin = self.child.stdin.as_mut().context("no stdin")?;
        Ok(stdin.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?)
    }

    fn read_until(&mut self, part: &str) -> Result<String> {
        loop {
            let message = self.read()?;
            if message.contains(part) {
                return Ok(message);
            }
        }
    }

    fn read(&mut self) -> Result<String> {
        let mut header = String::new();
        self.stdout.read_line(&mut header)?;
        self.stdout.read_line(&mut header)?;
        let mut body = vec![0; header.strip_prefix("Content-Length:").context("the server ended")?.trim().parse()?];
        self.stdout.read_exact(&mut body)?;
        Ok(String::from_utf8(body)?)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
