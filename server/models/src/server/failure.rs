//! Converts a server or network error into a one-line message with the cause and the fix, and a retry policy.

use std::error::Error;
use std::time::{Duration, SystemTime};

use kairo_config::Provider;
use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Server;
use crate::json::{get_count, get_items, get_text};
use crate::model::{ModelError, ModelErrorKind};

/// The retry interval and retry limit while a server is loading its model.
pub const LOADING_DELAY: Duration = Duration::from_secs(1);
pub const LOADING_RETRIES: u32 = 300;

const MAX_MESSAGE_CHARS: usize = 300;
const MAX_BODY_BYTES: usize = 64 * 1024;

// Servers have no common error codes, so these are lowercase substrings of their error messages.
const OVERFLOW_PATTERNS: &[&str] = &[
    "context length",
    "context_length_exceeded",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input token count",
    "maximum model length",
    "reduce the length of the messages",
];
const WINDOW_SIZE_PREFIXES: &[&str] = &[
    "maximum context length is",
    "available context size",
    "context length of only",
    "context length of",
    "maximum model length of",
    "tokens allowed",
    "tokens >",
];
const TOOLS_UNSUPPORTED_PATTERNS: &[&str] = &[
    "does not support tools",
    "tools is not supported",
    "tools are not supported",
    "tool calling` is not supported",
    "function calling is not enabled",
    "requires --jinja",
    "--enable-auto-tool-choice",
    "endpoints found that support tool use",
];
/// These only spare the plain retries: an error inside a stream needs no pattern.
const MALFORMED_CALL_PATTERNS: &[&str] =
    &["error parsing tool call", "failed to parse tool call", "tool_use_failed", "malformed_function_call"];
const MISSING_MODEL_PATTERNS: &[&str] = &["model_not_found", "model_decommissioned", "not a valid model"];
const INVALID_KEY_PATTERNS: &[&str] = &["api key not valid", "valid api key"];
const QUOTA_PATTERNS: &[&str] = &["insufficient_quota", "credit balance"];
const OVERLOAD_PATTERNS: &[&str] = &["overloaded", "rate_limit"];

#[derive(Debug)]
pub struct Failure {
    pub error: ModelError,
    pub retry: Retry,
    pub status: Option<u16>,
    /// The lowercase response body, if the server rejected the request as invalid (400 or 422).
    pub validation_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    BackOff,
    After(Duration),
    /// The server is running and still loading the model.
    OnceLoaded,
}

impl From<Failure> for ModelError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Failure {
    pub fn new(kind: ModelErrorKind, message: String, retry: Retry) -> Self {
        Self { error: ModelError::new(kind, message), retry, status: None, validation_error: None }
    }

    /// Whether the request's content may be the cause. llama-server answers 500 if its chat template raises an error.
    pub fn is_rejection(&self) -> bool {
        self.error.kind == ModelErrorKind::Other && matches!(self.status, Some(400 | 415 | 422 | 500))
    }

    /// The server accepted the request and then failed, so another sample may succeed. If the server `parses_calls`,
    /// the usual cause is a call that it could not parse; each of its parsers words that differently.
    pub fn from_stream_error(server: &Server, model: &str, report: &Value, parses_calls: bool) -> Self {
        let body = report.to_string();
        let code = get_count(&report["error"]["code"]).and_then(|code| u16::try_from(code).ok());
        let mut failure = Self::from_error_body(server, model, code.filter(|code| (400..500).contains(code)), &body);
        let is_unexplained =
            failure.error.kind == ModelErrorKind::Other && failure.retry == Retry::Never && failure.status.is_none();
        // A named code, as in a policy violation, says that another sample will fail too.
        let has_named_cause = get_text(&report["error"]["code"]).is_some_and(|code| code != "server_error");
        if is_unexplained && !has_named_cause && !is_resource_error(&body.to_lowercase()) {
            if parses_calls {
                failure.error.kind = ModelErrorKind::MalformedToolCall;
            } else {
                failure.retry = Retry::BackOff;
            }
        }
        // A part of the reply may have been shown, so the request is not sent again without a retry.
        Self { status: None, validation_error: None, ..failure }
    }

    pub fn from_transport_error(server: &Server, error: &reqwest::Error) -> Self {
        let cause = format_root_cause(error);
        if !error.is_connect() {
            return Self::from_interrupted_stream(server, &cause);
        }
        let setting = server.vendor.url_setting;
        let fix = match (server.provider, server.is_loopback) {
            _ if cause.contains("certificate") => "add its issuer to the system's certificates",
            (Provider::Ollama, true) => "start it with `ollama serve` (install it from https://ollama.com)",
            (_, true) => "start it",
            (_, false) => "check the network",
        };
        let message = format!("cannot reach {server}: {cause}; {fix}, or correct {setting}");
        Self::new(ModelErrorKind::Unreachable, message, Retry::Never)
    }

    pub fn from_interrupted_stream(server: &Server, cause: &str) -> Self {
        let message =
            format!("{server} interrupted its reply: {}; see the server's log", sanitize_message(server, cause));
        Self::new(ModelErrorKind::Other, message, Retry::BackOff)
    }

