//! The tools for files.

mod edit;
mod edit_error;
mod entries;
mod escaping;
mod list;
mod missing;
mod outline;
mod output;
mod read;
mod report;
mod search;
mod write;

use std::sync::Arc;

use kairo_protocol::Effect;
use kairo_protocol::message::ToolSpec;
use serde_json::{Map, Value, json};

pub(crate) use self::edit_error::format_edit_error;
use super::{Tool, create_tool};

pub(super) fn create_tools() -> Vec<Arc<dyn Tool>> {
    let path = ("path", "string");
    let read = build_spec("read_file", "Read a file", &[path, ("start_line?", "integer"), ("end_line?", "integer")]);
    let write = build_spec("write_file", "Create or overwrite a file", &[path, ("content", "string")]);
    let edit_parameters = [path, ("old_text", "string"), ("new_text", "string"), ("replace_all?", "boolean")];
    let edit = build_spec("edit_file", "Replace old_text, which must be unique in the file", &edit_parameters);
    let rename = build_spec("move_file", "Move", &[path, ("new_path", "string")]);
    let delete = build_spec("delete_file", "Delete", &[path]);
    let list = build_spec("list_directory", "List files", &[("path?", "string"), ("max_depth?", "integer")]);
    let search_parameters = [("query", "string"), ("regex?", "boolean"), ("path?", "string")];
    let search = build_spec("search_code", "Search the code", &search_parameters);
    vec![
        create_tool(read, Effect::Read, |context, arguments| Box::pin(read::read_file(context, arguments))),
        create_tool(write, Effect::Write, |context, arguments| Box::pin(write::write_file(context, arguments))),
        create_tool(edit, Effect::Write, |context, arguments| Box::pin(edit::edit_file(context, arguments))),
        create_tool(rename, Effect::Write, |context, arguments| Box::pin(entries::move_file(context, arguments))),
        create_tool(delete, Effect::Write, |context, arguments| Box::pin(entries::delete_file(context, arguments))),
        create_tool(list, Effect::Read, |context, arguments| Box::pin(list::list_directory(context, arguments))),
        create_tool(search, Effect::Read, |context, arguments| Box::pin(search::search_code(context, arguments))),
    ]
}

/// Each parameter is a name, with `?` if it is optional, and a JSON type.
fn build_spec(name: &str, description: &str, parameters: &[(&str, &str)]) -> ToolSpec {
    let property = |(name, kind): &(&str, &str)| (name.replace('?', ""), json!({ "type": kind }));
    let properties: Map<String, Value> = parameters.iter().map(property).collect();
    let required: Vec<_> = parameters.iter().map(|(name, _)| name).filter(|name| !name.ends_with('?')).collect();
    let mut parameters = json!({ "type": "object", "properties": properties });
    if !required.is_empty() {
        parameters["required"] = json!(required);
    }
    ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters }
}
