//! The platform-independent access policy for one command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use kairo_config::SandboxSettings;
use kairo_index::secrets::ProtectedPaths;
use kairo_store::Grant;
use kairo_text::secrets::is_secret_variable;
use kairo_workspace::git::Git;
use kairo_workspace::list_private_paths;

use super::git::GitAccess;
use super::visibility::{
    SYSTEM_DIRECTORIES, find_enclosing_repository, list_opened_paths, list_user_config_files, resolve_setting,
};
use super::{Denial, OverlayLayer, PROJECT_LAYER, RequiredPermission, Sandbox};
use crate::policy::{HOME_STARTUP_PATHS, ShellCommandLine, get_home_directory, resolve_protected_targets};

/// A package manager reads its registry's credentials from variables that start so.
const REGISTRY_PREFIXES: [&str; 9] =
    ["NPM_", "npm_config_", "NODE_AUTH_", "YARN_", "PIP_", "UV_", "POETRY_", "CARGO_REGISTR", "BUNDLE_"];
const SCRATCH_DIRECTORIES: [&str; 5] = ["/tmp", "/var/tmp", "/dev", "/proc", "/run"];
const MAX_CHECKED_PATHS: usize = 1_000;

/// Every path exists, and has its symlinks resolved.
#[derive(Debug)]
pub struct SandboxPolicy {
    pub root: PathBuf,
    /// Takes the writes to `root`.
    pub project_layer: Option<OverlayLayer>,
    /// Commands use the machine's network directly.
    pub network: bool,
    /// Directories of which only `readable` and `writable` are visible.
    pub covered: Vec<PathBuf>,
    /// No path is a descendant of another.
    pub readable: Vec<PathBuf>,
    /// No path is a descendant of another.
    pub writable: Vec<PathBuf>,
    /// Writable, and not the user's: caches and temporary files.
    pub scratch: Vec<PathBuf>,
    /// Exceptions within `writable`. An entry may be a symlink, which then cannot be replaced.
    pub read_only: Vec<PathBuf>,
    pub git: GitAccess,
    /// Keys and state, which read as empty.
    pub private: Vec<PathBuf>,
    /// Paths that match `.kairoignore`.
    pub hidden: Vec<PathBuf>,
    /// Those of them that Git must see, or it would report and commit their deletion.
    pub hidden_in_git: Vec<PathBuf>,
    pub withheld_variables: Vec<String>,
    pub variables: Vec<(String, OsString)>,
}

/// The parts of a project that determine its commands' access.
pub struct ProjectAccess<'a> {
    pub root: &'a Path,
    pub state_directory: &'a Path,
    pub settings: &'a SandboxSettings,
    /// Commands can change nothing but temporary files and caches.
    pub is_read_only: bool,
}

