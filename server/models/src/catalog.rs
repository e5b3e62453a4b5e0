//! Resolves a model name to a model, and caches the metadata from its server.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream;
use futures::stream::BoxStream;
use kairo_config::{ModelSettings, Protocol, Provider};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::mock::MockModel;
use crate::model::{Model, ModelCatalog, ModelError, ModelErrorKind, PullOffer, PullProgress};
use crate::model_info::Dialect;
use crate::profile::{find_user_profile, resolve_profile};
use crate::remote::RemoteModel;
use crate::server::{Server, trim_setting};
use crate::{mock, ollama, probe, wire};

/// A provider and a model name; `None` selects the provider's default model.
type ModelKey = (Provider, Option<String>);
/// Initialized by the first successful connection. A failure leaves it empty, so that the next call retries.
type ModelCell = Arc<OnceCell<Arc<dyn Model>>>;

pub struct Catalog {
    settings: ModelSettings,
    servers: Mutex<HashMap<Provider, Arc<Server>>>,
    models: Mutex<HashMap<ModelKey, ModelCell>>,
}

impl Catalog {
    /// Does no I/O: a server is first contacted when one of its models is requested.
    pub fn new(settings: ModelSettings) -> Self {
        Self { settings, servers: Mutex::default(), models: Mutex::default() }
    }

    /// Returns the provider and address that serve the model `name`, for display.
    pub fn describe_server(&self, name: Option<&str>) -> Result<String, ModelError> {
        Ok(self.get_server(self.resolve_name(name).0)?.to_string())
    }

    fn resolve_name(&self, name: Option<&str>) -> ModelKey {
        let get_provider_model =
            |provider| trim_setting(self.settings.get_provider_settings(provider).model.as_deref());
        let Some(name) = trim_setting(name).or(trim_setting(self.settings.model.as_deref())) else {
            return (self.settings.provider, get_provider_model(self.settings.provider).map(str::to_owned));
        };
        let (provider, name) = split_provider(name).unwrap_or((self.settings.provider, name));
        (provider, trim_setting(Some(name)).or(get_provider_model(provider)).map(str::to_owned))
    }

    fn get_server(&self, provider: Provider) -> Result<Arc<Server>, ModelError> {
        let mut servers = self.servers.lock();
        if let Some(server) = servers.get(&provider) {
            return Ok(server.clone());
        }
        let server = Arc::new(Server::new(provider, self.settings.get_provider_settings(provider))?);
        servers.insert(provider, server.clone());
        Ok(server)
    }

    fn get_model_cell(&self, key: ModelKey) -> ModelCell {
        self.models.lock().entry(key).or_default().clone()
    }

    async fn connect(&self, provider: Provider, name: Option<&str>) -> Result<Arc<dyn Model>, ModelError> {
        let server = self.get_server(provider)?;
        let mut info = match provider {
            Provider::Ollama => ollama::run_with_autostart(&server, || ollama::fetch_model_info(&server, name)).await?,
            _ => probe::fetch_model_info(&server, name).await?,
        };
        info.is_relayed |= ollama::has_cloud_tag(&info.name);
        let capabilities = &mut info.capabilities;
        capabilities.tools = server.settings.tools.unwrap_or(capabilities.tools);
        capabilities.fill_in_middle = server.settings.fill_in_middle.unwrap_or(capabilities.fill_in_middle);

        let qualified = format!("{}:{}", provider.name(), info.name);
        let mut user_profile = find_user_profile(&self.settings.profiles, &[&info.name, &qualified]);
        if server.settings.tools == Some(true) {
            user_profile.protocol.get_or_insert(Protocol::Tools);
        }
        info.profile = resolve_profile(&info, user_profile);
        if let Some(window) = info.profile.context_window {
            (info.capabilities.window, info.loaded_window_route) = (Some(window), None);
            if let Dialect::Ollama { num_ctx } = &mut info.dialect {
                *num_ctx = window;
            }
        }
        tracing::debug!(?info, %server, "found the model");

        let price = self.settings.prices.get(&qualified).or(self.settings.prices.get(&info.name));
        // `label` is stored and listed, so it must resolve to this same model.
        let is_unambiguous = provider == self.settings.provider && split_provider(&info.name).is_none();
        let label = if is_unambiguous { info.name.clone() } else { qualified };
        Ok(Arc::new(RemoteModel::new(label, server, info, price.copied())))
    }
}

