//! Rank fusion with a configured embedding model, and the fallback to lexical search if that model fails.

use super::*;

/// A query that has no term in common with its expected result, web/invoice.ts.
const PARAPHRASE: &str = "bill amount";

/// Serves one vector for texts that contain "bill" or "Invoice", and an orthogonal vector for all others.
fn with_embeddings(project: Project) -> Project {
    let vectors = computed(|request| {
        let texts = request.body["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap());
        let vector = |text: &str| if text.contains("bill") || text.contains("Invoice") { [1, 0] } else { [0, 1] };
        respond(200, json!({"embeddings": texts.map(vector).collect::<Vec<_>>()}))
    });
    project.model.set_route("/api/embed", vectors);
    project.config("[roles]\nembedding = 'embedder'\n")
}

fn collect_embedded_texts(project: &Project) -> Vec<String> {
    let requests = project.model.get_all_requests().into_iter().filter(|request| request.path == "/api/embed");
    requests.flat_map(|request| serde_json::from_value::<Vec<String>>(request.body["input"].clone()).unwrap()).collect()
}

#[test]
fn a_file_is_found_by_semantic_search_and_embedded_once() {
    assert!(search_files(&create_shop_project(), PARAPHRASE).is_empty());
    let project = with_embeddings(create_shop_project());
    assert_eq!(search_files(&project, PARAPHRASE), ["web/invoice.ts"]);
    let initial_count = collect_embedded_texts(&project).len();
    project.write("src/cart.rs", "fn zeppelin() {}\n");
    project.write("README.md", project.read("README.md"));
    assert!(
        run_tool_calls(&project, [call_search_code(PARAPHRASE)])[0]
            .starts_with("web/invoice.ts:1-2\n1\texport function")
    );
    assert_eq!(collect_embedded_texts(&project)[initial_count..], [PARAPHRASE, "src/cart.rs: fn zeppelin"]);
    assert_eq!(search_files(&project, "retry_with_backoff")[0], "shop/net/retry.py");
}

#[test]
fn no_secret_is_embedded() {
    let project = with_embeddings(create_shop_project());
    project.write(".env", "KEY=fake-marker-123\n");
    project.write("login.py", "key = 'fake-marker-123'\n");
    project.write(".kairoignore", "*.csv\n");
    project.write("people.csv", "marker\n");
    search_files(&project, "who uses fake-marker-123");
    let embedded_text = collect_embedded_texts(&project).join("\n");
    assert!(embedded_text.contains("login.py") && !embedded_text.contains("marker"), "{embedded_text}");
}

#[test]
fn an_embedding_failure_falls_back_to_lexical_search() {
    let project = create_shop_project().config("[roles]\nembedding = 'embedder'\n");
    project.model.set_route("/api/embed", http_error(404, "model 'embedder' not found"));
    let output = project.run(&["search", "--files", "coupon"]).assert_success();
    assert_eq!(output.stdout, "src/cart.rs\n");
    assert!(output.stderr.contains("without the embedding model") && output.stderr.contains("embedder"), "{output}");
}

#[test]
#[ignore = "needs Ollama and the embedding model"]
fn a_real_model_finds_a_paraphrase_through_both_apis() {
    let server = RealServer::ollama_with("KAIRO_RIG_EMBEDDING_MODELS");
    for model in ["ollama:minilm", "openai:minilm"] {
        let project = server.configure_project(create_shop_project()).env("OPENAI_BASE_URL", server.get_url() + "/v1");
        let project = project.config(&format!("[roles]\nembedding = '{model}'\n"));
        assert_eq!(search_files(&project, PARAPHRASE)[0], "web/invoice.ts", "{model}");
        assert_eq!(search_files(&project, "basket voucher")[0], "src/cart.rs", "{model}");
    }
}
