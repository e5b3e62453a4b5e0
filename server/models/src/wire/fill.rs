//! Fill-in-the-middle requests, which use a different route on each server.

use serde_json::{Value, json};

use super::accumulator::TokenCounts;
use super::{EncodedRequest, FrameDecoder, Framing, ReplyAccumulator, chat_reply, get_count, ollama};
use crate::model::{FillInMiddleRequest, ModelErrorKind, SamplingOptions, StopReason};
use crate::model_info::{Dialect, ModelInfo, ServerKind};
use crate::server::failure::{Failure, Retry};

pub fn encode_request(
    info: &ModelInfo,
    fill: &FillInMiddleRequest,
    options: &SamplingOptions,
) -> Result<EncodedRequest, Failure> {
    let mut body = json!({
        "model": info.name,
        "stream": true,
        "temperature": options.temperature,
        "stop": options.stop,
    });
    let (route, decoder): (_, FrameDecoder) = match info.dialect {
        Dialect::Ollama { num_ctx } => {
            let mut encoded = ollama::build_base_request("api/generate", info, num_ctx, options);
            encoded.body["prompt"] = json!(fill.prefix);
            // With an empty suffix, Ollama would treat the code as a chat message.
            encoded.body["suffix"] = json!(if fill.suffix.is_empty() { "\n" } else { &fill.suffix });
            return Ok(encoded);
        }
        Dialect::Chat(ServerKind::LlamaCpp) => {
            body["input_prefix"] = json!(fill.prefix);
            body["input_suffix"] = json!(fill.suffix);
            body["n_predict"] = json!(options.max_tokens);
            ("../infill", decode_infill_frame)
        }
        Dialect::Chat(_) | Dialect::Responses => {
            body["prompt"] = json!(fill.prefix);
            body["suffix"] = json!(fill.suffix);
            body["max_tokens"] = json!(options.max_tokens);
            ("completions", chat_reply::decode_frame)
        }
        Dialect::Anthropic { .. } => {
            let message = format!("{} cannot fill in the middle; name another in roles.completion", info.name);
            return Err(Failure::new(ModelErrorKind::Settings, message, Retry::Never));
        }
    };
    Ok(EncodedRequest::new(route, body, Framing::Events, "", decoder))
}

fn decode_infill_frame(frame: &Value, accumulator: &mut ReplyAccumulator) -> Result<(), Value> {
    accumulator.push_text(&frame["content"]);
    if frame["stop"] == true {
        accumulator.stop = (frame["stop_type"] == "limit").then_some(StopReason::Length);
        accumulator.tokens = Some(TokenCounts {
            input: get_count(&frame["tokens_evaluated"]).unwrap_or_default(),
            output: get_count(&frame["tokens_predicted"]).unwrap_or_default(),
            ..TokenCounts::default()
        });
        accumulator.close();
    }
    Ok(())
}