#[async_trait]
impl ModelCatalog for Catalog {
    async fn resolve_model(&self, name: Option<&str>) -> Result<Arc<dyn Model>, ModelError> {
        if self.settings.mock {
            return Ok(Arc::new(MockModel));
        }
        let (provider, name) = self.resolve_name(name);
        let cell = self.get_model_cell((provider, name.clone()));
        let model = cell.get_or_try_init(|| self.connect(provider, name.as_deref())).await?.clone();
        if name.is_none() {
            // Also cache the default model under its name. An existing entry is equivalent.
            let _ = self.get_model_cell(self.resolve_name(Some(model.name()))).set(model.clone());
        }
        Ok(model)
    }

    async fn list_models(&self) -> Result<Vec<String>, ModelError> {
        if self.settings.mock {
            return Ok(vec![mock::NAME.to_owned()]);
        }
        let provider = self.resolve_name(None).0;
        let server = self.get_server(provider)?;
        let names = match provider {
            Provider::Ollama => ollama::run_with_autostart(&server, || ollama::list_models(&server)).await?,
            _ => probe::list_models(&server).await?,
        };
        if provider == self.settings.provider {
            return Ok(names);
        }
        Ok(names.iter().map(|name| format!("{}:{name}", provider.name())).collect())
    }

    async fn embed(&self, name: &str, texts: Vec<String>) -> Result<Vec<Vec<f32>>, ModelError> {
        let (provider, model) = self.resolve_name(Some(name));
        let Some(model) = model.filter(|_| !self.settings.mock && provider != Provider::Anthropic) else {
            let message = format!("{name} does not support embeddings; name another model in roles.embedding");
            return Err(ModelError::new(ModelErrorKind::Settings, message));
        };
        let (server, expected_count) = (self.get_server(provider)?, texts.len());
        let vectors = match provider {
            _ if texts.is_empty() => Vec::new(),
            Provider::Ollama => ollama::embed_texts(&server, &model, texts).await?,
            _ => wire::embed_texts(&server, &model, texts).await?,
        };
        if vectors.len() != expected_count || vectors.iter().any(Vec::is_empty) {
            let message = format!("{server} did not return a vector for every text; is {model} an embedding model?");
            return Err(ModelError::new(ModelErrorKind::Other, message));
        }
        Ok(vectors)
    }

    fn get_pull_offer(&self, name: Option<&str>) -> Option<PullOffer> {
        match self.resolve_name(name) {
            _ if self.settings.mock => None,
            (Provider::Ollama, Some(model)) => Some(PullOffer { model, gigabytes: None }),
            (Provider::Ollama, None) => Some(ollama::recommend_model(&*self.get_server(Provider::Ollama).ok()?)),
            _ => None,
        }
    }

    fn pull(&self, name: &str) -> BoxStream<'static, Result<PullProgress, ModelError>> {
        let name = name.strip_prefix("ollama:").unwrap_or(name);
        match self.get_server(Provider::Ollama) {
            Ok(server) => Box::pin(ollama::pull_model(server, name.to_owned())),
            Err(error) => Box::pin(stream::iter([Err(error)])),
        }
    }
}

/// Splits `anthropic:claude-sonnet-5-6`. A colon after anything but a provider's name belongs to the model.
fn split_provider(name: &str) -> Option<(Provider, &str)> {
    let (prefix, model) = name.split_once(':')?;
    // Ollama lists a local model named, for example, `gemini` as `gemini:latest`.
    if model == "latest" {
        return None;
    }
    Provider::ALL.into_iter().find(|provider| provider.name() == prefix).map(|provider| (provider, model))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_providers_name_before_the_colon_selects_it() {
        let mut settings = ModelSettings::default();
        settings.anthropic.api_key = Some("key".into());
        settings.groq.model = Some("fast".into());
        let catalog = Catalog::new(settings);
        for (name, provider, model) in [
            (None, Provider::Ollama, None),
            (Some("llama3.2:3b"), Provider::Ollama, Some("llama3.2:3b")),
            (Some("anthropic/claude"), Provider::Ollama, Some("anthropic/claude")),
            (Some("gemini:latest"), Provider::Ollama, Some("gemini:latest")),
            (Some("ollama:gemini:7b"), Provider::Ollama, Some("gemini:7b")),
            (Some("openrouter:a/b:free"), Provider::OpenRouter, Some("a/b:free")),
            (Some("groq:"), Provider::Groq, Some("fast")),
        ] {
            assert_eq!(catalog.resolve_name(name), (provider, model.map(str::to_owned)));
        }
    }
}
