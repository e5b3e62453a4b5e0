//! GitHub's REST API for one repository: paging, conditional requests and rate limits.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, ETAG, IF_NONE_MATCH, LINK, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::state::get_unix_time;

const DEFAULT_API: &str = "https://api.github.com";
const JSON: &str = "application/vnd.github+json";
const MAX_PAGES: usize = 50;
const MAX_JSON_BYTES: usize = 32 << 20;
const MAX_DIFF_BYTES: usize = 256 << 10;
/// GitHub requires at least this delay when the response specifies none.
const DEFAULT_PAUSE_SECONDS: i64 = 60;

#[derive(Debug, thiserror::Error)]
pub enum GitHubError {
    #[error("GitHub is off: {0}")]
    Off(String),
    /// The requested resource does not exist, or the operation is not currently possible.
    #[error("{0}")]
    Refused(String),
    #[error("GitHub's rate limit is exceeded until {}", format_local_time(*.0))]
    RateLimited(i64),
    #[error("GitHub answered {status} ({message}){}", get_status_hint(*status))]
    Status { status: u16, message: String },
    #[error("{0}")]
    Failed(String),
}

type Result<T> = std::result::Result<T, GitHubError>;

/// Persisted across processes, so that `kairo tick` uses no more of the rate limit than `kairo watch`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Cache {
    paused_until: i64,
    /// The number of successful fetches.
    round: usize,
    pages: BTreeMap<String, Page>,
    #[serde(skip)]
    used: HashSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Page {
    etag: Option<String>,
    next: Option<String>,
    /// The last known modification time of the page's resource.
    version: Option<Timestamp>,
    /// Only the fields that Kairo reads.
    body: Value,
}

/// When a cached response may be used without revalidation.
#[derive(Clone, Copy, Default)]
pub(super) struct CachePolicy {
    pub version: Option<Timestamp>,
    pub if_same_version: bool,
}

pub(super) struct Client {
    pub repository: String,
    base: Url,
    token: String,
    http: reqwest::Client,
    cache: Mutex<Cache>,
}

