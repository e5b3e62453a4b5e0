//! The latency of `kairo mcp` for a client, and the overhead of a configured MCP server in a task.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use scripted_model::{Script, call, say};
use serde_json::{Value, json};

use super::measure::{collect_samples, measure, print_header, print_row, print_times, wait_and_measure};
use super::{Bench, ScratchProject};
use crate::shell::write_file;

const LARGE_LINES: usize = 100_000;
const FILE_COUNT: usize = 2000;
const CALL_COUNT: usize = 20;

pub fn run(bench: &Bench) -> Result<()> {
    let scratch = bench.create_project(&[("small.py", &generate_source(50))])?;
    print_header();
    let starts = collect_samples(bench.runs, || {
        let started = Instant::now();
        let mut session = Session::start(&scratch)?;
        session.request("tools/list", json!({}))?;
        Ok((started.elapsed(), session.close_and_get_peak_mib()?))
    })?;
    print_times("Start to the tool list", starts.iter().map(|(time, _)| *time));
    print_row("Start to the tool list: peak memory", "MiB", starts.iter().map(|(_, memory)| *memory));
    measure_client(bench, &scratch)?;
    measure_server(bench, &scratch, "small.py", 50, "1 file")?;

    write_file(&scratch.dir.join("large.py"), generate_source(LARGE_LINES))?;
    (0..FILE_COUNT)
        .try_for_each(|n| write_file(&scratch.dir.join(format!("{}/{n}.py", n % 40)), generate_source(50)))?;
    measure_server(bench, &scratch, "large.py", LARGE_LINES, &format!("{FILE_COUNT} files"))
}

fn generate_source(lines: usize) -> String {
    (0..lines).map(|number| format!("value_{number} = compute({number})\n")).collect()
}

fn measure_server(bench: &Bench, scratch: &ScratchProject, path: &str, lines: usize, project: &str) -> Result<()> {
    let mut session = Session::start(scratch)?;
    let mut time = |label: String, name: &str, arguments: &mut dyn FnMut() -> Value| {
        let times = collect_samples(bench.runs, || session.call(name, arguments()))?;
        print_times(&format!("`{name}`, {label}"), times);
        anyhow::Ok(())
    };
    let size = || format!("{lines} lines");
    time(size(), "read_file", &mut || json!({"path": path, "start_line": lines / 2}))?;
    let mut texts = [format!("compute({})", lines / 2), "changed()".to_owned()];
    time(size(), "edit_file", &mut || {
        texts.swap(0, 1);
        json!({"path": path, "old_text": texts[1], "new_text": texts[0]})
    })?;
    let (mut count, content) = (0, generate_source(lines));
    time(size(), "write_file", &mut || {
        count += 1;
        json!({"path": path, "content": format!("{content}# {count}\n")})
    })?;
    time(project.to_owned(), "search_code", &mut || json!({"query": r"value_\d+ = absent", "regex": true}))?;
    time(project.to_owned(), "run_terminal_command", &mut || json!({"command": "true"}))?;
    print_row(&format!("All of these, {project}: peak memory"), "MiB", [session.close_and_get_peak_mib()?]);
    Ok(())
}

/// The external server is another Kairo, so that its overhead is small and known.
fn measure_client(bench: &Bench, served: &ScratchProject) -> Result<()> {
    let server = json!({"command": bench.kairo, "args": ["mcp", "--plan", "--dir", served.dir]});
    let scratch =
        bench.create_project(&[("kairo-mcp.config.json", &json!({"mcpServers": {"k": server}}).to_string())])?;
    measure(&mut scratch.build_command(&["trust"]))?;
    let runs = collect_samples(bench.runs, || {
        let read = |n| call("k__read_file", json!({"path": "small.py", "start_line": n + 1}));
        scratch.model.load_script(Script {
            steps: (0..CALL_COUNT).map(read).chain([say("Read.")]).collect(),
            ..Script::default()
        });
        let run = measure(&mut scratch.build_command(&["Read it."]))?;
        let requests = scratch.model.get_requests();
        let result = requests[CALL_COUNT].get_last_text();
        ensure!(result.contains("value_49"), "the external tool did not run: {result}");
        Ok((
            requests[0].received - run.started,
            (requests[CALL_COUNT].received - requests[1].received) / (CALL_COUNT as u32 - 1),
        ))
    })?;
    print_times("With a server configured: start to first request", runs.iter().map(|(start, _)| *start));
    print_times("One request to the next, around an external tool", runs.iter().map(|(_, step)| *step));
    Ok(())
}

struct Session {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    last_id: u32,
}

impl Session {
    fn start(scratch: &ScratchProject) -> Result<Self> {
        let mut child = scratch.build_command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut session = Self { child, input, output: BufReader::new(output), last_id: 0 };
        let client = json!({"name": "bench", "version": "1"});
        session.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        )?;
        Ok(session)
    }

    /// Returns the response latency.
    fn request(&mut self, method: &str, params: Value) -> Result<Duration> {
        self.last_id += 1;
        let request =
            format!("{}\n", json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        let (started, mut line) = (Instant::now(), String::new());
        self.input.write_all(request.as_bytes())?;
        self.output.read_line(&mut line)?;
        let latency = started.elapsed();
        let result = &serde_json::from_str::<Value>(&line)?["result"];
        ensure!(result.is_object() && result["isError"] != true, "{method} failed: {line}");
        Ok(latency)
    }

    fn call(&mut self, name: &str, arguments: Value) -> Result<Duration> {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))
    }

    fn close_and_get_peak_mib(self) -> Result<f64> {
        drop(self.input);
        let (succeeded, measured) = wait_and_measure(self.child, Instant::now())?;
        ensure!(succeeded, "kairo mcp failed");
        Ok(measured.peak_mib)
    }
}
