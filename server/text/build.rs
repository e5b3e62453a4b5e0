//! Turns the Gitleaks rule set into a table, so that Kairo parses no rule file at run time.

use std::fmt::Write as _;
use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rule_set: toml::Table = secrets_scanner::rules::BUNDLED_RULES.parse()?;
    let mut table = String::new();
    for rule in rule_set["rules"].as_array().into_iter().flatten() {
        let get_text = |key: &str| rule.get(key).and_then(toml::Value::as_str);
        let keywords = rule.get("keywords").and_then(toml::Value::as_array).into_iter().flatten();
        let keywords: Vec<_> = keywords.filter_map(toml::Value::as_str).map(str::to_lowercase).collect();
        // Kairo has its own rules for secrets that only a key's name or a file's type reveals.
        let is_generic = get_text("id").is_some_and(|id| id.contains("generic") || id == "private-key");
        let Some(pattern) =
            get_text("regex").filter(|_| !is_generic && !keywords.is_empty() && get_text("path").is_none())
        else {
            continue;
        };
        let entropy =
            rule.get("entropy").and_then(|value| value.as_float().or(value.as_integer().map(|bits| bits as f64)));
        writeln!(table, "(&{keywords:?}, {pattern:?}, {:?}),", entropy.unwrap_or(0.0))?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("rule_set.rs"), format!("&[{table}]"))?)
}
