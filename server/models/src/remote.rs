//! A model served over HTTP: sends a request, streams the reply, and retries transient failures.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_stream::try_stream;
use futures::future::BoxFuture;
use futures::{Stream, StreamExt};
use kairo_config::{Price, Protocol, Provider};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::model::{Capabilities, Chunk, ChunkStream, Model, ModelErrorKind, Request};
use crate::model_info::{Dialect, ModelInfo};
use crate::server::Server;
use crate::server::failure::{Failure, LOADING_DELAY, LOADING_RETRIES, Retry};
use crate::wire::simplification::{Simplification, SimplifiedContent};
use crate::wire::{EncodedRequest, Frame, ReplyAccumulator, request_fallback};
use crate::{probe, wire};

const MAX_RETRIES: u32 = 4;
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
/// A longer `Retry-After` is treated as a permanent failure.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(120);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct RemoteModel(Arc<Shared>);

struct Shared {
    label: String,
    server: Arc<Server>,
    price: Option<Price>,
    negotiated: Mutex<NegotiatedState>,
}

/// State updated from error responses, so that each unsupported feature fails only one request.
struct NegotiatedState {
    info: ModelInfo,
    rejected_fields: BTreeSet<&'static str>,
    simplified: SimplifiedContent,
}

impl RemoteModel {
    pub fn new(label: String, server: Arc<Server>, info: ModelInfo, price: Option<Price>) -> Self {
        let negotiated = Mutex::new(NegotiatedState {
            info,
            rejected_fields: BTreeSet::new(),
            simplified: SimplifiedContent::default(),
        });
        Self(Arc::new(Shared { label, server, price, negotiated }))
    }

    /// `trial` is simplified in addition to the content that the server is known to reject.
    fn encode_request(&self, request: &Request, trial: &SimplifiedContent) -> Result<EncodedRequest, Failure> {
        let negotiated = self.0.negotiated.lock();
        let mut simplified = negotiated.simplified.clone();
        simplified.extend(trial);
        request_fallback::encode_request(&negotiated.info, request, &negotiated.rejected_fields, &simplified)
    }

    /// `idle_timeout` applies once the model has begun its reply, since reading the prompt may take any time.
    fn send_request(
        &self,
        exchange: &EncodedRequest,
        idle_timeout: Duration,
    ) -> impl Stream<Item = Result<Chunk, Failure>> {
        let server = &self.0.server;
        let model = self.0.negotiated.lock().info.name.clone();
        // These servers parse calls from the model's text.
        let parses_calls = exchange.route.contains("chat") && exchange.body.get("tools").is_some();
        try_stream! {
            let response = server.post(exchange.route, &exchange.body, &model).await?;
            let has_html_type = wire::has_content_type(&response, "text/html");
            let mut has_frames = false;
            // Some servers send a valid stream as `text/html`, so the type matters only if no frame was parsed.
            let create_stream_failure = |has_frames: bool, cause: &str| match has_html_type && !has_frames {
                true => Failure::from_html_response(server),
                false => Failure::from_interrupted_stream(server, cause),
            };
            let mut frames = wire::read_frames(response, exchange.framing);
            let mut accumulator = ReplyAccumulator::default();
            let mut frame_timeout = Duration::MAX;
            while !accumulator.is_closed {
                let timeout_error = |_| Some(Err(format!("it sent nothing for {idle_timeout:?} (idle_timeout)")));
                let Some(frame) = timeout(frame_timeout, frames.next()).await.unwrap_or_else(timeout_error) else {
                    break;
                };
                match frame {
                    Ok(Frame::Data(data)) => wire::decode_frame(exchange, &data, &mut accumulator)
                        .map_err(|report| Failure::from_stream_error(server, &model, &report, parses_calls))?,
                    Ok(Frame::End) => accumulator.close(),
                    // Only usage can follow the stop reason, and the reply is complete without it.
                    Err(_) if accumulator.stop.is_some() => break,
                    Err(cause) => Err(create_stream_failure(has_frames, &cause))?,
                }
                has_frames = true;
                if accumulator.has_output() {
                    frame_timeout = idle_timeout;
                }
                for chunk in std::mem::take(&mut accumulator.ready_chunks) {
                    yield chunk;
                }
            }
            let final_chunks = accumulator.finish(exchange.provider_key, self.0.price);
            let final_chunks = final_chunks.ok_or_else(|| create_stream_failure(has_frames, "the stream ended early"))?;
            if !server.is_loopback {
                // A connection is reused only if its response was read to the end.
                tokio::spawn(timeout(DRAIN_TIMEOUT, frames.count()));
            }
            for chunk in final_chunks {
                yield chunk;
            }
        }
    }

