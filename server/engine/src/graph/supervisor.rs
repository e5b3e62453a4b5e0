//! Selects the next worker, by rule where possible, since a request to a local model takes seconds.

use std::sync::Arc;

use kairo_config::{Protocol, Routing};
use kairo_protocol::message::Message;
use kairo_protocol::{Ending, FINISH, Level};
use serde::Deserialize;
use serde_json::json;

use super::{GraphState, get_built_in_worker};
use crate::agent_run::AgentRun;
use crate::pipeline::StepOutcome;
use crate::worker::{CODER, REVIEWER};
use crate::{Turn, TurnError, Worker, prompts};

const MAX_WORKER_RUNS: usize = 12;
const ESCALATION_ROLE: &str = "escalation";

pub(super) struct Decision<'a> {
    /// `None` is `FINISH`.
    pub next_worker: Option<&'a Worker>,
    pub reasoning: String,
    pub by_model: bool,
}

enum RuleResult<'a> {
    /// Applies even with `routing = "model"`: the user's explicit choice, or a limit.
    Mandatory(Decision<'a>),
    Preferred(Decision<'a>),
    /// The model decides; this is the fallback if its answer is invalid.
    Fallback(Decision<'a>),
}

pub(super) async fn select_next_worker<'a>(
    turn: &'a Arc<Turn>,
    state: &mut GraphState<'a>,
) -> Result<Decision<'a>, TurnError> {
    let fallback = match apply_routing_rules(turn, state) {
        RuleResult::Mandatory(decision) => return Ok(decision),
        RuleResult::Preferred(decision) if turn.project().settings().agent.routing == Routing::Rules => {
            return Ok(decision);
        }
        RuleResult::Preferred(decision) | RuleResult::Fallback(decision) => decision,
    };
    match request_model_decision(turn, state).await {
        Ok(Some(decision)) => return Ok(decision),
        Ok(None) => turn.notify(Level::Warning, "The model's routing answer was unusable, so a rule decided."),
        // A routing error does not fail a task whose workers have already run.
        Err(error) if error.ending != Ending::Cancelled && !state.runs.is_empty() => {
            turn.notify(Level::Warning, format!("The model could not route, so a rule decided: {error}"));
        }
        Err(error) => return Err(error),
    }
    Ok(fallback)
}

