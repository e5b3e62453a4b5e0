//! `kairo doctor`: checks the set-up, and gives a fix for each finding.

mod report;
mod speed;
mod tool_call;

use std::time::Duration;

use clap::Args;
use kairo_config::{ModelSettings, Provider};
use kairo_exec::sandbox::Enforcement;
use kairo_models::Catalog;
use kairo_models::model::{Model, ModelCatalog, ModelErrorKind};
use kairo_store::ThreadStore;
use serde_json::json;

use self::report::Report;
use crate::app::App;
use crate::exit::Exit;
use crate::options::Common;
use crate::{first_run, terminal};

/// With a smaller context window, a few files fill it and compaction runs every few steps.
const MIN_RECOMMENDED_WINDOW: u32 = 16_000;
const MAX_FIRST_TOKEN_LATENCY: Duration = Duration::from_secs(10);
const MIN_TOKENS_PER_SECOND: f64 = 8.0;
const SPEED_TIMEOUT: Duration = Duration::from_secs(180);
const SPEED_FIX: &str = "pick a smaller model, or lower context_window so that it fits the graphics card";

#[derive(Args, Default)]
pub struct Options {
    /// Print the default model as JSON, and check nothing else
    #[arg(long, hide = true)]
    which_model: bool,
}

pub async fn run_command(options: &Options, common: &Common) -> anyhow::Result<Exit> {
    if options.which_model {
        return print_model(&common.load_app()?.settings.models).await;
    }
    let mut report = Report::default();
    let app = match App::load(common.get_project_directory(), &common.build_overrides()) {
        Ok(app) => app,
        Err(error) => {
            report.report_failure("config", error);
            return Ok(Exit::Usage);
        }
    };
    check_config(&app, &mut report);
    check_state(&app, &mut report);
    check_sandbox(&app, &mut report);
    let catalog = Catalog::new(app.settings.models.clone());
    if let Err(error) = first_run::offer_missing_model(&catalog).await {
        report.report_failure("model", error);
    }
    if app.settings.models.mock {
        report.report_warning("model", "the scripted model is on; drop --mock or MOCK_AGENT_MODE for real work");
    } else {
        check_default_model(&catalog, &mut report).await;
        check_roles(&app.settings.models, &catalog, &mut report).await;
    }
    Ok(if report.has_failed { Exit::NotDone } else { Exit::Done })
}

async fn print_model(settings: &ModelSettings) -> anyhow::Result<Exit> {
    let model = Catalog::new(settings.clone()).resolve_model(None).await?;
    let configured =
        settings.provider != Provider::Ollama || settings.model.is_some() || settings.ollama.model.is_some();
    let model_info = json!({"name": model.name(), "tools": model.capabilities().tools, "configured": configured});
    terminal::print_stdout(&format!("{model_info}\n"))?;
    Ok(Exit::Done)
}

fn check_config(app: &App, report: &mut Report) {
    let file = app.environment.config_directory.join("config.toml");
    app.warnings.iter().for_each(|warning| report.report_warning("config", warning));
    if app.warnings.is_empty() {
        let state = if file.is_file() { "is valid" } else { "does not exist, and need not" };
        report.report_success("config", format!("{} {state}", file.display()));
    }
}

fn check_state(app: &App, report: &mut Report) {
    let directory = app.get_state_directory().create_project_directory(&app.root);
    match directory.and_then(|directory| ThreadStore::check_integrity(&directory).map(|()| directory)) {
        Ok(directory) => report.report_success("state", format!("the threads in {} are intact", directory.display())),
        Err(error) => report.report_failure("state", error),
    }
}

fn check_sandbox(app: &App, report: &mut Report) {
    if !app.settings.safety.sandbox.enabled {
        return report.report_warning("sandbox", "it is turned off; drop --no-sandbox or sandbox.enabled = false");
    }
    match Enforcement::detect() {
        Enforcement::Full => report.report_success("sandbox", "commands run in the full sandbox"),
        Enforcement::Partial { why } => {
            report.report_warning("sandbox", format!("it is partial, so {}: {why}", Enforcement::PARTIAL_GAPS));
        }
        Enforcement::None { why } => report.report_warning("sandbox", format!("there is none, so commands ask: {why}")),
    }
}

