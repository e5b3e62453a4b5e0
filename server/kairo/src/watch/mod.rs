//! The watcher's front ends: `kairo watch`, `serve`, `tick` and `dream`, and the editor integration.

mod openapi;
mod routes;
mod tunnel;
mod webhook;

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use kairo_config::{EditorWatch, Environment};
use kairo_engine::Engine;
use kairo_exec::policy::contains_home_directory;
use kairo_models::model::{Model, ModelError};
use kairo_protocol::watch::{NudgeSource, Status, TickReport};
use kairo_watch::{GitHubAccess, Host, Role, Watcher, WatcherConfig};

use self::webhook::Webhook;
use crate::app::App;
use crate::exit::Exit;
use crate::http::{Routes, Server};
use crate::options::Common;
use crate::terminal::text::{format_count, sanitize_text, style_for_stderr};
use crate::{http, terminal};

const SECRET_VARIABLES: [&str; 4] = ["GITHUB_TOKEN", "GITHUB_WEBHOOK_SECRET", "NGROK_AUTHTOKEN", "KAIRO_TOKEN"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the HTTP API and the dashboard on loopback
    Serve(http::Options),
    /// Serve them, and also watch the project: tick, nudge, and dream at midnight
    Watch(http::Options),
    /// Run one tick of the watcher, and print what is new
    Tick,
    /// Consolidate the daily logs into this project's memory
    Dream,
}

pub async fn run_command(command: Command, common: &Common) -> anyhow::Result<Exit> {
    match command {
        Command::Serve(options) => run_server(Role::Follower, &options, common.load_app()?).await,
        Command::Watch(options) => run_server(Role::Dedicated, &options, common.load_watched_app()?).await,
        Command::Tick => run_tick(common).await,
        Command::Dream => run_dream(common).await,
    }
}

impl Common {
    /// Like [`Self::load_app`], but `--dir` defaults to `KAIROS_REPO_PATH`.
    pub fn load_watched_app(&self) -> anyhow::Result<App> {
        let repository_path = Environment::read(&mut Vec::new())?.get_variable("KAIROS_REPO_PATH");
        Self { dir: self.dir.clone().or(repository_path.map(Into::into)), ..self.clone() }.load_app()
    }
}

/// Exposes only the engine's models to the watcher.
struct EngineModels {
    engine: Engine,
    prints_traces: bool,
}

#[async_trait]
impl Host for EngineModels {
    async fn resolve_model(&self, role: &str) -> Result<Arc<dyn Model>, ModelError> {
        self.engine.resolve_model(None, role).await
    }

    fn trace(&self, line: &str) {
        if self.prints_traces { terminal::report_note(line) } else { tracing::debug!("{line}") }
    }
}

fn build_setup(app: &App, engine: &Engine, role: Role) -> WatcherConfig {
    let variable = |name| app.environment.get_variable(name);
    // These may come from Kairo's own `.env`, which the engine does not read.
    let secrets: Vec<_> = SECRET_VARIABLES.iter().filter_map(|name| Some((*name, variable(name)?))).collect();
    engine.secrets().register_variables(secrets.iter().map(|(name, value)| (*name, value.as_str())));
    let demo = variable("DEMO_MODE").is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "true" | "yes" | "on"));
    WatcherConfig {
        root: app.root.clone(),
        state: app.get_state_directory(),
        settings: app.settings.watch.clone(),
        secrets: engine.secrets().clone(),
        github: GitHubAccess {
            token: variable("GITHUB_TOKEN"),
            repository: variable("GITHUB_REPO"),
            api_url: variable("GITHUB_API_URL"),
        },
        demo,
        use_model: role != Role::Editor || app.settings.watch.editor_watch == EditorWatch::Model,
        host: Arc::new(EngineModels { engine: engine.clone(), prints_traces: demo && role != Role::Editor }),
    }
}

/// Returns an editor's handle on the watcher. `None` if `editor_watch` is off or the root contains the home directory.
pub fn join_editor(app: &App, engine: &Engine) -> Option<Watcher> {
    if contains_home_directory(&app.root) || app.settings.watch.editor_watch == EditorWatch::Off {
        return None;
    }
    let joined = Watcher::join(build_setup(app, engine, Role::Editor), Role::Editor);
    joined.inspect_err(|error| tracing::warn!("the watcher is off: {error:#}")).ok()
}

