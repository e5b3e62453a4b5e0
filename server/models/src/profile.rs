//! Resolves a model's profile: its size, then the built-in table by family, then the user's `[profiles]`.

use std::collections::BTreeMap;

use globset::GlobBuilder;
use kairo_config::{ProfileSettings, Protocol};

use crate::model_info::{ModelInfo, normalize_model_name};

/// Models with fewer parameters are much better at rewriting code than at calling tools.
const MIN_TOOL_PARAMETERS: u64 = 3_500_000_000;

/// The sampling that each family's model card recommends for code: a part of the name in lower case without
/// separators, then temperature, top_p, top_k and repeat_penalty. The first match counts.
#[expect(clippy::type_complexity, reason = "a table reads best as rows")]
const FAMILIES: [(&str, f64, Option<f64>, Option<u32>, Option<f64>); 9] = [
    ("smollm3", 0.6, Some(0.95), None, None),
    ("smollm2", 0.2, Some(0.9), None, None),
    ("qwen3coder", 0.7, Some(0.8), Some(20), Some(1.05)),
    ("qwen3", 0.6, Some(0.95), Some(20), None),
    ("qwen25", 0.7, Some(0.8), Some(20), Some(1.05)),
    ("gemma", 1.0, Some(0.95), Some(64), None),
    ("devstral", 0.15, None, None, None),
    ("gptoss", 1.0, Some(1.0), None, None),
    ("llama3", 0.6, Some(0.9), None, None),
];

/// Merges the profiles whose patterns match one of `names`. A longer pattern overrides a shorter one.
pub fn find_user_profile(profiles: &BTreeMap<String, ProfileSettings>, names: &[&str]) -> ProfileSettings {
    let is_match = |pattern: &str| {
        let glob = GlobBuilder::new(pattern).case_insensitive(true).build().map(|glob| glob.compile_matcher());
        let mut names = names.iter().flat_map(|name| [*name, name.trim_end_matches(":latest")]);
        names.any(|name| name == pattern || glob.as_ref().is_ok_and(|glob| glob.is_match(name)))
    };
    let mut matches: Vec<_> = profiles.iter().filter(|(pattern, _)| is_match(pattern)).collect();
    matches.sort_by_key(|(pattern, _)| pattern.len());
    matches.into_iter().fold(ProfileSettings::default(), |merged, (_, profile)| profile.clone().with_defaults(merged))
}

/// Returns `user_profile` with built-in defaults for its unset fields.
pub fn resolve_profile(info: &ModelInfo, user_profile: ProfileSettings) -> ProfileSettings {
    let name = info.name.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_small =
        info.parameter_count.or_else(|| parse_parameter_count(name)).is_some_and(|count| count < MIN_TOOL_PARAMETERS);
    let protocol = user_profile.protocol.unwrap_or(if is_small { Protocol::Edits } else { Protocol::Tools });

    let find_family = |name: &str| {
        let name = normalize_model_name(name);
        FAMILIES.into_iter().find(|(family, ..)| name.contains(family))
    };
    let mut defaults = ProfileSettings {
        protocol: Some(protocol),
        thinking: (protocol == Protocol::Edits).then_some(false),
        ..ProfileSettings::default()
    };
    if let Some((_, temperature, top_p, top_k, repeat_penalty)) =
        find_family(name).or_else(|| find_family(&info.base_name))
    {
        // Ollama's default penalty of 1.1 discourages the verbatim copying that an edit needs.
        let repeat_penalty = repeat_penalty.or(Some(1.0));
        defaults = ProfileSettings { temperature: Some(temperature), top_p, top_k, repeat_penalty, ..defaults };
    }
    user_profile.with_defaults(defaults)
}

/// Parses sizes such as `1.7B` and `135m`. Ignores the active size of a mixture of experts, as in `A3B`.
fn parse_parameter_count(name: &str) -> Option<u64> {
    let name = name.to_lowercase();
    let parse_size = |word: &str| match word.split_at_checked(word.len().checked_sub(1)?)? {
        (number, "b") => Some(number.parse::<f64>().ok()? * 1e9),
        // A small number of millions is a context window, as in `1M`.
        (number, "m") => Some(number.parse::<f64>().ok().filter(|millions| *millions >= 50.0)? * 1e6),
        _ => None,
    };
    let words = name.trim_end_matches(".gguf").split(['-', ':', ' ', '@']);
    words.filter_map(parse_size).map(|count| count as u64).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_total_parameter_count_is_parsed_from_a_name() {
        for (name, expected) in [
            ("SmolLM2-1.7B-Instruct", Some(1_700_000_000)),
            ("smollm2:135m", Some(135_000_000)),
            ("Qwen3.6-35B-A3B.gguf", Some(35_000_000_000)),
            ("Qwen2.5-Instruct-1M", None),
            ("mixtral:8x7b", None),
            ("模型", None),
        ] {
            assert_eq!(parse_parameter_count(name), expected, "{name}");
        }
    }
}
