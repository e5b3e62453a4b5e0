//! Real Ollama and real llama-server, each on a free loopback port with the small model.
//!
//! That model verifies integration only. It hallucinates paths, so run it with `--plan` or no tools.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};

use scripted_model::ModelApi;
use tempfile::TempDir;

use super::{Project, get_dependency_path, wait_until};

/// Serializes the tests that use a model, because each model uses a full CPU core.
static SERVER_LOCK: Mutex<()> = Mutex::new(());

/// Dropping it stops the server.
pub struct RealServer {
    api: ModelApi,
    address: String,
    process: Child,
    home: TempDir,
    _guard: MutexGuard<'static, ()>,
}

impl RealServer {
    /// Serves `smol`, which has no tool support, and `smol-tools`, which has tools and fill-in-the-middle.
    pub fn ollama() -> Self {
        Self::ollama_with("KAIRO_RIG_OLLAMA_MODELS")
    }

    /// Serves the model store whose path is in the environment variable `store_variable`.
    pub fn ollama_with(store_variable: &str) -> Self {
        Self::start(ModelApi::Ollama, "/api/version", |port| {
            let mut command = Command::new(get_dependency_path("KAIRO_RIG_OLLAMA"));
            command.arg("serve").env("OLLAMA_HOST", format!("127.0.0.1:{port}"));
            command.env("OLLAMA_MODELS", get_dependency_path(store_variable));
            command.envs([("OLLAMA_NO_CLOUD", "1"), ("OLLAMA_NOPRUNE", "1")]);
            command
        })
    }

    /// Serves `smol` with its own chat template, which has no tool support.
    pub fn llama_server(context_window: u32) -> Self {
        Self::llama_server_with(context_window, &[])
    }

    pub fn llama_server_with_tools(context_window: u32) -> Self {
        Self::llama_server_with(context_window, &["--jinja", "--chat-template", include_str!("tools.jinja")])
    }

    pub fn llama_server_with_template(path: &std::path::Path) -> Self {
        Self::llama_server_with(512, &["--jinja", "--no-warmup", "--chat-template-file", path.to_str().unwrap()])
    }

    fn llama_server_with(context_window: u32, flags: &[&str]) -> Self {
        Self::start(ModelApi::OpenAi, "/health", |port| {
            let mut command = Command::new(get_dependency_path("KAIRO_RIG_LLAMA_SERVER"));
            command.arg("--model").arg(get_dependency_path("KAIRO_RIG_GGUF")).args([
                "--alias",
                "smol",
                "--threads",
                "1",
            ]);
            command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--offline", "--no-webui"]);
            command.args(["--ctx-size", &context_window.to_string(), "--seed", "1"]).args(flags);
            command
        })
    }

    fn start(wire: ModelApi, health_path: &str, command: impl FnOnce(u16) -> Command) -> Self {
        let guard = SERVER_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let home = tempfile::tempdir().unwrap();
        let log = File::create(home.path().join("log")).unwrap();
        let mut command = command(address.port());
        let process = command.env("HOME", home.path()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut server = Self { api: wire, address: address.to_string(), process, home, _guard: guard };
        wait_until("the server to answer", || {
            assert!(server.process.try_wait().unwrap().is_none(), "the server ended:\n{}", server.read_log());
            server.is_healthy(health_path).then_some(())
        });
        server
    }

    pub fn get_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Points the project at this server and its model `smol`.
    pub fn configure_project(&self, project: Project) -> Project {
        match self.api {
            ModelApi::Ollama => project.env("OLLAMA_BASE_URL", self.get_url()).env("OLLAMA_MODEL", "smol"),
            ModelApi::OpenAi => project.env("OPENAI_BASE_URL", self.get_url() + "/v1").env("OPENAI_MODEL", "smol"),
        }
        .with_api(self.api)
    }

    /// The server's stdout and stderr.
    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.home.path().join("log")).unwrap()).into_owned()
    }

    fn is_healthy(&self, path: &str) -> bool {
        let mut response = String::new();
        let result = TcpStream::connect(&self.address).and_then(|mut stream| {
            write!(stream, "GET {path} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", self.address)?;
            stream.read_to_string(&mut response)
        });
        result.is_ok() && response.starts_with("HTTP/1.1 200")
    }
}

impl Drop for RealServer {
    fn drop(&mut self) {
        // Ollama stops its model runner on SIGTERM, but not on SIGKILL.
        #[cfg(unix)]
        if self.api == ModelApi::Ollama && matches!(self.process.try_wait(), Ok(None)) {
            use rustix::process::{Pid, Signal, kill_process};
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            let _ = self.process.wait();
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
