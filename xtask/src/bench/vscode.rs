//! The VS Code chat with a very long thread. The extension's `tests/long-thread.bench.ts` does the measurement.

use anyhow::Result;

use super::Bench;
use crate::rigs::Rigs;
use crate::shell::Run;
use crate::test::action::Context;
use crate::vscode::{TEST_DEPENDENCIES, create_playwright_command};

pub fn run(bench: &Bench) -> Result<()> {
    create_playwright_command(&Context::new(&Rigs::new()?, TEST_DEPENDENCIES)?, &bench.kairo, "bench")?.run()
}
