//! Resolves raw paths to canonical locations.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::Workspace;

const MAX_LINKS: u32 = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Absolute, with no `..` and no links. The file need not exist.
    pub path: PathBuf,
    /// Relative to the workspace, with `/`; absolute for a file outside it.
    pub name: String,
    pub is_inside: bool,
}

impl Workspace {
    /// Follows every symlink, including dangling ones, as a write would.
    pub fn resolve_path(&self, raw_path: impl AsRef<Path>) -> io::Result<Location> {
        let joined = self.root.join(raw_path);
        let path = dunce::canonicalize(&joined).or_else(|_| canonicalize_partial(&joined, &mut 0))?;
        Ok(Location { name: self.to_relative_path(&path), is_inside: path.starts_with(&self.root), path })
    }

    /// Formats the canonical `path` relative to the workspace root, or as absolute if it is outside.
    pub fn to_relative_path(&self, path: &Path) -> String {
        to_relative_path(&self.root, path)
    }

    /// Like [`Self::resolve_path`], for an operation on a link itself.
    pub fn resolve_entry(&self, raw_path: impl AsRef<Path>) -> io::Result<Location> {
        let raw_path = raw_path.as_ref();
        let Some((parent, name)) = raw_path.parent().zip(raw_path.file_name()) else {
            return self.resolve_path(raw_path);
        };
        let path = self.resolve_path(parent)?.path.join(name);
        Ok(Location { name: self.to_relative_path(&path), is_inside: path.starts_with(&self.root), path })
    }
}

pub(crate) fn to_relative_path(root: &Path, path: &Path) -> String {
    let name = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
    if name.is_empty() { ".".to_owned() } else { name.replace(std::path::MAIN_SEPARATOR, "/") }
}

/// Like `canonicalize`, for a path that does not exist in full.
fn canonicalize_partial(path: &Path, symlink_count: &mut u32) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(name) => {
                let next = resolved.join(name);
                resolved = match (dunce::canonicalize(&next), next.read_link()) {
                    (Ok(existing), _) => existing,
                    (_, Ok(_)) if *symlink_count >= MAX_LINKS => {
                        return Err(io::Error::other("its links form a loop"));
                    }
                    (_, Ok(target)) => {
                        *symlink_count += 1;
                        canonicalize_partial(&resolved.join(target), symlink_count)?
                    }
                    _ => next,
                };
            }
        }
    }
    Ok(resolved)
}
