//! Parses `kairo-mcp.config.json`, in Kairo's format or the `mcpServers` format that other programs use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use serde_json::{Map, Value};
use url::Url;

pub const FILE_NAME: &str = "kairo-mcp.config.json";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const KEYS: &[&str] = &[
    "label",
    "active",
    "disabled",
    "transport",
    "type",
    "command",
    "arguments",
    "args",
    "env",
    "cwd",
    "url",
    "serverUrl",
    "headers",
    "timeout",
    "oauth",
];

#[derive(Clone, Debug, PartialEq)]
pub struct ServerConfig {
    /// Its tools are named `ID__TOOL`.
    pub id: String,
    /// Describes the server's purpose to the model.
    pub label: Option<String>,
    pub transport: Transport,
    /// The maximum time without a response or a progress notification.
    pub timeout: Duration,
    pub oauth_client: OAuthClient,
}

/// For an authorization server that does not register clients by itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OAuthClient {
    pub id: Option<String>,
    /// The loopback port of the registered redirect URI, or 0 for any.
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    /// `working_directory` is relative to the workspace.
    Stdio {
        command: String,
        arguments: Vec<String>,
        env: BTreeMap<String, String>,
        working_directory: PathBuf,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

impl ServerConfig {
    pub fn new(id: impl Into<String>, transport: Transport) -> Self {
        Self { id: id.into(), label: None, transport, timeout: DEFAULT_TIMEOUT, oauth_client: OAuthClient::default() }
    }
}

/// Reads config files in order. An entry replaces or disables an earlier entry with the same id.
pub struct ConfigReader<'a> {
    pub servers: Vec<ServerConfig>,
    /// An invalid entry adds a warning and is skipped; other entries are unaffected.
    pub warnings: &'a mut Vec<String>,
    /// Returns the value of `${NAME}`.
    pub get_variable: &'a dyn Fn(&str) -> Option<String>,
}

impl ConfigReader<'_> {
    pub fn read_config(&mut self, path: &Path, text: &str) {
        let display_path = path.display();
        let entries =
            parse_entries(text).inspect_err(|error| self.warnings.push(format!("skipped {display_path}: {error:#}")));
        for (id, entry) in entries.unwrap_or_default() {
            self.servers.retain(|existing| existing.id != id);
            for key in entry.as_object().into_iter().flat_map(Map::keys).filter(|key| !KEYS.contains(&key.as_str())) {
                if let Some(suggestion) = kairo_config::find_closest_match(key, KEYS.iter().copied()) {
                    self.warnings.push(format!(
                        "{display_path}: {id:?} has the unknown key {key:?}; did you mean {suggestion}?"
                    ));
                }
            }
            match (Entry { value: &entry, get_variable: self.get_variable }).parse_server(&id) {
                Ok(server) => self.servers.extend(server),
                Err(error) => self.warnings.push(format!("{display_path}: skipped the server {id:?}: {error:#}")),
            }
        }
    }
}

fn parse_entries(text: &str) -> anyhow::Result<Map<String, Value>> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    // Accept comments and trailing commas, since users copy entries from editor configs that allow them.
    let file: Value = serde_json_lenient::from_str(text).context("it is not JSON")?;
    let lists: Vec<_> = ["servers", "mcpServers"].into_iter().filter_map(|key| file.get(key)).collect();
    let format_hint = r#"write {"servers": {"ID": {"command": "..."}}}"#;
    ensure!(!lists.is_empty() || file.as_object().is_some_and(Map::is_empty), "it names no servers; {format_hint}");
    let lists: Option<Vec<_>> = lists.into_iter().map(Value::as_object).collect();
    let lists = lists.with_context(|| format!("its servers must be an object; {format_hint}"))?;
    Ok(lists.into_iter().flatten().map(|(id, entry)| (id.trim().to_owned(), entry.clone())).collect())
}

