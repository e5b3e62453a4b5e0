//! The flags of every command.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use kairo_config::Overrides;
use kairo_engine::Engine;
use serde_json::json;

use crate::app::App;
use crate::terminal;

#[derive(Args, Clone)]
pub struct Common {
    /// The project's directory [default: the current one]
    #[arg(long, short, global = true, value_hint = clap::ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
    /// The model to use, as NAME or PROVIDER:NAME
    #[arg(long, short, global = true, value_parser = NonEmptyStringValueParser::new())]
    pub model: Option<String>,
    /// Use the scripted offline model
    #[arg(long, global = true)]
    pub mock: bool,
    /// A command that must pass before a task that changed files is done
    #[arg(long, global = true, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    pub check: Option<String>,
    /// The most fresh attempts at one task
    #[arg(long, global = true, value_name = "N")]
    pub attempts: Option<NonZeroU32>,
    /// Run commands without the sandbox
    #[arg(long, global = true)]
    pub no_sandbox: bool,
    /// Show thinking, routing, whole tool output and debug logs
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

impl Common {
    pub fn get_project_directory(&self) -> &Path {
        self.dir.as_deref().unwrap_or(Path::new("."))
    }

    pub fn build_overrides(&self) -> Overrides {
        let settings = json!({
            "model": self.model,
            "mock": self.mock.then_some(true),
            "check": self.check,
        "attempts": self.attempts,
            "sandbox": {"enabled": self.no_sandbox.then_some(false)},
        });
        Overrides { settings, origin: "the command line", restricted: false }
    }

    /// Loads the settings, and prints their warnings to stderr.
    pub fn load_app(&self) -> anyhow::Result<App> {
        let app = App::load(self.get_project_directory(), &self.build_overrides())?;
        app.warnings.iter().for_each(|warning| terminal::report_warning(warning));
        Ok(app)
    }

    pub fn build_engine(&self) -> anyhow::Result<Engine> {
        self.load_app()?.create_engine_builder().build()
    }
}
