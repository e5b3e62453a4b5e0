//! Times a model on a short reply to a prompt of about the size of Kairo's first request.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures::StreamExt;
use kairo_models::model::{Chunk, Model, ModelError, ModelErrorKind, Reply, Request, SamplingOptions};
use kairo_protocol::message::Message;

const FILLER: &str = "The quick brown fox jumps over the lazy dog. ";
const FILLER_COUNT: usize = 50;
const REPLY_TOKENS: u32 = 48;

pub struct Speed {
    /// The time to the first token, which is nearly all prompt processing.
    pub first_token_latency: Duration,
    /// Output tokens per second, if the reply was long enough to measure.
    pub tokens_per_second: Option<f64>,
}

pub async fn measure_speed(model: &dyn Model) -> Result<Speed, ModelError> {
    // The first request may have to load the model.
    time_request(model, "Say hello.".to_owned(), 16).await?;
    // A unique prefix on each run bypasses the server's prompt cache.
    let (prefix, filler) = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), FILLER.repeat(FILLER_COUNT));
    time_request(model, format!("{prefix:?} {filler}\nNow count from 1 to 100."), REPLY_TOKENS).await
}

async fn time_request(model: &dyn Model, prompt: String, max_tokens: u32) -> Result<Speed, ModelError> {
    let options = SamplingOptions { max_tokens: Some(max_tokens), ..SamplingOptions::default() };
    let start = Instant::now();
    let messages = vec![Arc::new(Message::user(prompt))];
    let mut chunks = model.stream(Request { messages, options, ..Request::default() });
    let (mut reply, mut first_token) = (Reply::default(), None);
    while let Some(chunk) = chunks.next().await.transpose()? {
        match chunk {
            Chunk::Text(_) | Chunk::Thinking(_) => _ = first_token.get_or_insert_with(|| start.elapsed()),
            Chunk::Retry { reason, .. } => return Err(ModelError::new(ModelErrorKind::Other, reason)),
            chunk => reply.push(chunk),
        }
    }
    let generation_time = first_token.map(|first| start.elapsed() - first).filter(|time| !time.is_zero());
    let later_tokens = reply.usage.and_then(|usage| usage.output_tokens.checked_sub(1)).filter(|&count| count > 0);
    Ok(Speed {
        first_token_latency: first_token.unwrap_or_else(|| start.elapsed()),
        tokens_per_second: later_tokens.zip(generation_time).map(|(count, time)| f64::from(count) / time.as_secs_f64()),
    })
}
