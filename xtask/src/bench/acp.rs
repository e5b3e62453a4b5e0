//! Kairo's overhead for an Agent Client Protocol client, with a zero-latency model.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use scripted_model::{Script, Step, call, say};
use serde_json::{Value, json};

use super::measure::{Measurement, collect_samples, print_header, print_row, print_times, wait_and_measure};
use super::{Bench, ScratchProject};
use crate::shell::write_file;

const BUGGY_SOURCE: &str = "total=$((2 - 3))\n";
const TEST: &str = ". ./add.sh\n[ $total = 5 ] && echo passed\n";
const REPLY_WORD_COUNT: usize = 5_000;
const LARGE_FILE_LINES: usize = 20_000;

pub fn run(bench: &Bench) -> Result<()> {
    let scratch = bench.create_project(&[("test.sh", TEST), ("README.md", "Adds numbers.\n")])?;
    print_header();

    let fixes = collect_samples(bench.runs, || {
        write_file(&scratch.dir.join("add.sh"), BUGGY_SOURCE)?;
        let mut editor = Editor::start(&scratch)?;
        let task = editor.run_script(vec![
            call("read_file", json!({"path": "add.sh"})),
            call("edit_file", json!({"path": "add.sh", "old_text": "2 - 3", "new_text": "2 + 3"})),
            call("run_terminal_command", json!({"command": "sh test.sh"})),
            say("Fixed."),
        ])?;
        let requests = scratch.model.get_requests();
        ensure!(requests[3].get_last_text().contains("passed"), "the test did not pass");
        Ok(([editor.initialized, editor.opened, requests[0].received - editor.started, task], editor.close()?))
    })?;
    let labels =
        ["Start to `initialize` answered", "Start to a session", "Start to first request", "Read, edit, test, answer"];
    for (index, label) in labels.into_iter().enumerate() {
        print_times(label, fixes.iter().map(|(times, _)| times[index]));
    }
    print_times("All of that: CPU time", fixes.iter().map(|(_, run)| run.cpu));
    print_row("All of that: peak memory", "MiB", fixes.iter().map(|(_, run)| run.peak_mib));

    let large: String = (0..LARGE_FILE_LINES).map(|line| format!("value_{line} = {line}\n")).collect();
    let edits = collect_samples(bench.runs, || {
        write_file(&scratch.dir.join("large.txt"), &large)?;
        let edit = json!({"path": "large.txt", "old_text": "value_9999 = 9999", "new_text": "value_9999 = 0"});
        let mut editor = Editor::start(&scratch)?;
        let time = editor.run_script(vec![call("edit_file", edit), say("Edited.")])?;
        ensure!(
            fs::read_to_string(scratch.dir.join("large.txt"))?.contains("9999 = 0"),
            "the edit was not applied to large.txt"
        );
        editor.close().map(|_| time)
    })?;
    print_times(&format!("An edit to a file of {LARGE_FILE_LINES} lines"), edits);

    let reply: String = (0..REPLY_WORD_COUNT).map(|word| format!("w{word} ")).collect();
    let streams = collect_samples(bench.runs, || {
        let mut editor = Editor::start(&scratch)?;
        let streamed = editor.run_script(vec![say(&reply)])?;
        ensure!(std::mem::take(&mut editor.text) == reply, "the streamed reply is incomplete");
        let (session, start_time) = (editor.session.clone(), Instant::now());
        editor.request("session/load", json!({"sessionId": session, "cwd": scratch.dir, "mcpServers": []}))?;
        let loaded = start_time.elapsed();
        ensure!(editor.text == reply, "the loaded thread is incomplete");
        editor.close().map(|_| (streamed, loaded))
    })?;
    print_times(&format!("A reply of {REPLY_WORD_COUNT} deltas"), streams.iter().map(|times| times.0));
    print_times("Loading that thread", streams.iter().map(|times| times.1));
    Ok(())
}

/// A client that offers file access, and has one session.
struct Editor<'a> {
    scratch: &'a ScratchProject,
    kairo: Child,
    output: Lines<BufReader<ChildStdout>>,
    session: Value,
    /// The accumulated reply text.
    text: String,
    started: Instant,
    initialized: Duration,
    opened: Duration,
}

impl<'a> Editor<'a> {
    fn start(scratch: &'a ScratchProject) -> Result<Self> {
        let started = Instant::now();
        let mut kairo = scratch.build_command(&["acp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(kairo.stdout.take().context("no stdout")?).lines();
        let (session, text, initialized, opened) = Default::default();
        let mut editor = Self { scratch, kairo, output, session, text, started, initialized, opened };
        let capabilities = json!({"fs": {"readTextFile": true, "writeTextFile": true}});
        editor.request("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}))?;
        editor.initialized = started.elapsed();
        editor.session =
            editor.request("session/new", json!({"cwd": scratch.dir, "mcpServers": []}))?["sessionId"].take();
        editor.opened = started.elapsed();
        Ok(editor)
    }

    fn run_script(&mut self, steps: Vec<Step>) -> Result<Duration> {
        self.scratch.model.load_script(Script { steps, ..Script::default() });
        let (prompt, start_time) = (json!([{"type": "text", "text": "Fix the failing test."}]), Instant::now());
        let response = self.request("session/prompt", json!({"sessionId": self.session, "prompt": prompt}))?;
        ensure!(response["stopReason"] == "end_turn", "the turn ended with {response}");
        Ok(start_time.elapsed())
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))?;
        loop {
            let mut message: Value = serde_json::from_str(&self.output.next().context("Kairo closed its stdout")??)?;
            let params = &message["params"];
            let path = params["path"].as_str().unwrap_or_default();
            let result = match message["method"].as_str() {
                None => {
                    ensure!(message["error"].is_null(), "{method} failed: {message}");
                    return Ok(message["result"].take());
                }
                Some("fs/read_text_file") => json!({"content": fs::read_to_string(path).unwrap_or_default()}),
                Some("fs/write_text_file") => {
                    fs::write(path, params["content"].as_str().context("no content")?).map(|()| json!({}))?
                }
                Some("session/request_permission") => {
                    json!({"outcome": {"outcome": "selected", "optionId": "yes"}})
                }
                Some(_) => {
                    let update = &params["update"];
                    let is_reply = update["sessionUpdate"] == "agent_message_chunk";
                    self.text.extend(update["content"]["text"].as_str().filter(|_| is_reply));
                    continue;
                }
            };
            self.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))?;
        }
    }

    fn send(&mut self, message: Value) -> Result<()> {
        Ok(self.kairo.stdin.as_mut().context("no stdin")?.write_all(format!("{message}\n").as_bytes())?)
    }

    fn close(mut self) -> Result<Measurement> {
        drop(self.kairo.stdin.take());
        let (succeeded, measured) = wait_and_measure(self.kairo, self.started)?;
        ensure!(succeeded, "Kairo exited with an error");
        Ok(measured)
    }
}
