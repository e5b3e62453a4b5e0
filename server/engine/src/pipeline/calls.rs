//! The `execute_tool` stage: each call passes through the extensions to `ToolContext`.

use std::sync::Arc;

use futures::future::try_join_all;
use kairo_protocol::message::{Message, ToolCall};
use kairo_protocol::{Effect, Ending, EventKind};
use serde_json::Value;

use super::{Call, Next, Pipeline, Step};
use crate::id::generate_short_id;
use crate::tool_context::ToolContext;
use crate::tools::{Tool, ToolOutput};
use crate::{TurnError, prompts, tools};

impl Pipeline {
    /// Runs the reply's calls in order. Consecutive read-only calls run concurrently.
    pub(super) async fn execute_tools(&self, step: &mut Step<'_>) -> Result<(), TurnError> {
        let turn = &self.turn;
        let Step { worker, transcript, tools, reply, results, .. } = step;
        let is_read_only =
            |call: &ToolCall| tools::find_tool(tools, &call.name).is_ok_and(|tool| tool.effect() == Effect::Read);
        for batch in reply.message.tool_calls.chunk_by(|first, second| is_read_only(first) && is_read_only(second)) {
            if !is_read_only(&batch[0]) {
                // Save first, so that the call is on record if the process is killed during its side effects.
                turn.save()?;
            }
            let outputs = try_join_all(batch.iter().map(|call| async {
                let context = ToolContext::for_worker(turn.clone(), &call.id, worker, transcript.reads());
                self.execute_call(&context, tools, call).await
            }));
            for (call, output) in batch.iter().zip(outputs.await?) {
                let result = Arc::new(Message {
                    images: output.images,
                    ..Message::tool_result(call, output.text, output.failed)
                });
                transcript.push(result.clone());
                results.push(result);
            }
        }
        if turn.is_cancelled() { Err(TurnError::cancelled()) } else { Ok(()) }
    }

    /// Runs one tool for a client program, without a model request.
    pub(crate) async fn call_tool_directly(&self, name: String, arguments: Value) -> Result<Option<String>, TurnError> {
        let turn = &self.turn;
        let call = create_call(name, &arguments);
        let output = self.execute_call(&ToolContext::for_program(turn.clone(), &call.id), &self.tools, &call).await?;
        if turn.is_cancelled() {
            return Err(TurnError::cancelled());
        }
        if output.failed { Err(TurnError::new(Ending::Error, output.summary)) } else { Ok(None) }
    }

    /// Runs a tool as if the step's model had called it. The transcript gets neither the call nor its result.
    pub(crate) async fn call_tool_for_worker(
        &self,
        step: &Step<'_>,
        name: &str,
        arguments: Value,
    ) -> Result<ToolOutput, TurnError> {
        let turn = &self.turn;
        let call = create_call(name.to_owned(), &arguments);
        turn.save()?;
        let context = ToolContext::for_worker(turn.clone(), &call.id, step.worker, step.transcript.reads());
        let output = self.execute_call(&context, &self.tools, &call).await?;
        if turn.is_cancelled() { Err(TurnError::cancelled()) } else { Ok(output) }
    }

    async fn execute_call(
        &self,
        context: &ToolContext,
        available_tools: &[Arc<dyn Tool>],
        raw_call: &ToolCall,
    ) -> Result<ToolOutput, TurnError> {
        let turn = context.turn();
        if turn.is_cancelled() {
            return Ok(ToolOutput::failure(prompts::NOT_RUN));
        }
        let tool = tools::find_tool(available_tools, &raw_call.name);
        let call = tool.clone().and_then(|tool| {
            let arguments = tools::decode_arguments(tool.spec(), &raw_call.arguments)?;
            Ok(Call { id: raw_call.id.clone(), tool: tool.clone(), arguments })
        });
        turn.emit(EventKind::ToolStarted {
            call: raw_call.id.clone(),
            name: tool.as_ref().map_or(&raw_call.name, |tool| &tool.spec().name).clone(),
            subject: call.as_ref().map(|call| call.tool.get_subject(&call.arguments)).unwrap_or_default(),
            effect: tool.map_or(Effect::Read, |tool| tool.effect()),
            arguments: call.as_ref().map(|call| call.arguments.clone()).unwrap_or_default(),
        });
        let result = match call {
            Ok(call) => Next { context, extensions: &self.extensions }.run(call).await,
            Err(error) => Ok(ToolOutput::failure(error)),
        };
        let displayed_output = result.clone().unwrap_or_else(|error| ToolOutput::failure(error.message));
        turn.emit(displayed_output.to_finished_event(&raw_call.id));
        result
    }
}

fn create_call(name: String, arguments: &Value) -> ToolCall {
    ToolCall { id: format!("call_{}", generate_short_id()), name, arguments: arguments.to_string(), opaque: None }
}
