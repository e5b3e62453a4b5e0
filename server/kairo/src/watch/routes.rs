//! The watcher's HTTP routes, and the dashboard's files.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::Next;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use kairo_protocol::watch::{DreamReport, MemoryContents, Overview, PullRequests, TickReport};
use kairo_watch::{BackgroundRequestError, GitHubError, Watcher};
use serde_json::{Value, json};

use crate::http::error::{ApiError, Path, Result};

/// The polling interval for presence, which changes without an event.
const REFRESH_INTERVAL: Duration = Duration::from_secs(10);
/// Prevents markup that is injected into the page from running scripts or loading resources.
const DASHBOARD_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("dashboard/index.html")),
    ("/dashboard.css", "text/css; charset=utf-8", include_str!("dashboard/dashboard.css")),
    ("/dashboard.js", "text/javascript; charset=utf-8", include_str!("dashboard/dashboard.js")),
    ("/views.js", "text/javascript; charset=utf-8", include_str!("dashboard/views.js")),
];

pub fn build_dashboard_router() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, DASHBOARD_SECURITY_POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, text)).fallback(ApiError::method_not_allowed))
    })
}

pub fn build_api_router(watcher: Watcher) -> Router {
    Router::new()
        .route("/api/status", get(get_status))
        .route("/api/status/events", get(stream_status))
        .route("/api/prs", get(list_pull_requests))
        .route("/api/memory", get(get_memory))
        .route("/api/tick", post(run_tick))
        .route("/api/dream", post(run_dream))
        .route("/api/approve/{number}", post(approve_pull_request))
        .route("/api/drafts/{id}/post", post(post_draft))
        .route("/api/dismiss/{id}", post(dismiss_item))
        .route_layer(middleware::from_fn(reject_form_bodies))
        .with_state(watcher)
}

/// Rejects a non-JSON body, which a web form could have sent, even though no route here reads the body.
async fn reject_form_bodies(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_other_type = headers.get(CONTENT_TYPE).is_some_and(|kind| !kind.as_bytes().starts_with(b"application/json"));
    if is_other_type && headers.get(CONTENT_LENGTH).is_some_and(|length| length != "0") {
        return ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send no body, or JSON").into_response();
    }
    next.run(request).await
}

async fn get_status(State(watcher): State<Watcher>) -> Result<Json<Overview>> {
    watcher.get_overview().await.map(Json).map_err(to_api_error)
}

async fn stream_status(State(watcher): State<Watcher>) -> impl IntoResponse {
    Sse::new(async_stream::stream! {
        let mut statuses = watcher.subscribe();
        while let Ok(overview) = watcher.get_overview().await {
            yield Ok::<_, Infallible>(Event::default().json_data(overview).unwrap_or_default());
            let _ = tokio::time::timeout(REFRESH_INTERVAL, statuses.changed()).await;
        }
    })
}

async fn list_pull_requests(State(watcher): State<Watcher>) -> Result<Json<PullRequests>> {
    match watcher.refresh_pull_requests().await.map_err(to_api_error)? {
        PullRequests { error: Some(error), .. } => Err(ApiError::new(StatusCode::BAD_GATEWAY, error)),
        pulls => Ok(Json(pulls)),
    }
}

async fn get_memory(State(watcher): State<Watcher>) -> Result<Json<MemoryContents>> {
    watcher.read_memory().await.map(Json).map_err(to_api_error)
}

async fn run_tick(State(watcher): State<Watcher>) -> Result<Json<TickReport>> {
    run_to_completion(async move { watcher.run_tick(|_| ()).await }).await.map(Json)
}

async fn run_dream(State(watcher): State<Watcher>) -> Result<Json<DreamReport>> {
    run_to_completion(async move { watcher.run_dream().await }).await.map(Json)
}

async fn approve_pull_request(State(watcher): State<Watcher>, Path(number): Path<u64>) -> Result<Json<Value>> {
    run_to_completion(async move { watcher.post_approval(number).await }).await?;
    Ok(Json(json!({"approved": number})))
}

async fn post_draft(State(watcher): State<Watcher>, Path(id): Path<String>) -> Result<StatusCode> {
    run_to_completion(async move { watcher.post_draft(&id).await }).await.map(|()| StatusCode::NO_CONTENT)
}

async fn dismiss_item(State(watcher): State<Watcher>, Path(id): Path<String>) -> Result<StatusCode> {
    match watcher.dismiss(&id).await.map_err(to_api_error)? {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(ApiError::bad_request("no finding, nudge or draft has this id")),
    }
}

/// Runs `work` in a separate task, so that it completes even if the client disconnects.
async fn run_to_completion<T: Send + 'static>(
    work: impl Future<Output = anyhow::Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.unwrap_or_else(|panic| Err(panic.into())).map_err(to_api_error)
}

fn to_api_error(error: anyhow::Error) -> ApiError {
    let status = match (error.downcast_ref::<GitHubError>(), error.downcast_ref::<BackgroundRequestError>()) {
        (Some(GitHubError::Off(_) | GitHubError::Refused(_)), _) => StatusCode::BAD_REQUEST,
        (_, Some(BackgroundRequestError::ServerBusy)) => StatusCode::CONFLICT,
        (None, None) => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_GATEWAY,
    };
    ApiError::new(status, format!("{error:#}"))
}
