//! `cargo xtask locate`: how often `kairo search` finds the file that a report is about.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use crate::rigs::{Rigs, release};
use crate::shell::{Run, build_binary, get_repository_root, write_file};

const RANK_CUTOFFS: [usize; 3] = [1, 5, 10];

#[derive(clap::Args)]
pub struct Args {
    /// One JSON object a line: `query`, `file`, and the `release` on PyPI to search, or none for Kairo's own source
    #[arg(long)]
    cases: Option<PathBuf>,
    /// Also rank with this embedding model, at the address that the environment gives
    #[arg(long, value_name = "MODEL")]
    embedding: Option<String>,
    /// Measure this binary instead of a release build
    #[arg(long)]
    binary: Option<PathBuf>,
}

struct Case {
    query: String,
    file: String,
}

pub fn run(args: &Args) -> Result<()> {
    let by_release = load_cases(args.cases.as_deref().unwrap_or(&get_repository_root().join("xtask/locate.jsonl")))?;
    let kairo = match &args.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => build_binary("kairo", &["--release"])?,
    };
    let mut ranks: BTreeMap<String, Vec<Option<usize>>> = BTreeMap::new();
    for (release, cases) in &by_release {
        let work_directory = tempfile::tempdir()?;
        let (project, home) = (work_directory.path().join("project"), work_directory.path().join("kairo"));
        copy_sources(release.as_deref(), cases, &project)?;
        if let Some(model) = &args.embedding {
            write_file(&home.join("config.toml"), format!("[roles]\nembedding = {}\n", Value::from(&**model)))?;
        }
        for Case { query, file } in cases {
            ensure!(project.join(file).exists(), "a case names {file}, which does not exist");
            let mut search = Command::new(&kairo);
            search.current_dir(&project).env("KAIRO_HOME", &home).args(["search", "--files", "--", query]);
            let rank = search.read()?.lines().position(|found| found == file);
            let group = release.as_deref().map_or_else(|| format!("Kairo, .{}", get_extension(file)), get_package_name);
            ranks.entry(group).or_default().push(rank);
        }
    }
    println!("| Cases | Count | Acc@1 | Acc@5 | Acc@10 |\n|---|--:|--:|--:|--:|");
    ranks.iter().for_each(|(group, ranks)| print_row(group, ranks));
    print_row("All", &ranks.into_values().flatten().collect::<Vec<_>>());
    Ok(())
}

fn load_cases(path: &Path) -> Result<BTreeMap<Option<String>, Vec<Case>>> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut by_release: BTreeMap<_, Vec<Case>> = BTreeMap::new();
    for (index, case) in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter().enumerate()
    {
        let case: Value = case.with_context(|| path.display().to_string())?;
        let field = |name: &str| case[name].as_str().map(str::to_owned);
        let require_field = |name: &str| field(name).with_context(|| format!("case {} has no `{name}`", index + 1));
        by_release
            .entry(field("release"))
            .or_default()
            .push(Case { query: require_field("query")?, file: require_field("file")? });
    }
    ensure!(!by_release.is_empty(), "{} has no cases", path.display());
    Ok(by_release)
}

/// Copies only files with the extensions that `cases` name, which excludes the case file itself.
fn copy_sources(release: Option<&str>, cases: &[Case], to: &Path) -> Result<()> {
    let from = release.map_or_else(
        || Ok(get_repository_root().to_owned()),
        |release| release::install_wheel(&Rigs::new()?, release),
    )?;
    let names: Vec<String> = if release.is_some() {
        let files = WalkDir::new(&from).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.filter_map(|entry| Some(entry.path().strip_prefix(&from).ok()?.to_str()?.to_owned())).collect()
    } else {
        Command::new("git").current_dir(&from).arg("ls-files").read()?.lines().map(str::to_owned).collect()
    };
    for name in names.iter().filter(|name| cases.iter().any(|case| get_extension(&case.file) == get_extension(name))) {
        write_file(&to.join(name), fs::read(from.join(name))?)?;
    }
    Ok(())
}

fn get_extension(file: &str) -> &str {
    let extension = file.rsplit('.').next().unwrap_or_default();
    if extension == "tsx" { "ts" } else { extension }
}

fn get_package_name(release: &str) -> String {
    release.split('=').next().unwrap_or_default().to_owned()
}

fn print_row(group: &str, ranks: &[Option<usize>]) {
    let percentage =
        |cutoff| 100.0 * ranks.iter().flatten().filter(|rank| **rank < cutoff).count() as f64 / ranks.len() as f64;
    println!(
        "| {group} | {} | {} |",
        ranks.len(),
        RANK_CUTOFFS.map(|cutoff| format!("{:.1}", percentage(cutoff))).join(" | ")
    );
}
