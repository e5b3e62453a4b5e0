//! Parses a crate into its modules, and resolves the paths that each one names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, Meta, UseTree};

/// The segments of a path. A module's path is relative to the crate root.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    defined_names: BTreeSet<String>,
    /// The path that each `use` binds, by name.
    bindings: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path in a `use` declaration, and every other path of several segments.
    paths: Vec<Segments>,
}

pub struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    pub fn parse(source_directory: &Path) -> Self {
        let mut parsed = Self(BTreeMap::new());
        let root = ["lib.rs", "main.rs"].map(|name| source_directory.join(name)).into_iter().find(|path| path.exists());
        parsed.add_file(&[], &root.unwrap());
        parsed
    }

    fn add_file(&mut self, module_path: &[String], file: &Path) {
        let items = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items;
        let is_directory_root = module_path.is_empty() || file.ends_with("mod.rs");
        let directory = if is_directory_root { file.parent().unwrap().to_owned() } else { file.with_extension("") };
        self.add_items(module_path, &directory, &items);
    }

    fn add_items(&mut self, module_path: &[String], directory: &Path, items: &[Item]) {
        self.0.entry(module_path.to_vec()).or_default();
        for item in items {
            let Item::Mod(child) = item else {
                let module = self.0.get_mut(module_path).unwrap();
                module.defined_names.extend(get_item_name(item).map(ToString::to_string));
                module.visit_item(item);
                continue;
            };
            if is_test_only(&child.attrs) {
                continue;
            }
            let name = child.ident.to_string();
            let child_path = [module_path, std::slice::from_ref(&name)].concat();
            if let Some((_, items)) = &child.content {
                self.add_items(&child_path, &directory.join(name), items);
                continue;
            }
            // The files of all platforms count as one module.
            let mut files = list_path_attributes(&child.attrs);
            files.extend([format!("{name}.rs"), format!("{name}/mod.rs")]);
            for file in files.iter().map(|file| directory.join(file)).filter(|file| file.exists()) {
                self.add_file(&child_path, &file);
            }
            assert!(self.0.contains_key(&child_path), "module `{name}` has no file in {}", directory.display());
        }
    }

    /// Returns the module that `path` names, or else the module that defines the item, and whether `path` names a
    /// module. `None` if it is not in this crate. `stack` holds the lookups in progress, since globs can be circular.
    fn resolve_path(
        &self,
        scope: &[String],
        path: &[String],
        stack: &mut Vec<(Segments, String)>,
    ) -> Option<(Segments, bool)> {
        let mut module = scope.to_vec();
        for segment in path {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => match self.resolve_name(&module, name, stack)? {
                    (child, true) => module = child,
                    item => return Some(item),
                },
            }
        }
        Some((module, true))
    }

    fn resolve_name(
        &self,
        scope: &[String],
        name: &str,
        stack: &mut Vec<(Segments, String)>,
    ) -> Option<(Segments, bool)> {
        let (module, child) = (&self.0[scope], [scope, &[name.to_owned()]].concat());
        let lookup = (scope.to_vec(), name.to_owned());
        if self.0.contains_key(&child) {
            return Some((child, true));
        } else if module.defined_names.contains(name) {
            return Some((scope.to_vec(), false));
        } else if stack.contains(&lookup) {
            return None;
        }
        stack.push(lookup);
        let target = match module.bindings.get(name) {
            Some(path) => self.resolve_path(scope, path, stack),
            None => module.globs.iter().find_map(|glob| {
                let source = self.resolve_glob(scope, glob)?;
                self.resolve_name(&source, name, stack)
            }),
        };
        stack.pop();
        target
    }

    /// Returns the module whose items `glob` imports. Its path must not depend on another glob.
    fn resolve_glob(&self, scope: &[String], glob: &[String]) -> Option<Segments> {
        let mut module = scope.to_vec();
        for segment in glob {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => module.push(name.to_owned()),
            }
        }
        self.0.contains_key(&module).then_some(module)
    }

    /// Returns each module that names `crate_name`, with the next segment of the path.
    pub fn list_external_items(&self, crate_name: &str) -> Vec<(String, String)> {
        let paths = self.0.iter().flat_map(|(scope, module)| module.paths.iter().map(move |path| (scope, path)));
        let external_paths = paths.filter(|(_, path)| path[0] == crate_name);
        external_paths.map(|(scope, path)| (scope.join("::"), path.get(1).cloned().unwrap_or_default())).collect()
    }

    /// Lifts each import to the two siblings under the modules' lowest common ancestor, with one example.
    fn list_sibling_edges(&self) -> BTreeMap<(String, String), String> {
        let mut edges = BTreeMap::new();
        for (scope, module) in &self.0 {
            for path in &module.paths {
                let Some((target, _)) = self.resolve_path(scope, path, &mut Vec::new()) else { continue };
                // An ancestor or a descendant has no differing segment.
                if let Some(depth) = scope.iter().zip(&target).position(|(left, right)| left != right) {
                    let example = format!("crate::{} uses {}", scope.join("::"), path.join("::"));
                    edges.entry((scope[..=depth].join("::"), target[..=depth].join("::"))).or_insert(example);
                }
            }
        }
        edges
    }

    /// Returns the edges of each strongly connected component that has several modules.
    pub fn find_cycles(&self) -> Vec<Vec<String>> {
        let edges = self.list_sibling_edges();
        let list_reachable = |start: &String| {
            let (mut reachable, mut pending) = (BTreeSet::new(), vec![start.clone()]);
            while let Some(module) = pending.pop() {
                let targets = edges.keys().filter(|(from, _)| *from == module).map(|(_, to)| to.clone());
                pending.extend(targets.filter(|to| reachable.insert(to.clone())));
            }
            reachable
        };
        // Modules on a cycle are in the same component if they reach the same set of modules.
        let mut cycles: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ((from, to), example) in &edges {
            let reachable = list_reachable(to);
            if reachable.contains(from) {
                cycles.entry(reachable).or_default().push(format!("{from} -> {to}: {example}"));
            }
        }
        cycles.into_values().collect()
    }
}

