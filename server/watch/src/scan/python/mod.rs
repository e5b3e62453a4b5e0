//! Resolves Python's imports, with no knowledge of `sys.path` or of what is installed.
//!
//! An import therefore marks every possible target as used, and is reported only if it certainly names a project
//! package.

mod flow;
mod lexer;
mod loading;
mod module;
mod tree;
mod unused;

use std::collections::HashSet;

pub(super) use self::lexer::tokenize;
use self::module::Import;
pub(super) use self::module::Module;
use self::tree::{Id, ROOT, Tree};
use super::Code;
use super::names::{self, Family, Name};
use super::project::{Project, create_dangling_import_finding};
use super::{conventions, path};
use crate::Finding;

const STANDARD_PACKAGES: &[&str] = &[
    "asyncio",
    "collections",
    "compression",
    "concurrent",
    "ctypes",
    "curses",
    "dbm",
    "distutils",
    "email",
    "encodings",
    "html",
    "http",
    "importlib",
    "json",
    "logging",
    "multiprocessing",
    "os",
    "pathlib",
    "re",
    "sqlite3",
    "string",
    "test",
    "tkinter",
    "types",
    "typing",
    "unittest",
    "urllib",
    "wsgiref",
    "xml",
    "xmlrpc",
    "zoneinfo",
];
/// These files name the modules that a build generates.
const BUILD_FILES: &[&str] =
    &["CMakeLists.txt", "Cargo.toml", "meson.build", "pyproject.toml", "setup.cfg", "setup.py"];

struct Resolver<'a> {
    tree: Tree<'a>,
    used: HashSet<&'a str>,
    /// The top-level directories in which at least one import resolved.
    entered: HashSet<Id>,
}

/// An import with a component that is missing from a directory.
struct UnresolvedImport<'a> {
    /// The top-level package, for an absolute import.
    top: Option<Id>,
    directory: Id,
    missing: &'a str,
    /// Whether `missing` is after the word `import` of a `from`.
    is_name: bool,
}

pub(super) fn collect_findings(project: &Project) -> Vec<Finding> {
    let modules = project.list_modules(|code| if let Code::Python(module) = code { Some(module) } else { None });
    let mut resolver = Resolver { tree: Tree::from_project(project), used: HashSet::new(), entered: HashSet::new() };
    let mut unresolved_imports = Vec::new();
    for (path, module) in &modules {
        let directory = resolver.tree.get_parent_directory(path);
        for import in &module.imports {
            let found = resolver.resolve(path, directory, import).into_iter().filter(|_| !import.is_optional);
            unresolved_imports.extend(found.map(|unresolved| (*path, directory, import, unresolved)));
        }
    }
    unresolved_imports.retain(|(path, directory, _, unresolved)| {
        !conventions::is_fixture(path)
            && unresolved.top.is_none_or(|top| resolver.is_project_package(top, *directory))
            && !resolver.may_be_generated(project, unresolved)
    });
    let report = |(path, _, import, unresolved): &(&str, Id, &Import, UnresolvedImport)| {
        let dot = if import.module.ends_with('.') { "" } else { "." };
        let name = if unresolved.is_name { [dot, unresolved.missing].concat() } else { String::new() };
        create_dangling_import_finding(path, import.line, &format!("{}{name}", import.module))
    };
    let unused_files = unused::find_unused_files(project, &resolver.tree, &modules, &resolver.used);
    unresolved_imports.iter().map(report).chain(unused_files).collect()
}

