//! One provider's server: its base URL, API key and HTTP client.

pub mod failure;

use std::fmt;
use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use kairo_config::{Provider, ProviderSettings};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Response, Url, redirect};
use serde_json::Value;

use self::failure::{Failure, LOADING_DELAY, LOADING_RETRIES, Retry};
use crate::model::{ModelError, ModelErrorKind};
use crate::vendor::{Vendor, get_vendor};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(180);
const OLLAMA_PORT: u16 = 11434;

pub struct Server {
    pub provider: Provider,
    pub vendor: &'static Vendor,
    pub settings: ProviderSettings,
    /// Ends in `/`, so that routes join onto it.
    pub base: Url,
    pub id: String,
    pub is_loopback: bool,
    pub client: Client,
}

impl Server {
    pub fn new(provider: Provider, settings: &ProviderSettings) -> Result<Self, ModelError> {
        let vendor = get_vendor(provider);
        let settings_error = |message: String| ModelError::new(ModelErrorKind::Settings, message);
        let settings = ProviderSettings {
            base_url: trim_setting(settings.base_url.as_deref()).map(str::to_owned),
            api_key: trim_setting(settings.api_key.as_deref()).map(str::to_owned),
            ..settings.clone()
        };
        let address = settings.base_url.as_deref().unwrap_or(vendor.base_url);
        let base = parse_base_url(provider, address).ok_or_else(|| {
            settings_error(format!("{} is not an HTTP address; write it like {}", vendor.url_setting, vendor.base_url))
        })?;
        if provider != Provider::Ollama && settings.base_url.is_none() && settings.api_key.is_none() {
            let Vendor { key_setting, url_setting, .. } = vendor;
            return Err(settings_error(format!(
                "no key for {address}; set {key_setting}, or point {url_setting} at a server of your own"
            )));
        }
        let headers = build_headers(provider, settings.api_key.as_deref()).ok_or_else(|| {
            settings_error(format!(
                "{} contains a character that is invalid in an HTTP header; copy it again",
                vendor.key_setting
            ))
        })?;
        let is_loopback = is_loopback(&base);
        let client = build_client(&base, is_loopback, headers)
            .map_err(|error| settings_error(format!("cannot set up HTTP: {}", failure::format_root_cause(&error))))?;
        Ok(Self { provider, vendor, settings, id: format_server_id(&base), base, is_loopback, client })
    }

    /// Whether `base_url` is unset, so that the provider's default applies.
    pub fn is_default(&self) -> bool {
        self.settings.base_url.is_none()
    }

    pub fn get_idle_timeout(&self) -> Duration {
        match self.settings.idle_timeout {
            None => DEFAULT_IDLE_TIMEOUT,
            Some(0) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds.into()),
        }
    }

    /// `route` is relative to `base`; a leading `../` removes the `/v1`.
    fn build_url(&self, route: &str) -> Url {
        let mut url = self.base.join(route).unwrap_or_else(|_| self.base.clone());
        if url.query().is_none() {
            url.set_query(self.base.query());
        }
        url
    }

    /// Has no timeout: a local model may take minutes to process the prompt.
    pub async fn post(&self, route: &str, body: &Value, model: &str) -> Result<Response, Failure> {
        let result = self.client.post(self.build_url(route)).json(body).send().await;
        self.check_response(result, model).await
    }

    pub async fn get(&self, route: &str) -> Result<Value, Failure> {
        self.get_with_timeout(route, PROBE_TIMEOUT).await
    }

    async fn get_with_timeout(&self, route: &str, timeout: Duration) -> Result<Value, Failure> {
        let result = self.client.get(self.build_url(route)).timeout(timeout).send().await;
        self.check_response(result, "").await?.json().await.map_err(|error| Failure::from_transport_error(self, &error))
    }

    /// Fetches optional metadata. Only an unreachable server is an error; other failures return `Value::Null`.
    pub async fn probe(&self, route: &str) -> Result<Value, ModelError> {
        self.probe_with_timeout(route, PROBE_TIMEOUT).await
    }

    pub async fn probe_with_timeout(&self, route: &str, timeout: Duration) -> Result<Value, ModelError> {
        for _ in 0..LOADING_RETRIES {
            match self.get_with_timeout(route, timeout).await {
                Ok(metadata) => return Ok(metadata),
                Err(failure) if failure.error.kind == ModelErrorKind::Unreachable => {
                    return Err(failure.error);
                }
                Err(failure) if failure.retry == Retry::OnceLoaded => tokio::time::sleep(LOADING_DELAY).await,
                Err(failure) => {
                    tracing::debug!(route, error = %failure.error, "probe failed");
                    break;
                }
            }
        }
        Ok(Value::Null)
    }

    async fn check_response(&self, result: reqwest::Result<Response>, model: &str) -> Result<Response, Failure> {
        match result {
            Ok(response) if response.status().is_success() => Ok(response),
            Ok(response) => Err(Failure::from_response(self, model, response).await),
            Err(error) => Err(Failure::from_transport_error(self, &error)),
        }
    }
}

