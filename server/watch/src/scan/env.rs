//! Finds the keys of a `.env.example` that are missing from the sibling `.env`. No value is stored.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::facts::read_text;
use super::project::Project;
use super::{create_finding, path};
use crate::{Finding, FindingKind};

const EXAMPLES: [&str; 3] = [".env.example", ".env.sample", ".env.template"];

/// Matches a whole quoted value, so that a line within it is not reported as a key.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let key = r"(?mR)^[ \t]*(?:export[ \t]+)?([A-Za-z_][A-Za-z0-9_.-]*)[ \t]*";
    let quoted = r#"(?:"(?:\\(?s:.)|[^"\\])*"|'[^']*'|`[^`]*`)[ \t]*(?:#.*)?$"#;
    Regex::new(&format!(r"{key}(?:(=|:[ \t]|:$)[ \t]*(?:{quoted})?|$)")).expect("the pattern is valid")
});

pub(super) fn find_missing_keys(project: &Project) -> Vec<Finding> {
    // A rule such as `.env*` hides the example from the walk too.
    let walked = project.files.keys().map(String::as_str).filter(|path| EXAMPLES.contains(&path::file_name(path)));
    let examples: BTreeSet<_> = walked.chain(EXAMPLES).collect();
    examples.into_iter().filter_map(|example| compare_with_example(project.root, example)).flatten().collect()
}

/// `None` if there is no `.env`, as in a fresh clone: the settings then come from another source.
fn compare_with_example(root: &Path, example: &str) -> Option<Vec<Finding>> {
    let example_text = read_text(&root.join(example))?;
    let read_sibling = |name| read_text(&root.join(path::parent(example)).join(name));
    let env_texts = [read_sibling(".env")?, read_sibling(".env.local").unwrap_or_default()];
    let entries = env_texts.iter().flat_map(|text| ENTRY.captures_iter(text));
    let mut known_keys: HashSet<_> = entries.filter_map(|entry| Some(entry.get(1)?.as_str())).collect();
    let mut findings = Vec::new();
    for entry in ENTRY.captures_iter(&example_text) {
        let (Some(key), Some(separator)) = (entry.get(1), entry.get(2)) else { continue };
        // `Note: ...` is prose.
        let is_setting = separator.as_str() == "=" || !key.as_str().contains(char::is_lowercase);
        if is_setting && known_keys.insert(key.as_str()) {
            let line = example_text[..key.start()].matches('\n').count() as u32 + 1;
            let message = format!("{} is missing from .env", key.as_str());
            findings.push(create_finding(FindingKind::MissingEnvKey, example, Some(line), message));
        }
    }
    Some(findings)
}
