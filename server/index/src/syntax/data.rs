//! Checks the syntax of data files, each with the parser of its format.

use std::path::Path;

use serde::de::IgnoredAny;

use super::SyntaxError;

#[derive(Clone, Copy)]
pub(super) enum DataFormat {
    Json,
    /// JSON with comments and trailing commas.
    Jsonc,
    Toml,
    Yaml,
}

impl DataFormat {
    pub fn from_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let allows_comments =
            ["tsconfig", "jsconfig", "devcontainer", ".eslintrc"].iter().any(|start| name.starts_with(start))
                || path.parent().is_some_and(|parent| parent.ends_with(".vscode"));
        Some(match path.extension()?.to_str()? {
            "json" if allows_comments => Self::Jsonc,
            "jsonc" => Self::Jsonc,
            "json" | "ipynb" => Self::Json,
            "toml" => Self::Toml,
            "yaml" | "yml" => Self::Yaml,
            _ => return None,
        })
    }

    /// Returns the first error of `after`, unless `before` was in a dialect that cannot be checked.
    pub fn find_new_error(self, before: &str, after: &str) -> Option<SyntaxError> {
        let error = self.find_error(after)?;
        match self {
            _ if self.find_error(before).is_none() => Some(error),
            Self::Json => Self::Jsonc.find_new_error(before, after),
            _ => None,
        }
    }

    fn find_error(self, text: &str) -> Option<SyntaxError> {
        let strip_position = |message: String| message.split(" at line ").next().unwrap_or_default().to_owned();
        let (line_number, message) = match self {
            _ if text.trim().is_empty() => return None,
            Self::Json => serde_json::from_str::<IgnoredAny>(text)
                .err()
                .map(|error| (error.line(), strip_position(error.to_string())))?,
            Self::Jsonc => serde_json_lenient::from_str::<serde_json::Value>(text)
                .err()
                .map(|error| (error.line(), strip_position(error.to_string())))?,
            Self::Toml => {
                let error = text.parse::<toml::Table>().err()?;
                let offset = text.floor_char_boundary(error.span().unwrap_or_default().start);
                (text[..offset].matches('\n').count() + 1, error.message().to_owned())
            }
            Self::Yaml => {
                // Events are read without building the document, whose aliases can expand exponentially.
                let mut parser = yaml_rust2::parser::Parser::new_from_str(text);
                loop {
                    match parser.next_token() {
                        Ok((yaml_rust2::Event::StreamEnd, _)) => return None,
                        Ok(_) => {}
                        Err(error) => break (error.marker().line(), error.info().to_owned()),
                    }
                }
            }
        };
        Some(SyntaxError { line: line_number.clamp(1, text.lines().count()) - 1, message })
    }
}
