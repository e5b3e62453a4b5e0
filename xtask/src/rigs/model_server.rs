//! Serves a [`CodingModel`] through llama-server or Ollama.

use std::path::PathBuf;
use std::process::Command;
use std::thread;

use anyhow::Result;
use tempfile::TempDir;

use super::coding_model::CodingModel;
use super::ollama::OllamaServer;
use super::server_process::{ServerProcess, find_free_address};
use super::{NATIVE_LLAMA_SERVER, OLLAMA, Rigs};

/// N-gram speculation changes no reply, and speeds up the copying that most edits consist of.
const LLAMA_SERVER_OPTIONS: &str = "--offline --no-webui --parallel 1 --reasoning off \
    --spec-type ngram-simple --spec-ngram-simple-size-n 6 --spec-ngram-simple-size-m 11";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum ServerKind {
    LlamaServer,
    Ollama,
}

/// A model and a server that are installed, so that starting them needs no network.
pub struct InstalledModel {
    pub model: CodingModel,
    pub server_kind: ServerKind,
    program: PathBuf,
    /// The GGUF file, or Ollama's store.
    weights: PathBuf,
}

pub struct ModelServer {
    process: ServerProcess,
    _home: TempDir,
}

impl InstalledModel {
    pub fn install(rigs: &Rigs, model: CodingModel, server_kind: ServerKind) -> Result<Self> {
        let (program, weights) = match server_kind {
            ServerKind::LlamaServer => (rigs.get(&NATIVE_LLAMA_SERVER)?, model.install_weights(rigs)?),
            ServerKind::Ollama => (rigs.get(&OLLAMA)?, model.install_ollama_store(rigs)?),
        };
        Ok(Self { model, server_kind, program, weights })
    }

    pub fn start_server(&self) -> Result<ModelServer> {
        let home = tempfile::tempdir()?;
        let process = match self.server_kind {
            ServerKind::Ollama => OllamaServer::start(self.program.clone(), home.path(), &self.weights)?.process,
            ServerKind::LlamaServer => {
                let (address, mut command) = (find_free_address()?, Command::new(&self.program));
                command.arg("--model").arg(&self.weights).args(LLAMA_SERVER_OPTIONS.split_whitespace());
                command.args(["--ctx-size", &self.model.context_window().to_string()]);
                command.args(["--threads", &thread::available_parallelism()?.to_string()]);
                command.args(["--host", &address.ip().to_string(), "--port", &address.port().to_string()]);
                ServerProcess::start(&mut command, address, "/health")?
            }
        };
        Ok(ModelServer { process, _home: home })
    }

    /// The variables that select this model for Kairo, at a server or proxy with that `url`.
    pub fn get_kairo_variables(&self, url: &str) -> [(&'static str, String); 4] {
        let provider = if self.server_kind == ServerKind::Ollama { "ollama" } else { "openai" };
        [
            ("LLM_PROVIDER", provider.to_owned()),
            ("OLLAMA_BASE_URL", url.to_owned()),
            ("OPENAI_BASE_URL", format!("{url}/v1")),
            ("OLLAMA_MODEL", self.model.name().to_owned()),
        ]
    }
}

impl ModelServer {
    pub fn url(&self) -> &str {
        &self.process.url
    }
}
