//! The sandbox, permissions, trust and secrets. Every guarded file, socket and server is one that the test made.

mod commands;
#[cfg(target_os = "linux")]
mod git;
mod limits;
#[cfg(target_os = "linux")]
mod network;
mod permissions;
#[cfg(target_os = "linux")]
mod runners;
#[cfg(target_os = "linux")]
mod sandbox;
mod secrets;
mod trust;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use kairo_config::ModelSettings;
use kairo_protocol::{EventKind, Question};

use crate::support::*;

const UNPRIVILEGED_ID: u32 = 54321;

#[derive(Clone, Copy, Debug, PartialEq)]
enum User {
    Current,
    /// An unprivileged UID, also tested if the tests run as root.
    Unprivileged,
    /// Root of a user namespace, also tested if the tests run unprivileged.
    Root,
    /// An ordinary user of a user namespace, who can still run the tools that the current user has installed.
    Mapped,
    /// On a system that allows no user namespace, like stock Ubuntu 24.04.
    WithoutNamespaces,
}

fn list_users() -> Vec<User> {
    match rustix::process::geteuid().is_root() {
        true => vec![User::Current, User::Unprivileged],
        false if cfg!(target_os = "linux") => vec![User::Current, User::Root],
        false => vec![User::Current],
    }
}

/// Executed through its file descriptor, because other users may lack access to the build directory.
static SHARED_BINARY: LazyLock<fs::File> = LazyLock::new(|| fs::File::open(env!("CARGO_BIN_EXE_kairo")).unwrap());

impl User {
    fn build_command(self, project: &Project, args: &[&str]) -> Command {
        let mut command = match self {
            Self::Current => project.build_kairo_command(&[]),
            Self::Root | Self::Mapped | Self::WithoutNamespaces => {
                let mut command = project.build_program_command("unshare");
                command.args(if self == Self::Mapped {
                    &["--map-user=1000", "--map-group=1000"][..]
                } else {
                    &["--map-root-user"]
                });
                // The limit applies only to the new namespace.
                let disable_namespaces =
                    ["sh", "-c", "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$@\"", "sh"];
                command
                    .args(disable_namespaces.iter().filter(|_| self == Self::WithoutNamespaces))
                    .arg(env!("CARGO_BIN_EXE_kairo"));
                command
            }
            Self::Unprivileged => {
                let owner = format!("{UNPRIVILEGED_ID}:{UNPRIVILEGED_ID}");
                let root_directory = project.dir.parent().unwrap();
                assert!(Command::new("chown").args(["-hR", &owner]).arg(root_directory).status().unwrap().success());
                let descriptor = std::os::fd::AsRawFd::as_raw_fd(&*SHARED_BINARY);
                let mut command = project.build_program_command(format!("/proc/self/fd/{descriptor}"));
                command.uid(UNPRIVILEGED_ID).gid(UNPRIVILEGED_ID).env_remove("CARGO_HOME").env_remove("RUSTUP_HOME");
                command
            }
        };
        command.args(args);
        command
    }

    /// Runs one non-interactive turn in which the model sends `steps` and then a final reply.
    #[track_caller]
    fn run_turn(self, project: &Project, flags: &[&str], steps: impl IntoIterator<Item = Step>) -> TurnRecord {
        project.model.append_steps(steps.into_iter().chain([say("Done.")]));
        let output =
            ChildProcess::start(self.build_command(project, flags).args(["--json", "Go."])).wait().assert_success();
        TurnRecord::from_output(output)
    }

