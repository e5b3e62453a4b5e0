//! The project's directories and modules as Python sees them.

use std::collections::HashMap;

use super::module::Contents;
use crate::scan::Code;
use crate::scan::path;
use crate::scan::project::Project;

/// A file with one of these extensions provides a module, directly or after a build.
const MODULE_EXTENSIONS: [&str; 12] = ["py", "pyi", "pyw", "pyx", "pyc", "pyd", "so", "c", "cc", "cpp", "rs", "in"];

pub(super) type Id = usize;
/// The project root.
pub(super) const ROOT: Id = 0;

#[derive(Default)]
pub(super) struct Node<'a> {
    pub name: &'a str,
    pub parent: Option<Id>,
    /// Only for a directory.
    pub directory: Option<&'a str>,
    /// The source of a module of this name.
    pub file: Option<&'a str>,
    pub is_module: bool,
    /// Only for a directory with an `__init__`.
    pub contents: Option<&'a Contents>,
    /// Whether it is a directory with a module directly in it.
    pub has_modules: bool,
}

pub(super) struct Tree<'a> {
    pub nodes: Vec<Node<'a>>,
    children: HashMap<(Id, &'a str), Id>,
    /// The possible first components of an absolute import: each node that is not inside a package.
    top_level_nodes: HashMap<&'a str, Vec<Id>>,
}

impl<'a> Tree<'a> {
    pub fn from_project(project: &Project<'a>) -> Self {
        let name = project.root.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let root = Node { name, directory: Some(""), ..Node::default() };
        let mut tree = Self { nodes: vec![root], children: HashMap::new(), top_level_nodes: HashMap::new() };
        for (path, file) in project.files.iter().filter(|(path, _)| MODULE_EXTENSIONS.contains(&path::extension(path)))
        {
            let mut directory = ROOT;
            for (end, _) in path.match_indices('/') {
                directory = tree.add_node(directory, path::file_name(&path[..end]));
                tree.nodes[directory].directory = Some(&path[..end]);
            }
            let module = tree.add_node(directory, path::file_name(path).split('.').next().unwrap_or_default());
            tree.nodes[module].is_module = true;
            if let Some(Code::Python(code)) = file.facts.code.as_deref() {
                tree.nodes[directory].has_modules = true;
                tree.nodes[module].file = tree.nodes[module].file.or(Some(path));
                tree.nodes[directory].contents = tree.nodes[directory].contents.or(code.contents.as_ref());
            }
        }
        for (id, node) in tree.nodes.iter().enumerate() {
            let is_top = match node.parent {
                Some(parent) => parent == ROOT || tree.nodes[parent].contents.is_none(),
                None => node.contents.is_some(),
            };
            if is_top {
                tree.top_level_nodes.entry(node.name).or_default().push(id);
            }
        }
        tree
    }

    fn add_node(&mut self, parent: Id, name: &'a str) -> Id {
        *self.children.entry((parent, name)).or_insert_with(|| {
            self.nodes.push(Node { name, parent: Some(parent), ..Node::default() });
            self.nodes.len() - 1
        })
    }

    pub fn get_child(&self, parent: Id, name: &str) -> Option<Id> {
        self.children.get(&(parent, name)).copied()
    }

    pub fn get_top_level_nodes(&self, name: &str) -> &[Id] {
        self.top_level_nodes.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn get_parent_directory(&self, path: &str) -> Id {
        path::parent(path).split('/').fold(ROOT, |directory, name| self.get_child(directory, name).unwrap_or(directory))
    }

    /// From the node `id` up to the project root.
    pub fn ancestors(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |id| self.nodes[*id].parent)
    }

    /// Each name by which an absolute import could reach the file.
    pub fn get_dotted_names(&self, path: &str) -> Vec<String> {
        let mut dotted = path::stem(path).to_owned();
        let mut names = Vec::new();
        for id in self.ancestors(self.get_parent_directory(path)) {
            if id == ROOT || self.nodes[id].contents.is_none() {
                names.push(dotted.clone());
            }
            dotted = format!("{}.{dotted}", self.nodes[id].name);
        }
        names.push(dotted);
        names
    }
}
