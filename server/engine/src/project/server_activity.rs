//! Records foreground activity on a model server, so that background work in any process can wait for it.

use std::sync::{Arc, OnceLock};

use kairo_models::model::{ChunkStream, Model, Request};
use kairo_store::{ActivityGuard, ActivityLock, StateDirectory};

use crate::model_middleware::ModelMiddleware;

const BACKGROUND_ROLES: [&str; 2] = ["tick", "dream"];

/// Holds the activity lock from the first request until the model is dropped, including tool calls between steps.
pub(crate) struct ForegroundActivity {
    activity_lock: ActivityLock,
    guard: OnceLock<Option<ActivityGuard>>,
}

impl ForegroundActivity {
    pub(crate) fn wrap(state: &StateDirectory, role: &str, model: Arc<dyn Model>) -> Arc<dyn Model> {
        if BACKGROUND_ROLES.contains(&role) {
            return model;
        }
        let record = ActivityLock::for_server(state, model.server_id());
        Self { activity_lock: record, guard: OnceLock::new() }.wrap_model(model)
    }
}

impl ModelMiddleware for ForegroundActivity {
    fn stream(&self, model: &dyn Model, request: Request) -> ChunkStream {
        let begin = || self.activity_lock.begin().inspect_err(|error| tracing::debug!("{error}")).ok();
        self.guard.get_or_init(begin);
        model.stream(request)
    }
}
