//! Queries a repository with the `git` program, without running any program that the repository configures.
//!
//! A repository's `.git/config` can make even `git status` start a program, and Kairo runs Git outside the sandbox.
//! Every call blocks.

use std::io;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kairo_index::secrets::Secrets;
use kairo_text::change::build_file_diff;
use kairo_text::secrets::is_secret_file;

const MAX_OUTPUT_BYTES: u64 = 32 << 20;
/// Untracked files are included in full up to this total size, and only by name after that.
const MAX_UNTRACKED_BYTES: u64 = 256 << 10;
const NULL_DEVICE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };
const CONFIG_OVERRIDES: [(&str, &str); 7] = [
    ("core.hooksPath", NULL_DEVICE),
    ("core.fsmonitor", ""),
    ("core.quotePath", "false"),
    ("color.ui", "never"),
    ("log.showSignature", "false"),
    ("diff.submodule", "short"),
    // Otherwise `git diff` locks the index, regardless of GIT_OPTIONAL_LOCKS.
    ("diff.autoRefreshIndex", "false"),
];
/// Set inside a Git hook, where they would point at another repository.
const HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_CONFIG_PARAMETERS"];

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("Git is not installed")]
    NotInstalled,
    #[error("this directory is not in a Git repository")]
    NotARepository,
    #[error("Git's output exceeds {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooLarge,
    #[error("git failed: {0}")]
    Failed(String),
    #[error("cannot run git: {0}")]
    Io(#[from] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffScope {
    /// The changes staged for the next commit.
    Staged,
    /// All changes since the last commit, including untracked files.
    Uncommitted,
}

pub struct Git {
    directory: PathBuf,
    /// The repository's local `filter.*` keys, which are overridden with empty values for each command.
    filters: Vec<String>,
}

impl Git {
    /// `directory` is a canonical path anywhere in a work tree.
    pub fn open(directory: &Path) -> Result<Self, GitError> {
        if !directory.ancestors().any(|directory| directory.join(".git").exists()) {
            return Err(GitError::NotARepository);
        }
        let mut git = Self { directory: directory.to_owned(), filters: Vec::new() };
        let listed = git.run(&["config", "--list", "--name-only", "--show-scope", "-z"])?;
        let fields: Vec<&str> = listed.split('\0').collect();
        let is_local_filter =
            |pair: &&[&str; 2]| !["system", "global"].contains(&pair[0]) && pair[1].starts_with("filter.");
        git.filters = fields.as_chunks::<2>().0.iter().filter(is_local_filter).map(|pair| pair[1].to_owned()).collect();
        Ok(git)
    }

