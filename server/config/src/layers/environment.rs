//! Kairo's config and state directories, and its environment variables.
//!
//! The user's `.env` is read into a map and never into the process, so no command inherits its keys.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde_json::{Value, json};

use super::{ConfigError, Layer, read_text};

/// Each variable and the key that it sets. If two set the same key, the later one takes precedence.
const VARIABLES: &[(&str, &str)] = &[
    ("LLM_PROVIDER", "provider"),
    ("KAIRO_MODEL", "model"),
    ("MOCK_AGENT_MODE", "mock"),
    ("OLLAMA_HOST", "ollama.base_url"),
    ("OLLAMA_BASE_URL", "ollama.base_url"),
    ("OLLAMA_MODEL", "ollama.model"),
    ("OPENAI_BASE_URL", "openai.base_url"),
    ("OPENAI_MODEL", "openai.model"),
    ("OPENAI_API_KEY", "openai.api_key"),
    ("ANTHROPIC_API_KEY", "anthropic.api_key"),
    ("GROQ_API_KEY", "groq.api_key"),
    ("GOOGLE_AI_STUDIO_KEY", "gemini.api_key"),
    ("GEMINI_API_KEY", "gemini.api_key"),
    ("OPENROUTER_API_KEY", "openrouter.api_key"),
];

#[derive(Clone, PartialEq)]
pub struct Environment {
    /// Holds the user's `config.toml` and `.env`.
    pub config_directory: PathBuf,
    pub state_directory: PathBuf,
    file_variables: HashMap<String, String>,
}

impl Environment {
    pub fn read(warnings: &mut Vec<String>) -> Result<Self, ConfigError> {
        let (config_directory, state_directory) = resolve_directories()?;
        let path = config_directory.join(".env");
        let from_file = read_text(&path)?.map(|text| parse_env_file(&path, &text, warnings)).unwrap_or_default();
        Ok(Self { config_directory, state_directory, file_variables: from_file })
    }

    /// Returns a variable that is not a setting, such as a token.
    pub fn get_variable(&self, name: &str) -> Option<String> {
        get_process_variable(name).or_else(|| self.get_file_variable(name))
    }

    fn get_file_variable(&self, name: &str) -> Option<String> {
        self.file_variables.get(name).and_then(|value| trim_non_empty(value))
    }

    /// Returns one layer per set variable, so that an error can name it. Process variables override `.env`.
    pub(super) fn build_layers(&self) -> Result<Vec<Layer>, ConfigError> {
        let file = self.config_directory.join(".env");
        let mut variables = Vec::new();
        for &(name, key) in VARIABLES {
            if let Some(text) = get_process_variable(name) {
                variables.push((true, name.to_owned(), key, text));
            } else if let Some(text) = self.get_file_variable(name) {
                variables.push((false, format!("{name} in {}", file.display()), key, text));
            }
        }
        // `KAIRO_MODEL` overrides a provider's model variable from the same source.
        variables.sort_by_key(|(is_from_process, _, key, _)| (*is_from_process, *key == "model"));
        variables.into_iter().map(|(_, origin, key, text)| build_layer(origin, key, text)).collect()
    }
}

fn build_layer(origin: String, key: &str, text: String) -> Result<Layer, ConfigError> {
    let value = match (key, text.to_lowercase().as_str()) {
        ("mock", "1" | "true" | "yes" | "on") => Value::Bool(true),
        ("mock", "0" | "false" | "no" | "off") => Value::Bool(false),
        ("mock", _) => return Err(ConfigError(format!("{origin} is {text:?}; set it to true or false"))),
        ("provider", lowercase) => lowercase.into(),
        _ => text.into(),
    };
    Ok(Layer::new(origin, key.rsplit('.').fold(value, |inner, name| json!({ name: inner }))))
}

fn get_process_variable(name: &str) -> Option<String> {
    trim_non_empty(&std::env::var(name).ok()?)
}

fn trim_non_empty(value: &str) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A warning gives only the line number of an invalid line, since the line may contain an API key.
fn parse_env_file(path: &Path, text: &str, warnings: &mut Vec<String>) -> HashMap<String, String> {
    let mut variables = HashMap::new();
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // The parser joins a line that ends in a space to the next.
    let trimmed: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
    for entry in dotenvy::from_read_iter(trimmed.as_bytes()) {
        match entry {
            Ok((name, value)) => drop(variables.insert(name, value)),
            Err(dotenvy::Error::LineParse(part, _)) => {
                let part = part.lines().next().unwrap_or_default();
                let line = text.lines().position(|line| line.contains(part)).unwrap_or(0) + 1;
                let file_name = path.display();
                warnings.push(format!("{file_name}:{line}: skipped; write NAME=value, or NAME=\"a value\""));
            }
            Err(error) => warnings.push(format!("{}: {error}", path.display())),
        }
    }
    variables
}

/// Returns the config directory and the state directory.
fn resolve_directories() -> Result<(PathBuf, PathBuf), ConfigError> {
    if let Some(home) = std::env::var_os("KAIRO_HOME").filter(|home| !home.is_empty()) {
        let home = PathBuf::from(home);
        // An editor's settings do not expand `~`.
        let expanded = home.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let home = std::path::absolute(expanded.unwrap_or(home))
            .map_err(|error| ConfigError(format!("KAIRO_HOME: {error}; set it to an absolute path")))?;
        return Ok((home.clone(), home));
    }
    let user = etcetera::choose_base_strategy()
        .map_err(|_| ConfigError("cannot find your home directory; set KAIRO_HOME to a directory for Kairo".into()))?;
    let state = user.state_dir().unwrap_or_else(|| user.cache_dir());
    Ok((user.config_dir().join("kairo"), state.join("kairo")))
}
