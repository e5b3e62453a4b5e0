//! Asks a model for one tool call, since a server's metadata does not show that calls work.

use std::sync::Arc;

use kairo_models::model::{Model, ModelError, Reply, Request, SamplingOptions};
use kairo_models::tool_call_parser::{ToolCallParserContext, parse_reply_stream};
use kairo_protocol::message::{Message, ToolSpec};
use serde_json::json;

const TOOL_NAME: &str = "read_file";
/// Leaves room for a model that cannot turn its thinking off.
const REPLY_TOKENS: u32 = 400;

/// Returns whether the model called the tool. The call is not run.
pub async fn request_test_call(model: &dyn Model) -> Result<bool, ModelError> {
    let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let tools: Arc<[_]> =
        Arc::new([ToolSpec { name: TOOL_NAME.into(), description: "Read a file".into(), parameters }]);
    let request = Request {
        messages: vec![Arc::new(Message::user(format!("Call {TOOL_NAME} to read README.md.")))],
        tools: tools.clone(),
        options: SamplingOptions {
            max_tokens: Some(REPLY_TOKENS),
            thinking: Some(false),
            ..SamplingOptions::default()
        },
        ..Request::default()
    };
    let context = ToolCallParserContext { tools, messages: Vec::new() };
    let reply = Reply::collect(parse_reply_stream(model.stream(request), context)).await?;
    Ok(reply.message.tool_calls.iter().any(|call| call.name == TOOL_NAME && call.arguments.contains("README.md")))
}
