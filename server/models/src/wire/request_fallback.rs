//! Servers reject different optional request fields, and this changes between releases. So there is no support table: a
//! field that a validation error names is removed, and the request is sent again.

use std::collections::BTreeSet;
use std::sync::Arc;

use kairo_protocol::message::{Message, Role};

use super::EncodedRequest;
use super::simplification::SimplifiedContent;
use crate::model::Request;
use crate::model_info::ModelInfo;
use crate::server::failure::Failure;

/// Optional top-level fields, each with the substrings that identify it in an error message.
const OPTIONAL_FIELDS: [(&str, &[&str]); 21] = [
    ("top_p", &["top_p"]),
    ("top_k", &["top_k"]),
    ("reasoning_budget_tokens", &["reasoning_budget_tokens"]),
    ("min_p", &["min_p"]),
    ("presence_penalty", &["presence_penalty"]),
    ("frequency_penalty", &["frequency_penalty"]),
    ("repeat_penalty", &["repeat_penalty"]),
    ("repetition_penalty", &["repetition_penalty"]),
    ("stream_options", &["stream_options", "include_usage"]),
    ("temperature", &["temperature"]),
    ("max_tokens", &["max_completion_tokens"]),
    ("stop", &["'stop'", "`stop`"]),
    ("chat_template_kwargs", &["chat_template_kwargs"]),
    ("cache_control", &["cache_control"]),
    ("reasoning_effort", &["reasoning_effort", "reasoning effort"]),
    ("include", &["encrypted content is not supported", "'include'"]),
    ("reasoning", &["reasoning.", "'reasoning'", "reasoning summaries", "reasoning is mandatory"]),
    ("thinking", &["thinking.type", "adaptive thinking"]),
    ("response_format", &["response_format", "response format", "json_schema"]),
    ("output_config", &["output_config", "output format"]),
    ("text", &["text.format"]),
];
const SCHEMA_FIELDS: [&str; 3] = ["response_format", "output_config", "text"];

pub fn encode_request(
    info: &ModelInfo,
    request: &Request,
    rejected_fields: &BTreeSet<&str>,
    simplified: &SimplifiedContent,
) -> Result<EncodedRequest, Failure> {
    let mut encoded = match &request.schema {
        Some(schema) if SCHEMA_FIELDS.iter().any(|field| rejected_fields.contains(field)) => {
            let mut request = request.clone();
            let instruction = format!("Reply with nothing but JSON that fits this schema: {schema}");
            match request.messages.last_mut().filter(|last| last.role == Role::User) {
                Some(last) => Arc::make_mut(last).text.extend(["\n\n", &instruction]),
                None => request.messages.push(Arc::new(Message::user(instruction))),
            }
            super::encode_request(info, &request, simplified)?
        }
        _ => super::encode_request(info, request, simplified)?,
    };
    if let Some(fields) = encoded.body.as_object_mut() {
        if rejected_fields.contains("max_tokens")
            && let Some(limit) = fields.remove("max_tokens")
        {
            fields.insert("max_completion_tokens".to_owned(), limit);
        }
        fields.retain(|field, _| !rejected_fields.contains(field.as_str()));
    }
    Ok(encoded)
}

/// Returns the optional field of `encoded` that `validation_error` names.
pub fn find_rejected_field(validation_error: &str, encoded: &EncodedRequest) -> Option<&'static str> {
    let is_named = |patterns: &[&str]| patterns.iter().any(|pattern| validation_error.contains(pattern));
    let mut fields = OPTIONAL_FIELDS.iter().filter(|(field, _)| encoded.body.get(field).is_some());
    fields.find(|(_, patterns)| is_named(patterns)).map(|(field, _)| *field)
}