fn apply_routing_rules<'a>(turn: &'a Turn, state: &mut GraphState<'a>) -> RuleResult<'a> {
    use RuleResult::{Fallback, Mandatory, Preferred};
    let route_to =
        |next_worker, reasoning: &str| Decision { next_worker, reasoning: reasoning.to_owned(), by_model: false };
    let settings = turn.project().settings();
    let coder = Some(get_built_in_worker(turn, CODER));

    let Some(last) = state.runs.last() else {
        return match state.named_worker {
            Some(worker) => Mandatory(route_to(Some(worker), "You named this worker.")),
            None if turn.project().workers().iter().all(Worker::is_built_in) => {
                Preferred(route_to(coder, "The coder starts."))
            }
            None => Fallback(route_to(coder, "The coder starts.")),
        };
    };
    if state.runs.len() >= MAX_WORKER_RUNS {
        return Mandatory(route_to(None, "The task reached the limit on worker runs."));
    }
    if state.has_new_message {
        return Mandatory(route_to(coder, "Your message goes to the coder."));
    }
    let failed_check_count =
        state.runs.iter().filter(|run| matches!(run.outcome, StepOutcome::CheckFailed { .. })).count();
    let stall_count = state.runs.iter().filter(|run| matches!(run.outcome, StepOutcome::Stalled(_))).count();
    // Do not retry a worker that saw the check failure and changed no files.
    let may_retry =
        failed_check_count <= settings.agent.check_retries as usize && (failed_check_count == 1 || last.changed_files);
    let escalation_model = settings.models.roles.get(ESCALATION_ROLE).filter(|&name| {
        state.escalation_model.is_none() && last.worker.model.as_ref().or(state.model.as_ref()) != Some(name)
    });
    let needs_review = settings.agent.auto_review
        && !last.worker.read_only
        && state.worker_outputs.values().any(|output| !output.files_modified.is_empty());

    // A new failure is worth one repair. The old one tells a small model nothing that it has not seen.
    let is_repair_useful = matches!(last.outcome, StepOutcome::CheckFailed { .. })
        && may_retry
        && failed_check_count == 1
        && !state.services.baseline.fails_as_before(turn)
        && state.services.task.get().suspect_lines.is_empty();
    let prefers_fresh_attempt = last.protocol == Protocol::Edits
        && last.outcome != StepOutcome::Done
        && !is_repair_useful
        && state.services.baseline.has_runner()
        && state.services.task.has_attempts_left()
        && state.may_restart();

    match (&last.outcome, escalation_model) {
        _ if prefers_fresh_attempt => Mandatory(route_to(None, "The attempt has failed.")),
        (StepOutcome::CheckFailed { .. }, _) if may_retry => {
            Mandatory(route_to(Some(last.worker), "The check failed, so the work goes back."))
        }
        (
            StepOutcome::CheckFailed { .. } | StepOutcome::Stalled(_) | StepOutcome::Incomplete(_),
            Some(escalation_model),
        ) => {
            state.escalation_model = Some(escalation_model.clone());
            Mandatory(route_to(Some(last.worker), &format!("The work has stalled, so {escalation_model} takes over.")))
        }
        (StepOutcome::CheckFailed { .. }, None) => Mandatory(route_to(None, "The check still fails.")),
        (StepOutcome::Incomplete(_), None) => Mandatory(route_to(None, "The worker did not make the change.")),
        (StepOutcome::Stalled(_), None) if stall_count > 1 => Mandatory(route_to(None, "The work has stalled again.")),
        (StepOutcome::Stalled(_), None) => Fallback(route_to(None, "The work has stalled.")),
        _ if needs_review => {
            Preferred(route_to(Some(get_built_in_worker(turn, REVIEWER)), "Files changed, so the reviewer looks."))
        }
        // The model may have chosen a read-only worker as preparation for an edit.
        _ if last.chosen_by_model && last.worker.read_only => Fallback(route_to(None, "The worker has reported.")),
        _ => Preferred(route_to(None, "The worker ended with nothing failing.")),
    }
}

#[derive(Deserialize)]
struct Answer {
    next_worker: String,
    #[serde(default)]
    reasoning: String,
}

async fn request_model_decision<'a>(
    turn: &'a Arc<Turn>,
    state: &mut GraphState<'a>,
) -> Result<Option<Decision<'a>>, TurnError> {
    let workers = turn.project().workers();
    let mut choices: Vec<_> =
        workers.iter().map(|worker| (worker.name.as_str(), worker.description.as_str())).collect();
    // `FINISH` is valid only after a worker has run.
    if !state.runs.is_empty() {
        choices.push((FINISH, prompts::FINISH_CHOICE));
    }
    let choice_lines: Vec<_> = choices.iter().map(|(name, description)| format!("- {name}: {description}")).collect();
    let schema = json!({
        "type": "object",
        "properties": {
            "reasoning": {"type": "string", "maxLength": 200},
            "next_worker": {"type": "string", "enum": choices.iter().map(|(name, _)| name).collect::<Vec<_>>()},
        },
        "required": ["reasoning", "next_worker"],
        "additionalProperties": false,
    });
    state
        .messages
        .push(Message::user(prompts::render_template(prompts::SUPERVISOR, &[("workers", &choice_lines.join("\n"))])));
    let coder = get_built_in_worker(turn, CODER);
    let model_name = state.escalation_model.as_deref().or(state.model.as_deref());
    let mut run = AgentRun::begin(turn, coder, (model_name, "supervisor"), &mut state.messages).await?;
    let text = state.pipeline.request_structured_reply(&mut run, schema).await?;

    // A server without schemas may let the model wrap its answer in prose or a fence.
    let json = text.find('{').map_or("", |start| &text[start..]);
    let Some(Ok(answer)) = serde_json::Deserializer::from_str(json).into_iter::<Answer>().next() else {
        return Ok(None);
    };
    let next_worker = match Worker::find(workers, &answer.next_worker) {
        Ok(worker) => Some(worker),
        Err(_) if answer.next_worker == FINISH && !state.runs.is_empty() => None,
        Err(_) => return Ok(None),
    };
    Ok(Some(Decision { next_worker, reasoning: answer.reasoning, by_model: true }))
}
