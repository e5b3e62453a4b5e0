//! Editor commands that make a single model request with no tools and no thread. None writes a file.

mod commit;
mod completion;
mod fit;
mod masked;
mod region;
mod rewrite;
mod task;

use std::sync::Arc;

use anyhow::bail;
use kairo_models::model::{Model, Reply, Request, StopReason};
use kairo_models::token_estimator::TokenEstimator;
use kairo_models::tool_call_parser::{ToolCallParserContext, parse_reply_stream};
use kairo_protocol::message::Message;
pub use kairo_text::fence::wrap_in_fence;

pub use self::commit::generate_commit_message;
pub use self::completion::{COMPLETION_ROLE, complete_code};
pub use self::region::find_target_range;
pub use self::rewrite::{DocumentRange, Rewrite, rewrite_range};
pub use self::task::{EditorTask, build_task_prompt};

/// The role of the model that runs tasks.
pub const CODER_ROLE: &str = crate::worker::CODER;

/// Used if the server does not report its context window.
const DEFAULT_CONTEXT_WINDOW: u32 = 32_768;

macro_rules! prompt {
    ($file:literal) => {
        include_str!(concat!("prompts/", $file, ".md")).trim_ascii_end()
    };
}
use prompt;

/// Returns the maximum combined size of a request and its reply, in bytes.
fn get_context_byte_budget(model: &dyn Model) -> usize {
    TokenEstimator::default().estimate_bytes(model.capabilities().window.unwrap_or(DEFAULT_CONTEXT_WINDOW))
}

/// Returns the complete reply text, excluding thinking.
async fn request_reply(model: &dyn Model, system: &str, user_prompt: String) -> anyhow::Result<String> {
    let messages = vec![Arc::new(Message::system(system)), Arc::new(Message::user(user_prompt))];
    let stream = model.stream(Request { messages, ..Request::default() });
    let reply = Reply::collect(parse_reply_stream(stream, ToolCallParserContext::default())).await?;
    match reply.stop {
        StopReason::Finished => Ok(reply.message.text),
        StopReason::Length => bail!("the model's reply was cut off, so it was not used"),
        StopReason::Refused => bail!("the model refused to answer"),
    }
}
