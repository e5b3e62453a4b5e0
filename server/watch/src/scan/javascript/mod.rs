//! Finds unresolved imports and unused files in JavaScript and TypeScript.

mod module;
mod package;
mod resolve;

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use kairo_index::language::Language;

pub(super) use self::module::Module;
pub(super) use self::package::Package;
use super::Code;
use super::names::{self, Family, Key, Name};
use super::project::{Project, create_dangling_import_finding};
use super::usage::Usage;
use super::{conventions, path};
use crate::Finding;

/// `a.ios.js` is a platform variant of `a.js`.
const PLATFORMS: [&str; 6] = ["android", "browser", "ios", "native", "node", "web"];
/// Entry point stems, at the root of a package or of its source directory.
const ENTRY_POINTS: &[&str] = &[
    "App",
    "app",
    "background",
    "bin",
    "cli",
    "content",
    "extension",
    "handler",
    "index",
    "main",
    "mod",
    "polyfills",
    "preload",
    "server",
    "service-worker",
    "setupProxy",
    "setupTests",
    "sw",
    "wallaby",
    "worker",
];
/// Name suffixes, after the first dot, by which tools discover files.
const TOOL_SUFFIXES: &[&str] =
    &["bench", "conf", "config", "cy", "d", "e2e", "e2e-spec", "setup", "stories", "story", "test-d", "workspace"];

/// Keyed by the importing file's path.
pub(super) type Links = HashMap<String, resolve::Link>;

pub(super) fn is_javascript(language: Language) -> bool {
    matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx)
}

/// A `tsconfig.json` can extend a file of any name.
pub(super) fn affects_resolution(path: &str) -> bool {
    path::extension(path) == "json" || path::file_name(path) == ".gitignore"
}

pub(super) fn collect_findings(project: &Project, links: &mut Links) -> Vec<Finding> {
    let modules = project.list_modules(|code| if let Code::JavaScript(module) = code { Some(module) } else { None });
    let resolver = LazyCell::new(resolve::create_resolver);
    for (path, module) in &modules {
        if !links.contains_key(*path) {
            links.insert((*path).to_owned(), resolve::resolve_imports(project, &resolver, path, module));
        }
    }
    let (mut imported, mut aliased) = (HashSet::new(), HashSet::<Key>::new());
    for (path, _) in &modules {
        let link = &links[*path];
        imported.extend(link.files.iter().map(String::as_str).filter(|file| file != path));
        aliased.extend(&link.names);
    }
    let usage = Usage::new(project, modules.iter().map(|(path, _)| *path), &imported);
    let mut findings = Vec::new();
    for (path, module) in &modules {
        let unresolved = links[*path].dangling.iter().map(|index| &module.imports[*index]);
        let unresolved = unresolved.filter(|_| !conventions::is_fixture(path) && !usage.is_template(path));
        findings.extend(unresolved.map(|import| create_dangling_import_finding(path, import.line, &import.specifier)));
    }
    let variants: HashSet<_> = imported.iter().map(|file| strip_variant(file)).collect();
    let remaining = modules.iter().filter(|(path, module)| {
        !variants.contains(strip_variant(path)) && !is_entry_point(project, &usage, path, module)
    });
    let mut candidates: Vec<_> = remaining.map(|(path, _)| (*path, get_reference_keys(path))).collect();
    candidates.retain(|(_, keys)| !keys.iter().any(|key| aliased.contains(key)));
    findings.extend(usage.find_unused(&candidates));
    findings
}

/// The path prefix that a source shares with its compiled output, declarations and platform variants.
fn strip_variant(path: &str) -> &str {
    if !conventions::JAVASCRIPT_EXTENSIONS.contains(&path::extension(path)) {
        return path;
    }
    let bare = path::without_extension(path);
    let variant = path::extension(bare);
    if variant == "d" || PLATFORMS.contains(&variant) { path::without_extension(bare) } else { bare }
}

fn get_reference_keys(path: &str) -> Vec<Key> {
    let mut keys = names::get_file_keys(Family::JavaScript, path);
    if path::stem(path) == "index" {
        // Every package references some `index`, so the stem alone is not evidence of use.
        keys.retain(|key| *key != Name::Stem(Family::JavaScript, "index").to_key());
        keys.extend(names::get_file_keys(Family::JavaScript, &format!("{}.js", path::parent(path))));
    }
    keys.extend(path::ancestors(path).chain([path]).map(|prefix| Name::Below(prefix).to_key()));
    keys
}

/// The packages that contain `path`, with their directories, nearest first.
fn find_ancestor_packages<'a>(
    project: &Project<'a>,
    path: &'a str,
) -> impl Iterator<Item = (&'a str, &'a Package)> + use<'a> {
    let files = project.files;
    path::ancestors(path).filter_map(move |directory| {
        match files.get(&path::join(directory, "package.json")?)?.facts.code.as_deref()? {
            Code::Package(package) => Some((directory, package)),
            _ => None,
        }
    })
}

fn is_entry_point(project: &Project, usage: &Usage, path: &str, module: &Module) -> bool {
    let package = find_ancestor_packages(project, path).next();
    let inner = path[package.map_or(0, |(directory, _)| directory.len())..].trim_start_matches('/');
    let (directory, stem) = (path::parent(inner), path::file_name(strip_variant(path)));
    let is_at_top = directory.is_empty() || conventions::SOURCE_DIRECTORIES.contains(&path::file_name(directory));
    let is_in_sources = path::is_in_any(inner, conventions::SOURCE_DIRECTORIES);
    module.is_entry_point
        || usage.is_standalone(path)
        || conventions::is_tooling(inner)
        || (!module.has_exports && conventions::find_script_directories(path).next().is_some())
        || (ENTRY_POINTS.contains(&stem) && (is_at_top || !module.has_exports))
        || path::stem(path).split('.').skip(1).any(|word| TOOL_SUFFIXES.contains(&word))
        || (directory.is_empty() && ["file", "rc", "config"].iter().any(|suffix| stem.ends_with(suffix)))
        || (directory.is_empty() && package.is_some_and(|(_, package)| package.has_dependency(stem)))
        // A file without exports outside the source directories is a script.
        || (!module.has_exports && !is_in_sources)
        || find_ancestor_packages(project, path).any(|(_, package)| package.is_loaded_by_framework(inner))
}