impl Client {
    pub fn new(api_url: Option<&str>, token: &str, repository: String) -> Result<Self> {
        let api = api_url.unwrap_or(DEFAULT_API).trim_end_matches('/');
        let base =
            Url::parse(&format!("{api}/repos/{repository}/")).ok().filter(|url| url.scheme().starts_with("http"));
        let base = base.ok_or_else(|| GitHubError::Failed(format!("write GITHUB_API_URL like {DEFAULT_API}")))?;
        let origin = base.origin();
        // A renamed repository redirects. Follow only same-origin redirects, to protect the token and comments.
        let redirects = redirect::Policy::custom(move |attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() < 4 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("kairo/", env!("CARGO_PKG_VERSION")))
            .redirect(redirects)
            .timeout(Duration::from_secs(30))
            .tls_built_in_root_certs(base.scheme() == "https");
        if matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| to_connection_error(&base, error))?;
        Ok(Self { repository, base, token: token.to_owned(), http, cache: Mutex::default() })
    }

    pub fn set_cache(&self, cache: Cache) {
        *self.cache.lock() = cache;
    }

    /// Takes the cache. If `is_complete`, evicts the pages that the fetch did not use.
    pub fn take_cache(&self, is_complete: bool) -> Cache {
        let mut cache = std::mem::take(&mut *self.cache.lock());
        if is_complete {
            cache.round += 1;
            cache.pages.retain(|url, _| cache.used.contains(url));
        }
        cache
    }

    pub fn round(&self) -> usize {
        self.cache.lock().round
    }

    pub async fn get<T: Serialize + DeserializeOwned>(&self, path: &str, reuse: CachePolicy) -> Result<T> {
        Ok(self.fetch_page(format!("{}{path}", self.base), reuse).await?.0)
    }

    pub async fn list<T: Serialize + DeserializeOwned>(&self, path: &str, reuse: CachePolicy) -> Result<Vec<T>> {
        let (mut all, mut url) = (Vec::new(), format!("{}{path}", self.base));
        for _ in 0..MAX_PAGES {
            let (items, next): (Vec<T>, _) = self.fetch_page(url, reuse).await?;
            all.extend(items);
            let Some(next) = next else { return Ok(all) };
            if !Url::parse(&next).is_ok_and(|next| next.origin() == self.base.origin()) {
                return Err(GitHubError::Failed(
                    "GitHub's next page is on another server; check GITHUB_API_URL".into(),
                ));
            }
            url = next;
        }
        Err(GitHubError::Failed(format!("GitHub's list has more than {MAX_PAGES} pages")))
    }

    /// Returns about the first `MAX_DIFF_BYTES` of a pull request's diff; empty if GitHub rejects it as too large.
    pub async fn fetch_diff(&self, number: u64) -> Result<String> {
        let request = self.http.get(format!("{}pulls/{number}", self.base));
        match self.send(request.header(ACCEPT, "application/vnd.github.diff")).await {
            Err(GitHubError::Status { status: 406 | 422, .. }) => Ok(String::new()),
            response => Ok(String::from_utf8_lossy(&self.read_body(response?, MAX_DIFF_BYTES).await?).into_owned()),
        }
    }

    pub async fn post_comment(&self, number: u64, body: &str) -> Result<()> {
        let request = self.http.post(format!("{}issues/{number}/comments", self.base));
        self.send(request.header(ACCEPT, JSON).json(&json!({"body": body}))).await.map(drop)
    }

    async fn fetch_page<T: Serialize + DeserializeOwned>(
        &self,
        url: String,
        reuse: CachePolicy,
    ) -> Result<(T, Option<String>)> {
        let cached = self.cache.lock().pages.get(&url).cloned();
        let mut page = match cached {
            Some(page) if reuse.if_same_version && page.version == reuse.version => page,
            cached => self.revalidate::<T>(&url, cached).await?,
        };
        page.version = reuse.version;
        let result = (T::deserialize(&page.body).map_err(to_response_error)?, page.next.clone());
        let mut cache = self.cache.lock();
        cache.used.insert(url.clone());
        cache.pages.insert(url, page);
        Ok(result)
    }

    async fn revalidate<T: Serialize + DeserializeOwned>(&self, url: &str, cached: Option<Page>) -> Result<Page> {
        let mut request = self.http.get(url).header(ACCEPT, JSON);
        if let Some(etag) = cached.as_ref().and_then(|page| page.etag.as_ref()) {
            request = request.header(IF_NONE_MATCH, etag);
        }
        let response = self.send(request).await?;
        let next = get_header(&response, LINK.as_str()).as_deref().and_then(parse_next_link);
        if let Some(page) = cached.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(Page { next: next.or(page.next), ..page });
        }
        let etag = get_header(&response, ETAG.as_str());
        let body: T =
            serde_json::from_slice(&self.read_body(response, MAX_JSON_BYTES).await?).map_err(to_response_error)?;
        Ok(Page { etag, next, version: None, body: serde_json::to_value(body).map_err(to_response_error)? })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let paused_until = self.cache.lock().paused_until;
        if paused_until > get_unix_time() {
            return Err(GitHubError::RateLimited(paused_until));
        }
        let request = request.bearer_auth(&self.token).header("X-GitHub-Api-Version", "2022-11-28");
        let response = request.send().await.map_err(|error| to_connection_error(&self.base, error))?;
        let parse_header = |name| get_header(&response, name)?.parse::<i64>().ok();
        let reset = parse_header("x-ratelimit-reset").filter(|_| parse_header("x-ratelimit-remaining") == Some(0));
        let mut pause =
            parse_header(RETRY_AFTER.as_str()).map(|seconds| get_unix_time().saturating_add(seconds)).or(reset);
        let status = response.status();
        let result = if status.is_success() || status == StatusCode::NOT_MODIFIED {
            Ok(response)
        } else {
            let body: Value =
                serde_json::from_slice(&self.read_body(response, MAX_DIFF_BYTES).await?).unwrap_or_default();
            let message = body["message"].as_str().or(status.canonical_reason()).unwrap_or_default();
            if status == 429 || status == 403 && (pause.is_some() || message.contains("rate limit")) {
                Err(GitHubError::RateLimited(*pause.get_or_insert(get_unix_time() + DEFAULT_PAUSE_SECONDS)))
            } else {
                Err(GitHubError::Status { status: status.as_u16(), message: kairo_store::to_single_line(message) })
            }
        };
        if let Some(pause) = pause {
            // GitHub's limits reset hourly, so cap the pause at one hour in case a header is wrong.
            self.cache.lock().paused_until = pause.min(get_unix_time() + 3600);
        }
        result
    }

    /// Stops reading at about `limit` bytes.
    async fn read_body(&self, mut response: Response, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit
            && let Some(chunk) = response.chunk().await.map_err(|error| to_connection_error(&self.base, error))?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

fn get_header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

fn parse_next_link(links: &str) -> Option<String> {
    let next = links.split('<').filter_map(|link| link.split_once('>')).find(|(_, rest)| rest.contains("rel=\"next\""));
    next.map(|(url, _)| url.to_owned())
}

fn to_connection_error(base: &Url, error: reqwest::Error) -> GitHubError {
    let cause = anyhow::Error::from(error).root_cause().to_string();
    GitHubError::Failed(format!("cannot reach GitHub at {}: {cause}", base.origin().ascii_serialization()))
}

fn to_response_error(error: serde_json::Error) -> GitHubError {
    GitHubError::Failed(format!("unexpected GitHub API response ({error}); check GITHUB_API_URL"))
}

fn get_status_hint(status: u16) -> &'static str {
    match status {
        401 => "; check GITHUB_TOKEN",
        403 | 404 => "; check that GITHUB_TOKEN has access to the repository",
        _ => "",
    }
}

fn format_local_time(seconds: i64) -> String {
    Timestamp::from_second(seconds).unwrap_or_default().to_zoned(TimeZone::system()).strftime("%H:%M").to_string()
}