impl<'a> Resolver<'a> {
    /// Marks the files that `import` uses, and returns its missing components unless some resolution has none.
    fn resolve(&mut self, importer: &str, directory: Id, import: &'a Import) -> Vec<UnresolvedImport<'a>> {
        let dotted = import.module.trim_start_matches('.');
        if let Some(up) = (import.module.len() - dotted.len()).checked_sub(1) {
            let start = self.tree.ancestors(directory).nth(up);
            return start.map(|start| self.resolve_from(importer, None, start, dotted, import)).unwrap_or_default();
        }
        let (first, rest) = dotted.split_once('.').unwrap_or((dotted, ""));
        let mut starts = self.tree.get_top_level_nodes(first).to_vec();
        // A script can import its siblings, even inside a package, and so can the modules that it imports.
        if starts.is_empty() {
            let sibling = self.tree.ancestors(directory).find_map(|id| {
                self.tree
                    .get_child(id, first)
                    .filter(|child| id == directory || self.tree.nodes[*child].directory.is_some())
            });
            let Some(sibling) = sibling else { return Vec::new() };
            self.resolve_from(importer, None, sibling, rest, import);
        }
        starts.sort_by_key(|start| self.tree.nodes[*start].contents.is_none());
        let resolutions: Vec<_> =
            starts.iter().map(|start| self.resolve_from(importer, Some(*start), *start, rest, import)).collect();
        // Select the resolution that matches the most components.
        let best = resolutions.into_iter().min_by_key(|unresolved_imports| {
            (unresolved_imports.iter().any(|unresolved| !unresolved.is_name), unresolved_imports.len())
        });
        best.unwrap_or_default()
    }

    fn resolve_from(
        &mut self,
        importer: &str,
        top: Option<Id>,
        start: Id,
        dotted: &'a str,
        import: &'a Import,
    ) -> Vec<UnresolvedImport<'a>> {
        let mut current = start;
        if top.is_some() || !import.module.starts_with('.') {
            self.mark_used(importer, None, start);
        }
        for part in dotted.split('.').filter(|part| !part.is_empty()) {
            let Some(child) = self.tree.get_child(current, part) else {
                let unresolved = UnresolvedImport { top, directory: current, missing: part, is_name: false };
                return self.confirm_unresolved(unresolved).into_iter().collect();
            };
            self.mark_used(importer, top, child);
            current = child;
        }
        let mut unresolved_imports = Vec::new();
        for name in import.names.split_whitespace() {
            let unresolved = UnresolvedImport { top, directory: current, missing: name, is_name: true };
            match self.tree.get_child(current, name) {
                Some(child) => self.mark_used(importer, top, child),
                None => unresolved_imports.extend(self.confirm_unresolved(unresolved)),
            }
        }
        unresolved_imports
    }

    fn mark_used(&mut self, importer: &str, top: Option<Id>, id: Id) {
        if let Some(file) = self.tree.nodes[id].file.filter(|file| *file != importer) {
            self.used.insert(file);
            self.entered.extend(top);
        }
    }

    /// `None` if the name may be defined at run time, as `os` defines `os.path`.
    fn confirm_unresolved(&self, unresolved: UnresolvedImport<'a>) -> Option<UnresolvedImport<'a>> {
        let node = &self.tree.nodes[unresolved.directory];
        let is_open = node.contents.is_some_and(|contents| contents.has_any_module);
        let is_defined =
            unresolved.is_name && node.contents.is_some_and(|contents| contents.may_define(unresolved.missing));
        let is_compiled = node.contents.is_none() && self.tree.get_child(unresolved.directory, "__init__").is_some();
        let is_plain_module = node.is_module && node.contents.is_none();
        (!(is_plain_module || is_defined || is_compiled || is_open)).then_some(unresolved)
    }

    /// Whether an absolute import refers to the directory `top`, not to an installed package of the same name.
    fn is_project_package(&self, top: Id, importer: Id) -> bool {
        let node = &self.tree.nodes[top];
        let is_at_source_root = node.parent.is_none_or(|id| id == ROOT || self.tree.nodes[id].name == "src");
        let is_inside = self.tree.ancestors(importer).any(|id| id == top);
        let is_entered = self.entered.contains(&top);
        let is_project_package = match node.contents {
            Some(_) => is_at_source_root || (is_entered && (is_inside || node.parent == Some(importer))),
            // A namespace package, such as `google`, shares its name with other distributions.
            None => is_entered && (node.has_modules || node.name == "src") && (is_at_source_root || is_inside),
        };
        is_project_package && !STANDARD_PACKAGES.contains(&node.name)
    }

    /// Whether the module is on disk but was not scanned, or is generated by a build.
    fn may_be_generated(
        &self,
        project: &Project,
        UnresolvedImport { directory, missing, .. }: &UnresolvedImport,
    ) -> bool {
        let directory = self.tree.nodes[*directory].directory.unwrap_or_default();
        let module_path = path::join(directory, missing).unwrap_or_default();
        let file = format!("{module_path}.py");
        let is_on_disk = |entry: std::fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            // CFFI generates `_x` from `_x_build.py`.
            let is_module = matches!(path::extension(&name), "py" | "so" | "pyd")
                && matches!(name.split('.').next().and_then(|stem| stem.strip_prefix(missing)), Some("" | "_build"));
            // A deleted package leaves its directory, with `__pycache__` in it.
            let is_cache = |entry: std::fs::DirEntry| entry.file_name() == "__pycache__";
            is_module || (name == *missing && entry.path().read_dir().is_ok_and(|all| !all.flatten().all(is_cache)))
        };
        let mut keys =
            vec![names::get_path_key(Family::Python, &module_path), Name::Stem(Family::Python, missing).to_key()];
        keys.extend(self.tree.get_dotted_names(&file).iter().map(|name| Name::Module(name).to_key()));
        missing.contains("_pb2")
            || *missing == "_version"
            || project.root.join(directory).read_dir().is_ok_and(|entries| entries.flatten().any(is_on_disk))
            || project.is_ignored(&file)
            || project
                .find_unreferenced(&[(&file, keys)], |path| BUILD_FILES.contains(&path::file_name(path)))
                .is_empty()
    }
}
