//! Classifies files by path alone, in any language.

use super::path;

pub(super) const JAVASCRIPT_EXTENSIONS: [&str; 8] = ["ts", "tsx", "js", "jsx", "mts", "mjs", "cts", "cjs"];
const DEPENDENCY_DIRECTORIES: &[&str] =
    &["node_modules", "bower_components", "site-packages", "__pycache__", ".venv", ".tox"];
const VENDORED_DIRECTORIES: &[&str] =
    &["vendor", "_vendor", "vendored", "third_party", "third-party", "thirdparty", "dist", ".next", ".yarn"];
/// Test input, which may be invalid on purpose.
const FIXTURE_DIRECTORIES: &[&str] = &[
    "fixture",
    "fixtures",
    "__fixtures__",
    "__testfixtures__",
    "testdata",
    "test_data",
    "test-data",
    "snapshots",
    "__snapshots__",
    "snippets",
];
/// Code that a browser fetches.
const STATIC_DIRECTORIES: &[&str] = &["assets", "public", "static"];
/// Code that is run directly, or that users select from.
const SCRIPT_DIRECTORIES: &[&str] = &[
    "__mocks__",
    "_tests",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "bin",
    "contrib",
    "cypress",
    "demo",
    "demos",
    "doc",
    "docs",
    "docs_src",
    "e2e",
    "example",
    "examples",
    "fuzz",
    "migrations",
    "notebooks",
    "perf",
    "playground",
    "sample",
    "samples",
    "script",
    "scripts",
    "seeds",
    "specs",
    "stories",
    "test-d",
    "testing",
    "type_tests",
    "typing_tests",
];
/// Names of build output directories. `SOURCE_DIRECTORIES` has the names of source directories.
pub(super) const BUILD_DIRECTORIES: &[&str] =
    &["build", "cjs", "dist", "distribution", "es", "esm", "generated", "out", "output", "target", "umd"];
pub(super) const SOURCE_DIRECTORIES: &[&str] = &["src", "lib", "source"];

/// Installed dependencies, which are not read.
pub(super) fn is_installed(path: &str) -> bool {
    path.split('/').any(|name| DEPENDENCY_DIRECTORIES.contains(&name))
}

/// Vendored or built code. Its imports are counted, but its findings are not reported.
pub(super) fn is_vendored(path: &str) -> bool {
    path::is_in_any(path, VENDORED_DIRECTORIES) || path::stem(path).ends_with(".min")
}

pub(super) fn is_fixture(path: &str) -> bool {
    let is_test_input = kairo_index::paths::is_test(path) && path::is_in_any(path, &["data", "cases", "resources"]);
    is_test_input || path::is_in_any(path, FIXTURE_DIRECTORIES) || path.contains("{{")
}

/// Tests, fixtures, and build or lint tooling.
pub(super) fn is_tooling(path: &str) -> bool {
    kairo_index::paths::is_test(path)
        || is_fixture(path)
        || ["build/", "t/", "tools/"].iter().any(|directory| path.starts_with(directory))
        || path.split('/').any(|name| name.starts_with('.'))
}

/// The ancestors of `path` whose names indicate that their files are run, not imported.
pub(super) fn find_script_directories(path: &str) -> impl Iterator<Item = &str> {
    let served = if path::extension(path) == "py" { &[] } else { STATIC_DIRECTORIES };
    path::ancestors(path).filter(move |directory| {
        [SCRIPT_DIRECTORIES, served].iter().any(|names| names.contains(&path::file_name(directory)))
    })
}

/// Python's templates have other extensions, and its frameworks have packages of this name.
pub(super) fn find_template_directories(path: &str) -> impl Iterator<Item = &str> {
    let is_template = |directory: &&str| matches!(path::file_name(directory), "template" | "templates");
    path::ancestors(path).filter(is_template).filter(|_| path::extension(path) != "py")
}

pub(super) fn is_prose(path: &str) -> bool {
    matches!(path::extension(path), "adoc" | "md" | "mdx" | "rst" | "txt")
}
