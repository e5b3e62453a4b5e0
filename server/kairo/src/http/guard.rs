//! Any web page can send requests to loopback. These checks reject all but the user's clients.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{ApiError, Options};
use crate::app::App;

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

pub(super) struct Guard {
    pub token: String,
    /// Tells the user where the token is, without showing it.
    pub token_hint: String,
    hosts: Vec<String>,
}

impl Guard {
    pub(super) fn new(app: &App, options: &Options) -> anyhow::Result<Self> {
        let (token, token_hint) = match app.environment.get_variable("KAIRO_TOKEN") {
            Some(token) => (token, "The bearer token is KAIRO_TOKEN.".to_owned()),
            None => {
                let (token, path) = app
                    .get_state_directory()
                    .get_or_create_secret("token", || uuid::Uuid::new_v4().simple().to_string())?;
                (token, format!("The bearer token is in {}", path.display()))
            }
        };
        let bind_host = if options.host.is_ipv6() { format!("[{}]", options.host) } else { options.host.to_string() };
        let mut hosts = options.allow_host.clone();
        hosts.extend(LOOPBACK_NAMES.map(str::to_owned));
        hosts.extend((!options.host.is_unspecified()).then_some(bind_host));
        Ok(Self { token, token_hint, hosts })
    }
}

/// The `Host` check prevents DNS rebinding. Any port is accepted, to support tunnels.
pub(super) async fn reject_cross_site_requests(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let host = get_header(&request, HOST).unwrap_or_default();
    let is_allowed_host =
        |authority: Authority| guard.hosts.iter().any(|name| name.eq_ignore_ascii_case(authority.host()));
    let is_same_origin = |origin: &str| origin.split_once("://").is_some_and(|(_, authority)| authority == host);
    let error = if !host.parse().is_ok_and(is_allowed_host) {
        "this Host is not the server's; use its loopback address, or start it with --allow-host"
    } else if !get_header(&request, ORIGIN).is_none_or(is_same_origin) {
        "requests from other sites' pages are refused"
    } else {
        return next.run(request).await;
    };
    ApiError::new(StatusCode::FORBIDDEN, error).into_response()
}

pub(super) async fn require_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let credentials = get_header(&request, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // These hashes compare in constant time.
    if bearer.is_some_and(|(_, token)| blake3::hash(token.trim().as_bytes()) == blake3::hash(guard.token.as_bytes())) {
        return next.run(request).await;
    }
    let error = ApiError::new(StatusCode::UNAUTHORIZED, "send the token as Authorization: Bearer TOKEN");
    ([(WWW_AUTHENTICATE, "Bearer")], error).into_response()
}

/// A header that is not text is returned as empty, which no check accepts.
fn get_header(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}
