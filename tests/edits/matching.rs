//! Scores the matcher on distorted edits to real files.
//!
//! `KAIRO_EDIT_SOURCES` lists source directories, in `PATH` format; `KAIRO_EDIT_ROUNDS` is the number of cases per
//! kind; `KAIRO_EDIT_SEED` is the RNG seed; and `KAIRO_EDIT_CASES` is a JSON Lines file of predefined cases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::Engine as _;
use fastrand::Rng;
use kairo_text::edit::Edit;
use serde_json::{Value, json};

use super::distort::{Case, MUST_APPLY, MUST_REJECT, generate_case};
use super::reference_edit::find_source_files;
use crate::support::*;

fn get_env_number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|value| value.parse().expect(variable))
}

fn generate_cases(rounds: u64, seed: u64) -> impl Iterator<Item = Case> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let default_directories =
        ["server", "docs", "editors", "vscode-extension/src"].map(|directory| project.join(directory)).to_vec();
    let directories: Vec<PathBuf> =
        env::var_os("KAIRO_EDIT_SOURCES").map_or(default_directories, |list| env::split_paths(&list).collect());
    let (sources, mut rng) = (find_source_files(&directories), Rng::with_seed(seed));
    let kinds = (0..rounds).flat_map(|_| MUST_APPLY.iter().chain(&MUST_REJECT));
    kinds.map(move |kind| {
        let sample_case = |_| {
            let language = rng.choice(&sources)?;
            let path = rng.choice(language)?;
            let is_plain = |text: &String| !text.contains(['\r', '\0', '\u{FEFF}']) && text.lines().count() > 15;
            let text = fs::read_to_string(path).ok().filter(is_plain)?;
            (0..10).find_map(|_| generate_case(kind, path.file_name()?.to_str()?, &text, &mut rng))
        };
        (0..2000).find_map(sample_case).unwrap_or_else(|| panic!("the sources have no case of {kind}"))
    })
}

/// Fails on any incorrect edit, or if less than `min_apply_rate` of the applicable cases were applied.
fn score_results(results: impl Iterator<Item = (Case, Vec<u8>)>, min_apply_rate: f64) {
    let mut counts: BTreeMap<String, [u32; 3]> = BTreeMap::new();
    let (mut applicable_count, mut missed, mut wrong) = (0, 0, 0);
    for (case, result) in results {
        let is_correct = result == *case.expected.as_ref().unwrap_or(&case.file);
        let verdict = if is_correct {
            0
        } else if result == case.file {
            1
        } else {
            2
        };
        counts.entry(case.kind.clone()).or_default()[verdict] += 1;
        applicable_count += u32::from(case.expected.is_some());
        missed += u32::from(verdict == 1);
        wrong += u32::from(verdict == 2);
        if !is_correct {
            let [expected, actual] =
                [case.expected.as_ref().unwrap_or(&case.file), &result].map(|b| String::from_utf8_lossy(b));
            let diff = kairo_text::change::build_file_diff("", Some(&expected), Some(&actual)).unified;
            let Case { kind, name, old_text, new_text, .. } = &case;
            let verdict = ["", "MISSED", "WRONG"][verdict];
            eprintln!("{verdict} {kind} in {name}\nold {old_text:?}\nnew {new_text:?}\n{diff:.700}");
        }
    }
    for (kind, [correct, missed, wrong]) in counts {
        eprintln!("{kind:24} {correct:6} right {missed:4} missed {wrong:4} wrong");
    }
    eprintln!("{} of {applicable_count} applied; {wrong} wrong", applicable_count - missed);
    assert_eq!(wrong, 0);
    assert!(f64::from(applicable_count - missed) >= min_apply_rate * f64::from(applicable_count));
}

/// Sends each case to `edit_file` through the scripted model, and returns it with the resulting file.
fn apply_with_kairo(cases: Vec<Case>) -> impl Iterator<Item = (Case, Vec<u8>)> {
    let path = |index: usize| format!("{index}/{}", cases[index].name);
    let mut results = Vec::new();
    for batch in (0..cases.len()).collect::<Vec<_>>().chunks(13) {
        let calls = batch.iter().fold(say("Editing."), |step, index| {
            let Case { old_text, new_text, .. } = &cases[*index];
            // Generated edits may break the syntax, which `edit_file` allows only if the file has been read.
            let step = step.call("read_file", json!({"path": path(*index), "end_line": 1}));
            step.call("edit_file", json!({"path": path(*index), "old_text": old_text, "new_text": new_text}))
        });
        let project =
            Project::new(&[]).config("verify = false").with_api(ModelApi::OpenAi).script([calls, say("Done.")]);
        batch.iter().for_each(|index| project.write(path(*index), &cases[*index].file));
        project.run(&["--yes", "Edit."]).assert_success();
        results.extend(batch.iter().map(|index| fs::read(project.resolve_path(path(*index))).unwrap()));
    }
    cases.into_iter().zip(results)
}

#[test]
fn distorted_edits_are_applied_or_rejected() {
    let apply = |case: Case| {
        let (text, encoding) = kairo_text::encoding::decode(&case.file).unwrap();
        let edit = Edit { old_text: &case.old_text, new_text: &case.new_text, replace_all: false };
        let is_complete =
            |edited: &String| kairo_index::placeholder::find_placeholder(case.name.as_ref(), &text, edited).is_none();
        let result = edit
            .apply(&text)
            .ok()
            .filter(is_complete)
            .and_then(|text| encoding.encode(&text).ok())
            .unwrap_or(case.file.clone());
        (case, result)
    };
    let cases = generate_cases(
        get_env_number("KAIRO_EDIT_ROUNDS").unwrap_or(50),
        get_env_number("KAIRO_EDIT_SEED").unwrap_or(1),
    );
    score_results(cases.map(apply), 0.98);
}

#[test]
fn every_kind_passes_through_edit_file() {
    score_results(apply_with_kairo(generate_cases(2, 2).collect()), 0.9);
}

#[test]
#[ignore = "needs KAIRO_EDIT_CASES"]
fn given_cases_pass_through_edit_file() {
    let read = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        let text = |field: &str| case[field].as_str().unwrap().to_owned();
        let bytes = |field: &str| match case[format!("{field}_base64")].as_str() {
            Some(encoded) => base64::engine::general_purpose::STANDARD.decode(encoded).ok(),
            None => case[field].as_str().map(Vec::from),
        };
        let (old_text, new_text) = (text("old_text"), text("new_text"));
        Case {
            kind: text("kind"),
            name: text("name"),
            file: bytes("file").unwrap(),
            old_text,
            new_text,
            expected: bytes("expected"),
        }
    };
    let cases = fs::read_to_string(env::var("KAIRO_EDIT_CASES").unwrap()).unwrap();
    score_results(apply_with_kairo(cases.lines().map(read).collect()), 1.0);
}
