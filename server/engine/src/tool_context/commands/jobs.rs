//! Background jobs. Each belongs to its thread, and is stopped at engine shutdown at the latest.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::anyhow;
use kairo_exec::sandbox::Sandbox;
use kairo_workspace::run_blocking;

use super::{CommandOutput, CommandStatus, DEFAULT_OUTPUT_BYTES};
use crate::project::jobs::Job;
use crate::tool_context::ToolContext;

/// Long enough for most servers to listen, or to fail.
const STARTUP_WAIT: Duration = Duration::from_millis(1500);

const PORT_POLL_INTERVAL: Duration = Duration::from_millis(500);

impl ToolContext {
    pub(super) async fn register_job(&self, job: Job, sandbox: Option<Arc<Sandbox>>) -> anyhow::Result<CommandOutput> {
        let job = Arc::new(job);
        if let Some(sandbox) = sandbox {
            tokio::spawn(publish_ports(Arc::downgrade(&job), Arc::downgrade(&sandbox)));
        }
        let status = match self.stream_until_exit(&job.process, STARTUP_WAIT).await {
            Some(status) => status,
            None => {
                CommandStatus::Background(self.turn.project().commands().add_job(self.turn.thread_id(), job.clone())?)
            }
        };
        Ok(self.collect_output(&job.process, status, DEFAULT_OUTPUT_BYTES))
    }

    /// Waits up to `timeout` for job `number` to exit, and returns its output since the last read.
    pub async fn read_job_output(&self, number: u32, timeout: Duration) -> anyhow::Result<CommandOutput> {
        let job = self.get_job(number)?;
        self.stream_until_exit(&job.process, timeout).await;
        Ok(self.report_job(&job, get_status(&job, CommandStatus::Background(number))).await)
    }

    pub async fn stop_job(&self, number: u32) -> anyhow::Result<CommandOutput> {
        let job = self.get_job(number)?;
        let status = get_status(&job, CommandStatus::Stopped);
        job.process.stop().await;
        let output = self.report_job(&job, status).await;
        self.turn.project().commands().remove_job(self.turn.thread_id(), number);
        Ok(output)
    }

    async fn report_job(&self, job: &Job, status: CommandStatus) -> CommandOutput {
        let mut output = self.collect_output(&job.process, status, DEFAULT_OUTPUT_BYTES);
        self.review_changes(self.turn.log_job_changes().await)
            .await
            .iter()
            .chain(&self.turn.report_new_ports())
            .for_each(|note| output.add_note(note));
        output
    }

    fn get_job(&self, number: u32) -> anyhow::Result<Arc<Job>> {
        let jobs = self.turn.project().commands().list_jobs(self.turn.thread_id());
        jobs.get(&number).cloned().ok_or_else(|| anyhow!("There is no job {number}. The jobs are: {:?}.", jobs.keys()))
    }
}

/// Keeps the user's loopback in step with the job's servers, for as long as it runs.
async fn publish_ports(job: Weak<Job>, sandbox: Weak<Sandbox>) {
    let mut is_running = true;
    while is_running {
        tokio::time::sleep(PORT_POLL_INTERVAL).await;
        is_running = job.upgrade().is_some_and(|job| job.process.get_exit().is_none());
        let Some(sandbox) = sandbox.upgrade() else { return };
        run_blocking(move || sandbox.publish_ports()).await;
    }
}

fn get_status(job: &Job, while_running: CommandStatus) -> CommandStatus {
    job.process.get_exit().map_or(while_running, |exit| CommandStatus::Exited(exit.code))
}
