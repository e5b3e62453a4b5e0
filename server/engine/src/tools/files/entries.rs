//! `move_file` and `delete_file`, which also take directories.

use serde_json::Value;

use crate::tool_context::ToolContext;
use crate::tools::ToolOutput;

pub(super) async fn move_file(context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
    let [path, new_path] = ["path", "new_path"].map(|name| arguments[name].as_str().unwrap_or_default());
    context.move_or_delete(path, Some(new_path)).await?;
    Ok(ToolOutput::success(format!("Moved {path} to {new_path}."), format!("moved to {new_path}")))
}

pub(super) async fn delete_file(context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
    let path = arguments["path"].as_str().unwrap_or_default();
    context.move_or_delete(path, None).await?;
    Ok(ToolOutput::success(format!("Deleted {path}."), "deleted"))
}
