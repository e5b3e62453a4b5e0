//! Reads the built-in tasks from their files in `xtask/eval/`. docs/eval.md describes the format.

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::task::{Files, Task};
use crate::shell::get_repository_root;

struct Language {
    /// What its tasks' names start with.
    prefix: &'static str,
    /// Files that every task has.
    scaffold: &'static [(&'static str, &'static str)],
    hidden_path: &'static str,
    test_command: &'static str,
    /// What the runner prints when it has got to the end. An exit status can come from the code under test.
    passed_mark: &'static str,
}

const LANGUAGES: &[Language] = &[
    Language {
        prefix: "py-",
        scaffold: &[],
        hidden_path: "hidden_test.py",
        test_command: "python3 -m unittest hidden_test",
        passed_mark: "\nOK",
    },
    Language {
        prefix: "js-",
        scaffold: &[("package.json", "{\"type\": \"module\", \"scripts\": {\"test\": \"node --test\"}}\n")],
        hidden_path: "hidden.test.js",
        test_command: "node --test --test-reporter=tap hidden.test.js",
        passed_mark: "# fail 0",
    },
    Language {
        prefix: "rs-",
        scaffold: &[("Cargo.toml", "[package]\nname = \"task\"\nedition = \"2024\"\n\n[workspace]\n")],
        hidden_path: "tests/hidden.rs",
        test_command: "cargo test --offline --quiet --test hidden",
        passed_mark: "test result: ok",
    },
];

pub fn read_built_in_tasks() -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for entry in fs::read_dir(get_repository_root().join("xtask/eval"))? {
        let path = entry?.path();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(id) = file_name.strip_suffix(".task") else { continue };
        tasks.push(parse_task(id, &fs::read_to_string(&path)?).with_context(|| path.display().to_string())?);
    }
    tasks.sort_by(|left, right| left.id.cmp(&right.id));
    Ok(tasks)
}

fn parse_task(id: &str, text: &str) -> Result<Task> {
    let language = LANGUAGES.iter().find(|language| id.starts_with(language.prefix));
    let language = language.context("the name does not start with a language's prefix")?;
    let mut sections = split_sections(text).into_iter();
    let mut task = Task {
        id: id.to_owned(),
        prompt: sections.next().unwrap_or_default().1.trim().to_owned(),
        files: language.scaffold.iter().map(|&(path, text)| (path.into(), text.into())).collect(),
        test_command: None,
        hidden_files: Files::new(),
        verify_command: language.test_command.to_owned(),
        expected_output: language.passed_mark.to_owned(),
        solution: Files::new(),
        tool_directory: None,
    };
    while let Some((heading, body)) = sections.next() {
        let (kind, path) = heading.split_once(' ').unwrap_or((heading, ""));
        match kind {
            "file" => task.files.insert(path.to_owned(), body),
            "hidden" => task.hidden_files.insert(language.hidden_path.to_owned(), body),
            "create" => task.solution.insert(path.to_owned(), body),
            "in" => {
                let Some(("put", new_text)) = sections.next() else { bail!("`--- {heading}` needs a `--- put`") };
                let text = task.solution.get(path).or(task.files.get(path)).filter(|text| text.contains(&body));
                let text = text.with_context(|| format!("the lines of `--- {heading}` are not in that file"))?;
                task.solution.insert(path.to_owned(), text.replacen(&body, &new_text, 1))
            }
            _ => bail!("unknown section `--- {heading}`"),
        };
    }
    ensure!(!task.hidden_files.is_empty(), "there is no `--- hidden` section");
    Ok(task)
}

/// `(heading, body)` for each `--- heading` line. The first has no heading.
fn split_sections(text: &str) -> Vec<(&str, String)> {
    let mut sections = vec![("", String::new())];
    for line in text.lines() {
        match (line.strip_prefix("--- "), sections.last_mut()) {
            (None, Some((_, body))) => body.extend([line, "\n"]),
            (heading, _) => sections.push((heading.unwrap_or_default(), String::new())),
        }
    }
    sections
}
