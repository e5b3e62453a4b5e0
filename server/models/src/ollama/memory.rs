//! Chooses `num_ctx`. It depends only on the settings, the model and the machine's total memory, so all Kairo processes
//! send the same value and the model is loaded once.

use std::sync::LazyLock;

use ollama_rs::models::ModelInfo;
use sysinfo::{MemoryRefreshKind, System};

use crate::server::Server;

pub const GIB: u64 = 1 << 30;

/// Candidate context windows in tokens. The last is the minimum that is useful for an agent.
const WINDOWS: [u32; 4] = [65_536, 32_768, 16_384, 8_192];
/// The context window for a server whose memory size is unknown.
const REMOTE_WINDOW: u32 = 32_768;
/// KV cache bytes per token of an 8B Llama, for models that do not report their dimensions.
const DEFAULT_BYTES_PER_TOKEN: u64 = 128 * 1024;

/// Returns the total memory in bytes if `server` runs on this machine.
pub fn get_total_memory(server: &Server) -> Option<u64> {
    static TOTAL: LazyLock<Option<u64>> = LazyLock::new(|| {
        let mut system = System::new().ok()?;
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        Some(system.total_memory()).filter(|&total| total > 0)
    });
    if server.is_loopback { *TOTAL } else { None }
}

pub fn choose_num_ctx(configured: Option<u32>, metadata: Option<&ModelInfo>, memory: Option<u64>) -> u32 {
    let requested = configured.or(metadata.and_then(parse_modelfile_window));
    let requested =
        requested.unwrap_or_else(|| memory.map_or(REMOTE_WINDOW, |memory| fit_window_to_memory(metadata, memory)));
    // Ollama silently clamps a larger value to the model's `context_length`.
    requested.min(get_window_limit(metadata).unwrap_or(u32::MAX))
}

/// A model that runs on another host uses no memory here, so it gets its whole window.
pub fn choose_relayed_window(configured: Option<u32>, metadata: Option<&ModelInfo>) -> u32 {
    choose_num_ctx(configured.or(get_window_limit(metadata)), metadata, None)
}

fn get_window_limit(metadata: Option<&ModelInfo>) -> Option<u32> {
    get_dimension(metadata?, "context_length")?.try_into().ok()
}

/// Returns the Modelfile's `num_ctx`, unless it is below the smallest of `WINDOWS`.
fn parse_modelfile_window(metadata: &ModelInfo) -> Option<u32> {
    let value = metadata.parameters.lines().find_map(|line| line.strip_prefix("num_ctx"))?;
    value.trim().parse().ok().filter(|&window| window >= WINDOWS[WINDOWS.len() - 1])
}

/// Returns the largest window whose KV cache fits in a quarter of `memory` minus the weights.
fn fit_window_to_memory(metadata: Option<&ModelInfo>, memory: u64) -> u32 {
    let parameters = metadata.and_then(|metadata| metadata.model_info.get("general.parameter_count")?.as_u64());
    // Ollama's default 4-bit quantization takes about 0.6 bytes per parameter.
    let budget = memory.saturating_sub(parameters.unwrap_or_default() / 10 * 6) / 4;
    let tokens = budget / metadata.and_then(compute_bytes_per_token).unwrap_or(DEFAULT_BYTES_PER_TOKEN);
    WINDOWS.into_iter().find(|&window| u64::from(window) <= tokens).unwrap_or(WINDOWS[WINDOWS.len() - 1])
}

/// A key and a value, at two bytes per element, for each KV head of each full-attention layer.
fn compute_bytes_per_token(metadata: &ModelInfo) -> Option<u64> {
    let number = |name| get_dimension(metadata, name);
    let head_size = number("attention.key_length")
        .or_else(|| Some(number("embedding_length")? / number("attention.head_count")?))?;
    let layers = number("block_count")? / number("full_attention_interval").unwrap_or(1);
    // Ollama reports a count for each layer as null. Such hybrid models have at most one KV head for four query heads.
    let kv_head_count =
        number("attention.head_count_kv").or_else(|| Some(number("attention.head_count")?.div_ceil(4)))?;
    let bytes = [layers, kv_head_count, head_size].into_iter().try_fold(4, u64::checked_mul);
    bytes.filter(|&bytes| bytes > 0)
}

/// Reads a number such as `llama.block_count`. Vision encoder keys have one more component, and never match.
fn get_dimension(metadata: &ModelInfo, name: &str) -> Option<u64> {
    let mut entries = metadata.model_info.iter();
    let (_, value) = entries.find(|(key, _)| key.split_once('.').is_some_and(|(_, rest)| rest == name))?;
    value.as_u64().filter(|&number| number > 0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn create_llama_8b_info(context_length: u32, parameters: &str) -> ModelInfo {
        let model_info = json!({
            "general.parameter_count": 8_000_000_000_u64,
            "llama.vision.block_count": 999,
            "llama.block_count": 32,
            "llama.context_length": context_length,
            "llama.embedding_length": 4096,
            "llama.attention.head_count": 32,
            "llama.attention.head_count_kv": 8,
        });
        serde_json::from_value(json!({"model_info": model_info, "parameters": parameters})).unwrap()
    }

    #[test]
    fn the_window_grows_with_memory() {
        let window = |gib| choose_num_ctx(None, Some(&create_llama_8b_info(131_072, "")), Some(gib * GIB));
        assert_eq!([4, 8, 16, 32, 64].map(window), [8_192, 8_192, 16_384, 32_768, 65_536]);
    }

    #[test]
    fn a_null_kv_head_count_does_not_shrink_the_window() {
        let choose_window = |kv_head_count: Option<u32>| {
            let mut info = create_llama_8b_info(262_144, "");
            info.model_info.insert("llama.full_attention_interval".into(), json!(4));
            info.model_info.insert("llama.attention.head_count_kv".into(), json!(kv_head_count));
            choose_num_ctx(None, Some(&info), Some(16 * GIB))
        };
        assert_eq!([None, Some(8)].map(choose_window), [65_536; 2]);
    }

    #[test]
    fn the_configured_window_applies_up_to_the_models_limit() {
        let memory = Some(64 * GIB);
        assert_eq!(choose_num_ctx(Some(5000), Some(&create_llama_8b_info(8192, "")), memory), 5000);
        assert_eq!(choose_num_ctx(Some(50_000), Some(&create_llama_8b_info(8192, "")), memory), 8192);
        assert_eq!(
            choose_num_ctx(None, Some(&create_llama_8b_info(131_072, "stop x\nnum_ctx     20000")), memory),
            20_000
        );
        assert_eq!(choose_num_ctx(None, Some(&create_llama_8b_info(131_072, "num_ctx 2048")), memory), 65_536);
    }
}
