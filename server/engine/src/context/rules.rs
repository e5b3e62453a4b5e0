//! Persistent instructions: the user's and the project's AGENTS.md, the skill list, and a directory's AGENTS.md once a
//! file in it is accessed. Each is sent once, and again only if it changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use kairo_protocol::Level;
use kairo_protocol::message::{Message, PinnedContent};
use kairo_text::truncate_middle;
use kairo_workspace::run_blocking;
use parking_lot::Mutex;

use super::files::Owner;
use super::{files, skills};
use crate::pipeline::{Call, Extension, Input, Next, Step};
use crate::tools::ToolOutput;
use crate::{Project, Transcript, Turn, TurnError};

/// Only the first of these that exists in a directory is used.
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_BYTES: usize = 32 << 10;

#[derive(Default)]
struct State {
    /// Directories below the root whose rules have not been loaded yet.
    pending_directories: BTreeSet<PathBuf>,
    /// All rule blocks that applied to this turn's user messages, including those sent earlier.
    active_blocks: Vec<String>,
    reported_warnings: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Rules(Mutex<State>);

impl Rules {
    /// Queues the rules of the ancestor directories of the canonical `path` for the next message.
    fn record_path_access(&self, turn: &Turn, path: &Path) {
        let root = turn.project().workspace().root();
        let directories = path.ancestors().take_while(|directory| directory.starts_with(root) && *directory != root);
        self.0.lock().pending_directories.extend(directories.map(Path::to_owned));
    }
}

#[async_trait]
impl Extension for Rules {
    async fn enrich_input(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        input.attached_paths.iter().for_each(|path| self.record_path_access(turn, path));
        let blocks = collect_rules(&self.0, turn, |project, warnings| {
            let root = project.workspace().root();
            // A package in a larger repository inherits that repository's rules.
            let repository_depth = root.ancestors().position(|directory| directory.join(".git").exists()).unwrap_or(0);
            let directories: Vec<_> =
                root.ancestors().take(repository_depth + 1).map(|directory| (Owner::Project, directory)).collect();
            let user_directory = project.user_directory().map(|directory| (Owner::User, directory));
            let sources = user_directory.into_iter().chain(directories.into_iter().rev());
            let mut blocks: Vec<_> = sources
                .filter_map(|(owner, directory)| load_directory_rules(project, owner, directory, warnings))
                .collect();
            blocks.extend(skills::format_skill_list(skills::load_skills(project, warnings)));
            blocks
        })
        .await;
        self.0.lock().active_blocks.clone_from(&blocks);
        input.rules.extend(filter_unsent_rules(blocks, input.transcript));
        Ok(())
    }

    /// A worker with a separate transcript lacks the rules sent earlier in the thread.
    async fn prune_context(&self, _turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        if let (false, [system, task]) = (step.transcript.is_thread(), step.transcript.messages()) {
            let missing = filter_unsent_rules(self.0.lock().active_blocks.clone(), step.transcript);
            if !missing.is_empty() {
                step.transcript.replace(vec![system.clone(), Arc::new(append_rules(Message::clone(task), missing))]);
            }
        }
        Ok(())
    }

    async fn execute_tool(&self, turn: &Arc<Turn>, call: Call, next: Next<'_>) -> Result<ToolOutput, TurnError> {
        if let (None, Some(path)) = (call.tool.origin(), call.arguments["path"].as_str())
            && let Ok(location) = turn.project().workspace().resolve_path(path)
            && !location.path.is_dir()
        {
            self.record_path_access(turn, &location.path);
        }
        next.run(call).await
    }

    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        if self.0.lock().pending_directories.is_empty() {
            return Ok(());
        }
        let blocks = filter_unsent_rules(collect_rules(&self.0, turn, |_, _| Vec::new()).await, step.transcript);
        if !blocks.is_empty() {
            step.transcript.push(append_rules(Message::user("Go on with the task, under these rules."), blocks));
        }
        Ok(())
    }
}

/// Returns the blocks from `load_initial`, then those of the pending directories, outermost first.
async fn collect_rules(
    state: &Mutex<State>,
    turn: &Turn,
    load_initial: fn(&Project, &mut Vec<String>) -> Vec<String>,
) -> Vec<String> {
    let project = turn.project().clone();
    let pending_directories = std::mem::take(&mut state.lock().pending_directories);
    let (blocks, warnings) = run_blocking(move || {
        let mut warnings = Vec::new();
        let mut blocks = load_initial(&project, &mut warnings);
        blocks.extend(
            pending_directories
                .iter()
                .filter_map(|directory| load_directory_rules(&project, Owner::Project, directory, &mut warnings)),
        );
        (blocks, warnings)
    })
    .await;
    for warning in warnings.into_iter().filter(|warning| state.lock().reported_warnings.insert(warning.clone())) {
        turn.notify(Level::Warning, warning);
    }
    blocks
}

fn load_directory_rules(
    project: &Project,
    owner: Owner,
    directory: &Path,
    warnings: &mut Vec<String>,
) -> Option<String> {
    let path = FILE_NAMES.iter().map(|name| directory.join(name)).find(|path| path.is_file())?;
    let text = files::read_instruction_file(project, owner, &path).map_err(|warning| warnings.push(warning)).ok()??;
    let (text, name) = (text.trim(), project.workspace().to_relative_path(&path));
    if text.len() > MAX_BYTES {
        warnings.push(format!("{name} is over {} KiB, so its middle was left out.", MAX_BYTES >> 10));
    }
    let title = match name.rsplit_once('/') {
        _ if owner == Owner::User => "The user's rules".to_owned(),
        Some((directory, _)) if path.starts_with(project.workspace().root()) => {
            format!("Rules for files in {directory}/, from {name}")
        }
        _ => format!("Rules from {name}"),
    };
    (!text.is_empty()).then(|| format!("{title}:\n{}", truncate_middle(text, MAX_BYTES)))
}

/// Returns the `blocks` whose current text is not in `transcript`.
pub(crate) fn filter_unsent_rules(mut blocks: Vec<String>, transcript: &Transcript) -> Vec<String> {
    blocks.retain(|block| {
        let mut pinned = transcript.messages().iter().flat_map(|message| &message.keep).rev();
        let latest = pinned.find_map(|pinned| match pinned {
            PinnedContent::Rules(sent) if sent.lines().next() == block.lines().next() => Some(sent),
            _ => None,
        });
        !latest.is_some_and(|sent| sent == block || is_truncation_of(sent, block))
    });
    blocks
}

/// Compaction truncates rules that exceed the context window, and resending them would undo that.
fn is_truncation_of(sent: &str, full_text: &str) -> bool {
    let ends = sent.split_once("\n[... ").zip(sent.rsplit_once(" ...]\n"));
    ends.is_some_and(|((head, _), (_, tail))| {
        sent.len() < MAX_BYTES * 3 / 4 && full_text.starts_with(head) && full_text.ends_with(tail)
    })
}

fn append_rules(mut message: Message, blocks: Vec<String>) -> Message {
    for block in blocks {
        message.text.extend(["\n\n", &block]);
        message.keep.push(PinnedContent::Rules(block));
    }
    message
}
