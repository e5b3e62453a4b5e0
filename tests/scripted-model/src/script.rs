//! A script is data: one [`Step`] for each request, made of [`Part`]s that are played in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::{Facts, Request};

/// The JSON form of a script. Loading one resets the server state.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Script {
    pub steps: Vec<Step>,
    /// Answers every request after the last step.
    pub otherwise: Option<Step>,
    pub facts: Facts,
}

/// The answer to one request. In JSON it is a list of parts.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Step(pub(crate) Vec<Part>);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Part {
    Say(String),
    Think(String),
    /// String arguments are sent as they are, so they can be malformed.
    Call {
        name: String,
        arguments: Value,
    },
    Usage {
        input: u64,
        output: u64,
    },
    Hold,
    CutOff,
    Disconnect,
    Status(u16),
    Headers(BTreeMap<String, String>),
    Raw(String),
    #[serde(skip)]
    Computed(Arc<dyn Fn(&Request) -> Step + Send + Sync>),
}

impl Step {
    fn append_part(mut self, part: Part) -> Self {
        self.0.push(part);
        self
    }

    /// Streams `text`, one word per frame.
    pub fn say(self, text: impl Into<String>) -> Self {
        self.append_part(Part::Say(text.into()))
    }

    pub fn think(self, text: impl Into<String>) -> Self {
        self.append_part(Part::Think(text.into()))
    }

    /// Calls a tool. Arguments that are a JSON string are sent as that text, so they can be malformed.
    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.append_part(Part::Call { name: name.into(), arguments })
    }

    /// Reports `input` and `output` as the token counts, instead of the default of bytes / 4.
    pub fn usage(self, input: u64, output: u64) -> Self {
        self.append_part(Part::Usage { input, output })
    }

    /// Waits here until the test releases the reply or the client disconnects.
    pub fn hold(self) -> Self {
        self.append_part(Part::Hold)
    }

    /// Ends the reply as a token limit does.
    pub fn cut_off(self) -> Self {
        self.append_part(Part::CutOff)
    }

    /// Closes the connection in the middle of the response.
    pub fn disconnect(self) -> Self {
        self.append_part(Part::Disconnect)
    }

    /// Sends `frame` verbatim. No closing frame is appended to a step that has raw frames.
    pub fn raw(self, frame: impl Into<String>) -> Self {
        self.append_part(Part::Raw(frame.into()))
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        self.append_part(Part::Headers([(name.into(), value.into())].into()))
    }

    /// The parts to send for `request`, with every `Part::Computed` evaluated.
    pub(crate) fn resolve(self, request: &Request) -> Vec<Part> {
        let expand = |part| match part {
            Part::Computed(compute) => compute(request).resolve(request),
            part => vec![part],
        };
        self.0.into_iter().flat_map(expand).collect()
    }
}

/// See [`Step::say`].
pub fn say(text: impl Into<String>) -> Step {
    Step::default().say(text)
}

pub fn think(text: impl Into<String>) -> Step {
    Step::default().think(text)
}

/// See [`Step::call`].
pub fn call(name: &str, arguments: Value) -> Step {
    Step::default().call(name, arguments)
}

/// Sends nothing, not even a status line, until the test releases the reply.
pub fn hold() -> Step {
    Step::default().hold()
}

/// A response of exactly these frames.
pub fn raw(frames: impl IntoIterator<Item = impl Into<String>>) -> Step {
    frames.into_iter().fold(Step::default(), Step::raw)
}

/// A whole JSON response, with any status.
pub fn respond(status: u16, body: Value) -> Step {
    Step(vec![Part::Status(status)]).header("Content-Type", "application/json").raw(body.to_string())
}

/// An HTTP error, in the format of the API that was called.
pub fn http_error(status: u16, message: impl Into<String>) -> Step {
    let message = message.into();
    computed(move |request| respond(status, crate::wire::build_error_body(&request.path, &message)))
}

/// A step that depends on the request.
pub fn computed(compute: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Step {
    Step(vec![Part::Computed(Arc::new(compute))])
}
