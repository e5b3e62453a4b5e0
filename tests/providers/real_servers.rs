//! The wire formats against real Ollama and real llama-server. The catalog is called directly, because only a
//! `max_tokens` limit keeps the small model's replies short.

use std::sync::Arc;

use kairo_config::ModelSettings;
use kairo_models::Catalog;
use kairo_models::model::{FillInMiddleRequest, Model, ModelCatalog, ModelError, ModelErrorKind, Reply, StopReason};
use kairo_protocol::message::{Message, ToolCall, ToolSpec};

use super::*;

type ChatRequest = kairo_models::model::Request;

fn create_catalog(server: &RealServer) -> Catalog {
    let mut settings = ModelSettings::default();
    settings.ollama.base_url = Some(server.get_url());
    settings.ollama.context_window = Some(512);
    settings.openai.base_url = Some(server.get_url() + "/v1");
    Catalog::new(settings)
}

fn build_chat_request(messages: impl IntoIterator<Item = Message>, max_tokens: u32) -> ChatRequest {
    let mut request = ChatRequest { messages: messages.into_iter().map(Arc::new).collect(), ..ChatRequest::default() };
    request.options.max_tokens = Some(max_tokens);
    request.options.temperature = Some(0.0);
    request
}

async fn send_request(model: &dyn Model, request: ChatRequest) -> Result<Reply, ModelError> {
    Reply::collect(model.stream(request)).await
}

fn build_fill_request() -> ChatRequest {
    ChatRequest {
        fill: Some(FillInMiddleRequest { prefix: "def add(a, b):\n    return ".into(), suffix: "\n".into() }),
        ..build_chat_request([], 4)
    }
}

/// Checks streaming, schema-constrained output and prompt overflow. Returns the overflow error's `window`.
async fn assert_basic_features(model: &dyn Model) -> Option<u32> {
    assert_eq!(model.capabilities().window, Some(512));
    let reply = send_request(model, build_chat_request([Message::user("Tell me a long story.")], 5)).await.unwrap();
    assert!(!reply.message.text.is_empty());
    assert_eq!((reply.stop, reply.usage.unwrap().output_tokens), (StopReason::Length, 5));

    let properties = json!({"pick": {"enum": ["left", "right"]}});
    let schema =
        json!({"type": "object", "properties": properties, "required": ["pick"], "additionalProperties": false});
    let reply = send_request(
        model,
        ChatRequest { schema: Some(schema), ..build_chat_request([Message::user("Pick one.")], 40) },
    )
    .await
    .unwrap();
    let pick: Value = serde_json::from_str(&reply.message.text).unwrap();
    assert!(pick["pick"] == "left" || pick["pick"] == "right");

    match send_request(model, build_chat_request([Message::user("many words ".repeat(600))], 5)).await.unwrap_err().kind
    {
        ModelErrorKind::Overflow { window } => window,
        kind => panic!("{kind:?}"),
    }
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn ollama() {
    let server = RealServer::ollama();
    let catalog = create_catalog(&server);
    assert!(!catalog.resolve_model(Some("smol")).await.unwrap().capabilities().tools);
    assert_eq!(catalog.resolve_model(Some("absent")).await.err().unwrap().kind, ModelErrorKind::MissingModel);

    let model = catalog.resolve_model(None).await.unwrap();
    assert_eq!(model.name(), "smol-tools:latest");
    assert!(model.capabilities().tools && model.capabilities().fill_in_middle);
    assert_basic_features(&*model).await;
    assert!(send_request(&*model, build_fill_request()).await.unwrap().usage.unwrap().output_tokens > 0);

    let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let tools = Arc::new([ToolSpec { name: "read_file".into(), description: "Reads.".into(), parameters }]);
    let call = ToolCall { id: "a".into(), name: "read_file".into(), arguments: r#"{"path":"a"}"#.into(), opaque: None };
    let result = Message::tool_result(&call, "alpha", false);
    let history = [Message::user("Read a."), Message { tool_calls: vec![call], ..Message::assistant("") }, result];
    send_request(&*model, ChatRequest { tools, ..build_chat_request(history, 3) }).await.unwrap();

    assert_eq!(server.read_log().matches("runner --model").count(), 1, "the model is loaded once");
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn llama_server() {
    let server = RealServer::llama_server(512);
    let model = create_catalog(&server).resolve_model(Some("openai:")).await.unwrap();
    assert_eq!((model.name(), model.capabilities().tools), ("openai:smol", false));
    assert_eq!(assert_basic_features(&*model).await, Some(512));

    let again = || send_request(&*model, build_chat_request([Message::user("Count to three.")], 2));
    again().await.unwrap();
    assert!(again().await.unwrap().usage.unwrap().cached_tokens > 0);

    assert!(send_request(&*model, build_fill_request()).await.unwrap_err().message.contains("Infill is not supported"));
    assert!(!model.capabilities().fill_in_middle);
}
