//! One source of settings, and how several combine so that an error still names its source and key.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::ConfigError;
use super::schema::Schema;
use crate::Settings;

pub(super) struct Layer {
    origin: String,
    pub values: Value,
    /// Whether it comes from a config file, whose keys may be misspelt.
    from_file: bool,
}

impl Layer {
    pub fn new(origin: impl Into<String>, values: Value) -> Self {
        Self { origin: origin.into(), values, from_file: false }
    }

    pub fn from_toml(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let origin = path.display().to_string();
        match toml::from_str(text) {
            Ok(values) => Ok(Self { origin, values, from_file: true }),
            // The parser's `Display` output quotes the line, which may contain an API key.
            Err(error) => {
                let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
                let line = before.matches('\n').count() + 1;
                let cause = error.message().replace('\n', ", ");
                Err(ConfigError(format!("{origin}:{line}: {cause}; correct that line, as in key = \"text\"")))
            }
        }
    }
}

pub(super) fn combine_layers(layers: &[Layer], warnings: &mut Vec<String>) -> Result<Settings, ConfigError> {
    let mut merged = Value::Object(Map::new());
    let mut settings = Settings::default();
    for layer in layers {
        if layer.from_file {
            let unknown = Schema::get().find_unknown_keys(&layer.values);
            warnings.extend(unknown.into_iter().map(|problem| format!("{}: {problem}", layer.origin)));
        }
        if merge_values(&mut merged, &layer.values) {
            settings = Settings::deserialize(&merged).map_err(|error| explain_error(layer, &merged, &error))?;
        }
    }
    // The top-level `model` overrides a provider's `model`, unless a later layer sets the provider's.
    let last_to_set =
        |pointer: &str| layers.iter().rposition(|layer| layer.values.pointer(pointer).is_some_and(Value::is_string));
    if last_to_set(&format!("/{}/model", settings.models.provider.name())) > last_to_set("/model") {
        settings.models.model = None;
    }
    Ok(settings)
}

/// Tables merge key by key, and any other value replaces. Returns whether anything was set.
pub(super) fn merge_values(base: &mut Value, overlay: &Value) -> bool {
    match (base, overlay) {
        (_, Value::Null) => false,
        (Value::Object(base), Value::Object(overlay)) => {
            let mut changed = false;
            for (key, value) in overlay.iter().filter(|(_, value)| !value.is_null()) {
                changed |= merge_values(base.entry(key).or_insert_with(|| json!({})), value);
            }
            changed
        }
        (base, overlay) => {
            *base = overlay.clone();
            true
        }
    }
}

/// Serde omits the path inside flattened groups, so find the smallest subtree that fails with the same error.
fn explain_error(layer: &Layer, merged: &Value, error: &serde_json::Error) -> ConfigError {
    let cause = error.to_string();
    let mut path: Vec<&str> = Vec::new();
    let mut value = merged;
    while let Some((key, child)) = value.as_object().into_iter().flatten().find(|(key, child)| {
        let subtree = path.iter().rfold(json!({ *key: child }), |inner, name| json!({ *name: inner }));
        let lacks_sibling = cause.starts_with("missing field") && !child.is_object() && !child.is_array();
        !lacks_sibling && Settings::deserialize(&subtree).is_err_and(|error| error.to_string() == cause)
    }) {
        path.push(key);
        value = child;
    }
    let (origin, key) = (&layer.origin, path.join("."));
    ConfigError(match Schema::get().suggest_correction(&path, value) {
        Some(fix) if key.ends_with("key") || value.is_object() => format!("{origin}: `{key}` must be {fix}"),
        Some(fix) => format!("{origin}: `{key}` cannot be {value}; set it to {fix}"),
        None => format!("{origin}: `{key}`: {cause}; see docs/configuration.md for what it takes"),
    })
}
