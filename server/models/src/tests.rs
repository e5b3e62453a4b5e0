//! Tests the catalog against a scripted server, for the calls that an ordinary task does not make.

use futures::TryStreamExt;
use kairo_config::{ModelSettings, Provider};
use scripted_model::{ScriptedModel, http_error, raw, respond, say};
use serde_json::json;

use crate::Catalog;
use crate::model::{FillInMiddleRequest, ModelCatalog, ModelErrorKind, Reply, Request};

fn create_catalog(server: &ScriptedModel, provider: Provider) -> Catalog {
    let mut settings = ModelSettings { provider, ..ModelSettings::default() };
    settings.ollama.base_url = Some(server.get_url());
    settings.openai.base_url = Some(format!("{}/v1", server.get_url()));
    Catalog::new(settings)
}

async fn request_fill(catalog: &Catalog) -> Result<String, ModelErrorKind> {
    let fill = Some(FillInMiddleRequest { prefix: "a = ".into(), suffix: ";".into() });
    let stream = catalog.resolve_model(None).await.unwrap().stream(Request { fill, ..Request::default() });
    Reply::collect(stream).await.map(|reply| reply.message.text).map_err(|error| error.kind)
}

#[tokio::test]
async fn fill_in_middle_uses_each_servers_route() {
    let infill = raw(["data: {\"content\":\"1\",\"stop\":false}\n\n", "data: {\"content\":\"\",\"stop\":true}\n\n"]);
    let completion = raw(["data: {\"choices\":[{\"text\":\"1\",\"finish_reason\":\"stop\"}]}\n\n"]);
    for (provider, is_llama, step, path, prefix, suffix) in [
        (Provider::Ollama, false, say("1"), "/api/generate", "prompt", "suffix"),
        (Provider::OpenAi, true, infill, "/infill", "input_prefix", "input_suffix"),
        (Provider::OpenAi, false, completion, "/v1/completions", "prompt", "suffix"),
    ] {
        let server = ScriptedModel::start([step]);
        server.update_facts(|facts| {
            facts.llama_server = is_llama;
            facts.capabilities.push("insert".into());
        });
        assert_eq!(request_fill(&create_catalog(&server, provider)).await.unwrap(), "1");
        let request = &server.get_requests()[0];
        assert_eq!((&*request.path, &request.body[prefix], &request.body[suffix]), (path, &json!("a = "), &json!(";")));
    }
}

#[tokio::test]
async fn error_responses_update_the_capabilities() {
    let overflow = json!({"error": {"message": "exceeds the available context size", "n_ctx": 2048}});
    let server = ScriptedModel::start([
        http_error(501, "Infill is not supported by this model"),
        respond(400, overflow),
        http_error(500, "tools param requires --jinja flag"),
    ]);
    server.update_facts(|facts| facts.llama_server = true);
    let catalog = create_catalog(&server, Provider::OpenAi);
    let model = catalog.resolve_model(None).await.unwrap();
    let get_capabilities =
        || (model.capabilities().fill_in_middle, model.capabilities().window, model.capabilities().tools);
    assert_eq!(get_capabilities(), (true, Some(32_768), true));

    assert_eq!(request_fill(&catalog).await, Err(ModelErrorKind::Other));
    for kind in [ModelErrorKind::Overflow { window: Some(2048) }, ModelErrorKind::ToolsUnsupported] {
        assert_eq!(Reply::collect(model.stream(Request::default())).await.unwrap_err().kind, kind);
    }
    assert_eq!(get_capabilities(), (false, Some(2048), false));
}

#[tokio::test]
async fn missing_tool_support_is_detected_before_any_generation() {
    for provider in [Provider::Ollama, Provider::OpenAi] {
        let server = ScriptedModel::start([]);
        server.update_facts(|facts| (facts.llama_server, facts.capabilities) = (true, vec!["completion".into()]));
        let catalog = create_catalog(&server, provider);
        let model = catalog.resolve_model(None).await.unwrap();
        assert!(!model.capabilities().tools && model.is_local());
        catalog.resolve_model(Some(model.name())).await.unwrap();
        assert_eq!(server.get_all_requests().len(), 2, "each metadata route is requested once");
    }
}

#[tokio::test]
async fn embeddings_are_returned_in_input_order() {
    let server = ScriptedModel::start([]);
    server.set_route("/api/embed", respond(200, json!({"embeddings": [[1.0], [2.0]]})));
    let data = json!([{"index": 1, "embedding": [2.0]}, {"index": 0, "embedding": [1.0]}]);
    server.set_route("/v1/embeddings", respond(200, json!({"data": data})));
    let catalog = create_catalog(&server, Provider::Ollama);
    for name in ["small", "openai:small"] {
        assert_eq!(catalog.embed(name, vec!["a".into(), "b".into()]).await.unwrap(), [[1.0], [2.0]]);
        assert!(catalog.embed(name, vec!["a".into(); 3]).await.is_err());
    }
}

#[tokio::test]
async fn a_pull_sums_file_progress_and_requires_a_success_status() {
    let server = ScriptedModel::start([]);
    let catalog = create_catalog(&server, Provider::Ollama);
    let pull = async |last: serde_json::Value| {
        let file =
            |digest, completed| json!({"status": "pulling", "digest": digest, "total": 10, "completed": completed});
        server.set_route("/api/pull", raw([file("a", 10), file("b", 5), last].map(|line| format!("{line}\n"))));
        catalog.pull("new").map_ok(|step| (step.completed_bytes, step.total_bytes)).try_collect::<Vec<_>>().await
    };
    assert_eq!(pull(json!({"status": "success"})).await.unwrap(), [(10, 10), (15, 20), (15, 20)]);
    assert!(pull(json!({"status": "verifying"})).await.unwrap_err().message.contains("was interrupted"));
    assert!(pull(json!({"error": "no space left"})).await.unwrap_err().message.contains("no space left"));
}
