//! Selects the default model when none is configured. docs/models.md lists the sources.

use std::cmp::Reverse;

use serde_json::Value;

use super::memory::GIB;
use crate::json::get_text;
use crate::model::PullOffer;

/// Minimum memory in GiB, model name, and download size in GB. A machine reports slightly less than its nominal memory.
const RECOMMENDED_MODELS: [(u64, &str, f64); 3] =
    [(30, "qwen3.6:35b", 24.0), (14, "qwen3.5:9b", 6.6), (0, "qwen3.5:4b", 3.4)];

/// Name prefixes of the families that were trained to work as coding agents.
const AGENT_FAMILIES: [&str; 7] = ["qwen3.", "qwen3-coder", "devstral", "gpt-oss", "glm-4.7", "glm-5", "gemma4"];
/// The factor applied to the size of a model in `AGENT_FAMILIES` when ranking.
const AGENT_WEIGHT: u64 = 4;

pub fn recommend_model(memory: Option<u64>) -> PullOffer {
    let gib = memory.map_or(16, |bytes| bytes / GIB);
    let smallest = RECOMMENDED_MODELS[RECOMMENDED_MODELS.len() - 1];
    let (_, model, gigabytes) =
        RECOMMENDED_MODELS.into_iter().find(|(min_gib, ..)| gib >= *min_gib).unwrap_or(smallest);
    PullOffer { model: model.to_owned(), gigabytes: Some(gigabytes) }
}

/// Returns the local chat models in `installed` (from `/api/tags`), best first.
pub fn rank_models(installed: &[Value], memory: Option<u64>) -> Vec<&str> {
    let mut candidates: Vec<(&str, u64)> = installed
        .iter()
        .filter(|model| get_text(&model["remote_host"]).is_none() && get_text(&model["remote_model"]).is_none())
        .filter_map(|model| Some((get_text(&model["name"])?, model["size"].as_u64().unwrap_or_default())))
        .filter(|(name, _)| !has_cloud_tag(name) && !name.contains("embed"))
        .collect();
    candidates.sort_by_key(|&(name, size)| {
        let excess = memory.map_or(0, |memory| size.saturating_sub(memory / 4 * 3));
        (excess, name.contains("-base") || name.contains(":base"), Reverse(score_model(name, size)), name)
    });
    candidates.into_iter().map(|(name, _)| name).collect()
}

pub fn has_cloud_tag(name: &str) -> bool {
    name.ends_with(":cloud") || name.ends_with("-cloud")
}

fn score_model(name: &str, size: u64) -> u64 {
    let family = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let is_agent = AGENT_FAMILIES.iter().any(|prefix| family.starts_with(prefix));
    size.saturating_mul(if is_agent { AGENT_WEIGHT } else { 1 })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_best_model_that_fits_ranks_first_and_cloud_models_are_excluded() {
        let installed = [
            json!({"name": "llama3.3:70b", "size": 40 * GIB}),
            json!({"name": "llama3.2:latest", "size": 2 * GIB}),
            json!({"name": "phi4:14b", "size": 9 * GIB}),
            json!({"name": "qwen3.5:9b", "size": 6 * GIB}),
            json!({"name": "nomic-embed-text:latest", "size": GIB}),
            json!({"name": "gpt-oss:120b-cloud", "size": 384}),
            json!({"name": "renamed:latest", "size": 384, "remote_host": "https://example.com"}),
        ];
        assert_eq!(
            rank_models(&installed, Some(16 * GIB)),
            ["qwen3.5:9b", "phi4:14b", "llama3.2:latest", "llama3.3:70b"]
        );
    }

    #[test]
    fn the_recommendation_depends_on_memory() {
        let model = |gib| recommend_model(Some(gib * GIB)).model;
        assert_eq!([7, 15, 31].map(model), ["qwen3.5:4b", "qwen3.5:9b", "qwen3.6:35b"]);
    }
}
