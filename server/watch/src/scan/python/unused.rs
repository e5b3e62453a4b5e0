//! Finds the Python files that are not imported, run or dynamically loaded.

use std::collections::HashSet;

use super::Module;
use super::tree::Tree;
use crate::Finding;
use crate::scan::names::{self, Family, Key, Name};
use crate::scan::path;
use crate::scan::project::Project;
use crate::scan::usage::Usage;

const ENTRY_POINTS: &[&str] = &[
    "__init__",
    "__main__",
    "_version",
    "app",
    "application",
    "asgi",
    "cli",
    "conf",
    "config",
    "conanfile",
    "dodo",
    "fabfile",
    "hatch_build",
    "lambda_function",
    "locustfile",
    "main",
    "manage",
    "noxfile",
    "pdm_build",
    "run",
    "server",
    "settings",
    "setup",
    "sitecustomize",
    "streamlit_app",
    "tasks",
    "wsgi",
];
/// Frameworks, with the file stems and directory suffixes that they discover by name.
const FRAMEWORKS: &[(&str, &[&str], &[&str])] = &[
    ("airflow", &[], &["dags", "plugins"]),
    ("alembic", &["env"], &["versions"]),
    ("django", &["admin", "apps", "formats", "models", "urls"], &["management/commands", "settings", "templatetags"]),
    ("scrapy", &["items", "middlewares", "pipelines"], &["spiders"]),
    ("streamlit", &[], &["pages"]),
];

pub(super) fn find_unused_files(
    project: &Project,
    tree: &Tree,
    modules: &[(&str, &Module)],
    imported: &HashSet<&str>,
) -> Vec<Finding> {
    let imports = modules.iter().flat_map(|(_, module)| &module.imports);
    let packages: HashSet<_> = imports.filter_map(|import| import.module.split('.').next()).collect();
    let is_found_by_name = |path: &str| {
        let mut frameworks = FRAMEWORKS.iter().filter(|(package, ..)| packages.contains(package));
        let directory = std::path::Path::new(path::parent(path));
        frameworks.any(|(package, stems, directories)| {
            // `scrapy/spiders` holds the framework's base classes, not a user's spiders.
            let is_framework_source = || {
                path::file_name(path::parent(path::parent(path))) == *package
                    && imported.iter().any(|file| path::parent(file) == path::parent(path))
            };
            stems.contains(&path::stem(path))
                || (directories.iter().any(|suffix| directory.ends_with(suffix)) && !is_framework_source())
        })
    };
    let usage = Usage::new(project, modules.iter().map(|(path, _)| *path), imported);
    let needs_import = |path: &str| {
        let stem = path::stem(path);
        path::extension(path) == "py"
            && !stem.contains(['-', '.', ' '])
            && !stem.starts_with(|c: char| c.is_ascii_digit())
            && !ENTRY_POINTS.contains(&stem)
            && !stem.starts_with("settings_")
            && !["_pb2", "_pb2_grpc", "_settings"].iter().any(|suffix| stem.ends_with(suffix))
            && !usage.is_standalone(path)
            && !is_found_by_name(path)
    };
    let remaining = modules
        .iter()
        .filter(|(path, module)| !imported.contains(path) && !module.is_entry_point && needs_import(path));
    usage.find_unused(&remaining.map(|(path, _)| (*path, get_reference_keys(tree, path))).collect::<Vec<_>>())
}

fn get_reference_keys(tree: &Tree, path: &str) -> Vec<Key> {
    let mut keys = names::get_file_keys(Family::Python, path);
    keys.extend(tree.get_dotted_names(path).iter().map(|name| Name::Module(name).to_key()));
    for (depth, directory) in path::ancestors(path).enumerate() {
        let dotted = directory.replace('/', ".");
        for start in dotted.match_indices('.').map(|(offset, _)| offset + 1).chain([0]) {
            keys.push(Name::Package(&dotted[start..]).to_key());
            keys.extend((depth == 0).then(|| Name::Directory(Family::Python, &dotted[start..]).to_key()));
        }
    }
    keys
}
