//! What outlives a command: each thread's sandbox and background jobs.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use kairo_exec::process::Process;
use kairo_exec::sandbox::Sandbox;
use kairo_store::{Cause, Change};
use kairo_workspace::{Capture, run_blocking};
use parking_lot::Mutex;

/// At this count, the least recently used idle sandbox and its temporary directory are removed.
const MAX_SANDBOXES: usize = 32;
const MAX_JOBS: usize = 16;

#[derive(Default)]
pub(crate) struct CommandState {
    /// By thread, the most recently used last.
    sandboxes: tokio::sync::Mutex<VecDeque<(String, Arc<Sandbox>)>>,
    jobs: Mutex<BTreeMap<String, ThreadJobs>>,
    /// The protected files after the last command, retained while a background job could create more.
    pub last_protected_files: Mutex<Option<ProtectedFiles>>,
    /// The protected paths that traced commands have named, and the targets of their directory renames.
    pub written_protected_paths: Arc<Mutex<HashSet<PathBuf>>>,
}

#[derive(Default)]
struct ThreadJobs {
    started_count: u32,
    by_number: BTreeMap<u32, Arc<Job>>,
}

pub(crate) struct Job {
    pub process: Process,
    pub capture: Arc<Capture>,
}

/// A snapshot of the protected files by inode and creation time, which are stable when a parent is renamed.
pub(crate) struct ProtectedFiles {
    identities: Vec<(Option<u64>, Option<SystemTime>)>,
    pub time: SystemTime,
}

impl ProtectedFiles {
    pub fn from_paths(paths: &[PathBuf]) -> Self {
        Self { identities: paths.iter().filter_map(|path| Self::identify(path)).collect(), time: SystemTime::now() }
    }

    pub fn is_new(&self, path: &Path) -> bool {
        Self::identify(path).is_some_and(|identity| !self.identities.contains(&identity))
    }

    fn identify(path: &Path) -> Option<(Option<u64>, Option<SystemTime>)> {
        let metadata = path.symlink_metadata().ok()?;
        let inode = cfg_select! {
            unix => Some(std::os::unix::fs::MetadataExt::ino(&metadata)),
            _ => None,
        };
        Some((inode, metadata.created().ok()))
    }
}

impl Job {
    /// Logs its changes since the last call as made in `turn`, or else in the turn that started it.
    pub async fn collect_changes(self: Arc<Self>, turn: Option<u32>) -> anyhow::Result<Vec<Change>> {
        // Without a trace, nothing tells a long-running job's changes from the user's.
        let cause = if self.capture.is_traced() { Cause::Command } else { Cause::Uncertain };
        run_blocking(move || self.capture.collect_changes(turn, cause, self.process.get_exit().is_none(), &|_| false))
            .await
    }
}

impl CommandState {
    pub(super) fn with_sandbox(thread: &str, sandbox: Sandbox) -> Self {
        Self { sandboxes: VecDeque::from([(thread.to_owned(), Arc::new(sandbox))]).into(), ..Self::default() }
    }

    pub fn find_sandbox(&self, thread: &str) -> Option<Arc<Sandbox>> {
        self.sandboxes.try_lock().ok()?.iter().find(|(owner, _)| owner == thread).map(|(_, sandbox)| sandbox.clone())
    }

    pub async fn get_sandbox(&self, thread: &str, cache_directory: PathBuf) -> std::io::Result<Arc<Sandbox>> {
        let mut sandboxes = self.sandboxes.lock().await;
        let existing_index = sandboxes.iter().position(|(owner, _)| owner == thread);
        let sandbox = match existing_index.and_then(|index| sandboxes.remove(index)) {
            Some((_, sandbox)) => sandbox,
            None => Arc::new(run_blocking(move || Sandbox::new(&cache_directory)).await?),
        };
        let is_idle = |(thread, sandbox): &(String, Arc<Sandbox>)| {
            Arc::strong_count(sandbox) == 1 && !self.has_running_jobs(thread)
        };
        if sandboxes.len() >= MAX_SANDBOXES
            && let Some(oldest) = sandboxes.iter().position(is_idle)
        {
            sandboxes.remove(oldest);
        }
        sandboxes.push_back((thread.to_owned(), sandbox.clone()));
        Ok(sandbox)
    }

    pub fn list_jobs(&self, thread: &str) -> BTreeMap<u32, Arc<Job>> {
        self.jobs.lock().get(thread).map(|jobs| jobs.by_number.clone()).unwrap_or_default()
    }

    pub fn has_running_jobs(&self, thread: &str) -> bool {
        self.list_jobs(thread).values().any(|job| job.process.get_exit().is_none())
    }

    /// Returns the job's number.
    pub fn add_job(&self, thread: &str, job: Arc<Job>) -> anyhow::Result<u32> {
        let mut all_jobs = self.jobs.lock();
        let jobs = all_jobs.entry(thread.to_owned()).or_default();
        if jobs.by_number.len() >= MAX_JOBS {
            jobs.by_number.retain(|_, job| job.process.get_exit().is_none());
        }
        anyhow::ensure!(jobs.by_number.len() < MAX_JOBS, "{MAX_JOBS} jobs are running; stop one first.");
        jobs.started_count += 1;
        jobs.by_number.insert(jobs.started_count, job);
        Ok(jobs.started_count)
    }

    pub fn remove_job(&self, thread: &str, number: u32) {
        self.jobs.lock().get_mut(thread).and_then(|jobs| jobs.by_number.remove(&number));
    }

    pub async fn shut_down(&self) {
        let jobs = std::mem::take(&mut *self.jobs.lock());
        let stop = async |job: Arc<Job>| {
            job.process.stop().await;
            if let Err(error) = job.collect_changes(None).await {
                tracing::warn!("{error:#}");
            }
        };
        let jobs = jobs.into_values().flat_map(|jobs| jobs.by_number.into_values());
        futures::future::join_all(jobs.map(stop).collect::<Vec<_>>()).await;
        self.sandboxes.lock().await.clear();
    }
}
