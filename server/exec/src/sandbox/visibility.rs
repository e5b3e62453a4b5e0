//! What commands may read besides the project: the system, the user's toolchains, and their settings.

use std::path::{Path, PathBuf};
use std::{env, fs};

use kairo_config::SandboxSettings;

use crate::policy::{contains_home_directory, get_home_directory};

/// Every other directory at the top of the file system is hidden.
pub(super) const SYSTEM_DIRECTORIES: &str = "bin boot dev etc gnu lib lib32 lib64 libx32 nix opt proc run sbin snap sys \
    tmp usr var Applications Library System cores private";
/// Toolchain managers and per-user installations, relative to the home directory.
const HOME_TOOLCHAINS: &str = ".asdf .bun .cabal .conda .deno .dotnet .fnm .gem .ghcup .goenv .jdks .jenv .linuxbrew \
    .local/bin .local/include .local/lib .local/pipx .local/share/fnm .local/share/gem .local/share/mamba \
    .local/share/mise .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools \
    .local/share/virtualenvs .local/state/mise .nix-profile .nodenv .nvm .opam .pixi .pyenv .rbenv .rustup .rvm .rye \
    .sdkman .stack .virtualenvs .volta Android/Sdk Library/Python anaconda3 mambaforge micromamba miniconda3 miniforge3 sdk";
/// They hold a list of paths.
const PATH_VARIABLES: &str = "ANDROID_HOME ASDF_DATA_DIR CLASSPATH CONDA_PREFIX CPATH CURL_CA_BUNDLE \
    DOTNET_ROOT FNM_DIR GEM_HOME GEM_PATH GIT_SSL_CAINFO GOROOT JAVA_HOME LD_LIBRARY_PATH LIBRARY_PATH MAMBA_ROOT_PREFIX \
    MISE_DATA_DIR NODE_EXTRA_CA_CERTS NODE_PATH NVM_DIR PERL5LIB PIP_CERT PKG_CONFIG_PATH PYENV_ROOT PYTHONPATH \
    REQUESTS_CA_BUNDLE RUSTUP_HOME SDKMAN_DIR SSL_CERT_DIR SSL_CERT_FILE UV_PYTHON_INSTALL_DIR VIRTUAL_ENV VOLTA_HOME";
/// The settings of Git and of package managers, which name private registries and their credentials.
const HOME_CONFIG_FILES: &str = ".bundle/config .bunfig.toml .cargo/config .cargo/config.toml .cargo/credentials \
    .cargo/credentials.toml .condarc .config/git/attributes .config/git/config .config/git/ignore .config/go/env \
    .config/mise/config.toml .config/pip/pip.conf .config/pnpm/rc .config/pypoetry/auth.toml \
    .config/pypoetry/config.toml .config/uv/uv.toml .gemrc .gitconfig .gitignore .gitignore_global .gradle/gradle.properties \
    .gradle/init.gradle .m2/settings-security.xml .m2/settings.xml .npmrc .nuget/NuGet/NuGet.Config .pip/pip.conf \
    .python-version .tool-versions .yarnrc .yarnrc.yml";
const CONFIG_VARIABLES: [&str; 5] =
    ["GIT_CONFIG_GLOBAL", "NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE", "UV_CONFIG_FILE", "npm_config_userconfig"];

/// The paths that exist, as they are written and with their links resolved.
pub(super) fn list_toolchain_paths() -> Vec<PathBuf> {
    let split_variable = |name: &str| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    let mut paths = join_to_home(HOME_TOOLCHAINS);
    paths.extend(PATH_VARIABLES.split_ascii_whitespace().flat_map(split_variable));
    for directory in
        split_variable("PATH").into_iter().filter(|directory| directory.is_absolute() && !is_system_path(directory))
    {
        // A launcher is often a link into the real installation.
        let links = fs::read_dir(&directory).into_iter().flatten().flatten();
        let links = links.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let targets = links.filter_map(|link| dunce::canonicalize(link.path()).ok());
        paths.extend(targets.map(|target| target.parent().and_then(find_installation).unwrap_or(target)));
        paths.push(find_installation(&directory).unwrap_or(directory));
    }
    let config_files = list_user_config_files();
    paths.extend(
        config_files
            .iter()
            .filter(|path| path.to_string_lossy().contains("git"))
            .flat_map(|path| list_config_paths(path, path)),
    );
    paths.extend(config_files);
    paths.sort();
    paths.dedup();
    let canonical_paths: Vec<_> = paths.iter().filter_map(|path| dunce::canonicalize(path).ok()).collect();
    paths.extend(canonical_paths);
    paths.retain(|path| path.is_absolute() && path.exists() && !contains_home_directory(path));
    paths
}

