//! Runs the watcher for the editor: publishes findings as hint diagnostics in open files, and sends nudges to a plugin.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use kairo_protocol::Prompt;
use kairo_protocol::sidecar::{DismissParams, NudgesParams, command, method};
use kairo_protocol::watch::{OpenFinding, Status};
use kairo_watch::Watcher;
use kairo_workspace::run_blocking;
use parking_lot::Mutex;
use ropey::Rope;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tower_lsp_server::ls_types::{CodeAction, CodeActionKind, Diagnostic, DiagnosticSeverity};

use super::Session;
use super::code_action::make_action;
use super::documents::{adjust_range, read_text};
use super::folders::WorkspaceFolder;
use super::peer::PublishDiagnostics;
use super::text::{Encoding, compute_minimal_edits, range_to_lsp};

const SOURCE: &str = "Kairo";
/// Avoids competing for CPU during editor startup, and skips the scan if the editor exits immediately.
const START_DELAY: Duration = Duration::from_secs(1);
/// Editors move a hint with the text, so hints are recomputed only after this delay without a change.
const DEBOUNCE_DELAY: Duration = Duration::from_millis(400);
const TITLE_CHARACTERS: usize = 60;

/// Tasks and watchers by workspace folder URI.
#[derive(Default)]
pub struct Watchers {
    tasks: Mutex<HashMap<String, JoinHandle<()>>>,
    by_folder: Mutex<HashMap<String, Watcher>>,
}

impl Watchers {
    pub fn record_activity(&self) {
        self.by_folder.lock().values().for_each(Watcher::record_activity);
    }

    pub fn stop_all(&self) {
        self.tasks.lock().drain().for_each(|(_, task)| task.abort());
        self.by_folder.lock().clear();
    }

    fn get_watcher(&self, folder: &WorkspaceFolder) -> anyhow::Result<Watcher> {
        self.by_folder.lock().get(&folder.uri).cloned().context("this workspace folder is not being watched")
    }
}

/// Helix sends no workspace folder outside a repository, whereas a plugin that sends none has no project open.
fn list_watched_folders(session: &Session) -> Vec<Arc<WorkspaceFolder>> {
    if session.peer.features().has_plugin { session.folders.list_declared() } else { session.folders.list_all() }
}

/// Watches each workspace folder until it is removed.
pub fn start_watchers(session: &Arc<Session>) {
    let mut tasks = session.watchers.tasks.lock();
    tasks.retain(|_, task| !task.is_finished());
    for folder in list_watched_folders(session) {
        tasks.entry(folder.uri.clone()).or_insert_with(|| tokio::spawn(watch_folder(session.clone(), folder)));
    }
}

/// Rejoins the watcher whenever a settings change replaces the engine of `folder`.
async fn watch_folder(session: Arc<Session>, folder: Arc<WorkspaceFolder>) {
    tokio::time::sleep(START_DELAY).await;
    let mut published = PublishedState::default();
    let mut engines = folder.subscribe_to_engine();
    while list_watched_folders(&session).iter().any(|other| Arc::ptr_eq(other, &folder)) {
        // Invalid settings are reported on explicit commands.
        let loaded = folder.get_engine_and_app().filter(|(_, app)| !app.restricted);
        engines.mark_unchanged();
        let joined = loaded.and_then(|(engine, app)| Some((crate::watch::join_editor(&app, &engine)?, app.root)));
        if let Some((watcher, root)) = joined {
            session.watchers.by_folder.lock().insert(folder.uri.clone(), watcher.clone());
            tokio::select! {
                _ = engines.changed() => {}
                () = publish_updates(&session, &folder, &root, &watcher, &mut published) => {}
            }
            session.watchers.by_folder.lock().remove(&folder.uri);
            published.publish_status(&session, &folder, &root, Arc::default()).await;
        } else {
            let _ = engines.changed().await;
        }
    }
}

async fn publish_updates(
    session: &Session,
    folder: &WorkspaceFolder,
    root: &Path,
    watcher: &Watcher,
    published: &mut PublishedState,
) {
    let (mut statuses, mut notifications) = (watcher.subscribe(), session.documents.subscribe_to_notifications());
    loop {
        let status = statuses.borrow_and_update().clone();
        published.publish_status(session, folder, root, status).await;
        tokio::select! {
            Ok(()) = statuses.changed() => {}
            _ = notifications.changed() => while timeout(DEBOUNCE_DELAY, notifications.changed()).await.is_ok() {},
        }
    }
}

/// The status and hints last sent to the editor.
#[derive(Default)]
struct PublishedState {
    status: Arc<Status>,
    /// By URI, with the document version for which they were computed.
    hints: HashMap<String, (i32, Vec<Diagnostic>)>,
}

