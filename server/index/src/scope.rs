//! Restricts a search to part of a project.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

/// The default is the whole project.
#[derive(Clone, Default)]
pub struct Scope {
    /// A directory or a file, relative and with `/`.
    pub base_path: String,
    /// Matched against the rest of the path, after `base_path`.
    pub glob: Option<Glob>,
}

impl Scope {
    pub(crate) fn is_unrestricted(&self) -> bool {
        self.base_path.is_empty() && self.glob.is_none()
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        let matches = |glob: &Glob| glob.matches(Path::new(name[self.base_path.len()..].trim_start_matches('/')));
        is_under(name, &self.base_path) && self.glob.as_ref().is_none_or(matches)
    }
}

#[derive(Clone)]
pub struct Glob(GlobMatcher);

impl Glob {
    /// Splits `src/**/*.rs` into its literal directory prefix and a glob. A pattern without `/`, such as `*.md`,
    /// matches at any depth.
    pub fn split_pattern(pattern: &str) -> Option<(&str, Self)> {
        let directory =
            &pattern[..pattern[..pattern.find(['*', '?', '[', '{'])?].rfind('/').map_or(0, |slash| slash + 1)];
        let rest = if pattern.contains('/') { pattern[directory.len()..].to_owned() } else { format!("**/{pattern}") };
        let glob = GlobBuilder::new(rest.trim_end_matches('/')).literal_separator(true).build().ok()?;
        Some((directory, Self(glob.compile_matcher())))
    }

    /// A matching directory matches all of its descendants.
    pub fn matches(&self, relative: &Path) -> bool {
        relative.ancestors().any(|path| self.0.is_match(path))
    }
}

/// Whether `name` is `base_path` or a descendant of it. An empty `base_path` is the whole project.
pub(crate) fn is_under(name: &str, base_path: &str) -> bool {
    name.strip_prefix(base_path).is_some_and(|rest| base_path.is_empty() || rest.is_empty() || rest.starts_with('/'))
}
