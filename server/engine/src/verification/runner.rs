//! Finds how a project's tests are run, and how to run only those that concern some files.

use std::path::{Path, PathBuf};

use kairo_index::language::Language;
use kairo_index::paths::{is_test, is_test_of};
use kairo_index::walk::create_walker;
use serde_json::Value;

const MAX_VISITED_FILES: usize = 20_000;
const MAX_SELECTED_FILES: usize = 10;
/// A manifest that needs no reading, its command, and whether that compiles.
const MANIFESTS: [(&str, &str, bool); 5] = [
    ("go.mod", "go test ./...", true),
    ("pom.xml", "mvn test", true),
    ("gradlew", "./gradlew test", true),
    ("mix.exs", "mix test", true),
    (".rspec", "bundle exec rspec", false),
];
const PYTHON_MANIFESTS: [&str; 6] = ["pyproject.toml", "setup.cfg", "setup.py", "pytest.ini", "tox.ini", "conftest.py"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Framework {
    Cargo,
    Go,
    /// `takes_files` if the script accepts test files as arguments.
    Node {
        takes_files: bool,
    },
    Pytest,
    /// The interpreter, and the directory in which discovery starts.
    Unittest {
        python: String,
        start_directory: String,
    },
    /// A file of plain assertions.
    PythonScript,
    Other,
}

#[derive(Debug)]
pub(super) struct TestRunner {
    /// Where `command` runs, relative to the workspace; empty for its root.
    pub directory: String,
    command: String,
    pub framework: Framework,
    pub compiles: bool,
    /// Relative to the workspace.
    pub test_files: Vec<String>,
}

impl TestRunner {
    /// A command that the user configured.
    pub fn from_command(root: &Path, command: &str) -> Self {
        let (command, test_files) = (command.to_owned(), list_test_files(root));
        Self { directory: String::new(), command, framework: Framework::Other, compiles: true, test_files }
    }

    /// The outermost runner for the language of `file`, so that a workspace's command wins over a package's.
    pub fn detect(root: &Path, file: Option<&str>) -> Option<Self> {
        let test_files = list_test_files(root);
        let anchor = file.or(test_files.first().map(String::as_str)).unwrap_or_default();
        let mut directories: Vec<_> = Path::new(anchor).ancestors().skip(1).filter(|path| path.is_relative()).collect();
        directories.pop_if(|directory| directory.as_os_str().is_empty());
        directories.push(Path::new(""));
        let runners = directories.into_iter().rev().flat_map(|directory| {
            let directory = directory.to_string_lossy().replace('\\', "/");
            let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
            let local_files: Vec<_> = test_files.iter().filter_map(|path| path.strip_prefix(&prefix)).collect();
            let commands = detect_commands(root, &root.join(&directory), &local_files);
            commands
                .into_iter()
                .map(move |(command, framework, compiles)| (directory.clone(), command, framework, compiles))
        });
        let runners: Vec<_> = runners.collect();
        let language = file.and_then(|file| Language::from_path(Path::new(file)));
        let runner =
            runners.iter().find(|(_, _, framework, _)| language.is_some_and(|language| framework.runs(language)));
        let (directory, command, framework, compiles) = runner.or(runners.first())?.clone();
        Some(Self { directory, command, framework, compiles, test_files })
    }

    pub fn build_full_command(&self) -> String {
        self.prefix_directory(&self.command)
    }

    /// A command for the tests that concern `files`, if the framework can select them and they are not all.
    pub fn build_relevant_command(&self, root: &Path, files: &[String]) -> Option<String> {
        let mut tests: Vec<_> =
            self.test_files.iter().filter(|test| files.iter().any(|file| is_test_of(test, file))).collect();
        tests.truncate(MAX_SELECTED_FILES);
        let is_subset = !tests.is_empty() && tests.len() < self.test_files.len();
        let quote = |path: &str| {
            shlex::try_quote(&format!("./{}", self.to_local_path(path))).ok().map(|quoted| quoted.into_owned())
        };
        let test_arguments =
            || tests.iter().map(|path| quote(path)).collect::<Option<Vec<_>>>().map(|paths| paths.join(" "));
        let first_directory = Path::new(files.first()?).parent()?;
        let command = match &self.framework {
            Framework::Cargo => {
                let package =
                    first_directory.ancestors().find(|directory| root.join(directory).join("Cargo.toml").exists());
                let package = package.filter(|package| *package != Path::new(&self.directory))?;
                format!("cargo test --manifest-path {}", quote(&format!("{}/Cargo.toml", package.to_str()?))?)
            }
            Framework::Go if is_subset => format!("go test {}", quote(first_directory.to_str()?)?),
            Framework::Node { takes_files: true } if is_subset => {
                let separator = if self.command == "npm test" { " --" } else { "" };
                format!("{}{separator} {}", self.command, test_arguments()?)
            }
            Framework::Pytest if is_subset => format!("{} {}", self.command, test_arguments()?),
            Framework::Unittest { python, start_directory } if is_subset => {
                let pattern = shlex::try_quote(tests[0].rsplit('/').next()?).ok()?;
                format!("{python} -m unittest discover -s {start_directory} -p {pattern}")
            }
            _ => return None,
        };
        Some(self.prefix_directory(&command))
    }

    fn to_local_path<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.directory).unwrap_or(path).trim_start_matches('/')
    }

    fn prefix_directory(&self, command: &str) -> String {
        match shlex::try_quote(&format!("./{}", self.directory)) {
            Ok(directory) if !self.directory.is_empty() => format!("cd {directory} && {command}"),
            _ => command.to_owned(),
        }
    }
}

