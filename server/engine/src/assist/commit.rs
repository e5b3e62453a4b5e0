//! Generates a commit message for the staged changes.

use anyhow::ensure;
use kairo_text::secrets::MASK_PREFIX;
use kairo_workspace::git::{DiffScope, Git};
use kairo_workspace::run_blocking;

use super::rewrite::take_first_lines;
use super::{CODER_ROLE, get_context_byte_budget, prompt, request_reply};
use crate::Project;
use crate::prompts::render_template;

/// A longer diff takes a local model minutes and barely changes the message.
const MAX_DIFF_BYTES: usize = 24 << 10;
const FILE_HEADER: &str = "\ndiff --git ";

pub async fn generate_commit_message(project: &Project) -> anyhow::Result<String> {
    let owned_project = project.clone();
    let (diff, subjects) = run_blocking(move || {
        let git = Git::open(owned_project.workspace().root())?;
        // There is no log before the first commit.
        let subjects = git.run(&["log", "-5", "--no-merges", "--format=%s"]).unwrap_or_default();
        anyhow::Ok((git.diff_changes(DiffScope::Staged, owned_project.secrets())?, subjects))
    })
    .await?;
    ensure!(!diff.trim().is_empty(), "nothing is staged; stage the changes first");

    let model = project.resolve_model(None, CODER_ROLE).await?;
    let diff = truncate_diff(&diff, MAX_DIFF_BYTES.min(get_context_byte_budget(&*model) / 2));
    let user_prompt = render_template(prompt!("commit_request"), &[("subjects", subjects.trim()), ("diff", &diff)]);
    let reply = request_reply(&*model, prompt!("commit"), user_prompt).await?;
    let message = strip_fence(reply.trim());
    ensure!(!message.is_empty(), "the model wrote no message");
    ensure!(!message.contains(MASK_PREFIX), "the model's message quotes a masked secret; ask again");
    Ok(message.to_owned())
}

/// Divides `max_bytes` equally among the files, so that one lock file cannot displace the other changes.
fn truncate_diff(diff: &str, max_bytes: usize) -> String {
    if diff.len() <= max_bytes {
        return diff.to_owned();
    }
    let files: Vec<_> = diff.split(FILE_HEADER).collect();
    let bytes_per_file = (max_bytes / files.len()).max(120);
    let truncated_files: Vec<_> = files.iter().map(|file| take_first_lines(file, bytes_per_file).trim_end()).collect();
    format!("{}\n(The diff is shortened.)", take_first_lines(&truncated_files.join(FILE_HEADER), max_bytes))
}

fn strip_fence(reply: &str) -> &str {
    let content = reply.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    content.map_or(reply, |(_, message)| message.trim())
}
