//! `run_terminal_command`, which also reads and stops the jobs that it left in the background.

use std::sync::Arc;
use std::time::Duration;

use kairo_protocol::Effect;
use kairo_protocol::message::ToolSpec;
use serde_json::{Value, json};

use crate::tool_context::{CommandSpec, ToolContext};
use crate::tools::{Tool, ToolOutput, create_tool};
use crate::worker::TERMINAL_TOOL;

const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

pub(super) fn create_terminal_tool() -> Arc<dyn Tool> {
    let shell = if cfg!(windows) { "PowerShell" } else { "shell" };
    let spec = ToolSpec {
        name: TERMINAL_TOOL.into(),
        description: format!("Run a {shell} command in the project root."),
        parameters: json!({
            "type": "object",
            "properties": {
                "command": {"type": "string"},
                "timeout": {"type": "integer", "description": "seconds"},
                "background": {"type": "boolean"},
            },
            "required": ["command"],
        }),
    };
    create_tool(spec, Effect::Execute, |context, arguments| Box::pin(run_terminal_command(context, arguments)))
}

async fn run_terminal_command(context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
    let line = arguments["command"].as_str().unwrap_or_default();
    let seconds = arguments["timeout"].as_u64().filter(|seconds| *seconds > 0);
    let timeout = seconds.map(|seconds| Duration::from_secs(seconds).min(MAX_TIMEOUT));
    match parse_job_command(line) {
        Some(("output", job)) => Ok(context.read_job_output(job, timeout.unwrap_or_default()).await?.into()),
        Some(("stop", job)) => Ok(ToolOutput { failed: false, ..context.stop_job(job).await?.into() }),
        _ => {
            let command = CommandSpec::shell(line)
                .timeout(timeout.unwrap_or(CommandSpec::DEFAULT_TIMEOUT))
                .background(arguments["background"] == true);
            Ok(context.run_command(command).await?.into())
        }
    }
}

/// Parses the verb and job number of a line such as `job stop 1`.
fn parse_job_command(line: &str) -> Option<(&str, u32)> {
    let (verb, number) = line.trim().strip_prefix("job ")?.split_once(' ')?;
    Some((verb, number.trim().parse().ok()?))
}