impl Framework {
    fn runs(&self, language: Language) -> bool {
        match self {
            Self::Cargo => language == Language::Rust,
            Self::Go => language == Language::Go,
            Self::Node { .. } => {
                matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx)
            }
            Self::Pytest | Self::Unittest { .. } | Self::PythonScript => language == Language::Python,
            Self::Other => matches!(language, Language::C | Language::Cpp | Language::Java | Language::Ruby),
        }
    }
}

/// Source files that a runner executes, which leaves out fixtures and `__init__.py`.
fn list_test_files(root: &Path) -> Vec<String> {
    let entries = create_walker(root, root).build().flatten().take(MAX_VISITED_FILES);
    let names = entries.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.replace('\\', "/")));
    let is_test_file = |path: &String| match Language::from_path(Path::new(path)) {
        Some(Language::Python) => {
            is_test(path.rsplit('/').next().unwrap_or_default()) && !path.ends_with("conftest.py")
        }
        language => language.is_some() && is_test(path),
    };
    let mut paths: Vec<_> = names.filter(is_test_file).collect();
    paths.sort_by_cached_key(|path| (path.matches('/').count(), path.clone()));
    paths
}

fn read_file(path: PathBuf) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

/// Every command that `directory` has, with its framework and whether it compiles. The usual one is first.
fn detect_commands(root: &Path, directory: &Path, test_files: &[&str]) -> Vec<(String, Framework, bool)> {
    let mut commands = Vec::new();
    if directory.join("Cargo.toml").exists() {
        let is_workspace = read_file(directory.join("Cargo.toml")).contains("members");
        let command = if is_workspace { "cargo test --workspace" } else { "cargo test" };
        commands.push((command.to_owned(), Framework::Cargo, true));
    }
    for (manifest, command, compiles) in MANIFESTS {
        if directory.join(manifest).exists() {
            let framework = if manifest == "go.mod" { Framework::Go } else { Framework::Other };
            commands.push((command.to_owned(), framework, compiles));
        }
    }
    let interpreted =
        [detect_node_command(root, directory, test_files), detect_python_command(root, directory, test_files)];
    commands.extend(interpreted.into_iter().flatten().map(|(command, framework)| (command, framework, false)));
    if read_file(directory.join("Makefile")).lines().any(|line| line.starts_with("test:")) {
        commands.push(("make test".to_owned(), Framework::Other, true));
    }
    commands
}