    fn update_capabilities(&self, failure: &Failure, request: &Request) {
        let capabilities = &mut self.0.negotiated.lock().info.capabilities;
        match failure.error.kind {
            ModelErrorKind::ToolsUnsupported => capabilities.tools = false,
            ModelErrorKind::Overflow { window: Some(window) } => capabilities.window = Some(window),
            // The server lacks the route, or has it but not for this model.
            _ if request.fill.is_some()
                && matches!(failure.status, Some(404 | 405 | 501))
                && failure.error.kind == ModelErrorKind::Other =>
            {
                capabilities.fill_in_middle = false;
            }
            _ => {}
        }
    }

    /// Applies the change that an error asks for by name. Returns whether there was one.
    fn negotiate(&self, failure: &Failure, exchange: &EncodedRequest) -> bool {
        let mut negotiated = self.0.negotiated.lock();
        // OpenAI's newer models take tools only on this route, and a gateway relays that error.
        let may_switch = self.0.server.settings.api.is_none() && exchange.route == "chat/completions";
        if may_switch && failure.error.message.contains("v1/responses") {
            negotiated.info.dialect = Dialect::Responses;
            return true;
        }
        let Some(validation_error) = &failure.validation_error else { return false };
        let field = request_fallback::find_rejected_field(validation_error, exchange);
        negotiated.rejected_fields.extend(field);
        field.is_some()
    }

    /// Adds to `search` the next simplification that changes the body of `exchange`. Returns whether there was one.
    fn simplify_further(&self, search: &mut ContentSearch, request: &Request, exchange: &EncodedRequest) -> bool {
        while let Some(simplification) = Simplification::ALL.get(search.tried_count) {
            search.tried_count += 1;
            search.latest = simplification.select_content(request);
            search.trial.extend(&search.latest);
            if self.encode_request(request, &search.trial).is_ok_and(|simplified| simplified.body != exchange.body) {
                return true;
            }
        }

        false
    }

    async fn refresh_loaded_window(&self) {
        let Some(route) = self.0.negotiated.lock().info.loaded_window_route.take() else { return };
        if let Some(window) = probe::fetch_loaded_window(&self.0.server, &route).await {
            self.0.negotiated.lock().info.capabilities.window = Some(window);
        }
    }
}

/// The search of one request for the content that the server rejects.
#[derive(Default)]
struct ContentSearch {
    tried_count: usize,
    /// The content of all simplifications so far, and that of the latest one.
    trial: SimplifiedContent,
    latest: SimplifiedContent,
}

impl Model for RemoteModel {
    fn name(&self) -> &str {
        &self.0.label
    }

    fn capabilities(&self) -> Capabilities {
        self.0.negotiated.lock().info.capabilities
    }

    fn protocol(&self) -> Protocol {
        self.0.negotiated.lock().info.profile.protocol.unwrap_or_default()
    }

    fn server_id(&self) -> &str {
        &self.0.server.id
    }

    fn is_local(&self) -> bool {
        let server = &self.0.server;
        // A cloud provider at a loopback address is a proxy to that provider.
        let can_be_local = matches!(server.provider, Provider::Ollama | Provider::OpenAi);
        server.is_loopback && can_be_local && !self.0.negotiated.lock().info.is_relayed
    }