impl Module {
    fn add_use_tree(&mut self, mut path: Segments, tree: &UseTree) {
        let (segment, name) = match tree {
            UseTree::Path(parent) => {
                path.push(parent.ident.to_string());
                return self.add_use_tree(path, &parent.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use_tree(path.clone(), tree));
            }
            UseTree::Glob(_) => {
                self.globs.push(path.clone());
                return self.paths.push(path);
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        path.extend((segment != "self").then(|| segment.to_string()));
        self.bindings.insert(name.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.push(path);
    }

    /// Collects the paths in a macro's arguments, which `syn` does not parse.
    fn add_token_paths(&mut self, tokens: TokenStream) {
        let (mut path, mut colon_count) = (Vec::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(punctuation) if punctuation.as_char() == ':' => colon_count += 1,
                token => {
                    if std::mem::take(&mut colon_count) != 2 || !matches!(token, TokenTree::Ident(_)) {
                        self.add_inline_path(std::mem::take(&mut path));
                    }
                    match token {
                        TokenTree::Ident(segment) => path.push(segment.to_string()),
                        TokenTree::Group(group) => self.add_token_paths(group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.add_inline_path(path);
    }

    fn add_inline_path(&mut self, path: Segments) {
        self.paths.extend((path.len() > 1).then_some(path));
    }
}

impl<'ast> Visit<'ast> for Module {
    fn visit_item(&mut self, item: &'ast Item) {
        let attributes = match item {
            Item::Const(item) => &item.attrs[..],
            Item::Enum(item) => &item.attrs,
            Item::Fn(item) => &item.attrs,
            Item::Impl(item) => &item.attrs,
            Item::Static(item) => &item.attrs,
            Item::Struct(item) => &item.attrs,
            Item::Use(item) => &item.attrs,
            _ => &[],
        };
        if !is_test_only(attributes) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item_fn(&mut self, method: &'ast syn::ImplItemFn) {
        if !is_test_only(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        self.add_use_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        self.add_inline_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, invocation: &'ast syn::Macro) {
        self.visit_path(&invocation.path);
        self.add_token_paths(invocation.tokens.clone());
    }
}

fn get_item_name(item: &Item) -> Option<&syn::Ident> {
    Some(match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    })
}

/// Returns the arguments of each attribute called `name`, without spaces.
fn list_attribute_arguments(attributes: &[Attribute], name: &str) -> Vec<String> {
    let get_arguments = |attribute: &Attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident(name) => Some(list.tokens.to_string().replace(' ', "")),
        _ => None,
    };
    attributes.iter().filter_map(get_arguments).collect()
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let conditions = list_attribute_arguments(attributes, "cfg");
    conditions.iter().any(|condition| condition == "test" || condition.starts_with("all(test,"))
}

/// Returns each `FILE` of `#[cfg_attr(CONDITION, path = "FILE")]`.
fn list_path_attributes(attributes: &[Attribute]) -> Vec<String> {
    let get_file = |arguments: &String| Some(arguments.split_once(",path=")?.1.trim_matches('"').to_owned());
    list_attribute_arguments(attributes, "cfg_attr").iter().filter_map(get_file).collect()
}