fn detect_node_command(root: &Path, directory: &Path, test_files: &[&str]) -> Option<(String, Framework)> {
    let manifest = read_file(directory.join("package.json"));
    let manifest: Value = serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
    let has_file = |name: &str| {
        directory.ancestors().take_while(|path| path.starts_with(root)).any(|path| path.join(name).exists())
    };
    let lock_files =
        [("pnpm-lock.yaml", "pnpm"), ("pnpm-workspace.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun run")];
    let manager = lock_files.into_iter().find(|(name, _)| has_file(name)).map_or("npm", |(_, manager)| manager);
    let (command, takes_files) =
        match manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified")) {
            Some(script) => (
                format!("{manager} test"),
                matches!(script, "node --test" | "jest" | "vitest" | "vitest run" | "mocha"),
            ),
            None if directory.join("pnpm-workspace.yaml").exists() => ("pnpm --recursive test".to_owned(), false),
            None if manager == "npm" && !manifest["workspaces"].is_null() => {
                ("npm test --workspaces --if-present".to_owned(), false)
            }
            None => {
                let mut top_level_files =
                    test_files.iter().filter(|path| path.matches('/').count() <= 1 && !path.ends_with(".py"));
                let uses_node = |path: &&str| {
                    ["node:test", "node:assert"].iter().any(|module| read_file(directory.join(path)).contains(module))
                };
                (directory == root && top_level_files.any(uses_node)).then(|| ("node --test".to_owned(), true))?
            }
        };
    Some((command, Framework::Node { takes_files }))
}

