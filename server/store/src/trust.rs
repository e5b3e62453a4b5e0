//! Project configuration, which applies only after the user has accepted its exact content.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use kairo_protocol::limits;

use crate::{Approvals, Result, StateDirectory, StoreError};

/// The project files and directories that can start a program, redirect model requests or relax the policy.
pub const PROTECTED_CONFIG_PATHS: &[&str] =
    &[".kairo/config.toml", "kairo-mcp.config.json", ".kairo/workers", ".kairo/extensions"];

/// A snapshot of those files. Use this content, since the files on disk may have changed.
pub struct ProjectTrust {
    state: StateDirectory,
    root: PathBuf,
    files: BTreeMap<String, Vec<u8>>,
    is_trusted: bool,
}

impl ProjectTrust {
    /// `root` must be a canonical path.
    pub fn read(state: &StateDirectory, root: &Path) -> Result<Self> {
        let mut files = BTreeMap::new();
        let mut pending: Vec<String> = PROTECTED_CONFIG_PATHS.iter().map(|name| (*name).to_owned()).collect();
        let mut remaining_entries = limits::CONFIG_FILES;
        while let Some(name) = pending.pop() {
            let path = root.join(&name);
            let to_read_error = |cause| StoreError::ProjectConfig { path: path.clone(), cause };
            let to_limit_error = |limit: String| to_read_error(io::Error::other(format!("the limit is {limit}")));
            remaining_entries = remaining_entries
                .checked_sub(1)
                .ok_or_else(|| to_limit_error(format!("{} files", limits::CONFIG_FILES)))?;
            let Ok(metadata) = fs::metadata(&path) else { continue };
            if metadata.is_dir() {
                for entry in fs::read_dir(&path).map_err(to_read_error)? {
                    pending.push(format!("{name}/{}", entry.map_err(to_read_error)?.file_name().to_string_lossy()));
                }
            } else if metadata.len() > limits::CONFIG_FILE_BYTES {
                return Err(to_limit_error(format!("{} MiB a file", limits::CONFIG_FILE_BYTES >> 20)));
            } else if metadata.is_file() {
                files.insert(name, fs::read(&path).map_err(to_read_error)?);
            }
        }
        let mut trust = Self { state: state.clone(), root: root.to_owned(), files, is_trusted: true };
        if !trust.is_empty() {
            trust.is_trusted =
                Approvals::load(&state.create_project_directory(root)?)?.trusted == Some(trust.compute_digest());
        }
        Ok(trust)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Also true for a project that has nothing to trust.
    pub fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    /// Relative, with `/`.
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// The file's content, if it exists and the project is trusted.
    pub fn get_trusted_file(&self, name: &str) -> Option<&[u8]> {
        self.files.get(name).filter(|_| self.is_trusted).map(Vec::as_slice)
    }

    /// Returns a hash of all file names and contents.
    pub fn compute_digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for (name, bytes) in &self.files {
            hasher.update(blake3::hash(name.as_bytes()).as_bytes()).update(blake3::hash(bytes).as_bytes());
        }
        hasher.finalize().to_string()
    }

    /// Returns the text to show before acceptance. Control and bidirectional formatting characters are escaped.
    pub fn render_text(&self) -> String {
        let mut text = String::new();
        for (name, bytes) in &self.files {
            let decoded = kairo_text::encoding::decode(bytes).map(|(text, _)| text);
            let content = decoded.unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned()).replace("\r\n", "\n");
            let section = format!("--- {}\n{}\n", name.escape_debug(), content.trim_end());
            for character in section.chars() {
                let is_bidi_control = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
                if is_bidi_control || character.is_control() && !matches!(character, '\n' | '\t') {
                    text.extend(character.escape_default());
                } else {
                    text.push(character);
                }
            }
        }
        text
    }

    /// Marks the snapshot as trusted. Fails if `digest` is not its digest.
    pub fn accept(&self, digest: &str) -> Result<()> {
        if digest != self.compute_digest() {
            return Err(StoreError::ConfigChanged);
        }
        Approvals::update(&self.state.create_project_directory(&self.root)?, |approvals| {
            approvals.trusted = Some(digest.to_owned())
        })
    }
}
