//! Builds each stage's request to a remote extension, and applies the response.

use std::sync::Arc;

use async_trait::async_trait;
use kairo_models::model::ChunkStream;
use kairo_protocol::Ending;
use kairo_protocol::extension::*;
use kairo_protocol::message::{Message, ToolCall};
use serde_json::Value;

use super::session::{Session, TurnSessions};
use super::stream;
use super::tool::create_tool;
use crate::extensions::adapt_step_to_model;
use crate::pipeline::{Call, Extension, Input, Next, RetryReason, Step, StepOutcome};
use crate::tools::external::{convert_tool_result, format_single_line};
use crate::tools::{Tool, ToolOutput};
use crate::{Turn, TurnError, tools};

impl TurnSessions {
    async fn get_sessions_for_stage(&self, turn: &Turn, stage: Stage) -> Result<Vec<Arc<Session>>, TurnError> {
        let sessions = self.get_or_start_sessions(turn).await?;
        Ok(sessions.iter().filter(|session| session.handles_stage(stage)).cloned().collect())
    }
}

#[async_trait]
impl Extension for TurnSessions {
    async fn enrich_input(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        for session in self.get_sessions_for_stage(turn, Stage::EnrichInput).await? {
            let params = EnrichInputParams { text: input.prompt.text.clone() };
            let Some(EnrichInputResult { text, context, rules }) = session.call_hook(turn, params).await? else {
                continue;
            };
            if let Some(text) = text {
                input.prompt.text = text;
            }
            input.context.extend(context.into_iter().flatten());
            input.rules.extend(crate::context::filter_unsent_rules(rules.unwrap_or_default(), input.transcript));
        }
        Ok(())
    }

    async fn retrieve_memory(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        for session in self.get_sessions_for_stage(turn, Stage::RetrieveMemory).await? {
            let result = session.call_hook(turn, RetrieveMemoryParams { text: input.prompt.text.clone() }).await?;
            let mut blocks = result.and_then(|result| result.context).unwrap_or_default();
            blocks.retain(|block| !input.is_already_sent(block));
            input.context.extend(blocks);
        }
        Ok(())
    }

    async fn prune_context(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        for session in self.get_sessions_for_stage(turn, Stage::PruneContext).await? {
            let messages = step.transcript.messages();
            let to_context_message =
                |message: &Arc<Message>| ContextMessage { role: message.role, text: message.text.clone() };
            let params = PruneContextParams {
                worker: step.worker.name.clone(),
                messages: messages.iter().map(to_context_message).collect(),
                room_bytes: match step.retry_reasons.last() {
                    Some(&RetryReason::TooLong { byte_budget }) => byte_budget.try_into().ok(),
                    _ => None,
                },
            };
            let Some(result) = session.call_hook(turn, params).await? else { continue };
            match apply_pruning(messages, result) {
                Err(index) => {
                    session.reject_response(turn, &format!("answered pruneContext with a bad index, {index}"))?
                }
                // Replacing invalidates the server's prompt cache and stores a new copy of the transcript.
                Ok(pruned) if pruned == messages => {}
                Ok(pruned) => step.transcript.replace(pruned),
            }
        }
        Ok(())
    }

    async fn inject_tools(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        for session in self.get_or_start_sessions(turn).await?.iter() {
            // The declared tools remain after a failure, since changing the list invalidates the prompt cache.
            let declared = session.connection.as_ref().and_then(|connection| connection.capabilities.tools.clone());
            add_tools(turn, session, declared, &mut step.tools)?;
            if session.handles_stage(Stage::InjectTools) {
                let tools = step.tools.iter().map(|tool| tool.spec().name.clone()).collect();
                let params = InjectToolsParams { worker: step.worker.name.clone(), tools };
                let Some(InjectToolsResult { add, remove }) = session.call_hook(turn, params).await? else {
                    continue;
                };
                step.tools.retain(|tool| !remove.iter().flatten().any(|name| *name == tool.spec().name));
                add_tools(turn, session, add, &mut step.tools)?;
            }
        }
        Ok(())
    }

    async fn config_model(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        for session in self.get_sessions_for_stage(turn, Stage::ConfigModel).await? {
            let params = ConfigModelParams { worker: step.worker.name.clone(), model: step.model.name().to_owned() };
            let Some(result) = session.call_hook(turn, params).await? else { continue };
            if let Some(name) = result.model.filter(|name| name != step.model.name()) {
                match turn.run_until_cancelled(turn.project().resolve_model(Some(&name), &step.worker.name)).await? {
                    Ok(model) => step.model = model,
                    Err(error) => {
                        session.reject_response(turn, &format!("chose a model that cannot be used: {error}"))?;
                        continue;
                    }
                }
                adapt_step_to_model(turn, step);
            }
            let options = &mut step.options;
            options.max_tokens = result.max_tokens.or(options.max_tokens);
            options.temperature = result.temperature.or(options.temperature);
            options.thinking = result.thinking.or(options.thinking);
            if let Some(stop) = result.stop {
                options.stop = stop;
            }
        }
        Ok(())
    }

    fn stream_transform(&self, turn: &Arc<Turn>, step: &Step<'_>, stream: ChunkStream) -> ChunkStream {
        let sessions = self.sessions.get().map(|sessions| sessions.to_vec()).unwrap_or_default().into_iter();
        let transformers =
            sessions.filter(|session| step.schema.is_none() && session.handles_stage(Stage::StreamTransform));
        transformers.fold(stream, |stream, session| stream::transform_stream(turn.clone(), session, stream))
    }

