//! The watcher's part of the OpenAPI description.

use kairo_protocol::watch::{DreamReport, MemoryContents, Overview, PullRequests, TickReport};
use schemars::SchemaGenerator;
use serde_json::{Value, json};

use super::webhook;
use crate::http::openapi::BuildOperation;

/// Adds the watcher's routes to `paths`.
pub fn add_openapi_paths(paths: &mut Value, schemas: &mut SchemaGenerator, operation: BuildOperation) {
    let overview = schemas.subschema_for::<Overview>().to_value();
    let (json, object) = ("application/json", json!({"type": "object"}));
    #[rustfmt::skip]
    let routes = [
        ("get", "/api/status", "status", "What the watcher knows", Some((json, overview.clone()))),
        ("get", "/api/status/events", "followStatus", "The status, whenever it changes", Some(("text/event-stream", overview))),
        ("get", "/api/prs", "pullRequests", "Ask GitHub for the open pull requests", Some((json, schemas.subschema_for::<PullRequests>().to_value()))),
        ("get", "/api/memory", "memory", "Read the project's memory", Some((json, schemas.subschema_for::<MemoryContents>().to_value()))),
        ("post", "/api/tick", "tick", "Run one tick", Some((json, schemas.subschema_for::<TickReport>().to_value()))),
        ("post", "/api/dream", "dream", "Consolidate the daily logs into memory", Some((json, schemas.subschema_for::<DreamReport>().to_value()))),
        ("post", "/api/approve/{number}", "approve", "Post the operator's approval as a comment", Some((json, object.clone()))),
        ("post", "/api/drafts/{id}/post", "postDraft", "Post a drafted comment", None),
        ("post", "/api/dismiss/{id}", "dismiss", "Dismiss a finding, a nudge or a draft", None),
        ("post", webhook::PATH, "webhook", "Take a signed delivery from GitHub, and tick", Some((json, object))),
    ];
    for (method, path, id, summary, content) in routes {
        let mut route_operation = match content {
            Some((kind, schema)) => {
                operation(id, summary, "200", &json!({"description": "Done", "content": {kind: {"schema": schema}}}))
            }
            None => operation(id, summary, "204", &json!({"description": "Done"})),
        };
        route_operation["responses"]["5XX"] = route_operation["responses"]["4XX"].clone();
        route_operation["responses"]["5XX"]["description"] = "GitHub, the model or the state directory failed".into();
        if let Some((name, _)) = path.split_once('{').and_then(|(_, rest)| rest.split_once('}')) {
            let kind = if name == "number" { "integer" } else { "string" };
            route_operation["parameters"] =
                json!([{"name": name, "in": "path", "required": true, "schema": {"type": kind}}]);
        }
        if path == webhook::PATH {
            route_operation["security"] = json!([]);
            route_operation["parameters"] = json!([{"name": "X-Hub-Signature-256", "in": "header", "required": true, "schema": {"type": "string"}}]);
        }
        paths[path][method] = route_operation;
    }
}
