//! Wraps the model catalog, so that every model that the engine returns masks its requests.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use kairo_index::secrets::Secrets;
use kairo_models::model::{Model, ModelCatalog, ModelError, PullOffer, PullProgress};
use kairo_workspace::run_blocking;

use super::model::{MaskCache, MaskingMiddleware};
use crate::model_middleware::ModelMiddleware;

pub(crate) struct MaskedCatalog {
    catalog: Arc<dyn ModelCatalog>,
    secrets: Arc<Secrets>,
    cache: Arc<MaskCache>,
}

impl MaskedCatalog {
    pub(crate) fn wrap(catalog: Arc<dyn ModelCatalog>, secrets: Arc<Secrets>) -> Arc<dyn ModelCatalog> {
        Arc::new(Self { catalog, secrets, cache: Arc::default() })
    }
}

#[async_trait]
impl ModelCatalog for MaskedCatalog {
    async fn resolve_model(&self, name: Option<&str>) -> Result<Arc<dyn Model>, ModelError> {
        let model = self.catalog.resolve_model(name).await?;
        Ok(MaskingMiddleware { secrets: self.secrets.clone(), cache: self.cache.clone() }.wrap_model(model))
    }

    async fn list_models(&self) -> Result<Vec<String>, ModelError> {
        self.catalog.list_models().await
    }

    async fn embed(&self, name: &str, mut texts: Vec<String>) -> Result<Vec<Vec<f32>>, ModelError> {
        let secrets = self.secrets.clone();
        let masked = run_blocking(move || {
            // These texts come from the whole project, and `ToolContext` has not masked them.
            secrets.scan_project();
            let masker = secrets.masker();
            texts.iter_mut().for_each(|text| masker.mask_in_place(text));
            texts
        });
        self.catalog.embed(name, masked.await).await
    }

    fn get_pull_offer(&self, name: Option<&str>) -> Option<PullOffer> {
        self.catalog.get_pull_offer(name)
    }

    fn pull(&self, name: &str) -> BoxStream<'static, Result<PullProgress, ModelError>> {
        self.catalog.pull(name)
    }
}
