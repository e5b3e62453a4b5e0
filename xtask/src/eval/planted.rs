//! Tasks that plant one fault in a real package. The recipe is `xtask/eval/planted.tsv`; the packages are downloaded.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::task::{Files, Task};
use crate::rigs::install::{install_once, run_download};
use crate::rigs::{MOCHA, NPM, PYTEST_8, PYTHON, Rigs};
use crate::shell::{Run, create_cargo_command};

const PROMPT: &str = "make the failing tests pass";
/// The published `algorithms` lacks the `src` directory that its script names, and two tests fail on a current Node.js.
const MANIFEST_CORRECTION: (&str, &str) =
    ("--recursive src/test", "--recursive test --ignore '**/{fast_power,ternary_search}.js'");

/// Each line of `recipe` has a registry, a release, a path, a line number, and in quotes the text there and its replacement.
pub(super) fn create_tasks(recipe: &Path) -> Result<Vec<Task>> {
    let (rigs, text) = (Rigs::new()?, fs::read_to_string(recipe)?);
    let create_task = |line: &str| {
        let [registry, release, path, number, old, new] = line.split('\t').collect::<Vec<_>>()[..] else {
            bail!("the line does not have six fields");
        };
        let (old, new) = (old.trim_matches('"'), new.trim_matches('"'));
        let (name, version) = release.split_once('@').context("the release is not NAME@VERSION")?;
        let (test_command, runner) = match registry {
            "pypi" => ("python3 -m pytest -q", Some(rigs.get(&PYTEST_8)?)),
            "npm" => ("npm test", Some(rigs.get(&MOCHA)?)),
            _ => ("cargo test --offline", None),
        };
        let mut files = read_text_files(&download(&rigs, registry, name, version)?)?;
        if let Some(manifest) = files.get_mut("package.json") {
            *manifest = manifest.replace(MANIFEST_CORRECTION.0, MANIFEST_CORRECTION.1);
        }
        files.entry(".gitignore".into()).or_insert_with(|| "target\nCargo.lock\n".into());
        let original = files.get(path).context("the package has no such file")?.clone();
        let mut lines: Vec<_> = original.split('\n').map(str::to_owned).collect();
        let target = lines.get_mut(number.parse::<usize>()?.saturating_sub(1)).filter(|line| line.contains(old));
        let target = target.context("that line of the file does not have the text")?;
        *target = target.replacen(old, new, 1);
        files.insert(path.to_owned(), lines.join("\n"));
        let is_test = |path: &String| path.split('/').any(|name| name.starts_with("test"));
        let stem = Path::new(path).file_stem().unwrap_or_default().display();
        Ok(Task {
            id: format!("{name}-{stem}-{number}"),
            prompt: PROMPT.to_owned(),
            test_command: Some(test_command.to_owned()),
            hidden_files: files.clone().into_iter().filter(|(path, _)| is_test(path)).collect(),
            verify_command: test_command.to_owned(),
            expected_output: String::new(),
            solution: Files::from([(path.to_owned(), original)]),
            tool_directory: runner.and_then(|runner| Some(runner.parent()?.to_owned())),
            files,
        })
    };
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| create_task(line).with_context(|| format!("`{line}`"))).collect()
}

/// The directory of the unpacked source archive.
pub fn download(rigs: &Rigs, registry: &str, name: &str, version: &str) -> Result<PathBuf> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    ensure!(
        [name, version].iter().all(|word| word.starts_with(char::is_alphanumeric) && word.chars().all(is_allowed)),
        "invalid release"
    );
    let directory = rigs.get_directory(&format!("planted/{registry}-{name}-{version}"));
    install_once(&directory, version, || {
        let (downloads, release) = (tempfile::tempdir()?, format!("{name}@{version}"));
        let mut command = match registry {
            "pypi" => Command::new(rigs.get(&PYTHON)?),
            "npm" => Command::new(rigs.get(&NPM)?),
            _ => create_cargo_command(&["info", "--quiet", &release]),
        };
        match registry {
            "pypi" => command.args([
                "-m",
                "pip",
                "download",
                "--quiet",
                "--no-deps",
                "--no-binary",
                name,
                &release.replace('@', "=="),
            ]),
            "npm" => command.args(["pack", "--silent", &release]),
            _ => &mut command,
        };
        run_download(command.current_dir(&downloads))?;
        // Cargo downloads only into its own cache.
        let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
        let cached = WalkDir::new(cargo_home.unwrap_or_default().join("registry/cache")).into_iter().flatten();
        let mut cached = cached.filter(|entry| entry.file_name() == &*format!("{name}-{version}.crate"));
        let archive = downloads.path().read_dir()?.flatten().next().map(|entry| entry.path());
        let archive = archive.or_else(|| Some(cached.next()?.into_path())).context("nothing was downloaded")?;
        fs::create_dir(&directory)?;
        Command::new("tar").args(["--strip-components=1", "-xzf"]).arg(archive).current_dir(&directory).run()
    })?;
    Ok(directory)
}

fn read_text_files(directory: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in WalkDir::new(directory).into_iter().flatten().filter(|entry| entry.file_name() != ".installed") {
        if let Ok(text) = fs::read_to_string(entry.path()) {
            files.insert(entry.path().strip_prefix(directory)?.to_string_lossy().replace('\\', "/"), text);
        }
    }
    Ok(files)
}