    pub fn from_html_response(server: &Server) -> Self {
        let message = format!("{server} answered with a web page; {}", format_url_hint(server));
        Self::new(ModelErrorKind::Other, message, Retry::Never)
    }

    pub async fn from_response(server: &Server, model: &str, mut response: Response) -> Self {
        let (status, delay) = (response.status().as_u16(), parse_retry_after(response.headers()));
        let mut body = Vec::new();
        while body.len() < MAX_BODY_BYTES
            && let Ok(Some(bytes)) = response.chunk().await
        {
            body.extend_from_slice(&bytes);
        }
        let mut failure = Self::from_error_body(server, model, Some(status), &String::from_utf8_lossy(&body));
        if let (Retry::BackOff, Some(delay)) = (failure.retry, delay.or_else(|| parse_retry_delay(&body))) {
            failure.retry = Retry::After(delay);
        }
        failure
    }

    /// `status` is absent for an error that arrives inside a stream.
    pub fn from_error_body(server: &Server, model: &str, status: Option<u16>, body: &str) -> Self {
        let report = serde_json::from_str(body).unwrap_or(Value::Null);
        let server_message = sanitize_message(server, extract_message(&report).as_deref().unwrap_or(body));
        let lowercase_body = body.to_lowercase();
        let (kind, retry) = classify_error(status, &lowercase_body, &report);
        let key_setting = server.vendor.key_setting;
        let message = match (kind, status) {
            (ModelErrorKind::Unauthorized, _) if server.settings.api_key.is_none() => {
                format!("{server} requires an API key ({server_message}); set {key_setting}")
            }
            (ModelErrorKind::Unauthorized, _) => {
                format!("{server} refused the API key ({server_message}); check {key_setting}")
            }
            (ModelErrorKind::MissingModel, _) if server.provider == Provider::Ollama => {
                format!("{server} has no model {model}; run `ollama pull {model}`, or pick one with --model")
            }
            (ModelErrorKind::MissingModel, _) => {
                format!("{server} has no model {model} ({server_message}); pick one with --model")
            }
            (ModelErrorKind::Overflow { .. }, _) => format!(
                "the prompt does not fit the context window of {model} ({server_message}); start a new thread, or give \
                 the model a larger window"
            ),
            (ModelErrorKind::ToolsUnsupported, _) => {
                format!(
                    "{server} does not support tools for {model} ({server_message}); pick another model with --model"
                )
            }
            (ModelErrorKind::MalformedToolCall, _) => {
                format!("{server} could not parse a tool call by {model} ({server_message}); try a stronger model")
            }
            (_, Some(status @ (300..400 | 404 | 405))) => {
                format!("{server} answered {status} ({server_message}); {}", format_url_hint(server))
            }
            (_, Some(status)) => {
                format!("{server} answered {status}: {server_message}{}", get_status_hint(status, &lowercase_body))
            }
            (_, None) => format!("{server} reported an error: {server_message}"),
        };
        let is_invalid = kind == ModelErrorKind::Other && matches!(status, Some(400 | 422));
        Self { status, validation_error: is_invalid.then_some(lowercase_body), ..Self::new(kind, message, retry) }
    }
}

fn classify_error(status: Option<u16>, lowercase_body: &str, report: &Value) -> (ModelErrorKind, Retry) {
    let matches_any = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase_body.contains(phrase));
    let kind = match status {
        Some(429) => ModelErrorKind::Other,
        // Checked early because the error quotes model output, which may match any other pattern.
        _ if matches_any(MALFORMED_CALL_PATTERNS) => ModelErrorKind::MalformedToolCall,
        Some(401 | 403) if !matches_any(MISSING_MODEL_PATTERNS) => ModelErrorKind::Unauthorized,
        Some(400) if matches_any(INVALID_KEY_PATTERNS) => ModelErrorKind::Unauthorized,
        _ if matches_any(TOOLS_UNSUPPORTED_PATTERNS) => ModelErrorKind::ToolsUnsupported,
        _ if status == Some(413) || matches_any(OVERFLOW_PATTERNS) => {
            ModelErrorKind::Overflow { window: parse_window_size(lowercase_body, report) }
        }
        _ if matches_any(MISSING_MODEL_PATTERNS) || status == Some(404) && lowercase_body.contains("model") => {
            ModelErrorKind::MissingModel
        }
        _ => ModelErrorKind::Other,
    };
    let retry = match status {
        _ if kind != ModelErrorKind::Other || is_resource_error(lowercase_body) => Retry::Never,
        Some(503) if lowercase_body.contains("loading model") => Retry::OnceLoaded,
        Some(408 | 429 | 500 | 502..) => Retry::BackOff,
        None if matches_any(OVERLOAD_PATTERNS) => Retry::BackOff,
        _ => Retry::Never,
    };
    (kind, retry)
}

fn format_url_hint(server: &Server) -> String {
    format!("check {}, which should have the form {}", server.vendor.url_setting, server.vendor.base_url)
}