struct Entry<'a> {
    value: &'a Value,
    get_variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Entry<'_> {
    /// Returns `None` if the server is disabled.
    fn parse_server(&self, id: &str) -> anyhow::Result<Option<ServerConfig>> {
        ensure!(self.value.is_object() && !id.is_empty(), "it must have an id, and be an object");
        let get_bool = |key| self.get(&[key], "true or false", Value::as_bool);
        if get_bool("active")? == Some(false) || get_bool("disabled")? == Some(true) {
            return Ok(None);
        }
        let (command, url) = (self.get_string(&["command"])?, self.get_string(&["url", "serverUrl"])?);
        let transport_name =
            self.get_string(&["transport", "type"])?.map(|name| name.to_lowercase().replace(['-', '_'], ""));
        let transport = match transport_name.as_deref().unwrap_or(if command.is_some() { "stdio" } else { "" }) {
            "stdio" => Transport::Stdio {
                command: command.context("it needs a command")?,
                arguments: self.get_arguments()?,
                env: self.get_string_map("env")?,
                working_directory: self.get_string(&["cwd"])?.unwrap_or_default().into(),
            },
            "" | "http" | "streamablehttp" => {
                let problem = if transport_name.is_some() { "it needs a url" } else { "it needs a command or a url" };
                let url = url.context(problem)?;
                let is_http = Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
                ensure!(is_http, "its url must begin with http:// or https://");
                Transport::Http { url, headers: self.get_string_map("headers")? }
            }
            other => bail!("its transport is {other:?}; Kairo speaks \"stdio\" and (streamable) \"http\""),
        };
        let seconds = |value: &Value| {
            Duration::try_from_secs_f64(value.as_f64().filter(|seconds| (0.001..1e7).contains(seconds))?).ok()
        };
        let mut server = ServerConfig::new(id, transport);
        server.label = self.get_string(&["label"])?;
        server.timeout = self.get(&["timeout"], "a number of seconds", seconds)?.unwrap_or(server.timeout);
        let oauth = Entry { value: &self.value["oauth"], ..*self };
        let port = oauth.get(&["callbackPort"], "a port number", |value| value.as_u64()?.try_into().ok())?;
        server.oauth_client = OAuthClient { id: oauth.get_string(&["clientId"])?, port: port.unwrap_or_default() };
        Ok(Some(server))
    }

    /// Reads the value of the first of `keys` that is set.
    fn get<T>(&self, keys: &[&str], kind: &str, read: impl Fn(&Value) -> Option<T>) -> anyhow::Result<Option<T>> {
        let Some(key) = keys.iter().find(|key| !self.value[key].is_null()) else { return Ok(None) };
        read(&self.value[key]).map(Some).with_context(|| format!("its {key} must be {kind}"))
    }

    fn get_string(&self, keys: &[&str]) -> anyhow::Result<Option<String>> {
        let text = self.get(keys, "text", |value| Some(value.as_str()?.trim().to_owned()))?;
        text.filter(|text| !text.is_empty()).map(|text| self.expand_variables(&text)).transpose()
    }

    fn get_arguments(&self) -> anyhow::Result<Vec<String>> {
        let list = |value: &Value| value.as_array()?.iter().map(scalar_to_string).collect::<Option<Vec<_>>>();
        let arguments = self.get(&["arguments", "args"], "a list of strings", list)?.unwrap_or_default();
        arguments.iter().map(|argument| self.expand_variables(argument)).collect()
    }

    fn get_string_map(&self, key: &str) -> anyhow::Result<BTreeMap<String, String>> {
        let pair = |(name, value): (&String, &Value)| Some((name.clone(), scalar_to_string(value)?));
        let table = |value: &Value| value.as_object()?.iter().map(pair).collect::<Option<Vec<_>>>();
        let pairs = self.get(&[key], "an object of strings", table)?.unwrap_or_default();
        pairs.into_iter().map(|(name, value)| Ok((name, self.expand_variables(&value)?))).collect()
    }

    /// Expands `${NAME}`, `${env:NAME}` and `${NAME:-default}`.
    fn expand_variables(&self, mut rest: &str) -> anyhow::Result<String> {
        let mut text = String::new();
        while let Some((before, after_brace)) = rest.split_once("${")
            && let Some((expression, after)) = after_brace.split_once('}')
        {
            let expression = expression.strip_prefix("env:").unwrap_or(expression);
            let (name, default) =
                expression.split_once(":-").map_or((expression, None), |(name, text)| (name, Some(text)));
            let value = (self.get_variable)(name).or(default.map(str::to_owned));
            text.extend([before, &value.with_context(|| format!("the variable {name} is not set"))?]);
            rest = after;
        }
        Ok(text + rest)
    }
}

/// Also accepts numbers and booleans, since users often leave ports and flags unquoted.
fn scalar_to_string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn read_configs(files: &[Value]) -> (Vec<ServerConfig>, String) {
        let (mut warnings, variable) = (Vec::new(), |name: &str| (name == "SET").then(|| "${SET}!".to_owned()));
        let mut reader = ConfigReader { servers: Vec::new(), warnings: &mut warnings, get_variable: &variable };
        files.iter().for_each(|file| reader.read_config(Path::new("f"), &file.to_string()));
        (reader.servers, warnings.join("\n"))
    }

    #[test]
    fn both_formats_are_equivalent_and_a_later_file_takes_precedence() {
        let native = json!({"servers": {"a": {"transport": "stdio", "command": "x", "arguments": ["1", "${SET}!d"], "active": true}}});
        let common = json!({"mcpServers": {"a": {"command": "x", "args": [1, "${env:SET}${UNSET:-d}"]}}});
        let (servers, warnings) = read_configs(std::slice::from_ref(&common));
        assert!(matches!(&servers[0].transport, Transport::Stdio { arguments, .. } if arguments == &["1", "${SET}!d"]));
        assert_eq!(warnings, "");
        assert_eq!(read_configs(&[native, common.clone()]).0, servers);
        assert_eq!(read_configs(&[common, json!({"servers": {"a": {"active": false}}})]), (Vec::new(), String::new()));
    }

    #[test]
    fn invalid_entry_is_skipped_with_a_warning() {
        for (entry, expected_warning) in [
            (json!({"comand": "x"}), "did you mean command?"),
            (json!({"command": "x", "args": "a b"}), "its args must be a list"),
            (json!({"command": "x", "env": {"A": "${UNSET}"}}), "UNSET is not set"),
            (json!({"command": "x", "timeout": -1}), "number of seconds"),
            (json!({"url": "example.test/mcp"}), "must begin with http"),
            (json!({"type": "sse", "url": "http://a"}), "\"sse\""),
            (json!("x"), "be an object"),
        ] {
            let (servers, warnings) = read_configs(&[json!({"servers": {"bad": entry, "good": {"url": "http://a"}}})]);
            assert!(servers.len() == 1 && warnings.contains(expected_warning), "{warnings}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn argument_is_unchanged_unless_it_references_a_variable(argument in "[${}:é -]{0,12}") {
            let (servers, warnings) = read_configs(&[json!({"servers": {"a": {"command": "x", "args": [argument]}}})]);
            prop_assert_eq!(servers.is_empty(), warnings.contains("is not set"));
            if !argument.contains("${") {
                let is_same = matches!(&servers[0].transport, Transport::Stdio { arguments, .. } if arguments[0] == argument);
                prop_assert!(is_same);
            }
        }
    }
}
