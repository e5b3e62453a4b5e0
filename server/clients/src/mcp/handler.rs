//! Handles what a server sends without being asked: progress, changed lists and questions for the user.

use std::sync::Arc;

use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, Notify, broadcast, mpsc, oneshot};

/// A yes-or-no question from a server.
pub struct Confirmation {
    pub message: String,
    /// The form values that a yes sends.
    pub values: Map<String, Value>,
}

type PendingConfirmation = (Confirmation, oneshot::Sender<bool>);

#[derive(Clone)]
pub(super) struct Handler {
    /// Each running call is a subscriber.
    pub progress: broadcast::Sender<ProgressNotificationParam>,
    pub list_changed: Arc<Notify>,
    question_sender: mpsc::UnboundedSender<PendingConfirmation>,
    question_receiver: Arc<Mutex<mpsc::UnboundedReceiver<PendingConfirmation>>>,
}

impl Handler {
    pub fn new() -> Self {
        let (question_sender, receiver) = mpsc::unbounded_channel();
        let (progress, question_receiver) = (broadcast::Sender::new(64), Arc::new(Mutex::new(receiver)));
        Self { progress, list_changed: Arc::default(), question_sender, question_receiver }
    }

    /// A question does not name its call, so any running call takes it.
    pub async fn receive_question(&self) -> Option<PendingConfirmation> {
        self.question_receiver.lock().await.recv().await
    }
}

/// Returns the form as a confirmation, or `None` if it requires a value that the user would have to type.
fn convert_form(request: &ElicitRequestParams) -> Option<Confirmation> {
    let request = json!(request);
    let schema = request.get("requestedSchema")?;
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
    let mut values = Map::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        match field.get("default") {
            _ if field["type"] == "boolean" && is_required(name) => values.insert(name.clone(), true.into()),
            Some(default) => values.insert(name.clone(), default.clone()),
            None if is_required(name) => return None,
            None => None,
        };
    }
    Some(Confirmation { message: request["message"].as_str()?.to_owned(), values })
}

pub(super) async fn answer_elicitation<F: Future<Output = bool>>(
    request: &ElicitRequestParams,
    confirm: impl FnOnce(Confirmation) -> F,
) -> ElicitResult {
    let Some(confirmation) = convert_form(request) else { return ElicitResult::new(ElicitationAction::Decline) };
    let values = confirmation.values.clone();
    match confirm(confirmation).await {
        true => ElicitResult::new(ElicitationAction::Accept).with_content(values.into()),
        false => ElicitResult::new(ElicitationAction::Decline),
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(json!({"elicitation": {"form": {}}})).unwrap_or_default();
        ClientConfig::new(capabilities, super::get_implementation_info())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        // Fails if no call is subscribed.
        let _ = self.progress.send(progress);
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.notify_one();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.notify_one();
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let ((sender, answer), has_running_call) = (oneshot::channel(), self.progress.receiver_count() > 0);
        let questions = self.question_sender.clone();
        let confirm = move |confirmation| async move {
            has_running_call && questions.send((confirmation, sender)).is_ok() && answer.await == Ok(true)
        };
        Ok(answer_elicitation(&request, confirm).await)
    }
}
