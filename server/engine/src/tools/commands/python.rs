//! `execute_python_code`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kairo_protocol::Effect;
use kairo_protocol::message::ToolSpec;
use serde_json::json;

use crate::tool_context::CommandSpec;
use crate::tools::{Tool, create_tool};

/// Searches `PATH` for an interpreter without starting a process. Returns `None` if there is none.
pub(super) fn create_python_tool() -> Option<Arc<dyn Tool>> {
    let names = if cfg!(windows) { ["py", "python"] } else { ["python3", "python"] };
    let system_interpreter = names.into_iter().find_map(|name| which::which(name).ok())?;
    let spec = ToolSpec {
        name: "execute_python_code".into(),
        description: "Run Python code.".into(),
        parameters: json!({"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}),
    };
    Some(create_tool(spec, Effect::Execute, move |context, arguments| {
        let interpreter =
            find_project_interpreter(context.workspace().root()).unwrap_or_else(|| system_interpreter.clone());
        let command = CommandSpec::python(interpreter, arguments["code"].as_str().unwrap_or_default());
        Box::pin(async move { Ok(context.run_command(command).await?.into()) })
    }))
}

/// The project's virtual environment has its dependencies.
fn find_project_interpreter(root: &Path) -> Option<PathBuf> {
    let relative_path = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
    [".venv", "venv"].into_iter().map(|directory| root.join(directory).join(relative_path)).find(|path| path.is_file())
}
