//! Sends Kairo's questions to the client's user through MCP elicitation.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context as _;
use kairo_engine::Thread;
use kairo_protocol::{Answer, AutomaticAnswer, Question};
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest, InputRequiredResult,
    InputResponses,
};
use rmcp::service::RequestContext;
use serde_json::json;
use tokio::sync::OwnedMutexGuard;

use super::call::Call;

const ALWAYS: &str = "always";
const INPUT: &str = "permission";

/// How a question is delivered to the user.
pub(super) enum ElicitationRoute {
    /// As a request to the client, up to revision 2025-11-25.
    Request,
    /// As the call's result, which the client answers by calling again.
    Retry,
}

impl ElicitationRoute {
    /// `None` if the client cannot show a form.
    pub(super) fn from_context(context: &RequestContext<RoleServer>) -> Option<Self> {
        context.client_capabilities()?.elicitation.filter(|elicitation| elicitation.supports_form())?;
        let accepts_requests = context.protocol_version().is_none_or(|version| version.has_initialize());
        Some(if accepts_requests { Self::Request } else { Self::Retry })
    }
}

pub(super) async fn elicit_answer(context: &RequestContext<RoleServer>, question: &Question) -> Answer {
    to_answer(context.peer.create_elicitation(build_form(question)).await.ok())
}

pub(super) fn format_denial_warning(question: &Question, answer: AutomaticAnswer) -> Option<String> {
    let remedy = match answer {
        AutomaticAnswer::Approved => return None,
        AutomaticAnswer::Denied => "`kairo mcp --yes` allows it",
        AutomaticAnswer::RequiresUser => {
            "The user can allow it by answering \"always\" in `kairo` itself, or in its settings"
        }
    };
    Some(format!("This client cannot show Kairo's question, so the answer was no: {} {remedy}.", question.text))
}

/// Calls that are suspended until the client retries with an answer, by the question's random id.
#[derive(Default)]
pub(super) struct SuspendedCalls(Mutex<HashMap<String, Call>>);

impl SuspendedCalls {
    pub(super) fn suspend(&self, id: String, question: &Question, call: Call) -> InputRequiredResult {
        self.0.lock().insert(id.clone(), call);
        let request = InputRequest::Elicitation(ElicitRequest::new(build_form(question)));
        InputRequiredResult::new(Some([(INPUT.to_owned(), request)].into()), Some(id))
    }

    pub(super) fn resume(&self, id: &str, mut responses: InputResponses) -> anyhow::Result<Call> {
        let call = self.0.lock().remove(id).context("That question is no longer open. Make the call again.")?;
        let result = responses.remove(INPUT).and_then(|response| serde_json::from_value(response).ok());
        call.submit_answer(id.to_owned(), to_answer(result));
        Ok(call)
    }

    pub(super) fn cancel_lock_holder(&self, thread_lock: &Arc<tokio::sync::Mutex<Thread>>) {
        let holds_lock = |guard: &OwnedMutexGuard<Thread>| Arc::ptr_eq(OwnedMutexGuard::mutex(guard), thread_lock);
        self.0.lock().retain(|_, call| !call.thread_guard.as_ref().is_some_and(holds_lock));
    }
}

/// Accepting the form means yes, so that a yes/no question takes one click.
fn build_form(question: &Question) -> ElicitRequestParams {
    let diff = question.diff.as_ref().map(|diff| diff.unified.as_str());
    let parts: Vec<_> =
        [Some(question.text.as_str()), question.detail.as_deref(), diff].into_iter().flatten().collect();
    let properties = question.always.as_ref().map_or(
        json!({}),
        |always| json!({ALWAYS: {"type": "boolean", "title": format!("Always {always}"), "default": false}}),
    );
    let schema = serde_json::from_value(json!({"type": "object", "properties": properties}));
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: parts.join("\n\n"),
        requested_schema: schema.expect("a form may have one check box, or none"),
    }
}

fn to_answer(result: Option<ElicitResult>) -> Answer {
    match result.filter(|result| result.action == ElicitationAction::Accept) {
        Some(result) if result.content.as_ref().is_some_and(|content| content[ALWAYS] == true) => Answer::Always,
        Some(_) => Answer::Yes,
        None => Answer::No,
    }
}
