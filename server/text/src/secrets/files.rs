//! Classifies a file by how likely a value in it is to be a secret.

use std::path::Path;

const SECRET_NAMES: &str = ".env .envrc .flaskenv .dev.vars .npmrc .pypirc .git-credentials .netrc _netrc .pgpass \
    .htpasswd .vault-token id_rsa id_dsa id_ecdsa id_ed25519";
const SECRET_SUFFIXES: [&str; 6] = [".env", ".pem", ".key", ".secret", ".token", ".ppk"];
const SECRET_PREFIXES: [&str; 3] = [".env.", ".env-", ".env_"];
const TEMPLATE_WORDS: [&str; 5] = ["example", "sample", "template", "dist", "schema"];
const CONFIG_EXTENSIONS: &str = "cfg cnf conf config hcl ini json jsonc json5 plist properties pubxml publishsettings \
    s3cfg boto service tfstate tfvars toml xcconfig xml yaml yml";
/// A file whose name has one of these holds settings, in whatever language.
const SETTINGS_WORDS: &str = "config configuration conf settings secret secrets credential credentials environment \
    dockerfile containerfile kubeconfig gitconfig tfstate";
const SOURCE_EXTENSIONS: &str =
    "c cjs cpp cs ex exs go gradle h java js jsx kt kts lua mjs php py rb rs swift tf ts tsx";
/// Their keys are the names of packages or of labels.
const CATALOG_WORDS: &str = "i18n l10n lang locale locales translations package lock";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileKind {
    /// Source code, prose or a command's output: only a value that looks generated is a secret.
    Text,
    /// Settings in a programming language: so is any string under a key such as `password`.
    SourceSettings,
    /// So is a value without quotes.
    Config,
    /// It exists to hold secrets: so is anything that looks generated, under any key or none.
    Secret,
}

/// Looks at the path only.
pub fn classify_file(path: &Path) -> FileKind {
    let to_lowercase = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let name = to_lowercase(path);
    let is_listed = |list: &str, word: &str| list.split_ascii_whitespace().any(|listed| listed == word);
    let has_word = |list: &str| name.split(['.', '-', '_']).any(|word| is_listed(list, word));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_in_directory =
        |list: &str| path.ancestors().skip(1).take(2).any(|parent| is_listed(list, &to_lowercase(parent)));
    let kind = if SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || SECRET_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name == "config" && path.ends_with(".bundle/config")
        || name.starts_with(['.', '_', 'i']) && is_listed(SECRET_NAMES, &name)
        || ["", "txt"].contains(&extension)
            && stem.rsplit(['-', '_']).next().is_some_and(|word| ["password", "token", "secret", "key"].contains(&word))
    {
        FileKind::Secret
    } else if is_listed(CONFIG_EXTENSIONS, extension) || stem.is_empty() && extension.ends_with("rc") {
        if has_word(CATALOG_WORDS) || is_in_directory(CATALOG_WORDS) { FileKind::Text } else { FileKind::Config }
    } else if !["conf", "se", "cred", "env", "file", "tfstate"].iter().any(|part| name.contains(part))
        || !has_word(SETTINGS_WORDS)
    {
        FileKind::Text
    } else if is_listed(SOURCE_EXTENSIONS, extension) {
        FileKind::SourceSettings
    } else if ["md", "rst", "html", "po"].contains(&extension) {
        FileKind::Text
    } else {
        FileKind::Config
    };
    let is_template = || name.split(['.', '-', '_']).any(|word| TEMPLATE_WORDS.contains(&word));
    if kind != FileKind::Text && is_template() { FileKind::Text } else { kind }
}

pub fn is_secret_file(path: &Path) -> bool {
    classify_file(path) == FileKind::Secret
}