impl Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Omit any password or query in the base address.
        let (origin, path) = (self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'));
        write!(formatter, "{} at {origin}{path}", self.vendor.title)
    }
}

/// Trims `setting`, and treats an empty value as unset.
pub fn trim_setting(setting: Option<&str>) -> Option<&str> {
    setting.map(str::trim).filter(|setting| !setting.is_empty())
}

/// Parses `address` leniently: `OLLAMA_HOST` may lack a scheme, a host or a port.
fn parse_base_url(provider: Provider, address: &str) -> Option<Url> {
    let has_scheme = address.contains("://");
    let scheme = if has_scheme { "" } else { "http://" };
    let host = if address.starts_with(':') { "127.0.0.1" } else { "" };
    let mut url = Url::parse(&format!("{scheme}{host}{address}")).ok()?;
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    // A server bound to the unspecified address is reachable on loopback.
    if parse_ip_address(&url).is_some_and(|ip| ip.is_unspecified()) {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    if provider == Provider::Ollama && !has_scheme && url.port().is_none() && !address.ends_with(":80") {
        url.set_port(Some(OLLAMA_PORT)).ok()?;
    }
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let path = match provider {
        Provider::Ollama => format!("{}/", path.trim_end_matches("/v1").trim_end_matches("/api")),
        Provider::Anthropic => format!("{}/v1/", path.trim_end_matches("/v1")),
        _ => format!("{path}/"),
    };
    url.set_path(&path);
    Some(url)
}

fn parse_ip_address(url: &Url) -> Option<IpAddr> {
    url.host_str()?.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || parse_ip_address(url).is_some_and(|ip| ip.to_canonical().is_loopback())
}

fn format_server_id(base: &Url) -> String {
    let host = if is_loopback(base) { "localhost" } else { base.host_str().unwrap_or_default() };
    format!("{}-{}", host.replace(['[', ']', ':'], "_"), base.port_or_known_default().unwrap_or_default())
}

fn build_headers(provider: Provider, key: Option<&str>) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    if provider == Provider::Anthropic {
        // The next version has no `temperature`, `top_p` or `top_k`, which a profile can set.
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    match key {
        Some(key) if provider == Provider::Anthropic => headers.insert("x-api-key", create_sensitive_header(key)?),
        Some(key) => headers.insert(AUTHORIZATION, create_sensitive_header(&format!("Bearer {key}"))?),
        None => None,
    };
    Some(headers)
}

fn create_sensitive_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn build_client(base: &Url, is_loopback: bool, headers: HeaderMap) -> reqwest::Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("kairo/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers)
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_nodelay(true)
        // A redirect could send the prompt and the API key to a host that the user did not configure.
        .redirect(redirect::Policy::none())
        // Loading certificates takes longer than all the rest of start-up.
        .tls_built_in_root_certs(base.scheme() == "https");
    if !is_loopback {
        return builder.build();
    }
    // A new loopback connection is cheap, while a reused one waits 40 ms for a delayed ACK on a server that has Nagle's
    // algorithm enabled.
    builder.no_proxy().pool_max_idle_per_host(0).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_addresses_are_normalized() {
        for (provider, input, expected) in [
            (Provider::Ollama, "0.0.0.0", "http://127.0.0.1:11434/"),
            (Provider::Ollama, ":5000", "http://127.0.0.1:5000/"),
            (Provider::Ollama, "gpu-box", "http://gpu-box:11434/"),
            (Provider::Ollama, "[::1]:5000", "http://[::1]:5000/"),
            (Provider::Ollama, "https://example.com/ollama/v1/", "https://example.com/ollama/"),
            (Provider::OpenAi, "localhost:8080/v1", "http://localhost:8080/v1/"),
            (Provider::OpenAi, "http://example.com/v1/chat/completions", "http://example.com/v1/"),
            (Provider::Anthropic, "https://example.com", "https://example.com/v1/"),
            (Provider::Anthropic, "https://example.com/v1", "https://example.com/v1/"),
        ] {
            assert_eq!(parse_base_url(provider, input).unwrap().as_str(), expected);
        }
        assert_eq!(parse_base_url(Provider::Ollama, "ftp://example.com"), None);
        assert_eq!(parse_base_url(Provider::Ollama, "not an address"), None);
    }

    #[test]
    fn all_loopback_addresses_have_the_same_server_id() {
        let id = |address| format_server_id(&Url::parse(address).unwrap());
        assert_eq!(id("http://127.0.0.1:5000/v1"), id("http://user:secret@localhost:5000"));
        assert_eq!(id("http://[::1]:5000"), "localhost-5000");
        assert_eq!(id("https://example.com"), "example.com-443");
    }
}
