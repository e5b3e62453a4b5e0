//! Translates the argument names that models learned from other agents.

use kairo_protocol::message::ToolSpec;
use serde_json::{Map, Value};

/// Each argument name, with its aliases.
const ARGUMENT_ALIASES: &[(&str, &[&str])] = &[
    ("path", &["filepath", "file_path", "filePath", "file", "filename", "directory", "dir"]),
    ("new_path", &["to", "destination", "newPath"]),
    ("old_text", &["target", "old_string", "oldString", "oldText", "old_str"]),
    ("new_text", &["replacement", "new_string", "newString", "newText", "new_str"]),
    ("replace_all", &["replaceAll"]),
    ("content", &["contents", "file_text"]),
    ("command", &["cmd"]),
    ("query", &["pattern"]),
    ("start_line", &["offset", "startLine", "line_start"]),
    ("end_line", &["endLine", "line_end"]),
    ("max_depth", &["depth"]),
    ("background", &["run_in_background", "is_background"]),
];
const DIRECTORY_ALIASES: [&str; 3] = ["cwd", "workdir", "working_directory"];

/// An alias that cannot be translated stays in `arguments`.
pub(super) fn translate_aliases(spec: &ToolSpec, arguments: &mut Map<String, Value>) {
    let has_property = |name: &str| spec.parameters["properties"].get(name).is_some();
    for (name, aliases) in ARGUMENT_ALIASES.iter().filter(|(name, _)| has_property(name)) {
        for alias in aliases.iter().filter(|alias| !has_property(alias)) {
            if arguments.get(*name).is_none_or(|value| value.is_null() || Some(value) == arguments.get(*alias))
                && let Some(value) = arguments.shift_remove(*alias)
            {
                arguments.insert((*name).to_owned(), value);
            }
        }
    }
    match spec.name.as_str() {
        "read_file" => translate_line_limit(arguments),
        "run_terminal_command" => translate_working_directory(arguments),
        _ => None,
    };
}

fn translate_line_limit(arguments: &mut Map<String, Value>) -> Option<()> {
    let get_number =
        |name| arguments.get(name).and_then(|value| value.as_u64().or_else(|| value.as_str()?.parse().ok()));
    let line_count = get_number("limit").filter(|_| get_number("end_line").is_none())?;
    let end_line = (get_number("start_line").unwrap_or(1).max(1) - 1).saturating_add(line_count);
    arguments.insert("end_line".to_owned(), end_line.into());
    arguments.shift_remove("limit").map(drop)
}

/// The directory becomes a part of the command, so that the policy and the user see it.
fn translate_working_directory(arguments: &mut Map<String, Value>) -> Option<()> {
    let alias = DIRECTORY_ALIASES.into_iter().find(|alias| arguments.contains_key(*alias))?;
    let (directory, command) = (arguments[alias].as_str()?, arguments.get("command")?.as_str()?);
    arguments["command"] = match directory {
        "" | "." => command.to_owned(),
        _ if cfg!(windows) => {
            format!("Set-Location -LiteralPath '{}' -ErrorAction Stop; {command}", directory.replace('\'', "''"))
        }
        _ => format!("cd {} || exit; {command}", shlex::try_quote(directory).ok()?),
    }
    .into();
    arguments.shift_remove(alias).map(drop)
}
