//! The command line of each agent, and the tool calls that the scripted model sends it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use scripted_model::{Step, call, raw, say};
use serde_json::json;

use crate::shell::write_file;

pub const TASK: &str = "Make the failing test pass.";
pub const ANSWER: &str = "Done.";

#[derive(Clone, Copy)]
pub enum Action<'a> {
    Read(&'a str),
    /// Replaces one whole line.
    Edit {
        path: &'a str,
        old: &'a str,
        new: &'a str,
    },
    Run(&'a str),
    Answer,
}

pub trait Agent {
    fn name(&self) -> &'static str;
    /// The command without the task argument. `url` is the model's base URL, and ends in `/v1`.
    fn create_command(&self, home: &Path, url: &str) -> Result<Command>;
    /// `number` is the step's index in the task.
    fn create_step(&self, number: usize, action: Action) -> Step;
    fn get_installed_bytes(&self) -> Result<u64>;
}

pub struct Kairo<'a>(pub &'a Path);

impl Agent for Kairo<'_> {
    fn name(&self) -> &'static str {
        "Kairo"
    }

    fn create_command(&self, _home: &Path, _url: &str) -> Result<Command> {
        Ok(Command::new(self.0))
    }

    fn create_step(&self, _number: usize, action: Action) -> Step {
        match action {
            Action::Read(path) => call("read_file", json!({"path": path})),
            Action::Edit { path, old, new } => {
                call("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
            }
            Action::Run(command) => call("run_terminal_command", json!({"command": command})),
            Action::Answer => say(ANSWER),
        }
    }

    fn get_installed_bytes(&self) -> Result<u64> {
        sum_file_sizes(self.0)
    }
}

pub struct Pi {
    program: PathBuf,
    packages: PathBuf,
}

impl Pi {
    pub fn from_program(program: &Path) -> Result<Self> {
        Ok(Self { program: program.to_owned(), packages: find_node_modules(program)? })
    }

    /// The command without the task argument. Writes pi's configuration under `home`.
    pub fn build_command(program: &Path, home: &Path, url: &str, model: &str, context_window: u32) -> Result<Command> {
        let models = json!([{"id": model, "contextWindow": context_window}]);
        let provider = json!({"baseUrl": url, "api": "openai-completions", "apiKey": "x", "models": models});
        write_file(&home.join(".pi/agent/models.json"), json!({"providers": {"local": provider}}).to_string())?;
        let mut command = Command::new(program);
        command.envs([("PI_OFFLINE", "1"), ("PI_TELEMETRY", "0")]).args([
            "--model",
            &format!("local/{model}"),
            "--print",
        ]);
        Ok(command)
    }
}

impl Agent for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn create_command(&self, home: &Path, url: &str) -> Result<Command> {
        Self::build_command(&self.program, home, url, "scripted", 131_072)
    }

    fn create_step(&self, _number: usize, action: Action) -> Step {
        match action {
            Action::Read(path) => call("read", json!({"path": path})),
            Action::Edit { path, old, new } => {
                call("edit", json!({"path": path, "edits": [{"oldText": old, "newText": new}]}))
            }
            Action::Run(command) => call("bash", json!({"command": command})),
            Action::Answer => say(ANSWER),
        }
    }

    fn get_installed_bytes(&self) -> Result<u64> {
        sum_file_sizes(&self.packages)
    }
}

pub struct Codex {
    program: PathBuf,
    packages: PathBuf,
}

impl Codex {
    /// Uses the native binary, which starts faster than the launcher that npm puts on `PATH`.
    pub fn from_launcher(launcher: &Path) -> Result<Self> {
        let packages = find_node_modules(launcher)?;
        let is_native = |file: &PathBuf| file.ends_with("bin/codex") && file.iter().any(|part| part == "vendor");
        let program = list_files(&packages).map(|file| file.into_path()).find(is_native);
        Ok(Self { program: program.context("Codex's package has no native binary")?, packages })
    }
}

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "Codex"
    }

    fn create_command(&self, home: &Path, url: &str) -> Result<Command> {
        write_file(&home.join(".codex/config.toml"), include_str!("codex.toml").replace("URL", url))?;
        let mut command = Command::new(&self.program);
        command.args(["exec", "--sandbox", "workspace-write"]);
        Ok(command)
    }

    /// Codex supports only the Responses API, and offers an unknown model only one tool.
    fn create_step(&self, number: usize, action: Action) -> Step {
        let run = |command: String| {
            let arguments = json!({"cmd": command}).to_string();
            json!({"type": "function_call", "call_id": format!("call_{number}"), "name": "exec_command", "arguments": arguments})
        };
        let item = match action {
            Action::Read(path) => run(format!("cat {path}")),
            Action::Edit { path, old, new } => run(format!(
                "apply_patch <<'END'\n*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\nEND"
            )),
            Action::Run(command) => run(command.to_owned()),
            Action::Answer => {
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]})
            }
        };
        let events = [
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"id": format!("response_{number}")}}),
        ];
        raw(events.map(|event| format!("data: {event}\n\n")))
    }

    fn get_installed_bytes(&self) -> Result<u64> {
        sum_file_sizes(&self.packages)
    }
}

/// The outermost `node_modules` that contains `program`.
fn find_node_modules(program: &Path) -> Result<PathBuf> {
    let program = fs::canonicalize(program)?;
    let packages = program.ancestors().filter(|directory| directory.ends_with("node_modules")).last();
    packages.map(Path::to_owned).with_context(|| format!("{} was not installed by npm", program.display()))
}

fn list_files(path: &Path) -> impl Iterator<Item = walkdir::DirEntry> + use<> {
    walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_file())
}

fn sum_file_sizes(path: &Path) -> Result<u64> {
    list_files(path).map(|file| Ok(file.metadata()?.len())).sum()
}
