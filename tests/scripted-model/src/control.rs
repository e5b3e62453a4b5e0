//! The routes under `/control/`, through which tests in other languages drive the server.
//!
//! | Route | Does |
//! |---|---|
//! | `POST /control/script` | Loads a [`crate::Script`] and clears the recorded requests |
//! | `POST /control/release` | Releases the current hold, or the next one |
//! | `GET /control/state` | `{requests, faults, stepsLeft, holding}`; `requests` has generation requests only |

use serde_json::json;

use crate::state::State;
use crate::{Request, Step, http_error, respond};

pub fn handle_request(route: &str, request: &Request, state: &mut State) -> Step {
    match route {
        "script" => match serde_json::from_value(request.body.clone()) {
            Ok(script) => state.load_script(script),
            Err(error) => return http_error(400, format!("invalid script: {error}")),
        },
        "release" => state.pending_releases += 1,
        "state" => {}
        _ => return http_error(404, "the control routes are script, release and state"),
    }
    let body = json!({
        "requests": state.iter_generation_requests().collect::<Vec<_>>(),
        "faults": state.errors,
        "stepsLeft": state.steps.len(),
        "holding": state.hold_count,
    });
    respond(200, body)
}