fn is_resource_error(lowercase_body: &str) -> bool {
    QUOTA_PATTERNS.iter().any(|pattern| lowercase_body.contains(pattern)) || is_out_of_memory(lowercase_body)
}

fn is_out_of_memory(lowercase_body: &str) -> bool {
    lowercase_body.contains("more system memory") || lowercase_body.contains("out of memory")
}

fn get_status_hint(status: u16, lowercase_body: &str) -> &'static str {
    match status {
        _ if is_out_of_memory(lowercase_body) => "; pick a smaller model, or lower context_window",
        402 | 429 => "; wait, or check the account's limits and credit",
        500.. => "; try again later, or see the server's log",
        _ => "",
    }
}

fn parse_window_size(lowercase_body: &str, report: &Value) -> Option<u32> {
    get_count(&report["error"]["n_ctx"]).or_else(|| {
        WINDOW_SIZE_PREFIXES.iter().find_map(|phrase| {
            let rest = lowercase_body.split_once(phrase)?.1.trim_start_matches([' ', '(']);
            let digits = rest.chars().filter(|&c| c != ',').take_while(char::is_ascii_digit);
            digits.collect::<String>().parse().ok()
        })
    })
}

/// Returns the human-readable message from whichever field of `report` holds it.
fn extract_message(report: &Value) -> Option<String> {
    let report = report.get(0).unwrap_or(report);
    let error = &report["error"];
    let server_message =
        [&error["message"], error, &report["message"], &report["detail"]].into_iter().find_map(get_text)?;
    Some(match get_text(&error["metadata"]["raw"]) {
        Some(upstream) => format!("{server_message}: {upstream}"),
        None => server_message.to_owned(),
    })
}

/// Formats `server_message` as one truncated line, and redacts the API key, which some servers echo.
fn sanitize_message(server: &Server, server_message: &str) -> String {
    // Placeholder keys such as "x" are not secret, and would match inside ordinary words.
    let server_message = match server.settings.api_key.as_deref().filter(|key| key.len() >= 8) {
        Some(key) => server_message.replace(key, "[key]"),
        None => server_message.to_owned(),
    };
    let words = server_message.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_MESSAGE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None if line.is_empty() => "no reason given".to_owned(),
        None => line.trim_end_matches('.').to_owned(),
    }
}

pub fn format_root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// Reads Google's `RetryInfo`, such as `"retryDelay": "12.5s"`.
fn parse_retry_delay(body: &[u8]) -> Option<Duration> {
    let report: Value = serde_json::from_slice(body).ok()?;
    let details = get_items(&report.get(0).unwrap_or(&report)["error"]["details"]);
    let seconds = details.iter().find_map(|detail| get_text(&detail["retryDelay"])?.strip_suffix('s'))?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}

fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |value: &str| Duration::try_from_secs_f64(value.parse().ok()?).ok();
    if let Some(delay) = header("retry-after-ms").and_then(seconds) {
        return Some(delay / 1000);
    }
    let value = header("retry-after")?;
    seconds(value)
        .or_else(|| Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn classify_response(status: u16, report: Value) -> (ModelErrorKind, Retry) {
        classify_error(Some(status), &report.to_string().to_lowercase(), &report)
    }

    #[test]
    fn each_servers_overflow_error_is_classified_with_its_window() {
        for (message, window) in [
            ("the input length exceeds the context length", None),
            ("request (3000 tokens) exceeds the available context size (2048 tokens)", Some(2048)),
            ("This model's maximum context length is 8,192 tokens. However, you requested 9000", Some(8192)),
            ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
            ("The input token count (9) exceeds the maximum number of tokens allowed (8).", Some(8)),
            ("the model is loaded with context length of only 4096 tokens", Some(4096)),
            ("Please reduce the length of the messages or completion.", None),
            ("Your input exceeds the context window of this model.", None),
        ] {
            let expected = (ModelErrorKind::Overflow { window }, Retry::Never);
            assert_eq!(classify_response(400, json!({"error": {"message": message}})), expected, "{message}");
        }
    }

    #[test]
    fn only_transient_errors_are_retried() {
        let retry = |status, message: &str| classify_response(status, json!({"error": message})).1;
        assert_eq!(retry(429, "slow down"), Retry::BackOff);
        assert_eq!(retry(529, "overloaded"), Retry::BackOff);
        assert_eq!(retry(503, "Loading model"), Retry::OnceLoaded);
        assert_eq!(retry(429, "insufficient_quota"), Retry::Never);
        assert_eq!(retry(500, "model requires more system memory (20 GiB)"), Retry::Never);
        assert_eq!(retry(500, "error parsing tool call: raw='{'"), Retry::Never);
        assert_eq!(retry(400, "bad request"), Retry::Never);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |name: &'static str, value: &str| {
            parse_retry_after(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
        };
        assert_eq!(wait("retry-after", "1.5"), Some(Duration::from_millis(1500)));
        assert_eq!(wait("retry-after-ms", "20"), Some(Duration::from_millis(20)));
        assert_eq!(wait("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert_eq!(wait("retry-after", "-1"), None);
    }
}