fn detect_python_command(root: &Path, directory: &Path, test_files: &[&str]) -> Option<(String, Framework)> {
    let has_file = |name: &str| directory.join(name).exists();
    let has_manifest = PYTHON_MANIFESTS.into_iter().any(has_file);
    let test_files: Vec<_> = test_files.iter().filter(|path| path.ends_with(".py")).collect();
    let first_file = **test_files.first()?;
    let start_directory = match first_file.split_once('/') {
        None if directory == root || has_manifest || !is_test(&format!("{}/_", directory.file_name()?.to_str()?)) => {
            "."
        }
        Some((name @ ("tests" | "test"), _)) => name,
        Some((name, _)) if has_manifest || has_file(&format!("{name}/__init__.py")) => ".",
        _ => return None,
    };
    let interpreters = [".venv/bin/python", "venv/bin/python", ".venv/Scripts/python.exe", "venv/Scripts/python.exe"];
    let python = match interpreters.into_iter().find(|path| has_file(path)) {
        Some(path) => path,
        None if has_file("uv.lock") => "uv run python",
        None if has_file("poetry.lock") => "poetry run python",
        None if cfg!(windows) => "python",
        None => "python3",
    };
    let python = python.to_owned();
    let sources: Vec<_> =
        test_files.iter().take(MAX_SELECTED_FILES).map(|path| read_file(directory.join(path))).collect();
    let uses_pytest = has_file("conftest.py")
        || has_file("pytest.ini")
        || PYTHON_MANIFESTS.iter().any(|name| read_file(directory.join(name)).contains("pytest"))
        || sources.iter().any(|source| source.contains("import pytest"));
    let has_functions = sources
        .iter()
        .any(|source| source.lines().any(|line| line.starts_with("def test") || line.starts_with("async def test")));
    Some(match &sources[..] {
        _ if has_file("manage.py") && !uses_pytest => (format!("{python} manage.py test"), Framework::Other),
        [source] if !uses_pytest && !source.contains("TestCase") && (!has_functions || source.contains("__main__")) => {
            let command = format!("{python} {}", shlex::try_quote(first_file).ok()?);
            (command, Framework::PythonScript)
        }
        _ if uses_pytest || has_functions || !sources.iter().any(|source| source.contains("TestCase")) => {
            (format!("{python} -m pytest"), Framework::Pytest)
        }
        _ => {
            let is_discovered = start_directory == "." || has_file(&format!("{start_directory}/__init__.py"));
            let (arguments, start_directory) = if is_discovered {
                (String::new(), ".")
            } else {
                (format!(" discover {start_directory}"), start_directory)
            };
            (
                format!("{python} -m unittest{arguments}"),
                Framework::Unittest { python, start_directory: start_directory.to_owned() },
            )
        }
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const CASE: &str = "class T(unittest.TestCase):\n def test_a(self): pass";
    const FUNCTION: &str = "def test_a(): pass";
    const SCRIPT: &str = r#"{"scripts":{"test":"vitest run"}}"#;

    /// The full command, and the one for `changed_file`.
    fn detect_commands(files: &[(&str, &str)], changed_file: &str) -> Option<(String, Option<String>)> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            std::fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), text).unwrap();
        }
        let runner = TestRunner::detect(root.path(), Some(changed_file).filter(|path| !path.is_empty()))?;
        Some((runner.build_full_command(), runner.build_relevant_command(root.path(), &[changed_file.to_owned()])))
    }

    #[test]
    fn each_kind_of_project_gets_its_usual_command() {
        for (files, changed_file, expected) in [
            (&[("Cargo.toml", "")][..], "", Some("cargo test")),
            (&[("package.json", SCRIPT), ("yarn.lock", "")], "", Some("yarn test")),
            (&[("package.json", r#"{"scripts":{"test":"echo \"Error: no test specified\""}}"#)], "", None),
            (&[("package.json", "{}"), ("pnpm-workspace.yaml", "")], "", Some("pnpm --recursive test")),
            (&[("package.json", r#"{"workspaces":["a"]}"#)], "a/b.js", Some("npm test --workspaces --if-present")),
            (&[("a.test.js", "require('node:test')")], "", Some("node --test")),
            (&[("test_a.py", CASE)], "", Some("python3 -m unittest")),
            (&[("tests/test_a.py", CASE)], "", Some("python3 -m unittest discover tests")),
            (&[("tests/unit/test_a.py", FUNCTION), (".venv/bin/python", "")], "", Some(".venv/bin/python -m pytest")),
            (&[("tests/test_a.py", FUNCTION), ("uv.lock", "")], "", Some("uv run python -m pytest")),
            (&[("test_a.py", "assert 1")], "", Some("python3 test_a.py")),
            (&[("Makefile", "test:\n\ttrue")], "", Some("make test")),
            (
                &[("Cargo.toml", ""), ("web app/package.json", SCRIPT)],
                "web app/src/a.ts",
                Some("cd './web app' && npm test"),
            ),
            (&[("api/tests/test_a.py", FUNCTION)], "", Some("cd ./api && python3 -m pytest")),
            (&[("a.py", "")], "a.py", None),
        ] {
            assert_eq!(
                detect_commands(files, changed_file).map(|(command, _)| command).as_deref(),
                expected,
                "{files:?}"
            );
        }
    }

    #[test]
    fn the_tests_of_a_changed_file_are_selected() {
        for (files, changed_file, expected) in [
            (&[("test_a.py", FUNCTION), ("test_b.py", FUNCTION)][..], "b.py", Some("python3 -m pytest ./test_b.py")),
            (
                &[("test_a.py", CASE), ("test_b.py", CASE)],
                "b.py",
                Some("python3 -m unittest discover -s . -p test_b.py"),
            ),
            (&[("test_a.py", FUNCTION)], "a.py", None),
            (
                &[("package.json", SCRIPT), ("a.test.ts", ""), ("b.test.ts", "")],
                "a.ts",
                Some("npm test -- ./a.test.ts"),
            ),
            (
                &[("Cargo.toml", "members"), ("a/Cargo.toml", "")],
                "a/src/lib.rs",
                Some("cargo test --manifest-path ./a/Cargo.toml"),
            ),
            (&[("go.mod", ""), ("a/a_test.go", ""), ("b/b_test.go", "")], "b/b.go", Some("go test ./b")),
        ] {
            assert_eq!(detect_commands(files, changed_file).unwrap().1.as_deref(), expected, "{files:?}");
        }
    }
}
