//! Reports the setup status to the plugin, and handles settings, project trust and model downloads.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures::StreamExt;
use kairo_config::Environment;
use kairo_engine::Engine;
use kairo_engine::assist::{CODER_ROLE, COMPLETION_ROLE};
use kairo_models::model::{ModelError, ModelErrorKind, PullProgress};
use kairo_protocol::sidecar::*;
use kairo_store::ProjectTrust;
use tokio::time::Instant;

use crate::lsp::{Session, uri};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub async fn get_status(session: Arc<Session>, params: FolderParams) -> anyhow::Result<StatusResponse> {
    let folder = session.folders.find_for_uri(params.folder.as_deref());
    let config_file =
        Environment::read(&mut Vec::new()).map(|environment| environment.config_directory.join("config.toml"));
    let config_file = config_file.map(|path| uri::from_path(&path)).unwrap_or_default();
    let status = StatusResponse { config_file, ..StatusResponse::default() };
    Ok(match folder.get_engine() {
        Ok(engine) => {
            let trust = ProjectTrust::read(engine.state(), engine.workspace().root()).ok();
            let pending_trust = trust.filter(|trust| !trust.is_trusted() && !folder.is_restricted());
            let untrusted = pending_trust
                .map(|trust| UntrustedConfig { text: trust.render_text(), digest: trust.compute_digest() });
            add_model_status(&engine, StatusResponse { untrusted, ..status }).await
        }
        Err(error) => {
            let problem = SetupProblem { kind: SetupProblemKind::Settings, message: format!("{error:#}"), pull: None };
            StatusResponse { problem: Some(problem), ..status }
        }
    })
}

async fn add_model_status(engine: &Engine, status: StatusResponse) -> StatusResponse {
    let settings = &engine.settings().models;
    let model = engine.resolve_model(None, CODER_ROLE).await;
    let names = match &model {
        Err(error) if error.kind == ModelErrorKind::Unreachable => Ok(Vec::new()),
        _ => engine.list_model_names().await,
    };
    // A resolved model is cached, so only the list request detects an unreachable server or a rejected key.
    let is_unavailable =
        |error: &&ModelError| matches!(error.kind, ModelErrorKind::Unreachable | ModelErrorKind::Unauthorized);
    let error = model.as_ref().err().or(names.as_ref().err().filter(is_unavailable));
    let problem = error.map(|error| to_setup_problem(engine, error));
    StatusResponse {
        provider: if settings.mock { "mock" } else { settings.provider.name() }.to_owned(),
        model: model.ok().map(|model| model.name().to_owned()),
        models: names.unwrap_or_default(),
        completion_model: settings.roles.get(COMPLETION_ROLE).cloned(),
        problem,
        ..status
    }
}

fn to_setup_problem(engine: &Engine, error: &ModelError) -> SetupProblem {
    let kind = match error.kind {
        ModelErrorKind::Settings => SetupProblemKind::Settings,
        ModelErrorKind::Unreachable => SetupProblemKind::Unreachable,
        ModelErrorKind::Unauthorized => SetupProblemKind::Key,
        ModelErrorKind::MissingModel => SetupProblemKind::MissingModel,
        _ => SetupProblemKind::Other,
    };
    let configured_model = engine.settings().models.roles.get(CODER_ROLE).map(String::as_str);
    let offer =
        (kind == SetupProblemKind::MissingModel).then(|| engine.catalog().get_pull_offer(configured_model)).flatten();
    SetupProblem { kind, message: error.message.clone(), pull: offer.map(|offer| offer.model) }
}

pub async fn apply_settings(session: Arc<Session>, settings: ClientSettings) -> anyhow::Result<()> {
    session.folders.set_client_settings(settings);
    // Rebuild the engines now, so that the watchers get the new settings. `kairo/status` reports any error.
    session.folders.list_declared().iter().for_each(|folder| drop(folder.get_engine()));
    Ok(())
}

pub async fn trust_project(session: Arc<Session>, params: TrustProjectParams) -> anyhow::Result<()> {
    let folder = session.folders.find_for_uri(params.folder.as_deref());
    ensure!(!folder.is_restricted(), "trust the workspace in the editor first");
    let app = folder.load_app()?;
    Ok(ProjectTrust::read(&app.get_state_directory(), &app.root)?.accept(&params.digest)?)
}

pub async fn pull_model(session: Arc<Session>, params: PullModelParams) -> anyhow::Result<()> {
    let PullModelParams { folder, model } = params;
    let mut pull = session.folders.find_for_uri(folder.as_deref()).get_engine()?.catalog().pull(&model);
    let (mut last_status, mut last_sent_at) = (String::new(), Instant::now());
    while let Some(PullProgress { status, completed_bytes, total_bytes }) = pull.next().await.transpose()? {
        if status != last_status || last_sent_at.elapsed() >= PROGRESS_INTERVAL {
            (last_status, last_sent_at) = (status.clone(), Instant::now());
            let fraction = (total_bytes > 0).then(|| completed_bytes as f64 / total_bytes as f64);
            let params = PullProgressParams { model: model.clone(), status, fraction };
            session.peer.send_notification::<method::PullProgress>(params).await;
        }
    }
    Ok(())
}
