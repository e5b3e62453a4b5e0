//! GitHub's webhook. A delivery only starts a tick, which queries GitHub, so the payload is never trusted.

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use kairo_watch::{Watcher, is_signed};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::http::{ApiError, MAX_BODY_BYTES};

pub const PATH: &str = "/webhook/github";

#[derive(Clone)]
pub struct Webhook {
    pub secret: Option<String>,
    pub watcher: Watcher,
}

impl Webhook {
    pub fn build_router(&self) -> Router {
        let route =
            post(handle_delivery).fallback(ApiError::method_not_allowed).layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
        Router::new().route(PATH, route).with_state(self.clone())
    }
}

async fn handle_delivery(
    State(webhook): State<Webhook>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, ApiError> {
    let Some(secret) = &webhook.secret else {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "the webhook is off until GITHUB_WEBHOOK_SECRET is set"));
    };
    let body = body.map_err(|rejection| ApiError::new(rejection.status(), rejection.body_text()))?;
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if !is_signed(secret, &body, header("x-hub-signature-256")) {
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, "X-Hub-Signature-256 is missing or wrong"));
    }
    // Form encoding is the default content type in GitHub's webhook settings.
    let is_form = header(CONTENT_TYPE.as_str()).starts_with("application/x-www-form-urlencoded");
    if !is_form && serde_json::from_slice::<IgnoredAny>(&body).is_err() {
        return Err(ApiError::bad_request("the body is not JSON"));
    }
    let starts_tick = header("x-github-event") != "ping";
    if starts_tick {
        webhook.watcher.notify_webhook();
    }
    Ok(Json(json!({"tick": starts_tick})))
}
