//! Adds facts to `topics/NAME.md`, and topics to the index. Both operations are idempotent.

use std::collections::HashSet;
use std::path::Path;

use kairo_text::encoding::Encoding;
use serde::{Deserialize, Serialize};

use super::{extract_statements, list_markdown_files, read_markdown_file, to_single_line};
use crate::Result;
use crate::versioned_json::replace_file;

pub(super) const DIRECTORY: &str = "topics";
pub(super) const INDEX_FILE_NAME: &str = "MEMORY.md";
const MAX_INDEX_LINES: usize = 200;
const MAX_NAME_CHARACTERS: usize = 48;
const OVERFLOW_NOTICE: &str = "More topics are in the folder `topics`.";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Addition {
    /// Arbitrary text, from which [`sanitize_topic_name`] derives the file name.
    pub topic: String,
    /// For the index, if the topic is new there.
    #[serde(default)]
    pub summary: String,
    pub facts: Vec<String>,
}

/// Keeps only letters, digits and hyphens, so that the name cannot be a path.
pub fn sanitize_topic_name(text: &str) -> String {
    let lowercase = text.trim().to_lowercase();
    let words = lowercase.trim_end_matches(".md").split(|character: char| !character.is_alphanumeric());
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let name: String = name.chars().take(MAX_NAME_CHARACTERS).collect();
    // Windows reserves these device names, regardless of the extension.
    let is_device = matches!(name.trim_end_matches(char::is_numeric), "con" | "prn" | "aux" | "nul" | "com" | "lpt");
    match name.trim_end_matches('-') {
        "" => "notes".to_owned(),
        name if is_device => format!("{name}-notes"),
        name => name.to_owned(),
    }
}

/// Returns the topics that gained a fact.
pub(super) fn apply_additions(memory: &Path, additions: &[Addition]) -> Result<Vec<String>> {
    let mut changed = Vec::new();
    let mut links = Vec::new();
    for addition in additions.iter().filter(|addition| !addition.facts.is_empty()) {
        let sanitized_name = sanitize_topic_name(&addition.topic);
        // The user may have created the topic file with a different spelling.
        let existing = list_markdown_files(&memory.join(DIRECTORY))?
            .into_keys()
            .find(|name| sanitize_topic_name(name) == sanitized_name);
        let name = existing.unwrap_or(sanitized_name);
        if add_facts(&memory.join(DIRECTORY).join(format!("{name}.md")), &name, &addition.facts)? {
            changed.push(name.clone());
        }
        links.push((name, to_single_line(&addition.summary)));
    }
    add_links(&memory.join(INDEX_FILE_NAME), &links)?;
    changed.sort();
    changed.dedup();
    Ok(changed)
}

fn add_facts(path: &Path, name: &str, facts: &[String]) -> Result<bool> {
    let (content, encoding) = read_markdown_file(path)?;
    let normalize_fact = |fact: &str| to_single_line(fact).trim_end_matches('.').to_lowercase();
    let mut known: HashSet<String> = extract_statements(&content).map(normalize_fact).chain([String::new()]).collect();
    let new = facts.iter().filter(|fact| known.insert(normalize_fact(fact)));
    let lines: Vec<String> = new.map(|fact| format!("- {}", to_single_line(fact))).collect();
    append_lines(path, content, encoding, name, &lines)?;
    Ok(!lines.is_empty())
}

fn add_links(path: &Path, links: &[(String, String)]) -> Result<()> {
    let (content, encoding) = read_markdown_file(path)?;
    let mut lines: Vec<String> = Vec::new();
    for (name, summary) in links {
        let target = format!("({DIRECTORY}/{name}.md)");
        if !content.contains(&target) && !lines.iter().any(|line| line.contains(&target)) {
            lines.push(format!("- [{name}]{target}: {summary}").trim_end_matches([':', ' ']).to_owned());
        }
    }
    let remaining_lines = MAX_INDEX_LINES.saturating_sub(content.lines().count().max(2));
    if lines.len() >= remaining_lines {
        lines.truncate(remaining_lines.saturating_sub(1));
        lines.extend((remaining_lines > 0 && !content.contains(OVERFLOW_NOTICE)).then(|| OVERFLOW_NOTICE.to_owned()));
    }
    append_lines(path, content, encoding, "Memory", &lines)
}

/// Preserves the existing bytes. `lines` are written in the file's encoding and line ending.
fn append_lines(path: &Path, mut content: String, encoding: Encoding, title: &str, lines: &[String]) -> Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    let ending = kairo_text::lines::detect_line_ending(&content);
    if content.is_empty() {
        content = format!("# {title}\n\n");
    } else if !content.ends_with('\n') {
        content.push_str(ending);
    }
    content.extend(lines.iter().flat_map(|line| [line, ending]));
    replace_file(path, &encoding.encode(&content).unwrap_or(content.into_bytes()))
}

/// Returns the user-written lines of `index`, excluding links.
pub(super) fn extract_user_notes(index: &str) -> impl Iterator<Item = &str> {
    extract_statements(index).filter(|line| !line.contains("](topics/") && *line != OVERFLOW_NOTICE)
}
