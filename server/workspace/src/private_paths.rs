//! The paths of the user's credentials and Kairo's state, which commands and tools may not read without approval.

use std::env;
use std::path::{Path, PathBuf};

const HOME_PATHS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".oci",
    ".netrc",
    ".git-credentials",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".password-store",
    ".env",
    ".Xauthority",
    ".pki",
    ".mozilla",
    ".thunderbird",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraformrc",
    ".terraform.d/credentials.tfrc.json",
    ".ollama/id_ed25519",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".local/state/kairo",
    ".local/share/opencode",
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".bash_history",
    ".zsh_history",
    ".python_history",
    ".psql_history",
    ".local/share/fish/fish_history",
    "Library/Keychains",
    "Library/Cookies",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Firefox",
    "AppData/Roaming/kairo",
];
const CONFIG_PATHS: &[&str] = &[
    "kairo",
    "gh",
    "glab-cli",
    "hub",
    "gcloud",
    "doctl",
    "op",
    "rclone",
    "sops",
    "git/credentials",
    "github-copilot",
    "containers/auth.json",
    "google-chrome",
    "chromium",
    "BraveSoftware",
    "microsoft-edge",
];
/// Root owns these, so its commands could read them even with no privileges.
const SYSTEM_PATHS: &[&str] = &["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private"];
/// The entries to hide if the state directory contains the workspace or home directory and so cannot be hidden.
const STATE_PATHS: &[&str] = &["projects", "config.toml", ".env", "token", "kairo-mcp.config.json"];

/// Returns the private paths, canonicalized if they exist. Ancestors of `root` are excluded.
pub fn list_private_paths(root: &Path, state: &Path) -> Vec<PathBuf> {
    let canonicalize = |path: PathBuf| dunce::canonicalize(&path).unwrap_or(path);
    let join_all = |directory: Option<PathBuf>, names: &[&str]| -> Vec<PathBuf> {
        directory.iter().flat_map(|directory| names.iter().map(|name| directory.join(name))).collect()
    };
    let (home, state) = (env::home_dir().map(canonicalize), canonicalize(state.to_owned()));
    let mut paths = join_all(home.clone(), HOME_PATHS);
    paths.extend(join_all(home.as_ref().map(|home| home.join(".config")), CONFIG_PATHS));
    paths.extend(join_all(env::var_os("XDG_CONFIG_HOME").map(PathBuf::from), CONFIG_PATHS));
    paths.extend(join_all(env::var_os("CARGO_HOME").map(PathBuf::from), &["credentials", "credentials.toml"]));
    let path_variables =
        ["GNUPGHOME", "KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "XAUTHORITY"];
    paths.extend(path_variables.into_iter().filter_map(env::var_os).map(PathBuf::from));
    paths.extend(SYSTEM_PATHS.iter().map(PathBuf::from));
    if root.starts_with(&state) || home.is_some_and(|home| home.starts_with(&state)) {
        paths.extend(join_all(Some(state), STATE_PATHS));
    } else {
        paths.push(state);
    }
    let resolve_symlinks = |path: PathBuf| if path.exists() { canonicalize(path) } else { path };
    paths.into_iter().map(resolve_symlinks).filter(|path| path.is_absolute() && !root.starts_with(path)).collect()
}
