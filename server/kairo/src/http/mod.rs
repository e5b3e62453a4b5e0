//! `kairo serve`: the HTTP API, on loopback and behind a token.

pub mod error;
mod guard;
pub mod openapi;
mod orchestrate;
mod stream;
mod threads;

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use kairo_engine::Engine;
use tokio::net::TcpListener;

pub use self::error::ApiError;
use self::guard::Guard;
use self::openapi::AddPaths;
use crate::app::App;
use crate::exit::{Exit, UsageError};
use crate::signals::Signals;
use crate::terminal;

const DEFAULT_PORT: u16 = 8000;
pub const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// The port; 0 takes any free one [default: 8000, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
    /// The address to listen on. The API is plain HTTP, so put TLS in front of any other than loopback
    #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// Another name by which clients may reach the server
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

/// Routes that a command serves in addition to the API.
pub struct Routes {
    pub authenticated: Router,
    /// Requires no token, so it must not expose project data.
    pub public: Router,
    pub add_openapi_paths: AddPaths,
}

pub struct Server {
    pub url: String,
    listener: TcpListener,
    guard: Arc<Guard>,
    signals: Signals,
}

impl Server {
    /// Starts listening, and prints the URL.
    pub async fn bind(options: &Options, app: &App) -> anyhow::Result<Self> {
        let signals = Signals::listen()?;
        let guard = Guard::new(app, options)?;
        let port = options.port.unwrap_or(DEFAULT_PORT);
        let listener = match TcpListener::bind((options.host, port)).await {
            Err(error) if error.kind() == ErrorKind::AddrInUse && options.port.is_none() => {
                TcpListener::bind((options.host, 0)).await
            }
            bound => bound,
        };
        let listener = listener.map_err(|error| {
            UsageError::new(format!("cannot listen on {}:{port}: {error}; choose another --port", options.host))
        })?;
        let (root, url) = (app.root.display(), format!("http://{}", listener.local_addr()?));
        terminal::print_stdout(&format!("Kairo is serving {root} at {url}\n{}\n", guard.token_hint))?;
        Ok(Self { url, listener, guard: Arc::new(guard), signals })
    }

    pub fn token(&self) -> &str {
        &self.guard.token
    }

    /// Serves until a signal arrives, then cancels every turn.
    pub async fn serve_requests(mut self, engine: Engine, extra: Routes) -> anyhow::Result<Exit> {
        let router = build_api_router(engine.clone(), extra.add_openapi_paths)
            .merge(extra.authenticated)
            .method_not_allowed_fallback(ApiError::method_not_allowed)
            .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route; see /api/openapi.json"))
            .layer(middleware::from_fn_with_state(self.guard.clone(), guard::require_token))
            .merge(extra.public)
            .layer(middleware::from_fn_with_state(self.guard, guard::reject_cross_site_requests))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
        // Disable Nagle's algorithm, which would delay small events.
        let listener = self.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, router).into_future());
        self.signals.next().await;
        engine.shut_down().await;
        Ok(Exit::Done)
    }
}

fn build_api_router(engine: Engine, add_paths: AddPaths) -> Router {
    Router::new()
        .route("/api/orchestrate/", post(orchestrate::start_task))
        .route("/api/orchestrate", post(orchestrate::start_task))
        .route("/api/threads", get(threads::list_threads))
        .route("/api/threads/{id}", get(threads::get_thread).delete(threads::delete_thread))
        .route("/api/threads/{id}/events", get(orchestrate::follow_task))
        .route("/api/threads/{id}/cancel", post(threads::cancel_turn))
        .route("/api/threads/{id}/answer", post(threads::answer_question))
        .route("/api/openapi.json", get(async move || axum::Json(openapi::build_description(add_paths))))
        .with_state(engine)
}