impl PublishedState {
    async fn publish_status(&mut self, session: &Session, folder: &WorkspaceFolder, root: &Path, status: Arc<Status>) {
        let previous_status = std::mem::replace(&mut self.status, status.clone());
        if session.peer.features().has_plugin && previous_status.nudges != status.nudges {
            let params = NudgesParams { folder: folder.uri.clone(), nudges: status.nudges.clone() };
            session.peer.send_notification::<method::Nudges>(params).await;
        }
        let open = session.documents.filter_map(|document| {
            let relative_path = document.path.strip_prefix(root).ok()?;
            let in_file = status.findings.iter().filter(|open| Path::new(&open.finding.path) == relative_path);
            let findings: Vec<_> = in_file.cloned().collect();
            let text = (document.path.clone(), document.text.clone());
            (!findings.is_empty()).then(|| (document.uri.clone(), document.version, text, findings))
        });
        let publish = |uri: &str, hints: &[Diagnostic]| {
            session.peer.send_notification::<PublishDiagnostics>(json!({"uri": uri, "diagnostics": hints}))
        };
        for (uri, _) in self.hints.extract_if(|uri, _| open.iter().all(|(open, ..)| open != uri)).collect::<Vec<_>>() {
            publish(&uri, &[]).await;
        }
        for (uri, version, (path, text), findings) in open {
            let published = self.hints.get(&uri);
            let is_current = Arc::ptr_eq(&previous_status, &status)
                && published.is_some_and(|(published_version, _)| *published_version == version);
            // A nested workspace folder has a separate watcher.
            if is_current || session.folders.find_for_uri(Some(&uri)).uri != folder.uri {
                continue;
            }
            let encoding = session.documents.encoding();
            let hints = run_blocking(move || build_hints(&read_text(&path), &text, encoding, findings)).await;
            if published.is_none_or(|(published_version, old)| *published_version != version || *old != hints) {
                publish(&uri, &hints).await;
            }
            self.hints.insert(uri, (version, hints));
        }
    }
}

/// A finding names a line of the saved file, which unsaved changes may have moved or removed.
fn build_hints(saved: &str, text: &Rope, encoding: Encoding, findings: Vec<OpenFinding>) -> Vec<Diagnostic> {
    let edits = compute_minimal_edits(saved, &text.to_string());
    let hint = |OpenFinding { id, finding }| {
        let range = match finding.line {
            Some(line) => edits.iter().rev().try_fold(get_trimmed_line_range(saved, line)?, |range, edit| {
                adjust_range(range, edit.range.clone(), edit.text.len()).filter(|range| !range.is_empty())
            })?,
            None => get_trimmed_line_range(&text.line(0).to_string(), 1).unwrap_or_default(),
        };
        Some(Diagnostic {
            range: range_to_lsp(encoding.to_text_range(text, &range)),
            severity: Some(DiagnosticSeverity::HINT),
            source: Some(SOURCE.to_owned()),
            message: finding.message,
            data: Some(json!(id)),
            ..Diagnostic::default()
        })
    };
    findings.into_iter().filter_map(hint).collect()
}

/// Returns the byte range of the 1-based `line_number`, excluding leading and trailing whitespace.
fn get_trimmed_line_range(text: &str, line_number: u32) -> Option<Range<usize>> {
    let mut lines = text.split_inclusive('\n');
    let start: usize = lines.by_ref().take((line_number as usize).checked_sub(1)?).map(str::len).sum();
    let line = lines.next()?;
    let start = start + line.len() - line.trim_start().len();
    Some(start..start + line.trim().len())
}

/// Returns the fix and dismiss actions for Kairo's hints in `diagnostics`.
pub fn list_finding_actions(uri: &str, diagnostics: &[Diagnostic]) -> Vec<CodeAction> {
    let hints = diagnostics.iter().filter(|diagnostic| diagnostic.source.as_deref() == Some(SOURCE));
    let make_actions = |hint: &Diagnostic| {
        let id = hint.data.as_ref().and_then(Value::as_str)?.to_owned();
        let argument = json!(DismissParams { folder: Some(uri.to_owned()), id });
        let short_message: String = hint.message.chars().take(TITLE_CHARACTERS).collect();
        Some([("Fix with Kairo", command::FIX_FINDING), ("Dismiss", command::DISMISS_FINDING)].map(
            |(title, command)| CodeAction {
                diagnostics: Some(vec![hint.clone()]),
                ..make_action(CodeActionKind::QUICKFIX, format!("{title}: {short_message}"), command, argument.clone())
            },
        ))
    };
    hints.filter_map(make_actions).flatten().collect()
}

pub fn build_fix_prompt(session: &Session, finding: &DismissParams) -> anyhow::Result<Prompt> {
    let status = session.watchers.get_watcher(&session.folders.find_for_uri(finding.folder.as_deref()))?.subscribe();
    let task =
        status.borrow().findings.iter().find(|open| open.id == finding.id).map(|open| open.finding.build_task_prompt());
    task.map(Prompt::new).context("that finding no longer exists")
}

pub async fn dismiss_finding(session: Arc<Session>, params: DismissParams) -> anyhow::Result<()> {
    let watcher = session.watchers.get_watcher(&session.folders.find_for_uri(params.folder.as_deref()))?;
    watcher.dismiss(&params.id).await?;
    Ok(())
}
