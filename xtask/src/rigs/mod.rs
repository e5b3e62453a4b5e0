//! Test dependencies: the real editors, servers and tools that tests run against.
//!
//! A program on `PATH` is preferred. Others are installed under `.rigs/`, or the directory in `KAIRO_RIGS`.
//! A test finds a dependency through its environment variable: `code-server` is `KAIRO_RIG_CODE_SERVER`.

pub mod coding_model;
mod django;
pub mod install;
mod llama_source;
pub mod model_server;
mod ollama;
pub mod release;
pub mod server_process;
mod small_model;
pub mod wasm;

use std::cell::RefCell;
use std::collections::HashMap;
use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::shell::get_repository_root;

pub struct TestDependency {
    /// The program's name, if the test dependency is a program.
    pub name: &'static str,
    source: Source,
}

enum Source {
    /// A conda-forge package. Each has its own prefix, because Ollama crashes with llama.cpp's libraries.
    Conda(&'static str),
    Pip(&'static str),
    /// An npm package at a pinned version. A program on `PATH` is not used instead.
    Npm(&'static str),
    /// A Debian package, for programs that conda-forge lacks, and alternative programs that are accepted on `PATH`.
    Apt(&'static str, &'static [&'static str]),
    /// Built from other test dependencies.
    Made(fn(&Rigs) -> Result<PathBuf>),
}

use Source::{Apt, Conda, Made, Npm, Pip};

pub const NPM: TestDependency = TestDependency { name: "npm", source: Conda("nodejs=26") };
pub const PYTHON: TestDependency = TestDependency { name: "python3", source: Conda("python=3.12") };
pub const GO: TestDependency = TestDependency { name: "go", source: Conda("go-nocgo=1") };
pub const RUFF: TestDependency = TestDependency { name: "ruff", source: Pip("ruff") };
pub const MYPY: TestDependency = TestDependency { name: "mypy", source: Pip("mypy") };
pub const PYTEST: TestDependency = TestDependency { name: "pytest", source: Pip("pytest") };
pub const CODE_SERVER: TestDependency = TestDependency { name: "code-server", source: Conda("code-server=4.114") };
pub const CHROMIUM: TestDependency =
    TestDependency { name: "chromium", source: Apt("chromium", &["chromium-browser", "google-chrome"]) };
pub const XVFB: TestDependency = TestDependency { name: "Xvfb", source: Apt("xvfb", &[]) };
pub const XDOTOOL: TestDependency = TestDependency { name: "xdotool", source: Apt("xdotool", &[]) };
pub const DBUS: TestDependency = TestDependency { name: "dbus-daemon", source: Apt("dbus", &[]) };
pub const DUNST: TestDependency = TestDependency { name: "dunst", source: Apt("dunst", &[]) };
pub const NVIM: TestDependency = TestDependency { name: "nvim", source: Conda("nvim=0.12") };
pub const STYLUA: TestDependency = TestDependency { name: "stylua", source: Conda("stylua=2.5") };
pub const SELENE: TestDependency = TestDependency { name: "selene", source: Conda("selene=0.29") };
pub const LUA_LANGUAGE_SERVER: TestDependency =
    TestDependency { name: "lua-language-server", source: Conda("lua-language-server=3.17") };
pub const HELIX: TestDependency = TestDependency { name: "hx", source: Conda("helix=25.07") };
pub const POSTGRES: TestDependency = TestDependency { name: "postgres", source: Conda("postgresql") };
pub const TMUX: TestDependency = TestDependency { name: "tmux", source: Conda("tmux") };
pub const OLLAMA: TestDependency = TestDependency { name: "ollama", source: Conda("ollama=0.24.0=cpu*") };
pub const LLAMA_SERVER: TestDependency = TestDependency { name: "llama-server", source: Conda("llama.cpp=9222=cpu*") };
pub const OLLAMA_MODELS: TestDependency =
    TestDependency { name: "ollama-models", source: Made(small_model::install_ollama_store) };
pub const EMBEDDING_MODELS: TestDependency =
    TestDependency { name: "embedding-models", source: Made(small_model::install_embedding_store) };
pub const RIPGREP: TestDependency = TestDependency { name: "rg", source: Conda("ripgrep") };
pub const GGUF: TestDependency = TestDependency { name: "gguf", source: Made(small_model::install_gguf) };
pub const CHAT_TEMPLATES: TestDependency =
    TestDependency { name: "chat-templates", source: Made(llama_source::install_chat_templates) };
pub const DJANGO: TestDependency = TestDependency { name: "django-source", source: Made(django::install_source) };
pub const WASM_RUSTC: TestDependency = TestDependency { name: "wasm-rustc", source: Made(wasm::find_or_install_rustc) };
pub const ACTIONLINT: TestDependency = TestDependency { name: "actionlint", source: Conda("actionlint=1.7") };
pub const PI: TestDependency = TestDependency { name: "pi", source: Npm("@mariozechner/pi-coding-agent@0.73.1") };
pub const CODEX: TestDependency = TestDependency { name: "codex", source: Npm("@openai/codex@0.177.4") };
pub const AIDER: TestDependency = TestDependency { name: "aider", source: Made(install_aider) };
pub const BUBBLEWRAP: TestDependency = TestDependency { name: "bwrap", source: Conda("bubblewrap") };
pub const NATIVE_LLAMA_SERVER: TestDependency =
    TestDependency { name: "native-llama-server", source: Made(coding_model::build_llama_server) };
pub const MOCHA: TestDependency = TestDependency { name: "mocha", source: Npm("mocha@12.0.3") };
/// The last major version that runs the tests of the packages with planted faults.
pub const PYTEST_8: TestDependency = TestDependency {
    name: "pytest-8",
    source: Made(|rigs| install::install_with_pip("pytest", "pytest==8.4.2", &rigs.get_directory("pytest-8"), rigs)),
};
const HF: TestDependency = TestDependency { name: "hf", source: Pip("huggingface_hub") };

/// Installs a pinned version. A program on `PATH` is not used instead.
fn install_aider(rigs: &Rigs) -> Result<PathBuf> {
    install::install_with_pip(AIDER.name, "aider-chat==0.86.2", &rigs.directory.join(AIDER.name), rigs)
}

impl TestDependency {
    pub fn get_variable_name(&self) -> String {
        format!("KAIRO_RIG_{}", self.name.to_uppercase().replace('-', "_"))
    }
}

/// Finds or installs each test dependency at most once.
pub struct Rigs {
    directory: PathBuf,
    cache: RefCell<HashMap<&'static str, Result<PathBuf, String>>>,
}

impl Rigs {
    pub fn new() -> Result<Self> {
        let directory =
            env::var_os("KAIRO_RIGS").map_or_else(|| Ok(get_repository_root().join(".rigs")), path::absolute)?;
        Ok(Self { directory, cache: RefCell::default() })
    }

    pub fn get_directory(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    /// The path of `dependency`. The error names it and says how to install it.
    pub fn get(&self, dependency: &TestDependency) -> Result<PathBuf> {
        let cached = self.cache.borrow().get(dependency.name).cloned();
        let found = cached.unwrap_or_else(|| {
            self.find_or_install(dependency).map_err(|error| format!("no {}: {error:#}", dependency.name))
        });
        self.cache.borrow_mut().insert(dependency.name, found.clone());
        found.map_err(|error| anyhow!(error))
    }

    fn find_or_install(&self, dependency: &TestDependency) -> Result<PathBuf> {
        if let Some(override_path) = env::var_os(dependency.get_variable_name()) {
            return Ok(path::absolute(override_path)?);
        }
        let prefix = self.directory.join(dependency.name);
        let installed = match (&dependency.source, which::which(dependency.name)) {
            (Made(make), _) => make(self),
            (Npm(package), _) => install::install_with_npm(dependency.name, package, &prefix, self),
            (_, Ok(on_path)) => Ok(on_path),
            (Conda(package), _) => install::install_with_conda(dependency.name, package, &prefix),
            (Pip(package), _) => install::install_with_pip(dependency.name, package, &prefix, self),
            (Apt(package, others), _) => install::install_with_apt(dependency.name, package, others),
        };
        installed.map_err(|error| anyhow!("{error:#} (or set {} to its path)", dependency.get_variable_name()))
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// Test dependencies by name; all of them if none is given
    names: Vec<String>,
}

/// Prints `export` lines, so that a test that needs a test dependency can be run manually.
pub fn run(args: &Args) -> Result<()> {
    let all = [
        NPM,
        PYTHON,
        GO,
        PYTEST,
        POSTGRES,
        CODE_SERVER,
        CHROMIUM,
        XVFB,
        XDOTOOL,
        DBUS,
        DUNST,
        NVIM,
        HELIX,
        TMUX,
        OLLAMA,
        LLAMA_SERVER,
        OLLAMA_MODELS,
        EMBEDDING_MODELS,
        RIPGREP,
        GGUF,
        CHAT_TEMPLATES,
        DJANGO,
    ];
    let names: Vec<_> = all.iter().map(|dependency| dependency.name.to_owned()).collect();
    let rigs = Rigs::new()?;
    for name in if args.names.is_empty() { &names } else { &args.names } {
        let dependency = all.iter().find(|dependency| dependency.name == name);
        let dependency = dependency
            .with_context(|| format!("no test dependency is called {name}; there are {}", names.join(", ")))?;
        let path = rigs.get(dependency)?.to_string_lossy().replace('\'', r"'\''");
        println!("export {}='{path}'", dependency.get_variable_name());
    }
    Ok(())
}