impl SandboxPolicy {
    pub fn new(project: &ProjectAccess, sandbox: &Sandbox, protected_paths: &ProtectedPaths, grants: &[Grant]) -> Self {
        let ProjectAccess { root, state_directory, settings, is_read_only } = *project;
        let mut opened = list_opened_paths(root, settings);
        let mut writable: Vec<_> =
            settings.writable.iter().filter_map(|raw_path| resolve_setting(root, raw_path)).collect();
        // A command could have replaced a granted directory with a symlink to another.
        let is_direct = |path: &PathBuf| dunce::canonicalize(path).is_ok_and(|canonical_path| canonical_path == *path);
        for grant in grants {
            match grant {
                Grant::Folder(path) if is_direct(path) => writable.push(path.clone()),
                Grant::Readable(path) if is_direct(path) => opened.push(path.clone()),
                _ => {}
            }
        }
        writable.push(root.to_owned());

        let (mut git, mut read_only) = (GitAccess::default(), Vec::new());
        let outer_git = find_enclosing_repository(root).map(|repository| repository.join(".git"));
        for path in protected_paths.write_protected.iter().chain(&outer_git) {
            if !(sandbox.guards_repositories() && path.ends_with(".git") && git.add_repository(path, root)) {
                read_only.extend(resolve_protected_targets(path).into_iter().chain([path.clone()]));
            }
        }
        let is_repository = |path: &&PathBuf| path.join("HEAD").is_file();
        let mut readable =
            [&sandbox.toolchains[..], &opened, &Vec::from_iter(read_only.iter().filter(is_repository).cloned())]
                .concat();
        writable.extend_from_slice(&git.directories);
        read_only.extend_from_slice(&git.control_paths);
        let home = get_home_directory();
        let startup_paths = home.iter().flat_map(|home| HOME_STARTUP_PATHS.iter().map(|name| home.join(name)));
        read_only.extend(
            startup_paths.filter(|path| is_within(path, &writable) && path.exists() && !writable.contains(path)),
        );
        read_only.retain(|path| !root.starts_with(path));
        // A toolchain's directory that holds the project would show the project's neighbors.
        readable.retain(|path| !is_within(path, &writable) && (!root.starts_with(path) || opened.contains(path)));
        if is_read_only {
            readable.append(&mut writable);
        }

        let config_files = list_user_config_files();
        let mut private = list_private_paths(root, state_directory);
        private.retain(|path| path.exists() && !config_files.contains(path) && !opened.contains(path));
        let project_layer = OverlayLayer::from_directory(&sandbox.directory.join(PROJECT_LAYER));
        let mut policy = Self {
            root: root.to_owned(),
            project_layer: sandbox.overlay_guard.as_ref().map(|_| project_layer),
            network: settings.network || grants.contains(&Grant::Network),
            covered: list_covered_directories(&[&readable[..], &writable].concat()),
            readable: remove_nested_paths(readable),
            writable: remove_nested_paths(writable),
            scratch: sandbox.list_scratch_paths(),
            read_only: remove_nested_paths(read_only),
            git,
            private: remove_nested_paths(private),
            hidden: Vec::new(),
            hidden_in_git: Vec::new(),
            withheld_variables: Vec::new(),
            variables: list_environment_variables(root),
        };
        if !grants.contains(&Grant::Secrets) {
            policy.hide_paths(&protected_paths.hidden, sandbox.guards_repositories());
            policy.withhold_secret_variables(
                &[config_files, vec![root.join(".npmrc"), root.join(".yarnrc.yml")]].concat(),
            );
        }
        policy
    }

    fn hide_paths(&mut self, paths: &[PathBuf], can_tell_git: bool) {
        self.hidden = paths.iter().filter(|path| !path.is_symlink()).cloned().collect();
        let git = (can_tell_git && !self.hidden.is_empty()).then(|| Git::open(&self.root).ok()).flatten();
        let Some(git) = git else { return };
        let names = self.hidden.iter().take(MAX_CHECKED_PATHS).filter_map(|path| path.to_str());
        // It fails if none is ignored.
        let ignored = git.run(&Vec::from_iter(["check-ignore", "--"].into_iter().chain(names))).unwrap_or_default();
        self.hidden_in_git = self.hidden.clone();
        self.hidden_in_git.retain(|path| !ignored.lines().any(|line| path == Path::new(line)));
    }

    fn withhold_secret_variables(&mut self, config_files: &[PathBuf]) {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_for_registry = |name: &str| {
            REGISTRY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || config_files.iter().any(|path| fs::read_to_string(path).is_ok_and(|text| text.contains(name)))
        };
        let secrets = variables.filter(|(name, value)| is_secret_variable(name, value) && !is_for_registry(name));
        self.withheld_variables = secrets.map(|(name, _)| name).collect();
    }

    pub(super) fn is_visible(&self, path: &Path) -> bool {
        let is_opened = [&self.readable, &self.writable, &self.scratch].into_iter().any(|paths| is_within(path, paths));
        is_within(path, &self.scratch)
            || !is_within(path, &self.private) && (is_opened || !is_within(path, &self.covered))
    }

    /// Why a process cannot read the canonical `path`, if it cannot.
    pub(super) fn check_read(&self, path: &Path, is_git: impl Fn() -> bool) -> Option<Denial> {
        let required_permission = match path {
            _ if is_within(path, &self.hidden_in_git) && is_git() => return None,
            _ if is_within(path, &self.hidden) => RequiredPermission::Secrets,
            _ if self.is_visible(path) => return None,
            _ if is_within(path, &self.private) || is_too_broad(path) => RequiredPermission::Unsandboxed,
            _ => RequiredPermission::Read(path.to_owned()),
        };
        Some(create_denial(required_permission, format!("hides {}", path.display()), path))
    }