    /// Like `run_turn`, through ACP, where each question gets the option of the kind `answer`. Returns the questions and
    /// the results. `on_reply` runs once the turn has ended, while its jobs still run.
    fn run_answered_turn(
        self,
        project: &Project,
        answer: &str,
        steps: impl IntoIterator<Item = Step>,
        on_reply: impl FnOnce(&[String]),
    ) -> (Vec<String>, Vec<String>) {
        project.model.append_steps(steps.into_iter().chain([say("Done.")]));
        let mut child =
            self.build_command(project, &["acp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let mut send = |mut message: Value| {
            message["jsonrpc"] = "2.0".into();
            writeln!(stdin, "{message}").unwrap();
        };
        send(json!({"id": "start", "method": "initialize", "params": {"protocolVersion": 1}}));
        let (mut questions, mut lines) = (Vec::new(), BufReader::new(child.stdout.take().unwrap()).lines());
        loop {
            let message: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
            match message["id"].as_str() {
                _ if message["method"] == "session/request_permission" => {
                    let option =
                        message["params"]["options"].as_array().unwrap().iter().find(|option| option["kind"] == answer);
                    send(
                        json!({"id": message["id"], "result": {"outcome": {"outcome": "selected", "optionId": option.unwrap()["optionId"]}}}),
                    );
                    questions.push(message["params"].to_string());
                }
                Some("start") => send(
                    json!({"id": "new", "method": "session/new", "params": {"cwd": project.dir, "mcpServers": []}}),
                ),
                Some("new") => {
                    let parameters = json!({"sessionId": message["result"]["sessionId"], "prompt": [{"type": "text", "text": "Go."}]});
                    send(json!({"id": "prompt", "method": "session/prompt", "params": parameters}));
                }
                Some("prompt") => break,
                _ => {}
            }
        }
        let results = project.model.get_requests().last().unwrap().get_tool_results();
        on_reply(&results);
        drop(stdin);
        child.wait().unwrap();
        (questions, results)
    }
}

/// Starts an HTTP server on loopback, and returns its port. `respond` maps a request's head to a body, or to a 404.
fn start_http_server(respond: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static) -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let read_head = |client: &std::net::TcpStream| {
                let lines = BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                lines.collect::<Vec<_>>().join("\n")
            };
            let mut head = read_head(&client);
            // As a proxy, it serves a tunnel itself.
            if head.starts_with("CONNECT") && client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").is_ok() {
                head += &read_head(&client);
            }
            let (status, body) = respond(&head).map_or((404, Vec::new()), |body| (200, body));
            let head = format!(
                "HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            let _ = client.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    port
}

struct TurnRecord {
    output: Output,
    /// The result of each tool call.
    results: Vec<String>,
    questions: Vec<Question>,
}

impl TurnRecord {
    fn from_output(output: Output) -> Self {
        let (mut results, mut questions) = (Vec::new(), Vec::new());
        for kind in output.parse_event_kinds() {
            match kind {
                EventKind::ToolFinished { output, .. } => results.push(output),
                EventKind::Asked { question, .. } => questions.push(question),
                _ => {}
            }
        }
        Self { output, results, questions }
    }

    #[track_caller]
    fn assert_result_contains(&self, index: usize, text: &str) -> &Self {
        assert!(self.results[index].contains(text), "no {text:?} in result {index} of {:#?}", self.results);
        self
    }
}

fn shell(line: &str) -> Step {
    call("run_terminal_command", json!({"command": line}))
}

fn write(path: &str, content: &str) -> Step {
    call("write_file", json!({"path": path, "content": content}))
}

fn read(path: impl AsRef<Path>) -> Step {
    call("read_file", json!({"path": path.as_ref()}))
}

fn run_git(project: &Project, args: &str) {
    let identity = ["-c", "user.name=t", "-c", "user.email=t@example.test", "-c", "safe.directory=*"];
    let output = project.build_program_command("git").args(identity).args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Creates a sibling directory of the workspace.
fn create_external_directory(project: &Project) -> PathBuf {
    let directory = project.dir.parent().unwrap().join("outside");
    fs::create_dir_all(&directory).unwrap();
    directory
}

/// Builds an in-process engine.
fn build_engine(project: &Project, models: ModelSettings) -> kairo_engine::Engine {
    let models = std::sync::Arc::new(kairo_models::Catalog::new(models));
    let state = kairo_store::StateDirectory::new(&project.home);
    kairo_engine::Engine::builder(&project.dir, state, models).build().unwrap()
}

/// Runs `line` in an in-process engine, replying `answer` to each question. Returns the questions and the result.
#[cfg(target_os = "linux")]
fn run_command_with_answer(project: &Project, answer: kairo_protocol::Answer, line: &str) -> (Vec<Question>, String) {
    use kairo_protocol::Op;
    let engine = build_engine(project, ModelSettings { mock: true, ..Default::default() });
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let thread = engine.new_thread();
        let op = Op::CallTool { name: "run_terminal_command".into(), arguments: json!({"command": line}) };
        let (mut events, mut questions, mut result) = (thread.start(op).unwrap(), Vec::new(), String::new());
        while let Some(event) = events.next().await {
            match &event.kind {
                EventKind::Asked { id, question } => {
                    questions.push(question.clone());
                    thread.submit(Op::Answer { question: id.clone(), answer: answer.clone() }).unwrap();
                }
                EventKind::ToolFinished { output, .. } => result = output.clone(),
                _ => {}
            }
        }
        engine.shut_down().await;
        (questions, result)
    })
}
