//! A real model that is small enough for any machine. It tests the integration, not output quality.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::install::{install_once, run_download};
use super::ollama::OllamaServer;
use super::{HF, LLAMA_SERVER, OLLAMA, Rigs};
use crate::shell::Run;

const REPOSITORY: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// Each model of the store. `smol` has no tool support; the template of `smol-tools` gives it tools and
/// fill-in-the-middle, to reach that code in Ollama.
const MODELFILES: [(&str, &str); 2] =
    [("smol", include_str!("smol.Modelfile")), ("smol-tools", include_str!("smol-tools.Modelfile"))];

/// A directory for `OLLAMA_MODELS`.
pub fn install_ollama_store(rigs: &Rigs) -> Result<PathBuf> {
    populate_store(rigs, "ollama-models", REPOSITORY, &MODELFILES)
}

/// A directory for `OLLAMA_MODELS` with the embedding model `minilm`.
pub fn install_embedding_store(rigs: &Rigs) -> Result<PathBuf> {
    populate_store(rigs, "embedding-models", "sentence-transformers/all-MiniLM-L6-v2", &[("minilm", "FROM ./weights")])
}

fn populate_store(rigs: &Rigs, directory: &str, repository: &str, modelfiles: &[(&str, &str)]) -> Result<PathBuf> {
    let store = rigs.directory.join(directory);
    install_once(&store, &format!("{repository} {modelfiles:?}"), || {
        let ollama = rigs.get(&OLLAMA)?;
        let work_directory = tempfile::tempdir_in(&rigs.directory)?;
        let mut download = Command::new(rigs.get(&HF)?);
        download.args(["download", repository, "--local-dir", "weights", "--exclude", "onnx/*"]);
        download.args(["*.json", "model.safetensors", "merges.txt"].iter().flat_map(|files| ["--include", files]));
        run_download(download.current_dir(&work_directory))?;
        merge_pooling_config(&work_directory.path().join("weights"))?;

        let server = OllamaServer::start(ollama, work_directory.path(), &store)?;
        modelfiles.iter().try_for_each(|(name, text)| server.create_model(name, text))
    })?;
    Ok(store)
}

/// `ollama create` flattens directories, so an embedding model's second `config.json` would replace its first.
fn merge_pooling_config(weights: &Path) -> Result<()> {
    const POOLING: &str = "1_Pooling";
    let Ok(modules) = fs::read_to_string(weights.join("modules.json")) else { return Ok(()) };
    let mut config = serde_json::Map::new();
    for directory in [POOLING, "."] {
        config.append(&mut serde_json::from_slice(&fs::read(weights.join(directory).join("config.json"))?)?);
    }
    fs::write(weights.join("config.json"), serde_json::to_vec(&config)?)?;
    fs::write(weights.join("modules.json"), modules.replace(POOLING, "."))?;
    Ok(fs::remove_dir_all(weights.join(POOLING))?)
}

/// The same model as a file for llama-server.
pub fn install_gguf(rigs: &Rigs) -> Result<PathBuf> {
    let directory = rigs.directory.join("gguf");
    let file = directory.join("smol-q8.gguf");
    install_once(&directory, REPOSITORY, || {
        // Ollama has converted the weights: its largest blob is a GGUF file.
        let blobs = fs::read_dir(rigs.get(&super::OLLAMA_MODELS)?.join("blobs"))?.flatten();
        let weights = blobs.max_by_key(|blob| blob.metadata().map_or(0, |metadata| metadata.len()));
        let mut quantize = Command::new(rigs.get(&LLAMA_SERVER)?.with_file_name("llama-quantize"));
        quantize.args(["--override-kv", "tokenizer.ggml.pre=str:smollm"]);
        quantize.arg(weights.context("Ollama's store is empty")?.path()).arg(&file).arg("Q8_0");
        fs::create_dir_all(&directory)?;
        quantize.run_quietly()
    })?;
    Ok(file)
}
