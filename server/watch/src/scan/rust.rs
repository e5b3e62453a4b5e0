//! Finds the Rust files that no `mod` reaches from a crate's roots.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::Code;
use super::names::{self, Family, Key, Name};
use super::project::Project;
use super::tokens::{Token, get_text_at};
use super::{conventions, create_finding, path};
use crate::{Finding, FindingKind};

static FILE_REFERENCE_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"mod\s+[^\s;{]+\s*;|\.rs"|automod"#).expect("the pattern is valid"));

#[derive(Default)]
pub(super) struct Module {
    declarations: Vec<Declaration>,
    /// Whether it declares modules whose names only the compiler knows.
    is_opaque: bool,
}

/// `mod name;`
struct Declaration {
    /// The inline modules around it, as a path.
    parent_path: String,
    name: String,
    /// From `#[path]`, of which `cfg_attr` can give several.
    paths: Vec<String>,
}

pub(super) fn may_name_files(text: &str) -> bool {
    FILE_REFERENCE_PATTERN.is_match(text)
}

impl Module {
    pub fn from_unparsed(text: &str) -> Self {
        Self { is_opaque: may_name_files(text), ..Self::default() }
    }

    /// Tokens also show the declarations inside a macro such as `cfg_if!`.
    pub fn read(tokens: &[Token], names: &mut Vec<Key>) -> Self {
        let mut module = Self::default();
        let mut braces: Vec<Option<&str>> = Vec::new();
        let (mut paths, mut opening) = (Vec::new(), None);
        // The depth of braces at which a macro's definition began.
        let mut in_macro = None;
        for (index, token) in tokens.iter().enumerate() {
            let [next, after] = [1, 2].map(|distance| get_text_at(tokens, index + distance));
            let name = next.trim_start_matches("r#");
            match (token.text, next, after) {
                ("path", "=", _) => paths.extend(tokens.get(index + 2).and_then(Token::as_string)),
                ("automod", "::", "dir") => module.is_opaque = true,
                ("mod", _, ";") if next.starts_with('$') => module.is_opaque = true,
                ("macro_rules!" | "macro_rules", ..) => in_macro = in_macro.or(Some(braces.len())),
                // The module is declared at each invocation of the macro.
                ("mod", _, ";") if in_macro.is_some() => {
                    let files = [Name::Stem(Family::Rust, name), Name::InDirectory(Family::Rust, name, "mod")];
                    names.extend(files.iter().map(Name::to_key));
                }
                ("mod", _, ";") => module.declarations.push(Declaration {
                    parent_path: braces.iter().flatten().copied().collect::<Vec<_>>().join("/"),
                    name: name.to_owned(),
                    paths: paths.drain(..).map(str::to_owned).collect(),
                }),
                ("mod", _, "{") => opening = paths.pop().or(Some(name)),
                ("{", ..) => braces.push(opening.take()),
                ("}", ..) => {
                    braces.pop();
                    in_macro = in_macro.filter(|depth| braces.len() > *depth);
                }
                (";", ..) => paths.clear(),
                _ => {}
            }
        }
        module
    }
}

pub(super) fn collect_findings(project: &Project) -> Vec<Finding> {
    let modules: BTreeMap<&str, &Module> = project
        .iter_code()
        .filter_map(|(path, code)| match code {
            Code::Rust(module) => Some((path, module)),
            _ => None,
        })
        .collect();
    let mut reached = HashSet::new();
    let roots = modules.keys().copied().filter(|path| is_root(path, find_crate_directory(project, path)));
    mark_reachable(&modules, roots.map(|path| (path, true)), &mut reached);

    // A manifest's `path` and an `include!` make roots too.
    let remaining = modules.keys().copied().filter(|path| !reached.contains(path));
    let candidates: Vec<_> = remaining.map(|path| (path, names::get_file_keys(Family::Rust, path))).collect();
    let unreferenced =
        project.find_unreferenced(&candidates, |path| matches!(path::extension(path), "rs" | "toml" | "bazel"));
    let referenced = candidates.iter().map(|(path, _)| *path).filter(|path| !unreferenced.contains(path));
    mark_reachable(&modules, referenced.flat_map(|path| [(path, true), (path, false)]), &mut reached);

    let opaque: HashSet<_> = modules
        .iter()
        .filter(|(_, module)| module.is_opaque)
        .map(|(path, _)| find_crate_directory(project, path))
        .collect();
    let has_root = |directory: &str| has_file(project, directory, "lib.rs") || has_file(project, directory, "main.rs");
    let is_unreachable = |path: &&str| {
        let owner = find_crate_directory(project, path);
        let in_sources = path::ancestors(path).take_while(|directory| Some(*directory) != owner).any(|directory| {
            path::file_name(directory) == "src" && (has_root(directory) || owner == Some(path::parent(directory)))
        });
        let is_fixture = conventions::is_fixture(path) || conventions::find_template_directories(path).next().is_some();
        !reached.contains(*path) && in_sources && !opaque.contains(&owner) && !is_fixture
    };
    let report = |path| create_finding(FindingKind::UnusedFile, path, None, format!("No `mod` reaches {path}"));
    unreferenced.into_iter().filter(is_unreachable).map(report).collect()
}

fn has_file(project: &Project, directory: &str, name: &str) -> bool {
    path::join(directory, name).is_some_and(|path| project.files.contains_key(&path))
}

fn find_crate_directory<'a>(project: &Project, path: &'a str) -> Option<&'a str> {
    path::ancestors(path).find(|directory| has_file(project, directory, "Cargo.toml"))
}

fn is_root(path: &str, crate_directory: Option<&str>) -> bool {
    let directory = path::parent(path);
    matches!(path::file_name(path), "lib.rs" | "main.rs")
        || crate_directory == Some(directory)
        || directory.ends_with("src/bin")
        || (matches!(path::file_name(directory), "tests" | "examples" | "benches")
            && crate_directory == Some(path::parent(directory)))
}

/// Each root has a flag: whether its submodules are siblings, rather than in a directory of its name.
fn mark_reachable<'a>(
    modules: &BTreeMap<&'a str, &Module>,
    roots: impl Iterator<Item = (&'a str, bool)>,
    reached: &mut HashSet<&'a str>,
) {
    let mut pending: Vec<_> = roots.collect();
    let mut visited: HashSet<_> = pending.iter().copied().collect();
    while let Some((file, owns_directory)) = pending.pop() {
        reached.insert(file);
        let directory = if owns_directory { path::parent(file) } else { path::without_extension(file) };
        for Declaration { parent_path: within, name, paths } in &modules[file].declarations {
            let inner = format!("{directory}/{within}");
            let base = if within.is_empty() { path::parent(file) } else { &inner };
            let default_paths = [
                (path::join(&inner, &format!("{name}.rs")), false),
                (path::join(&inner, &format!("{name}/mod.rs")), true),
            ];
            for (module_path, owns_directory) in
                paths.iter().map(|path| (path::join(base, path), true)).chain(default_paths)
            {
                let found = module_path
                    .and_then(|module_path| Some((*modules.get_key_value(module_path.as_str())?.0, owns_directory)));
                pending.extend(found.filter(|found| visited.insert(*found)));
            }
        }
    }
}
