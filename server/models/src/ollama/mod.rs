//! Ollama's model management API: listing, inspecting and downloading models.

mod launch;
mod memory;
mod selection;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_stream::try_stream;
use futures::{Stream, StreamExt};
pub use launch::run_with_autostart;
use ollama_rs::Ollama;
use ollama_rs::error::OllamaError;
use ollama_rs::generation::embeddings::request::GenerateEmbeddingsRequest;
use ollama_rs::models::ModelInfo as ShowResponse;
pub use selection::has_cloud_tag;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::json::{get_items, get_text};
use crate::model::{Capabilities, ModelError, ModelErrorKind, PullOffer, PullProgress};
use crate::model_info::{ASSUMED_CAPABILITIES, Dialect, ModelInfo, TemplateLimits};
use crate::server::Server;
use crate::server::failure::Failure;

/// Ollama reads the model file for `/api/show`, which is slow with a cold disk cache.
const SHOW_TIMEOUT: Duration = Duration::from_secs(5);

/// The answer to `/api/show`, with the fields that ollama-rs lacks.
#[derive(Deserialize)]
struct Metadata {
    #[serde(flatten)]
    show: ShowResponse,
    remote_host: Option<String>,
    tensors: Option<IgnoredAny>,
}

pub async fn fetch_model_info(server: &Server, name: Option<&str>) -> Result<ModelInfo, ModelError> {
    match name {
        Some(name) => {
            let metadata = fetch_metadata(server, name).await?;
            let is_relayed = has_cloud_tag(name) || is_relayed(server, name, metadata.as_ref()).await;
            Ok(build_model_info(server, name, metadata.as_ref(), is_relayed))
        }
        None => select_installed_model(server).await,
    }
}

pub async fn list_models(server: &Server) -> Result<Vec<String>, ModelError> {
    let tags = server.get("api/tags").await?;
    Ok(get_items(&tags["models"]).iter().filter_map(|model| get_text(&model["name"])).map(str::to_owned).collect())
}

pub fn recommend_model(server: &Server) -> PullOffer {
    selection::recommend_model(memory::get_total_memory(server))
}

pub async fn embed_texts(server: &Server, model: &str, texts: Vec<String>) -> Result<Vec<Vec<f32>>, ModelError> {
    let request = GenerateEmbeddingsRequest::new(model.to_owned(), texts.into());
    let response = create_client(server).generate_embeddings(request).await;
    Ok(response.map_err(|error| convert_error(server, model, error))?.embeddings)
}

pub fn pull_model(server: Arc<Server>, model: String) -> impl Stream<Item = Result<PullProgress, ModelError>> {
    try_stream! {
        let map_error = |error| convert_error(&server, &model, error);
        let mut updates = create_client(&server).pull_model_stream(model.clone(), false).await.map_err(map_error)?;
        let mut files = HashMap::new();
        let mut is_installed = false;
        while let Some(update) = updates.next().await {
            let update = update.map_err(map_error)?;
            if let (Some(digest), Some(total)) = (update.digest, update.total) {
                files.insert(digest, (update.completed.unwrap_or_default(), total));
            }
            is_installed = update.message == "success";
            yield PullProgress {
                status: update.message,
                completed_bytes: files.values().map(|(completed, _)| completed).sum(),
                total_bytes: files.values().map(|(_, total)| total).sum(),
            };
        }
        if !is_installed {
            let message = format!("the download of {model} was interrupted; `ollama pull {model}` resumes it");
            Err(ModelError::new(ModelErrorKind::Other, message))?;
        }
    }
}

fn create_client(server: &Server) -> Ollama {
    Ollama::builder().url(server.base.clone()).reqwest_client(server.client.clone()).build()
}

async fn select_installed_model(server: &Server) -> Result<ModelInfo, ModelError> {
    // ollama-rs's listing omits `remote_host`, which marks the models that run in Ollama's cloud.
    let tags = server.probe("api/tags").await?;
    let Some(installed) = tags["models"].as_array() else {
        let name = server.vendor.model.unwrap_or_default();
        return Ok(build_model_info(server, name, fetch_metadata(server, name).await?.as_ref(), false));
    };
    let mut without_tools = None;
    for name in selection::rank_models(installed, memory::get_total_memory(server)) {
        let Ok(metadata) = fetch_metadata(server, name).await else { continue };
        if metadata
            .as_ref()
            .is_some_and(|metadata| has_capability(metadata, "embedding") && !has_capability(metadata, "completion"))
        {
            continue;
        }
        let info = build_model_info(server, name, metadata.as_ref(), false);
        if info.capabilities.tools {
            return Ok(info);
        }
        without_tools.get_or_insert(info);
    }
    without_tools.ok_or_else(|| {
        let model = recommend_model(server).model;
        let message = format!("{server} has no local chat model; run `ollama pull {model}`");
        ModelError::new(ModelErrorKind::MissingModel, message)
    })
}

