//! Middleware that wraps each request to a model.

use std::sync::Arc;

use futures::future::BoxFuture;
use kairo_config::Protocol;
use kairo_models::model::{Capabilities, ChunkStream, Model, Request};

pub(crate) trait ModelMiddleware: Send + Sync + Sized + 'static {
    fn stream(&self, model: &dyn Model, request: Request) -> ChunkStream;

    fn capabilities(&self, model: &dyn Model) -> Capabilities {
        model.capabilities()
    }

    fn wrap_model(self, model: Arc<dyn Model>) -> Arc<dyn Model> {
        Arc::new(WrappedModel { middleware: self, model })
    }
}

struct WrappedModel<L> {
    middleware: L,
    model: Arc<dyn Model>,
}

impl<L: ModelMiddleware> Model for WrappedModel<L> {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn capabilities(&self) -> Capabilities {
        self.middleware.capabilities(&*self.model)
    }

    fn protocol(&self) -> Protocol {
        self.model.protocol()
    }

    fn server_id(&self) -> &str {
        self.model.server_id()
    }

    fn is_local(&self) -> bool {
        self.model.is_local()
    }

    fn count_free_slots(&self) -> BoxFuture<'_, usize> {
        self.model.count_free_slots()
    }

    fn stream(&self, request: Request) -> ChunkStream {
        self.middleware.stream(&*self.model, request)
    }
}
