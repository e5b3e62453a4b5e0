//! `cargo xtask dist`: this platform's archive and .vsix, in target/dist.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use scripted_model::{ModelApi, ScriptedModel, call, say};
use serde_json::json;

use crate::install::install_programs;
use crate::shell::{Run, build_binary, get_repository_root, write_file};
use crate::test::action::build_as_for_tests;
use crate::vscode;

const NAME: &str = concat!("kairo-", env!("CARGO_PKG_VERSION"));

/// The arguments that print completions or the man page, and each output's path under a Unix prefix.
const GENERATED: [(&[&str], &str); 5] = [
    (&["completions", "bash"], "share/bash-completion/completions/kairo"),
    (&["completions", "zsh"], "share/zsh/site-functions/_kairo"),
    (&["completions", "fish"], "share/fish/vendor_completions.d/kairo.fish"),
    (&["completions", "powershell"], "share/powershell/kairo.ps1"),
    (&["man"], "share/man/man1/kairo.1"),
];

pub fn run() -> Result<()> {
    let kairo = build_binary("kairo", &["--release"])?;
    let directory = get_repository_root().join("target/dist");
    let archive = create_archive(&kairo, &directory)?;
    smoke_test_archive(&archive)?;
    let package = directory.join(format!("{NAME}-{}.vsix", vscode::get_platform()));
    fs::copy(vscode::package_with_binary(&kairo)?, &package)?;
    println!("{}\n{}", archive.display(), package.display());
    Ok(())
}

/// Archives the test build, and runs a task with the extracted binaries.
pub fn check() -> Result<()> {
    smoke_test_archive(&create_archive(&build_as_for_tests("kairo")?, tempfile::tempdir()?.path())?)
}

/// Archives one directory that is laid out as an installation prefix, such as `~/.local`.
fn create_archive(kairo: &Path, output_directory: &Path) -> Result<PathBuf> {
    let staging = tempfile::tempdir()?;
    let prefix = staging.path().join(NAME);
    install_programs(kairo, &prefix.join("bin"))?;
    for (args, path) in GENERATED {
        write_file(&prefix.join(path), Command::new(kairo).args(args).read()?)?;
    }
    let manual =
        walkdir::WalkDir::new(get_repository_root().join("docs")).into_iter().flatten().map(|entry| entry.into_path());
    let pages = ["README.md", "CHANGELOG.md", "LICENSE", ".env.example"].map(|name| get_repository_root().join(name));
    for page in manual.filter(|path| path.is_file()).chain(pages) {
        write_file(&prefix.join("share/doc/kairo").join(page.strip_prefix(get_repository_root())?), fs::read(&page)?)?;
    }
    fs::create_dir_all(output_directory)?;
    // The `tar` of every supported system picks the format by the name.
    let archive = output_directory.join(format!("{NAME}-{ARCH}-{OS}.{}", if cfg!(windows) { "zip" } else { "tar.gz" }));
    Command::new("tar").arg("-acf").arg(&archive).arg("-C").arg(staging.path()).arg(NAME).run()?;
    Ok(archive)
}

fn smoke_test_archive(archive: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(scratch.path()).run()?;
    let (prefix, project) = (scratch.path().join(NAME), scratch.path().join("project"));
    for (_, path) in GENERATED {
        ensure!(fs::read_to_string(prefix.join(path))?.contains("doctor"), "{path} names no commands");
    }
    fs::create_dir(&project)?;
    for name in ["kairo", "codeagent"] {
        let model = ScriptedModel::start([call("write_file", json!({"path": name, "content": "here"})), say("Done.")]);
        let mut command = Command::new(prefix.join(format!("bin/{name}{EXE_SUFFIX}")));
        model.isolate_command(&mut command, ModelApi::Ollama, &scratch.path().join("home"));
        command.current_dir(&project).arg("Leave a mark.").read()?;
        ensure!(fs::read_to_string(project.join(name))?.starts_with("here"), "{name} did not do its task");
    }
    Ok(())
}
