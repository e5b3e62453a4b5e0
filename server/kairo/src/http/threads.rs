//! The routes that list, show and act on threads.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use kairo_engine::{Engine, Thread};
use kairo_protocol::{Answer, Event, Op, ThreadSummary};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ApiError;
use super::error::{Body, Path, Query, Result};

#[derive(Deserialize)]
pub(super) struct Search {
    query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct AnswerRequest {
    /// The `id` of the `asked` event.
    question: String,
    answer: Answer,
}

pub(super) async fn list_threads(
    State(engine): State<Engine>,
    Query(search): Query<Search>,
) -> Result<Json<Vec<ThreadSummary>>> {
    Ok(Json(search.query.map_or_else(|| engine.list_threads(), |query| engine.search_threads(&query))?))
}

pub(super) async fn get_thread(State(engine): State<Engine>, Path(id): Path<String>) -> Result<Json<Vec<Event>>> {
    Ok(Json(get_existing_thread(&engine, &id)?.load_history()?))
}

pub(super) async fn delete_thread(State(engine): State<Engine>, Path(id): Path<String>) -> Result<StatusCode> {
    get_existing_thread(&engine, &id)?.delete()?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn cancel_turn(State(engine): State<Engine>, Path(id): Path<String>) -> Result<StatusCode> {
    get_existing_thread(&engine, &id)?.cancel();
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn answer_question(
    State(engine): State<Engine>,
    Path(id): Path<String>,
    Body(AnswerRequest { question, answer }): Body<AnswerRequest>,
) -> Result<StatusCode> {
    get_existing_thread(&engine, &id)?.submit(Op::Answer { question, answer })?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) fn get_existing_thread(engine: &Engine, id: &str) -> Result<Thread> {
    let thread = engine.get_thread(id)?;
    if thread.exists()? {
        Ok(thread)
    } else {
        Err(ApiError::new(StatusCode::NOT_FOUND, format!("there is no thread {id}")))
    }
}
