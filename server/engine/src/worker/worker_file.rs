//! Parses a worker from Markdown: settings in the front matter, instructions in the body.

use std::num::NonZeroU32;

use kairo_protocol::FINISH;
use kairo_text::front_matter::Document;

use super::Worker;

const KEYS: [&str; 6] = ["name", "description", "tools", "model", "read_only", "max_steps"];

impl Worker {
    /// `name` is the file stem, used unless the front matter sets `name`. `Err` describes the required fix.
    pub fn from_markdown(name: &str, text: &str) -> Result<Self, String> {
        let document = Document::parse(text).map_err(|error| error.to_string())?;
        // Reject unknown keys, so that a misspelt restriction is not silently ignored.
        if let Some(key) = document.keys().find(|key| !KEYS.contains(key)) {
            return Err(format!("`{key}` is not one of {}", KEYS.join(", ")));
        }
        let name = document.get_text("name").unwrap_or_else(|| name.to_owned()).replace(' ', "_");
        if name == FINISH || name.contains(|character: char| !character.is_alphanumeric() && !"_-.".contains(character))
        {
            return Err(format!("a worker cannot be named {name:?}"));
        }
        let replaced = Self::list_built_in().into_iter().find(|worker| worker.name == name);
        let description = document.get_text("description").or_else(|| Some(replaced.as_ref()?.description.clone()));
        let read_only = match document.get_text("read_only").map(|text| text.to_lowercase()).as_deref() {
            None => replaced.is_some_and(|worker| worker.read_only),
            Some("true" | "yes") => true,
            Some("false" | "no") => false,
            Some(_) => return Err("`read_only` must be true or false".to_owned()),
        };
        let max_steps = document.get_text("max_steps").map(|text| text.parse().map(NonZeroU32::get)).transpose();
        if document.body.is_empty() {
            return Err("it has no instructions below its front matter".to_owned());
        }
        Ok(Self {
            name,
            description: description.ok_or("its front matter needs a `description`, by which tasks are routed")?,
            tools: document.get_list("tools").map_err(|error| error.to_string())?,
            read_only,
            model: document.get_text("model").filter(|model| model != "inherit"),
            max_steps: max_steps.map_err(|_| "`max_steps` must be a whole number, 1 or more")?,
            instructions: document.body,
        })
    }
}
