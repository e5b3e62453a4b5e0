//! Sends a question to the user as an ACP permission request.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome, RequestPermissionRequest, ToolCallId,
    ToolCallUpdate, ToolCallUpdateFields,
};
use kairo_protocol::{Answer, Question, QuestionKind};

use super::client::Client;
use super::tool_calls::{to_code_block, to_diff_contents};

const YES: &str = "yes";
const ALWAYS: &str = "always";
const NO: &str = "no";
const PICK: &str = "pick";

/// Shows `question` in the tool call `call`. Returns `None` if the user cancelled the turn, and `No` on any error.
pub async fn request_permission(client: &Client, call: ToolCallId, question: Question) -> Option<Answer> {
    let hunks = question.diff.as_ref().map(|diff| to_diff_contents(client, diff)).unwrap_or_default();
    let yes_or_no =
        || vec![PermissionOption::new(YES, "Yes", Kind::AllowOnce), PermissionOption::new(NO, "No", Kind::RejectOnce)];
    let mut options = yes_or_no();
    if let Some(rule) = &question.always {
        options.insert(1, PermissionOption::new(ALWAYS, format!("Always: {rule}"), Kind::AllowAlways));
    }
    let can_pick = question.kind == QuestionKind::ReviewEdit && hunks.len() > 1;
    options.extend(can_pick.then(|| PermissionOption::new(PICK, "Pick hunks", Kind::AllowOnce)));
    let request = async |title: String, content: Vec<_>, options| {
        let update = ToolCallUpdate::new(call.clone(), ToolCallUpdateFields::new().title(title).content(content));
        let request = RequestPermissionRequest::new(client.session_id(), update, options);
        match client.connection.send_request(request).block_task().await.map(|response| response.outcome) {
            Ok(RequestPermissionOutcome::Selected(selected)) => Some(selected.option_id.0),
            Ok(RequestPermissionOutcome::Cancelled) => None,
            _ => Some(NO.into()),
        }
    };

    let content = question.detail.as_deref().map(to_code_block).into_iter().chain(hunks.clone()).collect();
    Some(match &*request(question.text, content, options).await? {
        YES => Answer::Yes,
        ALWAYS if question.always.is_some() => Answer::Always,
        PICK if can_pick => {
            let (hunk_count, mut accepted) = (hunks.len(), Vec::new());
            for (index, hunk) in (0..).zip(hunks) {
                let title = format!("Keep hunk {} of {hunk_count}?", index + 1);
                if &*request(title, vec![hunk], yes_or_no()).await? == YES {
                    accepted.push(index);
                }
            }
            if accepted.is_empty() { Answer::No } else { Answer::Hunks(accepted) }
        }
        _ => Answer::No,
    })
}