    /// Runs a read-only command, such as `["log", "-5", "--format=%s"]`. The output is not masked.
    pub fn run(&self, arguments: &[&str]) -> Result<String, GitError> {
        let mut child = self.build_command(arguments).spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => GitError::NotInstalled,
            _ => error.into(),
        })?;
        let (stdout, mut stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let (mut output, mut error_output) = (Vec::new(), Vec::new());
        let read = std::thread::scope(|scope| {
            scope.spawn(|| stderr.read_to_end(&mut error_output));
            // Closing the pipe terminates Git if it writes more than `MAX_OUTPUT_BYTES`.
            stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output)
        });
        let status = child.wait()?;
        if read? as u64 == MAX_OUTPUT_BYTES {
            return Err(GitError::TooLarge);
        }
        if status.success() {
            return Ok(String::from_utf8_lossy(&output).into_owned());
        }
        let error_output = String::from_utf8_lossy(&error_output);
        let cause = error_output.lines().find_map(|line| line.strip_prefix("fatal: "));
        Err(match cause.or(error_output.lines().next()) {
            Some(cause) if cause.starts_with("not a git repository") => GitError::NotARepository,
            cause => GitError::Failed(cause.map_or_else(|| status.to_string(), str::to_owned)),
        })
    }

    fn build_command(&self, arguments: &[&str]) -> Command {
        let (name, rest) = arguments.split_first().unwrap_or((&"version", &[]));
        // A submodule has a separate configuration, so Git must not inspect its work tree.
        let safety_flags: &[&str] = match *name {
            "diff" | "log" | "show" => &["--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty"],
            "status" => &["--ignore-submodules=dirty"],
            "blame" => &["--no-textconv"],
            _ => &[],
        };
        let mut command = Command::new("git");
        command.current_dir(&self.directory).arg("--no-pager").arg(name).args(safety_flags).args(rest);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for variable in HOOK_VARIABLES {
            command.env_remove(variable);
        }
        // With no protocol allowed, a partial clone cannot fetch through a helper that the repository configures.
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_ALLOW_PROTOCOL", ""), ("LC_ALL", "C")]);
        // Unlike `-c`, these take a key with `=` in it.
        let settings = CONFIG_OVERRIDES.into_iter().chain(self.filters.iter().map(|key| (key.as_str(), "")));
        for (index, (key, value)) in settings.enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command.env("GIT_CONFIG_COUNT", (CONFIG_OVERRIDES.len() + self.filters.len()).to_string());
        command
    }

    /// Returns a unified diff of `self.directory` that is safe to send to a model: hidden files are omitted, secret
    /// files are only named, and known secrets are masked. It is empty if nothing has changed.
    pub fn diff_changes(&self, diff_scope: DiffScope, secrets: &Secrets) -> Result<String, GitError> {
        let base = match diff_scope {
            DiffScope::Staged => "--cached".to_owned(),
            DiffScope::Uncommitted => self
                .run(&["rev-parse", "--verify", "--quiet", "HEAD"])
                // Before the first commit, everything differs from the empty tree.
                .or_else(|_| self.run(&["hash-object", "-t", "tree", "--stdin"]))?,
        };
        let diff = ["diff", "--relative", "--src-prefix=a/", "--dst-prefix=b/", base.trim()];
        let counts = self.run(&[&diff[..], &["--no-renames", "--numstat", "-z"]].concat())?;
        let (mut secret_notices, mut excluded) = (String::new(), Vec::new());
        for name in counts.split('\0').filter_map(|entry| entry.splitn(3, '\t').nth(2)) {
            let path = self.directory.join(name);
            let is_hidden = secrets.is_hidden(&path);
            // The masker does not have the previous values of a secret file.
            if is_hidden || is_secret_file(&path) {
                excluded.push(format!(":(exclude,literal){name}"));
                secret_notices.extend((!is_hidden).then(|| format!("{name} changed; it may hold secrets.\n")));
            }
        }
        let paths = ["--", "."].into_iter().chain(excluded.iter().map(String::as_str));
        let mut text = self.run(&diff.into_iter().chain(paths).collect::<Vec<_>>())? + &secret_notices;
        if diff_scope == DiffScope::Uncommitted {
            text += &self.diff_untracked(secrets)?;
        }
        secrets.scan_project();
        secrets.masker().mask_in_place(&mut text);
        Ok(text)
    }

    fn diff_untracked(&self, secrets: &Secrets) -> Result<String, GitError> {
        let (mut text, mut remaining_bytes) = (String::new(), MAX_UNTRACKED_BYTES);
        for name in self.run(&["ls-files", "--others", "--exclude-standard", "-z"])?.split_terminator('\0') {
            let path = self.directory.join(name);
            if secrets.is_hidden(&path) {
                continue;
            }
            let content = (path.symlink_metadata().ok())
                .filter(|metadata| metadata.is_file() && metadata.len() <= remaining_bytes && !is_secret_file(&path))
                .and_then(|_| kairo_text::encoding::decode(&std::fs::read(&path).ok()?));
            match content.filter(|(content, _)| !content.is_empty()) {
                Some((content, _)) => {
                    remaining_bytes = remaining_bytes.saturating_sub(content.len() as u64);
                    text += &build_file_diff(name, None, Some(&content)).unified;
                }
                None => text += &format!("{name} is new.\n"),
            }
        }
        Ok(text)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    fn create_repository(script: &str) -> (tempfile::TempDir, PathBuf) {
        let directory = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(directory.path()).unwrap();
        let start = "git init -q; git config user.name t; git config user.email t@example.com";
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{start}\n{script}")]).env("GIT_CONFIG_GLOBAL", NULL_DEVICE);
        assert!(shell.current_dir(&root).status().unwrap().success());
        (directory, root)
    }

    fn read_diff(root: &Path, diff_scope: DiffScope) -> String {
        Git::open(root).unwrap().diff_changes(diff_scope, &Secrets::new(root)).unwrap()
    }

    #[test]
    fn programs_in_the_repository_config_are_not_run() {
        let (_directory, root) = create_repository(
            "echo one > a; git add a; git commit -qm first; echo two > a
            echo 'a filter=x=y diff=x' > .git/info/attributes
            for key in core.fsmonitor diff.external diff.x.textconv filter.x=y.clean; do
                git config $key 'touch m; cat'
            done
            git config filter.x=y.required true",
        );
        let index = fs::read(root.join(".git/index")).unwrap();
        assert!(read_diff(&root, DiffScope::Uncommitted).contains("-one\n+two\n"));
        let git = Git::open(&root).unwrap();
        assert_eq!(git.run(&["status", "--porcelain"]).unwrap(), " M a\n");
        assert!(git.run(&["log", "-p"]).unwrap().contains("+one"));
        assert!(!root.join("m").exists());
        assert_eq!(fs::read(root.join(".git/index")).unwrap(), index);
    }

    #[test]
    fn the_diff_excludes_secrets_and_hidden_files() {
        let (_directory, root) = create_repository(
            "echo KEY=old-marker-123 > .env; echo plans > private; echo private > .kairoignore
            git add .; git commit -qm first
            echo KEY=new-marker-456 > .env; echo more plans > private; echo new-marker-456 > staged
            git add .; echo fresh > 'é b'; ln -s private link",
        );
        let (staged, all) = (read_diff(&root, DiffScope::Staged), read_diff(&root, DiffScope::Uncommitted));
        assert!(staged.contains("b/staged") && staged.contains(".env changed") && !staged.contains("fresh"));
        assert!(all.contains("+fresh") && all.contains("link is new"), "{all}");
        assert!(![staged, all].iter().any(|text| text.contains("-marker-") || text.contains("plans")));
    }

    #[test]
    fn a_repository_without_commits_has_a_diff() {
        let (_directory, root) = create_repository("echo one > a; git add a");
        assert!(read_diff(&root, DiffScope::Uncommitted).contains("+one"));
    }
}
