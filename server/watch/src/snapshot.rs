//! The tick model's input, and the digest that detects changes to it.

use std::path::Path;
use std::time::SystemTime;

use kairo_index::secrets::Secrets;
use kairo_protocol::watch::{OpenFinding, PullRequest};
use kairo_store::{Fact, to_single_line, truncate_with_ellipsis};
use kairo_text::secrets::Masker;
use kairo_workspace::git::{Git, GitError};

use crate::state::{WatchState, compute_short_hash};

/// The subject of a nudge that concerns no specific item.
pub(crate) const WHOLE_PROJECT: &str = "project";
const LINE_BYTES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Repository {
    /// Newest first.
    pub commits: Vec<Commit>,
    /// The most recently modified first.
    changed: Vec<ChangedFile>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Commit {
    pub hash: String,
    pub subject: String,
}

#[derive(Clone, Debug, PartialEq)]
struct ChangedFile {
    path: String,
    written: Option<SystemTime>,
}

impl Repository {
    /// Empty where there is no Git or no repository.
    pub fn read(root: &Path, secrets: &Secrets) -> Result<Self, GitError> {
        let git = match Git::open(root) {
            Err(GitError::NotInstalled | GitError::NotARepository) => return Ok(Self::default()),
            opened => opened?,
        };
        let masker = secrets.masker();
        // Before the first commit there is no HEAD.
        let log = git.run(&["log", "-10", "--format=%h %s", "--ignore-missing", "HEAD", "--"])?;
        let commits = log.lines().filter_map(|line| line.split_once(' ')).map(|(hash, subject)| Commit {
            hash: hash.to_owned(),
            subject: truncate_with_ellipsis(&masker.mask(subject), LINE_BYTES),
        });
        // Git paths are relative to the repository root, which may be above the project root.
        let prefix = git.run(&["rev-parse", "--show-prefix"])?;
        let status = git.run(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", "."])?;
        let paths = status.split('\0').filter_map(|entry| entry.get(3..)?.strip_prefix(prefix.trim_end_matches('\n')));
        let mut changed: Vec<_> = paths
            .filter(|path| !secrets.is_hidden(&root.join(path)))
            .map(|path| {
                let written = root.join(path).symlink_metadata().and_then(|metadata| metadata.modified()).ok();
                ChangedFile { path: path.to_owned(), written }
            })
            .collect();
        changed.sort_by_key(|file| std::cmp::Reverse(file.written));
        Ok(Self { commits: commits.collect(), changed })
    }
}

pub(crate) struct Snapshot<'a> {
    repository: &'a Repository,
    /// Those that the model has not seen come first.
    findings: Vec<&'a OpenFinding>,
    pub pulls: &'a [PullRequest],
    github_failed: bool,
}

/// A snapshot rendered as text, and the names that are valid for the decision's `about` field.
pub(crate) struct Description {
    pub text: String,
    pub names: Vec<String>,
}

impl<'a> Snapshot<'a> {
    pub fn new(repository: &'a Repository, state: &'a WatchState) -> Self {
        let mut findings: Vec<_> = state.iter_open_findings().collect();
        findings.sort_by_key(|open| !state.unseen_by_model.contains(&open.id));
        let pulls = state.github.pulls.as_deref().unwrap_or_default();
        Self { repository, findings, pulls, github_failed: state.github.error.is_some() }
    }

    /// Whether there are no uncommitted files, findings or pull requests.
    pub fn is_idle(&self) -> bool {
        self.repository.changed.is_empty() && self.findings.is_empty() && self.pulls.is_empty()
    }

    /// Excludes values that change with time or through the watcher itself, such as ages and memory.
    pub fn compute_digest(&self, state: &WatchState) -> String {
        let findings: Vec<_> = state.findings.iter().map(|open| &open.id).collect();
        let pulls = self.pulls.iter().map(|pull| {
            (pull.number, (&pull.head, &pull.reviews, pull.conflicts == Some(true), pull.stale, pull.draft))
        });
        let pulls = std::collections::BTreeMap::from_iter(pulls);
        compute_short_hash(&format!("{:?} {findings:?} {pulls:?}", self.repository))
    }

    /// The query for recalling related facts.
    pub fn build_recall_query(&self) -> String {
        let commits = self.repository.commits.iter().take(3).map(|commit| commit.subject.as_str());
        let files = self.repository.changed.iter().take(10).map(|file| file.path.as_str());
        let findings = self.findings.iter().take(5).map(|open| open.finding.message.as_str());
        let pulls = self.pulls.iter().take(5).map(|pull| pull.title.as_str());
        Vec::from_iter(commits.chain(files).chain(findings).chain(pulls)).join(" ")
    }

    /// Each section gets a seventh of `budget` bytes, and the diffs get the remainder.
    pub fn describe(&self, facts: &[Fact], masker: &Masker, budget: usize) -> Description {
        let mut description = Description { text: String::new(), names: vec![WHOLE_PROJECT.to_owned()] };
        let mut section = |title: &str, lines: Vec<(Option<String>, String)>| {
            description.add_section(title, lines, masker, budget / 7)
        };
        let Repository { commits, changed } = self.repository;
        let commits =
            commits.iter().map(|commit| (Some(commit.hash.clone()), format!("{} {}", commit.hash, commit.subject)));
        section("Recent commits", commits.collect());
        section("Uncommitted files", changed.iter().map(|file| (Some(file.path.clone()), file.path.clone())).collect());
        let findings = self.findings.iter().map(|open| (Some(open.finding.path.clone()), open.finding.to_string()));
        section("Findings, which the user has been told", findings.collect());
        section("Memory", facts.iter().map(|fact| (None, format!("{}: {}", fact.topic, fact.text))).collect());
        let pulls = self.pulls.iter().map(|pull| (Some(format!("#{}", pull.number)), describe_pull(pull)));
        section("Open pull requests", pulls.collect());
        if self.github_failed {
            description.text += "GitHub could not be reached, so what is known of pull requests may be out of date.\n";
        }
        let diffs = self.pulls.iter().filter_map(|pull| Some((pull.number, pull.diff.as_ref()?)));
        for (number, diff) in diffs.take(3) {
            let max_bytes = budget.saturating_sub(description.text.len()).min(budget / 3);
            if max_bytes >= LINE_BYTES {
                let quoted = truncate_with_ellipsis(&masker.mask(diff), max_bytes).replace('\n', "\n> ");
                description.text += &format!("Diff of #{number}:\n> {quoted}\n\n");
            }
        }
        description
    }
}

impl Description {
    fn add_section(&mut self, title: &str, lines: Vec<(Option<String>, String)>, masker: &Masker, max_bytes: usize) {
        if lines.is_empty() {
            return;
        }
        let (total, end) = (lines.len(), self.text.len() + max_bytes);
        self.text += &format!("{title}:\n");
        for (shown, (name, line)) in lines.into_iter().enumerate() {
            if shown > 0 && self.text.len() > end {
                self.text += &format!("- and {} more\n", total - shown);
                break;
            }
            self.text += &format!("- {}\n", truncate_with_ellipsis(&to_single_line(&masker.mask(&line)), LINE_BYTES));
            self.names.extend(name.filter(|name| !self.names.contains(name) && masker.mask(name) == *name));
        }
        self.text.push('\n');
    }
}

fn describe_pull(pull: &PullRequest) -> String {
    let review = format!("{:?}", pull.review_state);
    let flags = [(pull.draft, ", draft"), (pull.stale, ", stale"), (pull.conflicts == Some(true), ", in conflict")];
    let flags: String = flags.into_iter().filter_map(|(is_set, label)| is_set.then_some(label)).collect();
    format!("#{} by {} ({review}{flags}): {}", pull.number, pull.author, pull.title)
}