async fn check_default_model(catalog: &Catalog, report: &mut Report) {
    let server = match catalog.describe_server(None) {
        Ok(server) => server,
        Err(error) => return report.report_failure("server", error),
    };
    let model = match catalog.resolve_model(None).await {
        Ok(model) => model,
        Err(error) if error.kind == ModelErrorKind::Unreachable => return report.report_failure("server", error),
        Err(error) => {
            report.report_success("server", server);
            return report.report_failure("model", error);
        }
    };
    // Only a reply proves that the URL, the API key and the model name are valid.
    let speed = match tokio::time::timeout(SPEED_TIMEOUT, speed::measure_speed(&*model)).await {
        Ok(Err(error)) => {
            let topic = if error.kind == ModelErrorKind::MissingModel { "model" } else { "server" };
            return report.report_failure(topic, error);
        }
        Ok(Ok(speed)) => Some(speed),
        Err(_) => None,
    };
    report.report_success("server", server);
    report.report_success("model", describe_model(&*model));
    check_tools(&*model, report).await;
    check_window(&*model, report);
    check_speed(speed, report);
}

fn describe_model(model: &dyn Model) -> String {
    let location = if model.is_local() { "on this machine" } else { "not on this machine" };
    format!("{}, {location}", model.name())
}

async fn check_tools(model: &dyn Model, report: &mut Report) {
    const NO_TOOLS: &str =
        "no native tool calls, so replies are constrained by a JSON schema; a model trained for tools does better";
    const NO_CALL: &str = "the model did not make a test call; a model trained for tools does better";
    if !model.capabilities().tools {
        return report.report_warning("tools", NO_TOOLS);
    }
    match tokio::time::timeout(SPEED_TIMEOUT, tool_call::request_test_call(model)).await {
        Ok(Ok(true)) => report.report_success("tools", "native tool calls; a test call succeeded"),
        Ok(Ok(false)) => report.report_warning("tools", NO_CALL),
        Ok(Err(error)) if error.kind == ModelErrorKind::ToolsUnsupported => report.report_warning("tools", NO_TOOLS),
        Ok(Err(error)) if error.kind == ModelErrorKind::MalformedToolCall => report.report_warning("tools", error),
        Ok(Err(error)) => report.report_failure("tools", error),
        Err(_) => {
            report.report_warning("tools", format!("no test call within {} s; {SPEED_FIX}", SPEED_TIMEOUT.as_secs()))
        }
    }
}

fn check_window(model: &dyn Model, report: &mut Report) {
    match model.capabilities().window {
        Some(window @ MIN_RECOMMENDED_WINDOW..) => report.report_success("window", format!("{window} tokens")),
        Some(window) => report.report_warning(
            "window",
            format!(
                "{window} tokens is a small context window; raise ollama.context_window or the server's own setting, \
                 or pick a model with a larger limit"
            ),
        ),
        None => report.report_warning("window", "the server does not report it; set context_window for this provider"),
    }
}

fn check_speed(speed: Option<speed::Speed>, report: &mut Report) {
    let Some(speed) = speed else {
        return report.report_warning("speed", format!("no reply within {} s; {SPEED_FIX}", SPEED_TIMEOUT.as_secs()));
    };
    let rate_text = speed.tokens_per_second.map(|rate| format!(", then {rate:.0} tokens a second")).unwrap_or_default();
    let measurements = format!("first token after {:.1} s{rate_text}", speed.first_token_latency.as_secs_f64());
    if speed.first_token_latency > MAX_FIRST_TOKEN_LATENCY
        || speed.tokens_per_second.is_some_and(|rate| rate < MIN_TOKENS_PER_SECOND)
    {
        report.report_warning("speed", format!("{measurements}; {SPEED_FIX}"));
    } else {
        report.report_success("speed", measurements);
    }
}

async fn check_roles(settings: &ModelSettings, catalog: &Catalog, report: &mut Report) {
    for (role, name) in &settings.roles {
        match catalog.resolve_model(Some(name)).await {
            Ok(model) => report.report_success("role", format!("{role}: {}", describe_model(&*model))),
            Err(error) => report.report_failure("role", format!("{role}: {error}")),
        }
    }
}
