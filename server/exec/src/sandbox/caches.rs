//! Package caches. A command reads the user's and writes to a layer of the project's own, so that it cannot change what
//! other projects install. Without overlay mounts, variables point the tools at that layer alone.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::OverlayLayer;
use crate::policy::get_home_directory;

/// Each cache's default path in the home directory, and the variable that moves it. The first takes every unlisted
/// tool's files, and shows nothing of the user's.
const CACHES: [(&str, &str); 24] = [
    (".cache", "XDG_CACHE_HOME"),
    (".cargo", "CARGO_HOME"),
    (".npm", "npm_config_cache"),
    (".gradle", "GRADLE_USER_HOME"),
    (".m2", "MAVEN_USER_HOME"),
    (".nuget/packages", "NUGET_PACKAGES"),
    (".bun/install/cache", "BUN_INSTALL_CACHE_DIR"),
    (".yarn/berry", "YARN_GLOBAL_FOLDER"),
    (".local/share/pnpm/store", "npm_config_store_dir"),
    ("go/pkg", ""),
    ("go/pkg/mod", "GOMODCACHE"),
    (".cache/go-build", "GOCACHE"),
    (".cache/pip", "PIP_CACHE_DIR"),
    (".cache/uv", "UV_CACHE_DIR"),
    (".cache/deno", "DENO_DIR"),
    (".cache/yarn", "YARN_CACHE_FOLDER"),
    (".cache/composer", "COMPOSER_CACHE_DIR"),
    (".cache/pypoetry", "POETRY_CACHE_DIR"),
    (".cache/pre-commit", "PRE_COMMIT_HOME"),
    (".cache/node/corepack", "COREPACK_HOME"),
    (".cache/node-gyp", ""),
    (".cache/ms-playwright", ""),
    (".cache/Cypress", ""),
    (".cache/pnpm", ""),
];

#[derive(Clone, Debug)]
pub struct Cache {
    /// Where the tool looks for it.
    pub path: PathBuf,
    pub layer: OverlayLayer,
    /// Whether the user's own is the lower layer.
    pub is_shared: bool,
    variable: &'static str,
}

/// `directory` keeps the project's layers. `work_directory` is on the same file system, and is for one sandbox.
pub(super) fn prepare_caches(directory: &Path, work_directory: &Path) -> io::Result<Vec<Cache>> {
    let Some(home) = get_home_directory() else { return Ok(Vec::new()) };
    let get_variable = |name: &str| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let general = get_variable(CACHES[0].1).unwrap_or(home.join(CACHES[0].0));
    let mut caches = Vec::new();
    for (default, variable) in CACHES {
        let inner = default.strip_prefix(".cache/").map(|name| general.join(name));
        let configured = Some(variable).filter(|name| !name.is_empty()).and_then(get_variable);
        let path = configured.or(inner).unwrap_or(home.join(default));
        let (is_shared, name) = (path.is_dir() && path != general, default.trim_start_matches('.').replace('/', "-"));
        let layer = OverlayLayer { upper: directory.join(&name), work: work_directory.join(name) };
        fs::create_dir_all(&layer.upper)?;
        caches.push(Cache { path, layer, is_shared, variable });
    }
    Ok(caches)
}

/// The variables that make tools use the project's layers, where nothing can be mounted.
pub(super) fn redirect_caches(caches: &[Cache]) -> Vec<(String, OsString)> {
    let mut variables = Vec::new();
    for Cache { path, layer, variable, .. } in caches.iter().filter(|cache| !cache.variable.is_empty()) {
        // These homes hold settings too.
        #[cfg(unix)]
        for name in
            ["config.toml", "credentials.toml", "gradle.properties"].into_iter().filter(|name| path.join(name).exists())
        {
            let _ = std::os::unix::fs::symlink(path.join(name), layer.upper.join(name));
        }
        if *variable == "MAVEN_USER_HOME" {
            let options = env::var("MAVEN_OPTS").unwrap_or_default();
            let repository = layer.upper.join("repository");
            variables
                .push(("MAVEN_OPTS".into(), format!("{options} -Dmaven.repo.local={}", repository.display()).into()));
        }
        variables.push(((*variable).into(), layer.upper.clone().into()));
    }
    variables
}
