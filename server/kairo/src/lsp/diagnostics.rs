//! Diagnostics from the editor's other language servers, forwarded by its plugin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kairo_protocol::sidecar::Diagnostic;
use kairo_workspace::FileDiagnostic;
use parking_lot::Mutex;
use tokio::time::Instant;

/// A language server sends nothing if its diagnostics are unchanged, so a fixed delay is used.
const REPORT_DELAY: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct DiagnosticStore(Mutex<DiagnosticReports>);

#[derive(Default)]
struct DiagnosticReports {
    /// Empty if no other language server has reported, in which case the delay is skipped.
    by_file: BTreeMap<PathBuf, Vec<Diagnostic>>,
    deadline: Option<Instant>,
}

impl DiagnosticStore {
    pub fn set_for_file(&self, path: PathBuf, diagnostics: Vec<Diagnostic>) {
        self.0.lock().by_file.insert(path, diagnostics);
    }

    pub fn get_for_file(&self, path: &Path) -> Vec<Diagnostic> {
        self.0.lock().by_file.get(path).cloned().unwrap_or_default()
    }

    pub fn list_all(&self) -> Vec<FileDiagnostic> {
        let reports = self.0.lock();
        let in_file = |(path, diagnostics): (&PathBuf, &Vec<Diagnostic>)| {
            let path = path.clone();
            diagnostics.clone().into_iter().map(move |diagnostic| FileDiagnostic { path: path.clone(), diagnostic })
        };
        reports.by_file.iter().flat_map(in_file).collect()
    }

    /// Restarts the delay after Kairo has changed a file.
    pub fn expect_report(&self) {
        self.0.lock().deadline = Some(Instant::now() + REPORT_DELAY);
    }

    /// Waits for the deadline. It has usually passed, since the model's final reply takes longer than the delay.
    pub async fn wait_for_reports(&self) {
        let deadline = {
            let reports = self.0.lock();
            reports.deadline.filter(|_| !reports.by_file.is_empty())
        };
        if let Some(deadline) = deadline {
            tokio::time::sleep_until(deadline).await;
        }
    }
}
