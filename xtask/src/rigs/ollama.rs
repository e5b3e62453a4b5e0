//! An Ollama server with its own port, home directory and model store.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::server_process::{ServerProcess, find_free_address};
use crate::shell::Run;

pub struct OllamaServer {
    program: PathBuf,
    home: PathBuf,
    store: PathBuf,
    pub process: ServerProcess,
}

impl OllamaServer {
    pub fn start(program: PathBuf, home: &Path, store: &Path) -> Result<Self> {
        let address = find_free_address()?;
        let mut serve = build_command(&program, home, store, &address.to_string());
        let process = ServerProcess::start(serve.arg("serve"), address, "/api/version")?;
        Ok(Self { program, home: home.into(), store: store.into(), process })
    }

    /// Paths in `modelfile` are relative to the home directory.
    pub fn create_model(&self, name: &str, modelfile: &str) -> Result<()> {
        fs::write(self.home.join("Modelfile"), modelfile)?;
        let mut client = build_command(&self.program, &self.home, &self.store, &self.process.url);
        client.args(["create", name]).run_quietly()
    }
}

fn build_command(program: &Path, home: &Path, store: &Path, address: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(home).env("HOME", home).env("OLLAMA_MODELS", store);
    command.env("OLLAMA_HOST", address).env("OLLAMA_NO_CLOUD", "1");
    command
}
