//! The layers of `server/`: dependencies between crates, and import cycles within each crate.

mod imports;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use self::imports::Crate;

/// Each crate may depend only on the crates before it.
const LAYERS: [&str; 12] = [
    "text",
    "protocol",
    "config",
    "store",
    "index",
    "models",
    "workspace",
    "exec",
    "clients",
    "watch",
    "engine",
    "kairo",
];
const MODEL_FREE_CRATES: [&str; 5] = ["store", "index", "workspace", "exec", "clients"];
const PROVIDER_FREE_MODULES: [&str; 3] = ["model", "tool_call_parser", "token_estimator"];

fn get_server_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn list_crate_directories() -> Vec<PathBuf> {
    let entries = fs::read_dir(get_server_directory()).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.join("Cargo.toml").is_file()).collect()
}

fn is_allowed_dependency(name: &str, dependency: &str) -> bool {
    let get_rank =
        |name: &str| LAYERS.iter().position(|layer| *layer == name).unwrap_or_else(|| panic!("add `{name}` to LAYERS"));
    match (name, dependency) {
        ("wasm", _) => matches!(dependency, "text" | "protocol"),
        (_, "models") if MODEL_FREE_CRATES.contains(&name) => false,
        _ => get_rank(dependency) < get_rank(name),
    }
}

#[test]
fn crates_depend_only_on_earlier_layers() {
    let mut violations = Vec::new();
    for directory in list_crate_directories() {
        let name = directory.file_name().unwrap().to_str().unwrap();
        let manifest: toml::Value = toml::from_str(&fs::read_to_string(directory.join("Cargo.toml")).unwrap()).unwrap();
        let targets = manifest.get("target").and_then(toml::Value::as_table);
        let sections = targets.into_iter().flat_map(toml::Table::values).chain([&manifest]);
        let dependencies = sections.filter_map(|section| section.get("dependencies")?.as_table()).flatten();
        for dependency in dependencies.filter_map(|(package, _)| package.strip_prefix("kairo-")) {
            if !is_allowed_dependency(name, dependency) {
                violations.push(format!("{name} depends on {dependency}"));
            }
        }
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn engine_names_no_provider() {
    let engine = Crate::parse(&get_server_directory().join("engine/src"));
    let items = engine.list_external_items("kairo_models");
    assert!(items.iter().any(|(_, item)| item == "model"), "the engine's imports were not found");
    let violations: BTreeSet<_> =
        items.iter().filter(|(_, item)| !PROVIDER_FREE_MODULES.contains(&item.as_str())).collect();
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn modules_have_no_import_cycle() {
    let mut report = String::new();
    for directory in list_crate_directories() {
        for cycle in Crate::parse(&directory.join("src")).find_cycles() {
            report += &format!("cycle in {}:\n  {}\n", directory.file_name().unwrap().display(), cycle.join("\n  "));
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn cycle_is_found_through_reexports_and_macros_but_not_through_tests() {
    let directory = tempfile::tempdir().unwrap();
    let find_cycles = |third_module: &str| {
        let source = format!(
            "pub use second::*; pub use third::Third as Renamed; pub struct Root;
            mod first {{ pub struct First; mod inner {{ use crate::{{Root, Second}}; }} }}
            mod second {{ pub struct Second(super::Renamed); }}
            mod third {{ pub struct Third; {third_module} }}"
        );
        fs::write(directory.path().join("lib.rs"), source).unwrap();
        Crate::parse(directory.path()).find_cycles()
    };
    assert_eq!(
        find_cycles("fn run() { dbg!(crate::first::First); }"),
        [[
            "first -> second: crate::first::inner uses crate::Second",
            "second -> third: crate::second uses super::Renamed",
            "third -> first: crate::third uses crate::first::First",
        ]]
    );
    assert!(find_cycles("#[cfg(test)] mod tests { use crate::first::First; }").is_empty());
}