/// The directory above `bin`, unless that is the user's own rather than a toolchain's.
fn find_installation(bin: &Path) -> Option<PathBuf> {
    let parent = bin.parent().filter(|_| bin.ends_with("bin") || bin.ends_with("shims"))?;
    let is_users = contains_home_directory(parent)
        || parent.ends_with(".local")
        || bin.ends_with("bin") && parent.join(".git").exists();
    (!is_users).then(|| parent.to_owned())
}

fn is_system_path(path: &Path) -> bool {
    let top = path.iter().nth(1).unwrap_or_default();
    let is_listed = SYSTEM_DIRECTORIES.split_ascii_whitespace().any(|name| top == name);
    is_listed && !["tmp", "run", "var", "private"].iter().any(|name| top == *name)
}

/// The settings files outside the project that commands can read. Their secrets have to be masked.
pub fn list_user_config_files() -> Vec<PathBuf> {
    let mut paths = join_to_home(HOME_CONFIG_FILES);
    paths.extend(CONFIG_VARIABLES.into_iter().filter_map(env::var_os).map(PathBuf::from));
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
    paths.extend(cargo_home.iter().flat_map(|home| ["config.toml", "credentials.toml"].map(|name| home.join(name))));
    paths.retain(|path| path.is_file());
    paths
}

/// The rest of the project's repository, and the paths in `sandbox.readable`. Their secrets have to be masked.
pub fn list_opened_paths(root: &Path, settings: &SandboxSettings) -> Vec<PathBuf> {
    let configured = settings.readable.iter().filter_map(|raw_path| resolve_setting(root, raw_path));
    configured.chain(find_enclosing_repository(root)).collect()
}

/// A repository of the home directory, as for dotfiles, does not count.
pub(super) fn find_enclosing_repository(root: &Path) -> Option<PathBuf> {
    let repository = root.ancestors().find(|directory| directory.join(".git").exists())?;
    (repository != root && !contains_home_directory(repository)).then(|| repository.to_owned())
}

/// `None` for a path in the project, which a command could replace with a link to anywhere.
pub(super) fn resolve_setting(root: &Path, raw_path: &str) -> Option<PathBuf> {
    let path = expand_home(root, raw_path)?;
    (!path.starts_with(root) || path.iter().any(|name| name == "..")).then(|| dunce::canonicalize(path).ok())?
}

fn expand_home(base: &Path, raw_path: &str) -> Option<PathBuf> {
    match Path::new(raw_path).strip_prefix("~") {
        Ok(rest) => Some(get_home_directory()?.join(rest)),
        Err(_) => Some(base.join(raw_path)),
    }
}

/// The files that a Git configuration includes, and its hooks directory, which is relative to `work_tree`.
pub(super) fn list_config_paths(config: &Path, work_tree: &Path) -> Vec<PathBuf> {
    let text = fs::read_to_string(config).unwrap_or_default();
    let to_path = |(key, value): (&str, &str)| {
        let value = value.trim().trim_matches('"');
        match key.trim().to_ascii_lowercase().as_str() {
            "path" | "excludesfile" => expand_home(config.parent()?, value),
            // Husky's `_` only holds launchers for the scripts beside it.
            "hookspath" => expand_home(work_tree, value.trim_end_matches("/_")),
            _ => None,
        }
    };
    text.lines()
        .filter_map(|line| line.split_once('='))
        .filter_map(to_path)
        .filter_map(|path| dunce::canonicalize(path).ok())
        .collect()
}

fn join_to_home(names: &str) -> Vec<PathBuf> {
    get_home_directory()
        .iter()
        .flat_map(|home| names.split_ascii_whitespace().map(move |name| home.join(name)))
        .collect()
}
