//! Special handling of the `extensions` table: a base directory for each file's entries, and `KAIRO_EXTENSIONS`.

use std::path::Path;

use serde_json::{Value, json};

use super::{ConfigError, Layer};

const VARIABLE: &str = "KAIRO_EXTENSIONS";

/// Resolves relative paths against `base`, so that no project can supply the script that the user's config names.
pub(super) fn resolve_relative_paths(mut layer: Layer, base: &Path) -> Layer {
    let extensions = layer.values.get_mut("extensions").and_then(Value::as_object_mut);
    for extension in
        extensions.into_iter().flat_map(|extensions| extensions.values_mut()).filter_map(Value::as_object_mut)
    {
        let starts_process = ["command", "module"].iter().any(|key| extension.contains_key(*key));
        let directory = extension.get("folder").map_or(starts_process.then_some(""), Value::as_str);
        if let Some(directory) = directory.map(|directory| base.join(directory).display().to_string()) {
            extension.insert("folder".to_owned(), directory.into());
        }
    }
    layer
}

/// Reads `KAIRO_EXTENSIONS`, through which an application that starts Kairo adds extensions.
pub(super) fn from_variable() -> Result<Option<Layer>, ConfigError> {
    let Some(text) = std::env::var(VARIABLE).ok().filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    let extensions: Value =
        serde_json::from_str(&text).map_err(|error| ConfigError(format!("{VARIABLE} is not JSON: {error}")))?;
    Ok(Some(Layer::new(VARIABLE, json!({ "extensions": extensions }))))
}
