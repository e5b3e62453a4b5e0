//! Static data for each provider: display name, base URL and defaults.

use kairo_config::Provider;

pub struct Vendor {
    pub title: &'static str,
    pub base_url: &'static str,
    /// The setting that overrides `base_url`, as named in error messages.
    pub url_setting: &'static str,
    pub key_setting: &'static str,
    /// The default model, if none is configured and the server's model list does not determine one.
    pub model: Option<&'static str>,
    /// The context window to assume at the default `base_url`, if the server reports none.
    pub window: Option<u32>,
}

pub fn get_vendor(provider: Provider) -> &'static Vendor {
    match provider {
        Provider::Ollama => &Vendor {
            title: "Ollama",
            base_url: "http://localhost:11434",
            url_setting: "OLLAMA_BASE_URL",
            key_setting: "ollama.api_key",
            model: Some("llama3.2"),
            window: None,
        },
        Provider::OpenAi => &Vendor {
            title: "the model server",
            base_url: "https://api.openai.com/v1",
            url_setting: "OPENAI_BASE_URL",
            key_setting: "OPENAI_API_KEY",
            model: None,
            window: Some(128_000),
        },
        Provider::Anthropic => &Vendor {
            title: "Anthropic",
            base_url: "https://api.anthropic.com/v1",
            url_setting: "anthropic.base_url",
            key_setting: "ANTHROPIC_API_KEY",
            model: Some("claude-sonnet-5-6"),
            window: Some(200_000),
        },
        Provider::Groq => &Vendor {
            title: "Groq",
            base_url: "https://api.groq.com/openai/v1",
            url_setting: "groq.base_url",
            key_setting: "GROQ_API_KEY",
            model: Some("openai/gpt-oss-120b"),
            window: None,
        },
        Provider::Gemini => &Vendor {
            title: "Gemini",
            base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
            url_setting: "gemini.base_url",
            key_setting: "GEMINI_API_KEY",
            model: Some("gemini-flash-latest"),
            window: Some(1_000_000),
        },
        Provider::OpenRouter => &Vendor {
            title: "OpenRouter",
            base_url: "https://openrouter.ai/api/v1",
            url_setting: "openrouter.base_url",
            key_setting: "OPENROUTER_API_KEY",
            model: Some("openrouter/auto"),
            window: None,
        },
    }
}
