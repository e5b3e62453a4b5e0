//! Asks about each host that a command connects to, and tells of the ports that its jobs listen on.

use std::sync::Arc;

use futures::FutureExt;
use kairo_exec::sandbox::{ConnectionCheck, Destination};
use kairo_protocol::{Level, QuestionKind};
use kairo_store::{Approvals, Grant};
use parking_lot::Mutex;

use super::CommandSpec;
use crate::tool_context::ToolContext;
use crate::{Turn, prompts};

impl ToolContext {
    /// A "yes" holds for the turn, and for its jobs as long as they run. `refused` receives each host that was not allowed.
    pub(super) fn create_connection_check(
        &self,
        spec: &CommandSpec,
        refused: Arc<Mutex<Vec<String>>>,
    ) -> ConnectionCheck {
        // The sandbox keeps the check, and the project keeps the sandbox, so it must hold neither the turn nor the project.
        let (turn, answers) = (Arc::downgrade(&self.turn), self.turn.permissions.hosts.clone());
        let allowed_hosts = self.turn.project().settings().safety.sandbox.allowed_hosts.clone();
        let shared = Arc::new((spec.clone(), allowed_hosts, self.turn.project().project_state().to_owned()));
        Arc::new(move |destination: Destination| {
            let (turn, answers, refused, shared) = (turn.clone(), answers.clone(), refused.clone(), shared.clone());
            async move {
                let ((spec, allowed_hosts, project_state), host) = (&*shared, destination.to_string());
                if allowed_hosts.iter().any(|pattern| destination.matches(pattern)) {
                    return true;
                }
                let mut answers = answers.lock().await;
                if !answers.contains_key(&host) {
                    let grant = Grant::Host(host.clone());
                    let is_allowed = Approvals::load(project_state)
                        .is_ok_and(|approvals| approvals.grants.contains(&grant))
                        || match turn.upgrade() {
                            Some(turn) => ask_about_host(&turn, spec, &host).await,
                            None => false,
                        };
                    answers.insert(host.clone(), is_allowed);
                }
                let mut refused = refused.lock();
                if !answers[&host] && !refused.contains(&host) {
                    refused.push(host.clone());
                }
                answers[&host]
            }
            .boxed()
        })
    }
}

async fn ask_about_host(turn: &Turn, spec: &CommandSpec, host: &str) -> bool {
    let text = format!("Let {} connect to {host}?", spec.script.format_label());
    let grants = [Grant::Host(host.to_owned())];
    let request = turn.request_grants(spec.script.create_question(QuestionKind::LeaveSandbox, text), &grants);
    if spec.is_check { turn.ignore_denials(request).await } else { request.await }
}

impl Turn {
    /// Tells the user of each port that a background job has opened since the last call. Returns notes for the model.
    pub(crate) fn report_new_ports(&self) -> Vec<String> {
        let commands = self.project().commands();
        let sandbox =
            commands.find_sandbox(self.thread_id()).filter(|_| !commands.list_jobs(self.thread_id()).is_empty());
        let report = |(inner, outer): (u16, u16)| {
            let url = format!("http://localhost:{outer}");
            self.notify(Level::Info, format!("A background job listens at {url}"));
            prompts::render_template(prompts::LISTENING, &[("port", &inner.to_string()), ("url", &url)])
        };
        sandbox.iter().flat_map(|sandbox| sandbox.take_new_ports()).map(report).collect()
    }
}
