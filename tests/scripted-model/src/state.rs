//! State shared between the server threads and the test.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::json;

use crate::{Facts, Request, Script, Step, http_error, say, wire};

#[derive(Default)]
pub struct State {
    pub steps: VecDeque<Step>,
    pub otherwise: Option<Step>,
    pub facts: Facts,
    /// Fixed responses, by path.
    pub routes: BTreeMap<String, Step>,
    pub requests: Vec<Request>,
    /// Errors that fail the test.
    pub errors: Vec<String>,
    /// The number of replies blocked at a hold.
    pub hold_count: usize,
    /// Releases that no hold has used yet.
    pub pending_releases: usize,
    pub stopped: bool,
}

impl State {
    pub fn load_script(&mut self, script: Script) {
        let Script { steps, otherwise, facts } = script;
        *self = Self { steps: steps.into(), otherwise, facts, hold_count: self.hold_count, ..Self::default() };
    }

    pub fn iter_generation_requests(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| wire::is_generation_request(request) && !request.is_intent_request())
    }

    /// Records `request` and selects its response.
    pub fn handle_request(&mut self, request: &Request) -> Step {
        self.requests.push(request.clone());
        if let Some(step) =
            self.routes.get(request.get_route()).cloned().or_else(|| self.facts.validate_request(request))
        {
            return step;
        }
        if !wire::is_generation_request(request) {
            return self.facts.handle_metadata_request(request);
        }
        if request.is_intent_request() {
            let has_schema = !request.body["format"].is_null() || !request.body["response_format"].is_null();
            return say(if has_schema {
                json!({"choice": self.facts.intent}).to_string()
            } else {
                self.facts.intent.clone()
            });
        }
        self.steps.pop_front().or_else(|| self.otherwise.clone()).unwrap_or_else(|| {
            let request_count = self.iter_generation_requests().count();
            let fault =
                format!("the script has no step for request {request_count}, which ends: {}", request.get_last_text());
            self.errors.push(fault);
            // A client does not retry a 400, so the test ends quickly.
            http_error(400, "the script has no step for this request")
        })
    }
}

#[derive(Default)]
pub struct SharedState {
    state: Mutex<State>,
    changed: Condvar,
}

impl SharedState {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Returns the state once `ready` is true, or `None` after `timeout`.
    pub fn wait_until(&self, timeout: Duration, ready: impl Fn(&State) -> bool) -> Option<MutexGuard<'_, State>> {
        let waited = self.changed.wait_timeout_while(self.lock(), timeout, |state| !ready(state));
        let (state, wait_result) = waited.unwrap_or_else(PoisonError::into_inner);
        (!wait_result.timed_out()).then_some(state)
    }
}