async fn run_server(role: Role, options: &http::Options, app: App) -> anyhow::Result<Exit> {
    let engine = app.create_engine_builder().build()?;
    let server = Server::bind(options, &app).await?;
    let setup = build_setup(&app, &engine, role);
    // Stored nudges were printed when they were created, so they are not printed again.
    let initial_status = match role {
        Role::Dedicated => Watcher::open(setup.clone())?.get_overview().await?.status,
        _ => Status::default(),
    };
    let watcher = Watcher::join(setup, role)?;
    let webhook = Webhook { secret: app.environment.get_variable("GITHUB_WEBHOOK_SECRET"), watcher: watcher.clone() };
    let routes = Routes {
        authenticated: routes::build_api_router(watcher.clone()),
        public: routes::build_dashboard_router().merge(webhook.build_router()),
        add_openapi_paths: openapi::add_openapi_paths,
    };
    if role == Role::Follower {
        terminal::print_stdout(&format!("The dashboard is {}/, and asks for that token.\n", server.url))?;
        return server.serve_requests(engine, routes).await;
    }
    // A browser does not send the URL fragment to the server.
    let token: String = url::form_urlencoded::byte_serialize(server.token().as_bytes()).collect();
    terminal::print_stdout(&format!("Dashboard: {}/#token={token}\n", server.url))?;
    let background_tasks = async {
        tokio::join!(
            print_status_updates(&watcher, initial_status),
            tunnel::expose_webhook(&app.environment, &webhook)
        );
        std::future::pending().await
    };
    tokio::select! {
        exit = server.serve_requests(engine, routes) => exit,
        never = background_tasks => never,
    }
}

/// Prints one line for each new nudge and problem, whichever process reported it.
async fn print_status_updates(watcher: &Watcher, initial_status: Status) {
    let mut printed_ids: HashSet<String> = initial_status.nudges.into_iter().map(|nudge| nudge.id).collect();
    let mut problems = Vec::new();
    let mut statuses = watcher.subscribe();
    loop {
        let status = statuses.borrow_and_update().clone();
        for nudge in status.nudges.iter().rev().filter(|nudge| printed_ids.insert(nudge.id.clone())) {
            let time = style_for_stderr(jiff::Zoned::now().strftime("%H:%M").to_string()).dim();
            let _ = terminal::print_stdout(&format!("{time} {}\n", sanitize_text(&nudge.text)));
        }
        let current: Vec<String> = status.problems.iter().chain(&status.github.error).cloned().collect();
        for problem in current.iter().filter(|problem| !problems.contains(*problem)) {
            terminal::report_warning(problem);
        }
        problems = current;
        if statuses.changed().await.is_err() {
            return;
        }
    }
}

fn open_watcher(common: &Common) -> anyhow::Result<Watcher> {
    let app = common.load_watched_app()?;
    Watcher::open(build_setup(&app, &app.create_engine_builder().build()?, Role::Follower))
}

async fn run_tick(common: &Common) -> anyhow::Result<Exit> {
    let watcher = open_watcher(common)?;
    let mut printed_count = 0;
    // Print the scanner results first, so that a slow or failing model cannot suppress them.
    let report =
        watcher.run_tick(|partial_report| printed_count = print_lines(format_report_lines(partial_report))).await?;
    printed_count += print_lines(format_report_lines(&report).skip(printed_count));
    report.problems.iter().for_each(|problem| terminal::report_warning(problem));
    if printed_count == 0 {
        let open = format_count(watcher.subscribe().borrow().findings.len(), "open finding");
        terminal::report_note(&format!("Nothing new; {open}. Model: {}.", report.model));
    }
    Ok(Exit::Done)
}

fn format_report_lines(report: &TickReport) -> impl Iterator<Item = String> {
    let nudges = report.nudges.iter().filter(|nudge| nudge.source != NudgeSource::Scanner);
    let comments = report.commented.iter().map(|number| format!("Commented on pull request #{number}"));
    report.new_findings.iter().map(ToString::to_string).chain(nudges.map(|nudge| nudge.text.clone())).chain(comments)
}

fn print_lines(lines: impl Iterator<Item = String>) -> usize {
    let lines: Vec<String> = lines.map(|line| sanitize_text(&line) + "\n").collect();
    let _ = terminal::print_stdout(&lines.concat());
    lines.len()
}

async fn run_dream(common: &Common) -> anyhow::Result<Exit> {
    let watcher = open_watcher(common)?;
    let report = watcher.run_dream().await?;
    let directory = watcher.read_memory().await?.folder;
    let topics = if report.topics.is_empty() { "no new facts".to_owned() } else { report.topics.join(", ") };
    terminal::print_stdout(&match report.days.len() {
        0 => format!("Nothing to fold. Memory is in {directory}\n"),
        days => format!("Folded {}: {}. Memory is in {directory}\n", format_count(days, "day"), sanitize_text(&topics)),
    })?;
    Ok(Exit::Done)
}
