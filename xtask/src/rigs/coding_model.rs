//! Real models that can solve small tasks, and a llama-server that is fast enough to run them on a CPU.
//!
//! Only `eval`, `bench` and `demo` use these: together they take several gigabytes and a C++ build.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result};

use super::install::{self, install_once, run_download};
use super::ollama::OllamaServer;
use super::{HF, NATIVE_LLAMA_SERVER, OLLAMA, Rigs, llama_source};
use crate::shell::Run;

const CMAKE_OPTIONS: &[&str] = &[
    "-GNinja",
    "-DCMAKE_BUILD_TYPE=Release",
    // Nearly all run time is in ggml, which `ggml.cmake` optimizes fully. The rest builds faster this way.
    "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG",
    "-DGGML_NATIVE=ON",
    "-DBUILD_SHARED_LIBS=OFF",
    "-DLLAMA_ALL_WARNINGS=OFF",
    "-DLLAMA_BUILD_APP=OFF",
    "-DLLAMA_BUILD_EXAMPLES=OFF",
    "-DLLAMA_BUILD_TESTS=OFF",
    "-DLLAMA_OPENSSL=OFF",
    "-DLLAMA_USE_PREBUILT_UI=OFF",
];
const CONVERTER: &str = include_str!("convert_to_gguf.py");
const QUANTIZATION: &str = "Q4_0";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum CodingModel {
    #[value(name = "smollm3-3b")]
    SmolLm3,
    #[value(name = "smollm2-1.7b")]
    SmolLm2,
}

impl CodingModel {
    pub fn name(self) -> &'static str {
        match self {
            Self::SmolLm3 => "SmolLM3-3B",
            Self::SmolLm2 => "SmolLM2-1.7B-Instruct",
        }
    }

    pub fn context_window(self) -> u32 {
        match self {
            Self::SmolLm3 => 16_384,
            Self::SmolLm2 => 8_192,
        }
    }

    fn pre_tokenizer(self) -> &'static str {
        match self {
            Self::SmolLm3 => "smaug-bpe",
            Self::SmolLm2 => "smollm",
        }
    }

    /// Downloads, converts and quantizes the model, and returns its GGUF file.
    pub fn install_weights(self, rigs: &Rigs) -> Result<PathBuf> {
        let directory = rigs.directory.join(self.name());
        let weights = directory.join(format!("{}-{QUANTIZATION}.gguf", self.name()));
        install_once(&directory, QUANTIZATION, || {
            let work_directory = tempfile::tempdir_in(&rigs.directory)?;
            let mut download = Command::new(rigs.get(&HF)?);
            download.args(["download", &format!("HuggingFaceTB/{}", self.name()), "--local-dir", "source"]);
            download.args(["--exclude", "*/*"]);
            download.args(["*.json", "*.safetensors", "*.jinja"].iter().flat_map(|glob| ["--include", glob]));
            run_download(download.current_dir(&work_directory))?;

            let python = install::install_with_pip("python", "gguf", &rigs.directory.join("gguf-writer"), rigs)?;
            let arguments = ["-c", CONVERTER, "source", self.name(), self.pre_tokenizer(), "bf16.gguf"];
            Command::new(python).current_dir(&work_directory).args(arguments).run()?;

            fs::create_dir_all(&directory)?;
            let quantize = rigs.get(&NATIVE_LLAMA_SERVER)?.with_file_name("llama-quantize");
            Command::new(quantize)
                .arg(work_directory.path().join("bf16.gguf"))
                .arg(&weights)
                .arg(QUANTIZATION)
                .run_quietly()
        })?;
        Ok(weights)
    }

    /// Imports the model into a directory for `OLLAMA_MODELS`, and returns that.
    pub fn install_ollama_store(self, rigs: &Rigs) -> Result<PathBuf> {
        let store = rigs.directory.join(format!("{}-ollama", self.name()));
        install_once(&store, QUANTIZATION, || {
            let (weights, work_directory) = (self.install_weights(rigs)?, tempfile::tempdir_in(&rigs.directory)?);
            let server = OllamaServer::start(rigs.get(&OLLAMA)?, work_directory.path(), &store)?;
            server.create_model(self.name(), &format!("FROM {}\n{}", weights.display(), self.modelfile()))
        })?;
        Ok(store)
    }

    /// Ollama does not run a GGUF file's Jinja template; it detects only templates that it already knows.
    fn modelfile(self) -> &'static str {
        match self {
            Self::SmolLm3 => include_str!("smollm3.Modelfile"),
            Self::SmolLm2 => "",
        }
    }
}

/// conda-forge's build uses only SSE3, and is twenty times slower.
pub fn build_llama_server(rigs: &Rigs) -> Result<PathBuf> {
    let directory = rigs.directory.join(NATIVE_LLAMA_SERVER.name);
    install_once(&directory, &llama_source::format_fingerprint(), || {
        let cmake = install::install_with_pip("cmake", "cmake ninja", &rigs.directory.join("cmake"), rigs)?;
        let work_directory = tempfile::tempdir_in(&rigs.directory)?;
        let source = llama_source::extract_source(rigs, work_directory.path())?;

        let ggml_options = work_directory.path().join("ggml.cmake");
        fs::write(&ggml_options, "add_compile_options(-O3)\n")?;
        let ninja = cmake.with_file_name("ninja").with_extension(env::consts::EXE_EXTENSION);
        let mut configure = Command::new(&cmake);
        configure.arg("-S").arg(source).args(["-B", "build"]).args(CMAKE_OPTIONS);
        configure.arg(format!("-DCMAKE_MAKE_PROGRAM={}", ninja.display()));
        configure.arg(format!("-DCMAKE_PROJECT_ggml_INCLUDE={}", ggml_options.display()));
        configure.current_dir(&work_directory).run_quietly()?;
        let job_count = thread::available_parallelism()?.to_string();
        let mut build = Command::new(&cmake);
        build.args(["--build", "build", "-j", &job_count, "--target", "llama-server", "llama-quantize"]);
        build.current_dir(&work_directory).run_quietly()?;
        fs::rename(work_directory.path().join("build/bin"), &directory).context("the build produced no programs")
    })?;
    Ok(directory.join("llama-server").with_extension(env::consts::EXE_EXTENSION))
}