    fn count_free_slots(&self) -> BoxFuture<'_, usize> {
        let info = self.0.negotiated.lock().info.clone();
        Box::pin(async move { probe::count_free_slots(&self.0.server, &info).await })
    }

    fn stream(&self, request: Request) -> ChunkStream {
        let model = self.clone();
        Box::pin(try_stream! {
            let (mut retry_state, mut search) = (RetryState::default(), ContentSearch::default());
            let mut first_rejection = None;
            'attempts: loop {
                let exchange = model.encode_request(&request, &search.trial)?;
                // A slow model may be silent for long while the server buffers a call, so each retry waits longer.
                let idle_timeout = model.0.server.get_idle_timeout().saturating_mul(1 << retry_state.retries);
                let mut reply = std::pin::pin!(model.send_request(&exchange, idle_timeout));
                let mut is_accepted = false;
                let failure = loop {
                    let chunk = match reply.next().await {
                        Some(Ok(chunk)) => chunk,
                        Some(Err(failure)) => break failure,
                        None => break 'attempts,
                    };
                    if !std::mem::replace(&mut is_accepted, true) {
                        model.0.negotiated.lock().simplified.extend(&search.latest);
                        model.refresh_loaded_window().await;
                        for warning in &exchange.warnings {
                            yield Chunk::Warning(warning.clone());
                        }
                    }
                    yield chunk;
                };
                tracing::debug!(error = %failure.error, "the request failed");
                if model.negotiate(&failure, &exchange) {
                    continue;
                }
                model.update_capabilities(&failure, &request);
                // A fill-in-the-middle result would be stale after a retry delay.
                let delay = retry_state.compute_next_delay(&failure).filter(|_| request.fill.is_none());
                if let Some(delay) = delay {
                    yield Chunk::Retry { reason: failure.error.message, delay };
                    tokio::time::sleep(delay).await;
                    continue;
                }
                if !failure.is_rejection() {
                    Err(failure.error)?;
                } else if model.simplify_further(&mut search, &request, &exchange) {
                    first_rejection.get_or_insert(failure.error);
                } else {
                    Err(first_rejection.take().unwrap_or(failure.error))?;
                }
            }
        })
    }
}

/// The retry counts of one request.
#[derive(Default)]
struct RetryState {
    retries: u32,
    loading_retries: u32,
}

impl RetryState {
    fn compute_next_delay(&mut self, failure: &Failure) -> Option<Duration> {
        let back_off = INITIAL_RETRY_DELAY * 2_u32.pow(self.retries);
        let delay = match failure.retry {
            // A server that responded to an earlier attempt may be restarting.
            Retry::Never if failure.error.kind == ModelErrorKind::Unreachable && self.retries > 0 => back_off,
            Retry::Never => return None,
            Retry::BackOff => back_off,
            Retry::After(delay) => delay,
            Retry::OnceLoaded => {
                self.loading_retries += 1;
                return (self.loading_retries <= LOADING_RETRIES).then_some(LOADING_DELAY);
            }
        };
        self.retries += 1;
        (self.retries <= MAX_RETRIES && delay <= MAX_RETRY_DELAY).then_some(delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect_delays(retry: Retry) -> Vec<u128> {
        let (mut retry_state, failure) = (RetryState::default(), Failure::new(ModelErrorKind::Other, "".into(), retry));
        std::iter::from_fn(|| retry_state.compute_next_delay(&failure)).map(|delay| delay.as_millis()).collect()
    }

    #[test]
    fn retries_back_off_and_end() {
        assert_eq!(collect_delays(Retry::BackOff), [500, 1000, 2000, 4000]);
        assert_eq!(collect_delays(Retry::After(Duration::from_secs(3))), [3000; 4]);
        assert!(collect_delays(Retry::After(Duration::from_secs(3600))).is_empty());
        assert!(collect_delays(Retry::Never).is_empty());
    }
}
