//! Estimates a prompt's token count without a tokenizer.
//!
//! It counts bytes, and calibrates each model's bytes per token from the usage in its replies.

use std::collections::HashMap;

use kairo_protocol::message::Message;
use parking_lot::Mutex;

use crate::model::{Model, Request};

/// Code needs more tokens than prose, so the initial estimate is conservative.
const INITIAL_BYTES_PER_TOKEN: f64 = 3.2;
const MAX_BYTES_PER_TOKEN: f64 = 4.0;
/// No tokenizer reaches this ratio, so a higher one means that the server counted only part of the prompt.
const IMPLAUSIBLE_BYTES_PER_TOKEN: f64 = 7.0;
/// What the chat template adds around a message, a call or a tool.
const FRAMING_BYTES: usize = 24;
const IMAGE_BYTES: usize = 4_000;

/// The estimator for each model. It is not persisted, since a server can restart with a larger context window.
#[derive(Default)]
pub struct TokenEstimators(Mutex<HashMap<String, TokenEstimator>>);

/// The default value is uncalibrated.
#[derive(Clone, Copy)]
pub struct TokenEstimator {
    bytes_per_token: f64,
    /// The token count at which the server rejected or truncated a prompt, regardless of its declared window.
    observed_tokens: Option<u32>,
}

impl TokenEstimators {
    pub fn get_estimator(&self, model_name: &str) -> TokenEstimator {
        self.0.lock().get(model_name).copied().unwrap_or_default()
    }

    /// Calibrates from the server's count of `tokens` for a prompt of `bytes`. Returns whether the server truncated it.
    pub fn calibrate(&self, model_name: &str, bytes: usize, tokens: u32) -> bool {
        self.0.lock().entry(model_name.to_owned()).or_default().calibrate(bytes, tokens)
    }
}

impl Default for TokenEstimator {
    fn default() -> Self {
        Self { bytes_per_token: INITIAL_BYTES_PER_TOKEN, observed_tokens: None }
    }
}

impl TokenEstimator {
    /// Returns the maximum prompt size in bytes, after reserving tokens for the reply.
    pub fn get_prompt_byte_budget(&self, model: &dyn Model) -> Option<usize> {
        let tokens = [model.capabilities().window, self.observed_tokens].into_iter().flatten().min()?;
        let reply_tokens = (tokens / 5).min(8_192);
        Some(self.estimate_bytes(tokens - reply_tokens))
    }

    pub fn estimate_bytes(&self, tokens: u32) -> usize {
        (f64::from(tokens) * self.bytes_per_token) as usize
    }

    pub fn estimate_tokens(&self, bytes: usize) -> u32 {
        (bytes as f64 / self.bytes_per_token) as u32
    }

    fn calibrate(&mut self, bytes: usize, tokens: u32) -> bool {
        let ratio = bytes as f64 / f64::from(tokens.max(1));
        let is_plausible = ratio < IMPLAUSIBLE_BYTES_PER_TOKEN;
        // Some servers count only uncached tokens, but that count is rarely close to a multiple of 1,024.
        let is_truncated = !is_plausible && tokens >= 1_000 && tokens.next_multiple_of(1_024) - tokens <= 32;
        if is_plausible {
            self.bytes_per_token = ratio.clamp(1.0, MAX_BYTES_PER_TOKEN);
        } else if is_truncated {
            self.observed_tokens = Some(tokens);
        }
        is_truncated
    }
}

pub fn estimate_message_bytes(message: &Message) -> usize {
    let calls = message.tool_calls.iter().map(|call| FRAMING_BYTES + call.name.len() + call.arguments.len());
    FRAMING_BYTES + message.text.len() + message.images.len() * IMAGE_BYTES + calls.sum::<usize>()
}

pub fn estimate_request_bytes(request: &Request) -> usize {
    let tools = request
        .tools
        .iter()
        .map(|tool| 2 * FRAMING_BYTES + tool.name.len() + tool.description.len() + tool.parameters.to_string().len());
    tools.chain(request.messages.iter().map(|message| estimate_message_bytes(message))).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calibration_is_per_model_and_ignores_an_implausible_count() {
        let estimators = TokenEstimators::default();
        assert!(!estimators.calibrate("a", 2_000, 1_000));
        assert!(!estimators.calibrate("a", 90_000, 10));
        assert!(estimators.calibrate("a", 90_000, 2_048));
        assert_eq!(["a", "b"].map(|name| estimators.get_estimator(name).estimate_bytes(100)), [200, 320]);
    }
}
