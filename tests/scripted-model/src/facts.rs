//! The model metadata that the server reports, and request validation against it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Request, Step, http_error, respond};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Facts {
    /// The installed models. Ollama's routes answer 404 for any other.
    pub models: Vec<String>,
    /// Ollama's capability names: `completion`, `tools`, `thinking`, `vision`, `insert`, `embedding`.
    pub capabilities: Vec<String>,
    pub window: u32,
    /// When set, a request without this bearer token gets 401.
    pub api_key: Option<String>,
    /// Answer `/props`, as llama-server does.
    pub llama_server: bool,
    /// llama-server's `total_slots`.
    pub slot_count: u32,
    /// Send each byte of a reply as a separate HTTP chunk.
    pub byte_by_byte: bool,
    /// The reply to an intent classification request: `answer`, `change code` or `fix a bug`. It consumes no step.
    pub intent: String,
    pub parameter_count: u64,
}

impl Default for Facts {
    fn default() -> Self {
        Self {
            models: vec!["scripted".into()],
            capabilities: vec!["completion".into(), "tools".into()],
            window: 32_768,
            api_key: None,
            llama_server: false,
            slot_count: 1,
            byte_by_byte: false,
            intent: "answer".into(),
            parameter_count: 7_000_000_000,
        }
    }
}

impl Facts {
    /// The error that a real server would return for `request` before generating, if any.
    pub(crate) fn validate_request(&self, request: &Request) -> Option<Step> {
        let token = request.headers.get("authorization").and_then(|value| value.strip_prefix("Bearer "));
        if self.api_key.is_some() && token != self.api_key.as_deref() {
            return Some(http_error(401, "Incorrect API key provided"));
        }
        if !matches!(request.get_route(), "/api/chat" | "/api/generate" | "/api/show") {
            return None;
        }
        let body = &request.body;
        let model = body["model"].as_str().or(body["name"].as_str()).unwrap_or_default();
        if !self.models.iter().any(|installed| strip_latest_tag(installed) == strip_latest_tag(model)) {
            return Some(http_error(404, format!("model '{model}' not found")));
        }
        let requested_capabilities = [
            ("tools", !request.get_tool_names().is_empty()),
            ("thinking", body["think"] == true),
            ("insert", body["suffix"].as_str().is_some_and(|suffix| !suffix.is_empty())),
        ];
        let (missing, _) = requested_capabilities
            .into_iter()
            .find(|(capability, is_requested)| *is_requested && !self.has_capability(capability))?;
        Some(http_error(400, format!("{model} does not support {missing}")))
    }

    /// Responds to a metadata request.
    pub(crate) fn handle_metadata_request(&self, request: &Request) -> Step {
        let each_model = |describe: &dyn Fn(&str) -> Value| -> Vec<Value> {
            self.models.iter().map(|name| describe(name)).collect()
        };
        let body = match request.get_route() {
            "/api/version" => json!({"version": "0.24.0"}),
            "/api/tags" | "/api/ps" => json!({"models": each_model(&|name| self.build_ollama_entry(name))}),
            "/api/show" => json!({
                "capabilities": self.capabilities,
                "template": "{{ .Prompt }}",
                "details": build_details(),
                "model_info": {"general.architecture": "llama", "general.parameter_count": self.parameter_count, "llama.context_length": self.window},
                "modified_at": MODIFIED_AT,
            }),
            "/v1/models" => json!({
                "object": "list",
                "data": each_model(&|name| json!({"id": name, "object": "model", "max_model_len": self.window, "meta": {"n_params": self.parameter_count}})),
            }),
            "/props" if self.llama_server => json!({
                "default_generation_settings": {"n_ctx": self.window},
                "total_slots": self.slot_count,
            "chat_template_caps": {
                    "supports_tools": self.has_capability("tools"),
                    "supports_tool_calls": self.has_capability("tools"),
                },
                "modalities": {"vision": self.has_capability("vision")},
            }),
            _ => return http_error(404, "page not found"),
        };
        respond(200, body)
    }

    fn has_capability(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|supported| supported == capability)
    }

    fn build_ollama_entry(&self, name: &str) -> Value {
        json!({
            "name": name,
            "model": name,
            "modified_at": MODIFIED_AT,
            "size": 4_000_000_000_u64,
            "digest": "0".repeat(64),
            "details": build_details(),
            "context_length": self.window,
        })
    }
}

const MODIFIED_AT: &str = "2026-01-01T00:00:00Z";

fn build_details() -> Value {
    json!({"format": "gguf", "family": "llama", "parameter_size": "7B", "quantization_level": "Q4_K_M"})
}

fn strip_latest_tag(model: &str) -> &str {
    model.strip_suffix(":latest").unwrap_or(model)
}
