//! Prints each finding immediately, and records whether any check failed.

use std::fmt::Display;

use console::{StyledObject, style};

use crate::terminal;

#[derive(Default)]
pub struct Report {
    pub has_failed: bool,
}

impl Report {
    pub fn report_success(&mut self, topic: &str, finding: impl Display) {
        print_finding(style("ok").green(), topic, finding);
    }

    /// `finding` ends with its fix.
    pub fn report_warning(&mut self, topic: &str, finding: impl Display) {
        print_finding(style("warn").yellow(), topic, finding);
    }

    /// `finding` ends with its fix.
    pub fn report_failure(&mut self, topic: &str, finding: impl Display) {
        self.has_failed = true;
        print_finding(style("FAIL").red(), topic, finding);
    }
}

fn print_finding(status: StyledObject<&str>, topic: &str, finding: impl Display) {
    // If stdout is closed, the exit status still reports a failure.
    let _ = terminal::print_stdout(&format!("{status:<4}  {topic:<7}  {finding}\n"));
}
