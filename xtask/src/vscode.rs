//! `cargo xtask vscode`: the VS Code extension as one .vsix, with the binary and the WebAssembly in it.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use crate::rigs::wasm::TARGET;
use crate::rigs::{CHROMIUM, CODE_SERVER, NPM, PYTHON, Rigs, TestDependency, WASM_RUSTC};
use crate::shell::{Run, build_binary, create_cargo_command, get_repository_root, read_cargo_messages};
use crate::test::action::{Context, build_as_for_tests};

const EXTENSION_DIRECTORY: &str = "vscode-extension";
const PACKAGE: &str = "kairo.vsix";
pub const BUILD_DEPENDENCIES: &[TestDependency] = &[NPM, WASM_RUSTC];
const EDITOR_DEPENDENCIES: &[TestDependency] = &[NPM, PYTHON, CODE_SERVER, CHROMIUM];
pub const TEST_DEPENDENCIES: &[TestDependency] = &[NPM, WASM_RUSTC, PYTHON, CODE_SERVER, CHROMIUM];

#[derive(clap::Args)]
pub struct Args {
    /// Only populate the extension's directory, with a debug build, as F5 needs
    #[arg(long)]
    dev: bool,
    /// Build nothing of the extension, and check that this package runs a task in a clean profile
    #[arg(long, value_name = "VSIX", conflicts_with = "dev")]
    check: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(package) = &args.check {
        return check_package(package);
    }
    if args.dev {
        return assemble_extension(&Context::new(&Rigs::new()?, BUILD_DEPENDENCIES)?, &build_binary("kairo", &[])?);
    }
    let package = package_with_binary(&build_binary("kairo", &["--release"])?)?;
    println!("Install it with: code --install-extension {}", package.display());
    Ok(())
}

/// Makes a .vsix for this machine's [`get_platform`], with this binary in it.
pub fn package_with_binary(kairo: &Path) -> Result<PathBuf> {
    build_package(&Context::new(&Rigs::new()?, BUILD_DEPENDENCIES)?, kairo)
}

/// The type check needs the WebAssembly's types.
pub fn create_lint_command(context: &Context) -> Result<Command> {
    build_wasm(context)?;
    // Linting the workspace skips this binary, because its required feature is disabled.
    create_cargo_command(&["clippy", "--package", "kairo-wasm-bind", "--features", "bind", "--", "-D", "warnings"])
        .run()?;
    context.create_npm_command(EXTENSION_DIRECTORY, "lint")
}

pub fn create_test_command(context: &Context) -> Result<Command> {
    create_playwright_command(context, &build_as_for_tests("kairo")?, "test")
}

/// An npm script that drives the packaged extension, with this binary in it.
pub fn create_playwright_command(context: &Context, kairo: &Path, script: &str) -> Result<Command> {
    create_package_test_command(context, &build_package(context, kairo)?, script)
}

/// Installs a package in a clean profile, with no `kairo` on `PATH`, and has it run a task.
pub fn check_package(package: &Path) -> Result<()> {
    ensure!(package.is_file(), "there is no file {}; `cargo xtask vscode` makes one", package.display());
    create_package_test_command(&Context::new(&Rigs::new()?, EDITOR_DEPENDENCIES)?, package, "test")?
        .args(["--", "clean-profile"])
        .run()
}

fn create_package_test_command(context: &Context, package: &Path, script: &str) -> Result<Command> {
    let mut command = context.create_npm_command(EXTENSION_DIRECTORY, script)?;
    command.env("KAIRO_VSIX", std::path::absolute(package)?);
    command.env("KAIRO_SCRIPTED_MODEL", build_as_for_tests("scripted-model")?);
    Ok(command)
}

fn build_package(context: &Context, kairo: &Path) -> Result<PathBuf> {
    assemble_extension(context, kairo)?;
    context
        .create_npm_command(EXTENSION_DIRECTORY, "package")?
        .args(["--", "--target", &get_platform(), "--out", PACKAGE])
        .run()?;
    Ok(get_repository_root().join(EXTENSION_DIRECTORY).join(PACKAGE))
}

fn assemble_extension(context: &Context, kairo: &Path) -> Result<()> {
    let directory = get_repository_root().join(EXTENSION_DIRECTORY);
    let binary = directory.join(format!("bin/kairo{EXE_SUFFIX}"));
    fs::create_dir_all(directory.join("bin"))?;
    // A binary that is running cannot be written to, but it can be replaced.
    let _ = fs::remove_file(&binary);
    fs::copy(kairo, binary)?;
    fs::copy(get_repository_root().join("LICENSE"), directory.join("LICENSE"))?;
    build_wasm(context)?;
    context.create_npm_command(EXTENSION_DIRECTORY, "bundle")?.run()
}

fn build_wasm(context: &Context) -> Result<()> {
    let mut compile =
        context.apply_environment(create_cargo_command(&["build", "--package", "kairo-wasm", "--profile", "wasm"]));
    compile.args(["--target", TARGET]).env("RUSTC", context.get_dependency_path(&WASM_RUSTC)?);
    let module = read_cargo_messages(&mut compile)?
        .iter()
        .find_map(|message| message["filenames"][0].as_str().filter(|path| path.ends_with(".wasm")).map(PathBuf::from));
    create_cargo_command(&["run", "--quiet", "--package", "kairo-wasm-bind", "--features", "bind"])
        .arg(module.context("cargo built no WebAssembly")?)
        .arg(get_repository_root().join(EXTENSION_DIRECTORY).join("wasm"))
        .run()
}

/// This machine, as VS Code names platforms.
pub fn get_platform() -> String {
    let os = match OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    };
    format!("{os}-{}", ARCH.replace("x86_64", "x64").replace("aarch64", "arm64"))
}