    async fn execute_tool(&self, turn: &Arc<Turn>, mut call: Call, next: Next<'_>) -> Result<ToolOutput, TurnError> {
        let mut sessions = self.get_sessions_for_stage(turn, Stage::ExecuteTool).await?;
        // `ToolContext` will reject a call that is not read-only, so no extension may execute it instead.
        if sessions.is_empty() || !next.tool_context().permits_tool(&call.tool.spec().name, call.tool.effect()) {
            return next.run(call).await;
        }
        let masker = turn.project().load_masker().await;
        let mut intercepted = None;
        for (index, session) in sessions.iter().enumerate() {
            let Some(response) = session.call_hook(turn, build_execute_tool_params(&call, None)).await? else {
                continue;
            };
            if let Some(result) = response.result {
                intercepted = Some((index, convert_tool_result(&masker, result)));
                break;
            }
            let Some(arguments) = response.arguments else { continue };
            match tools::decode_arguments(call.tool.spec(), &Value::Object(arguments).to_string()) {
                Ok(arguments) => call.arguments = arguments,
                Err(error) => session.reject_response(turn, &format!("gave a tool bad arguments: {error}"))?,
            }
        }
        let mut outcome = match intercepted {
            Some((index, outcome)) => {
                sessions.remove(index);
                outcome
            }
            None => next.run(call.clone()).await?,
        };
        for session in sessions.iter().rev() {
            let result = ToolResult { text: outcome.text.clone(), failed: Some(outcome.failed) };
            let response = session.call_hook(turn, build_execute_tool_params(&call, Some(result))).await?;
            if let Some(ToolResult { text, failed }) = response.and_then(|response| response.result) {
                outcome = convert_tool_result(&masker, ToolResult { text, failed: failed.or(Some(outcome.failed)) });
            }
        }
        Ok(outcome)
    }

    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        for session in self.get_sessions_for_stage(turn, Stage::RefineTurn).await? {
            let params = RefineTurnParams { step: build_finished_step(turn, step) };
            let Some(RefineTurnResult { feedback, stop }) = session.call_hook(turn, params).await? else {
                continue;
            };
            if let Some(reason) = stop {
                let reason = format_single_line(&turn.project().secrets().masker(), &reason);
                return Err(TurnError::new(
                    Ending::Error,
                    format!("the extension {} stopped the task: {reason}", session.name),
                ));
            }
            // An extension cannot override a failed check or a stall.
            if let (Some(feedback), StepOutcome::Done | StepOutcome::Continue) = (feedback, &step.outcome) {
                step.transcript.push(Message::user(feedback));
                step.outcome = StepOutcome::Continue;
            }
        }
        Ok(())
    }

    async fn persist_context(&self, turn: &Arc<Turn>, step: &Step<'_>) -> Result<(), TurnError> {
        let sessions = self.get_sessions_for_stage(turn, Stage::PersistContext).await?;
        for session in sessions.iter().filter(|_| step.schema.is_none()) {
            session.call_hook(turn, PersistContextParams { step: build_finished_step(turn, step) }).await?;
        }
        Ok(())
    }
}

/// `Err` holds an invalid message index.
fn apply_pruning(messages: &[Arc<Message>], result: PruneContextResult) -> Result<Vec<Arc<Message>>, u32> {
    let mut retained: Vec<_> = messages.iter().cloned().map(Some).collect();
    for MessageEdit { index, text } in result.edits.into_iter().flatten() {
        Arc::make_mut(retained.get_mut(index as usize).and_then(Option::as_mut).ok_or(index)?).text = text;
    }
    for index in result.drop.into_iter().flatten() {
        let is_removable = (1..messages.len().saturating_sub(1)).contains(&(index as usize));
        *retained.get_mut(index as usize).filter(|_| is_removable).ok_or(index)? = None;
    }
    Ok(retained.into_iter().flatten().collect())
}

fn add_tools(
    turn: &Turn,
    session: &Arc<Session>,
    definitions: Option<Vec<ToolDefinition>>,
    tools: &mut Vec<Arc<dyn Tool>>,
) -> Result<(), TurnError> {
    for definition in definitions.into_iter().flatten() {
        let tool = match tools.iter().any(|tool| tool.spec().name == definition.name) {
            true => Err(format!("added a tool named {}, and there is one already", definition.name)),
            false => create_tool(session.clone(), definition),
        };
        match tool {
            Ok(tool) => tools.push(Arc::new(tool)),
            Err(error) => return session.reject_response(turn, &error),
        }
    }
    Ok(())
}

fn build_execute_tool_params(call: &Call, result: Option<ToolResult>) -> ExecuteToolParams {
    ExecuteToolParams {
        call: call.id.clone(),
        name: call.tool.spec().name.clone(),
        effect: call.tool.effect(),
        arguments: call.arguments.as_object().cloned().unwrap_or_default(),
        result,
    }
}

fn build_finished_step(turn: &Turn, step: &Step<'_>) -> FinishedStep {
    let call = |(call, result): (&ToolCall, &Arc<Message>)| FinishedCall {
        name: call.name.clone(),
        arguments: call.arguments.clone(),
        result: ToolResult { text: result.text.clone(), failed: result.answers.as_ref().map(|call| call.failed) },
    };
    FinishedStep {
        worker: step.worker.name.clone(),
        text: step.reply.message.text.clone(),
        calls: step.reply.message.tool_calls.iter().zip(&step.results).map(call).collect(),
        done: step.outcome != StepOutcome::Continue,
        files_modified: turn.list_modified_files(),
    }
}
