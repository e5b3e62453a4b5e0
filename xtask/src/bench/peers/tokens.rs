//! Counts the prompt tokens that a server has to read, by o200k_base.

use anyhow::Result;
use scripted_model::Request;

pub struct Counter(tiktoken_rs::CoreBPE);

impl Counter {
    pub fn new() -> Result<Self> {
        Ok(Self(tiktoken_rs::o200k_base()?))
    }

    /// The total over `requests`, for a server that caches the previous prompt and reuses the common prefix.
    pub fn count_uncached(&self, requests: &[Request]) -> f64 {
        let (mut cached, mut total) = (Vec::new(), 0);
        for request in requests {
            let parts = ["instructions", "tools", "messages", "input"].map(|part| request.body.get(part));
            let text: String = parts.iter().flatten().map(ToString::to_string).collect();
            let prompt = self.0.encode_ordinary(&text);
            total += prompt.len() - prompt.iter().zip(&cached).take_while(|(new, old)| new == old).count();
            cached = prompt;
        }
        total as f64
    }
}
