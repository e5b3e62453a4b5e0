//! Keeps the table of keys in `docs/configuration.md` equal to the settings' types and comments.

use serde_json::Value;

use super::schema::Schema;
use crate::Settings;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
const HEADER: &str = "| Key | Takes | Default | Meaning |\n|---|---|---|---|\n";

fn add_rows(table: &mut String, node: &Value, defaults: &Value, prefix: &str) {
    let schema = Schema::get();
    for (name, child) in schema.resolve_node(node)["properties"].as_object().into_iter().flatten() {
        let is_provider = child["$ref"] == "#/$defs/ProviderSettings";
        // Every provider has the same keys, which are listed once.
        if is_provider && table.contains("`PROVIDER.") {
            continue;
        }
        let key = format!("{prefix}{}", if is_provider { "PROVIDER" } else { name });
        let inner = schema.resolve_node(child);
        if inner.get("properties").is_none() {
            let default = match &defaults[name] {
                Value::Null => String::new(),
                value => format!("`{value}`"),
            };
            let description = child["description"].as_str().unwrap_or_default().replace('\n', " ");
            table.push_str(&format!("| `{key}` | {} | {default} | {description} |\n", schema.describe_type(child)));
        }
        add_rows(table, inner, &defaults[name], &format!("{key}."));
        add_rows(table, &inner["additionalProperties"], &Value::Null, &format!("{key}.NAME."));
    }
}

#[test]
fn the_reference_lists_every_key() {
    let mut table = HEADER.to_owned();
    let defaults = serde_json::to_value(Settings::default()).unwrap();
    add_rows(&mut table, &schemars::schema_for!(Settings).into(), &defaults, "");

    let page = std::fs::read_to_string(PAGE).unwrap();
    let expected = format!("{}{table}", page.split_once(HEADER).unwrap().0);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(PAGE, expected).unwrap();
    }
    assert!(page == expected, "run: UPDATE_DOCS=1 cargo test --workspace --lib reference");
}
