//! The API's OpenAPI description, with schemas generated from the types that the routes use.

use kairo_protocol::{Event, ThreadSummary};
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::ApiError;
use super::orchestrate::TaskRequest;
use super::stream::Milestone;
use super::threads::AnswerRequest;

/// Builds an operation from an id, a summary, and the success status and response.
pub type BuildOperation<'a> = &'a dyn Fn(&str, &str, &str, &Value) -> Value;
/// Adds routes to the `paths` object.
pub type AddPaths = fn(&mut Value, &mut SchemaGenerator, BuildOperation);

pub(super) fn build_description(add_paths: AddPaths) -> Value {
    let mut schemas = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let as_json = |schema| json!({"application/json": {"schema": schema}});
    let error_response = json!({"description": "Refused: 400, 401, 403, 404, 405, 409, 413 or 415", "content": as_json(schemas.subschema_for::<ApiError>())});
    let operation = |id: &str, summary: &str, status: &str, response: &Value| json!({"operationId": id, "summary": summary, "responses": {status: response, "4XX": error_response}});
    let with = |mut operation: Value, key: &str, value: Value| {
        operation[key] = value;
        operation
    };
    let body = |schema| json!({"required": true, "content": as_json(schema)});
    let done = json!({"description": "Done"});
    let stream = json!({
        "description": "Server-sent events whose data is a Milestone, or a finer Event with its `type` as `event`",
        "content": {"text/event-stream": {"schema": {"anyOf": [schemas.subschema_for::<Milestone>(), {"type": "object"}]}}},
    });
    let threads = json!({"description": "The most recently used first", "content": as_json(schemas.subschema_for::<Vec<ThreadSummary>>())});
    let history = json!({"description": "Its events, with each run of deltas joined", "content": as_json(schemas.subschema_for::<Vec<Event>>())});
    let id = json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string"}});
    let resume = json!({"name": "Last-Event-ID", "in": "header", "schema": {"type": "integer", "minimum": 0}});

    let mut paths = json!({
        "/api/orchestrate/": {
            "parameters": [resume],
            "post": with(operation("orchestrate", "Run a task", "200", &stream), "requestBody", body(schemas.subschema_for::<TaskRequest>())),
        },
        "/api/threads": {
            "parameters": [{"name": "query", "in": "query", "schema": {"type": "string"}}],
            "get": operation("listThreads", "List or search threads", "200", &threads),
        },
        "/api/threads/{id}": {
            "parameters": [id],
            "get": operation("showThread", "Read a thread", "200", &history),
            "delete": operation("deleteThread", "Delete a thread", "204", &done),
        },
        "/api/threads/{id}/events": {
            "parameters": [id, resume],
            "get": operation("followThread", "Rejoin a task", "200", &stream),
        },
        "/api/threads/{id}/cancel": {"parameters": [id], "post": operation("cancel", "Stop the running task", "204", &done)},
        "/api/threads/{id}/answer": {
            "parameters": [id],
            "post": with(operation("answer", "Answer a question", "204", &done), "requestBody", body(schemas.subschema_for::<AnswerRequest>())),
        },
    });
    add_paths(&mut paths, &mut schemas, &operation);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Kairo", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas.take_definitions(true),
        },
    })
}