/// Returns the `/api/show` response, or `None` if the server provides none.
async fn fetch_metadata(server: &Server, name: &str) -> Result<Option<Metadata>, ModelError> {
    let request = async {
        let response = server.post("api/show", &json!({"model": name, "name": name}), name).await?;
        Ok(response.json().await.ok())
    };
    match tokio::time::timeout(SHOW_TIMEOUT, request).await.unwrap_or(Ok(None)) {
        Err(Failure { error, .. })
            if matches!(error.kind, ModelErrorKind::Unreachable | ModelErrorKind::MissingModel) =>
        {
            Err(error)
        }
        result => Ok(result.unwrap_or_default()),
    }
}

/// Whether Ollama forwards the requests for `name` to another host. For such a model the answer to `/api/show` may be
/// that host's, which does not name itself, so the list decides unless the answer has the tensors of local weights.
async fn is_relayed(server: &Server, name: &str, metadata: Option<&Metadata>) -> bool {
    match metadata {
        Some(metadata) if metadata.remote_host.as_ref().is_some_and(|host| !host.is_empty()) => return true,
        Some(Metadata { tensors: None, .. }) => {}
        _ => return false,
    }
    let tags = server.get("api/tags").await.unwrap_or_default();
    let is_named = |entry: &&Value| {
        get_text(&entry["name"])
            .is_some_and(|listed| listed.trim_end_matches(":latest") == name.trim_end_matches(":latest"))
    };
    get_items(&tags["models"]).iter().find(is_named).is_some_and(|entry| get_text(&entry["remote_host"]).is_some())
}

fn has_capability(metadata: &Metadata, capability: &str) -> bool {
    metadata.show.capabilities.iter().any(|listed| listed == capability)
}

fn build_model_info(server: &Server, name: &str, metadata: Option<&Metadata>, is_relayed: bool) -> ModelInfo {
    let (configured, show) = (server.settings.context_window, metadata.map(|metadata| &metadata.show));
    let num_ctx = match is_relayed {
        true => memory::choose_relayed_window(configured, show),
        false => memory::choose_num_ctx(configured, show, memory::get_total_memory(server)),
    };
    let capabilities = match metadata.filter(|metadata| !metadata.show.capabilities.is_empty()) {
        Some(metadata) => Capabilities {
            tools: has_capability(metadata, "tools"),
            thinking: has_capability(metadata, "thinking"),
            images: has_capability(metadata, "vision"),
            fill_in_middle: has_capability(metadata, "insert"),
            ..ASSUMED_CAPABILITIES
        },
        None => ASSUMED_CAPABILITIES,
    };
    let capabilities = Capabilities { window: Some(num_ctx), ..capabilities };
    let get_metadata = |key: &str| show.and_then(|show| show.model_info.get(key));
    let base_name =
        ["general.basename", "general.architecture"].into_iter().find_map(|key| get_text(get_metadata(key)?));
    ModelInfo {
        parameter_count: get_metadata("general.parameter_count").and_then(|count| count.as_u64()),
        base_name: base_name.unwrap_or_default().to_owned(),
        template_limits: TemplateLimits {
            drops_tool_calls: show
                .is_some_and(|show| show.template.contains(".Tools") && !show.template.contains(".ToolCalls")),
            ..TemplateLimits::default()
        },
        is_relayed,
        keep_alive: server.settings.keep_alive.clone(),
        ..ModelInfo::new(name, Dialect::Ollama { num_ctx }, capabilities)
    }
}

fn convert_error(server: &Server, model: &str, error: OllamaError) -> ModelError {
    let error_body = match error {
        OllamaError::ReqwestError(error) => return Failure::from_transport_error(server, &error).error,
        OllamaError::Other(body) => body,
        OllamaError::InternalError(error) => json!({"error": error.message}).to_string(),
        error => error.to_string(),
    };
    // ollama-rs drops the HTTP status. Infer 404 only from a "not found" error that names `model`.
    let status =
        (error_body.contains("not found") && error_body.contains("model") && error_body.contains(model)).then_some(404);
    Failure::from_error_body(server, model, status, &error_body).error
}
