//! Layers defaults, the user's file, the project's file, the environment and flags into one [`Settings`].
//!
//! No key is listed here: what exists, and what each key takes, comes from this crate's types.

mod environment;
mod extensions;
mod files;
mod layer;
#[cfg(test)]
mod reference;
mod schema;

use std::path::Path;

use serde_json::Value;

pub use self::environment::Environment;
pub use self::files::{ConfigFile, ConfigFiles, ProjectFiles};
use self::layer::Layer;
use crate::Settings;

/// One line with the location, the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// Settings from a front end, which override all other layers.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// In the shape of `config.toml`. A null sets nothing.
    pub settings: Value,
    /// The name of their source in messages, such as "the editor's settings".
    pub origin: &'static str,
    /// The editor does not trust the project, so its config is skipped regardless of Kairo's stored trust.
    pub restricted: bool,
}

impl Overrides {
    /// Merges `settings` over the current ones.
    pub fn merge_settings(&mut self, settings: &Value) {
        layer::merge_values(&mut self.settings, settings);
    }
}

pub fn load_settings(
    files: &ConfigFiles,
    overrides: &Overrides,
    warnings: &mut Vec<String>,
) -> Result<Settings, ConfigError> {
    let mut layers = Vec::new();
    for (file, base_directory) in [
        (files.read_user_file("config.toml")?, files.environment.config_directory.as_path()),
        (files.read_project_file(".kairo/config.toml", warnings), files.root),
    ] {
        if let Some(ConfigFile { path, text }) = file {
            layers.push(extensions::resolve_relative_paths(Layer::from_toml(&path, &text)?, base_directory));
        }
    }
    layers.extend(files.environment.build_layers()?);
    layers.extend(extensions::from_variable()?);
    layers.push(Layer::new(overrides.origin, overrides.settings.clone()));
    layer::combine_layers(&layers, warnings)
}

/// `None` if there is no such file.
fn read_text(path: &Path) -> Result<Option<String>, ConfigError> {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(decode_text(&bytes))),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(ConfigError(format!("cannot read {}: {error}; fix or remove it", path.display()))),
    }
}

/// Returns the candidate with the smallest edit distance to `input`, if it is close enough to be a typo.
pub fn find_closest_match<'a>(input: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let input = input.to_lowercase();
    let max_distance = if input.chars().count() < 7 { 1 } else { 2 };
    let distances = candidates.into_iter().map(|name| (strsim::damerau_levenshtein(&input, name), name));
    distances.min().filter(|(distance, _)| *distance <= max_distance).map(|(_, name)| name)
}

/// A binary file becomes text that no parser accepts, so that it is reported like any invalid file.
fn decode_text(bytes: &[u8]) -> String {
    kairo_text::encoding::decode(bytes).map_or_else(|| "\0".to_owned(), |(text, _)| text)
}
