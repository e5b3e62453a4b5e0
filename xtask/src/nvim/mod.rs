//! The Neovim plugin's formatter, linter and type check.

mod types;

use std::process::Command;

use anyhow::Result;

pub use self::types::generate_lua_types;
use crate::rigs::{LUA_LANGUAGE_SERVER, NVIM, SELENE, STYLUA, TestDependency};
use crate::shell::{Run, get_repository_root};
use crate::test::action::Context;

pub const LINT_DEPENDENCIES: &[TestDependency] = &[STYLUA, SELENE, LUA_LANGUAGE_SERVER, NVIM];

const PLUGIN: &str = "editors/nvim";
const SOURCES: [&str; 2] = [PLUGIN, "plugin"];

pub fn lint(context: &Context) -> Result<()> {
    let tool = |dependency: &TestDependency, arguments: &[&str]| -> Result<Command> {
        let mut command = context.apply_environment(Command::new(context.get_dependency_path(dependency)?));
        command.current_dir(get_repository_root()).args(arguments);
        Ok(command)
    };
    tool(&STYLUA, &["--check", "--config-path", "editors/nvim/stylua.toml"])?.args(SOURCES).run()?;
    tool(&SELENE, &["--config", "editors/nvim/selene.toml"])?.args(SOURCES).run()?;

    // Neovim's own types are in its runtime files.
    let runtime = tool(&NVIM, &["--clean", "--headless", "+lua io.write(vim.env.VIMRUNTIME)", "+quit"])?.read()?;
    let scratch = tempfile::tempdir()?;
    for directory in SOURCES {
        let mut check = tool(&LUA_LANGUAGE_SERVER, &["--checklevel=Hint"])?;
        for (option, path) in [
            ("check", get_repository_root().join(directory)),
            ("configpath", get_repository_root().join(PLUGIN).join(".luarc.json")),
            ("logpath", scratch.path().join("log")),
            ("metapath", scratch.path().join("meta")),
        ] {
            check.arg(format!("--{option}={}", path.display()));
        }
        check.env("VIMRUNTIME", &runtime).run()?;
    }
    Ok(())
}