    /// Why a process cannot change the canonical `path`, if it cannot.
    pub(super) fn check_write(&self, path: &Path, is_git: impl Fn() -> bool) -> Option<Denial> {
        let deny = |permission| {
            Some(create_denial(permission, format!("does not let commands change {}", path.display()), path))
        };
        if is_within(path, &self.hidden) && !(is_within(path, &self.hidden_in_git) && is_git()) {
            return deny(RequiredPermission::Secrets);
        }
        let is_scratch = is_within(path, &self.scratch) && !path.starts_with(&self.root);
        let is_protected = is_within(path, &self.read_only) || is_within(path, &self.private) && !is_scratch;
        if is_protected || self.git.allows_write(path, is_git) == Some(false) {
            return deny(RequiredPermission::Unsandboxed);
        }
        let is_temporary = SCRATCH_DIRECTORIES.iter().any(|directory| path.starts_with(directory));
        if is_scratch || is_within(path, &self.writable) || is_temporary && !is_within(path, &self.covered) {
            return None;
        }
        let directory = path.ancestors().find(|directory| directory.is_dir())?;
        deny(if is_too_broad(directory) {
            RequiredPermission::Unsandboxed
        } else {
            RequiredPermission::Directory(directory.to_owned())
        })
    }

    /// The first path or variable that `line` names, and that the sandbox keeps from it.
    pub fn find_withheld_argument(&self, line: &ShellCommandLine) -> Option<Denial> {
        let home = get_home_directory().unwrap_or_default();
        let check_argument = |word: &String| {
            let raw_path = Path::new(word.rsplit('=').next()?);
            let in_home = ["~", "$HOME"].into_iter().find_map(|prefix| raw_path.strip_prefix(prefix).ok());
            let path =
                dunce::canonicalize(in_home.map_or_else(|| self.root.join(raw_path), |rest| home.join(rest))).ok()?;
            // The directories above the project exist in the sandbox too.
            self.check_read(&path, || line.text.contains("git ")).filter(|_| !self.root.starts_with(&path))
        };
        let variable = self.withheld_variables.iter().find(|name| line.text.contains(*name)).map(|name| {
            create_denial(RequiredPermission::Secrets, format!("withholds the variable {name}"), Path::new(name))
        });
        variable.or_else(|| line.commands.iter().flatten().find_map(check_argument))
    }
}

fn create_denial(required_permission: RequiredPermission, reason: String, path: &Path) -> Denial {
    let name = path.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".lock").to_owned();
    Denial { required_permission, reason, name }
}

fn is_too_broad(path: &Path) -> bool {
    path.components().count() <= 2 || get_home_directory().is_some_and(|home| home.starts_with(path))
}

pub(super) fn is_within(path: &Path, directories: &[PathBuf]) -> bool {
    directories.iter().any(|directory| path.starts_with(directory))
}

/// The home directory, whatever is not the system's, and the temporary directories that hold one of `visible_paths`.
fn list_covered_directories(visible_paths: &[PathBuf]) -> Vec<PathBuf> {
    let entries = fs::read_dir("/").into_iter().flatten().flatten();
    let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let others =
        directories.filter(|entry| !SYSTEM_DIRECTORIES.split_ascii_whitespace().any(|name| entry.file_name() == name));
    let mut covered: Vec<_> = others.map(|entry| entry.path()).chain(get_home_directory()).collect();
    // Web servers keep projects here, and some systems the home directories.
    covered.extend(["/var/www", "/var/home"].map(PathBuf::from).into_iter().filter(|path| path.is_dir()));
    for temp in ["/tmp", "/var/tmp"].map(Path::new) {
        let top_directories =
            visible_paths.iter().filter_map(|path| Some(temp.join(path.strip_prefix(temp).ok()?.iter().next()?)));
        covered.extend(top_directories.filter(|directory| directory.is_dir()));
    }
    covered.retain(|directory| directory.parent().is_some());
    remove_nested_paths(covered)
}

/// Activates the project's virtual environment.
fn list_environment_variables(root: &Path) -> Vec<(String, OsString)> {
    let environments = [".venv", "venv"].into_iter().map(|name| root.join(name));
    let Some(environment) = environments.into_iter().find(|directory| directory.join("pyvenv.cfg").exists()) else {
        return Vec::new();
    };
    let inherited = env::var_os("PATH").unwrap_or_default();
    let search_path = env::join_paths([environment.join("bin")].into_iter().chain(env::split_paths(&inherited)));
    vec![("PATH".into(), search_path.unwrap_or(inherited.clone())), ("VIRTUAL_ENV".into(), environment.into())]
}

/// Removes each path that is a descendant of another.
pub(super) fn remove_nested_paths(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}
