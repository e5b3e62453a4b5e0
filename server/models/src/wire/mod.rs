//! The wire formats. Each encodes a request as a JSON body, and decodes reply frames into a [`ReplyAccumulator`].
//!
//! Frames are parsed as untyped JSON, because servers deviate from every format: a field that is null or of an
//! unexpected type is treated as absent.

mod accumulator;
mod anthropic;
mod calls;
mod chat;
mod chat_reply;
mod embeddings;
mod fill;
mod framing;
mod history;
mod ollama;
mod profile;
pub mod request_fallback;
mod responses;
mod schema;
pub mod simplification;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use accumulator::ReplyAccumulator;
pub use embeddings::embed_texts;
pub use framing::{Frame, Framing, has_content_type, read_frames};
use kairo_protocol::message::{Image, Message, ToolSpec};
use serde_json::{Map, Value, json};

use self::simplification::SimplifiedContent;
use crate::json::{get_count, get_items, get_text};
use crate::model::Request;
use crate::model_info::{Dialect, ModelInfo};
use crate::server::failure::Failure;

/// An encoded request, and the decoder for its reply.
pub struct EncodedRequest {
    pub route: &'static str,
    pub body: Value,
    pub framing: Framing,
    /// The key for opaque fields, so that they are sent back only to the kind of server that produced them.
    pub provider_key: &'static str,
    /// What the user should know of the content that the body leaves out.
    pub warnings: Vec<String>,
    decoder: FrameDecoder,
}

impl EncodedRequest {
    fn new(
        route: &'static str,
        body: Value,
        framing: Framing,
        provider_key: &'static str,
        decoder: FrameDecoder,
    ) -> Self {
        Self { route, body, framing, provider_key, warnings: Vec::new(), decoder }
    }
}

/// The `Err` value is the server's error object.
type FrameDecoder = fn(&Value, &mut ReplyAccumulator) -> Result<(), Value>;

fn encode_request(
    info: &ModelInfo,
    request: &Request,
    simplified: &SimplifiedContent,
) -> Result<EncodedRequest, Failure> {
    let mut encoded = match &request.fill {
        Some(fill) => fill::encode_request(info, fill, &request.options)?,
        None => {
            let (mut info, mut adapted) = (info.clone(), request.clone());
            simplified.apply(&mut info, &mut adapted);
            adapt_request(&info, &mut adapted);
            EncodedRequest { warnings: list_omissions(&info, request, &adapted), ..encode_chat(&info, &adapted) }
        }
    };
    encoded.body = remove_empty_fields(encoded.body);
    Ok(encoded)
}

fn adapt_request(info: &ModelInfo, request: &mut Request) {
    profile::apply_default_options(info, &mut request.options);
    request.messages = history::shape_history(info, std::mem::take(&mut request.messages));
    for tool in Arc::make_mut(&mut request.tools) {
        tool.parameters = schema::adapt_parameters(info.dialect, &tool.parameters);
    }
    request.schema.iter_mut().for_each(|reply_schema| schema::adapt_patterns(info.dialect, reply_schema));
}

fn list_omissions(info: &ModelInfo, original: &Request, adapted: &Request) -> Vec<String> {
    let tools = original.tools.iter().zip(adapted.tools.iter());
    let names: Vec<_> = tools.filter(|(before, after)| before != after).map(|(tool, _)| tool.name.as_str()).collect();
    let count_images = |request: &Request| request.messages.iter().map(|message| message.images.len()).sum::<usize>();
    let mut warnings = Vec::new();
    if !names.is_empty() {
        warnings.push(format!(
            "The model server does not take the full schema of {}, so it gets a simpler one.",
            names.join(", ")
        ));
    }
    if count_images(adapted) < count_images(original) {
        warnings.push(format!("{} does not take an image in this thread, so the image is left out.", info.name));
    }
    warnings
}

fn encode_chat(info: &ModelInfo, request: &Request) -> EncodedRequest {
    let mut encoded = match info.dialect {
        Dialect::Ollama { num_ctx } => ollama::encode_request(info, num_ctx, request),
        Dialect::Chat(server_kind) => chat::encode_request(info, server_kind, request),
        Dialect::Responses => responses::encode_request(info, request),
        Dialect::Anthropic { max_tokens, thinks_adaptively, no_thinking_type } => {
            anthropic::encode_request(info, max_tokens, (thinks_adaptively, no_thinking_type), request)
        }
    };
    profile::add_sampling_fields(info, request, &mut encoded.body);
    encoded
}

pub fn decode_frame(encoded: &EncodedRequest, frame: &Value, accumulator: &mut ReplyAccumulator) -> Result<(), Value> {
    let error = &frame["error"];
    if error.is_object() || get_text(error).is_some() || frame["type"] == "error" || frame["object"] == "error" {
        return Err(frame.clone());
    }
    (encoded.decoder)(frame, accumulator)
}

/// Removes top-level null fields and empty arrays, which strict servers reject.
fn remove_empty_fields(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    }
    object
}

/// Returns the provider metadata stored in `opaque` under `provider_key`.
fn get_provider_metadata<'a>(opaque: &'a Option<Value>, provider_key: &str) -> &'a Value {
    opaque.as_ref().map_or(&Value::Null, |opaque| &opaque[provider_key])
}

/// Servers reject the whole request if the arguments of an earlier call are not an object.
fn parse_arguments(arguments: &str) -> Value {
    Value::Object(serde_json::from_str::<Map<String, Value>>(arguments).unwrap_or_default())
}

/// Like [`parse_arguments`], but preserves the original text, which is in the server's prompt cache.
fn sanitize_arguments(arguments: &str) -> &str {
    let is_object =
        arguments.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok();
    if is_object { arguments } else { "{}" }
}

fn get_tool_call_id(message: &Message) -> &str {
    message.answers.as_ref().map_or("", |call| &call.id)
}

fn format_data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

fn encode_tools(tools: &[ToolSpec]) -> Value {
    tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect()
}

/// Returns the tools to send to a local server, which renders them at the start of the prompt: omitting them when
/// `request.schema` is set would invalidate the cached prefix. They are omitted if the schema itself describes calls,
/// because the server would parse the reply as a native call and drop the rest of it.
fn select_cache_preserving_tools<'a>(info: &ModelInfo, request: &'a Request) -> &'a [ToolSpec] {
    let Some(schema) = &request.schema else { return &request.tools };
    let schema = schema.to_string();
    let describes_calls = request.tools.iter().any(|tool| schema.contains(&format!("\"{}\"", tool.name)));
    if info.capabilities.tools && !describes_calls { &request.tools } else { &[] }
}
