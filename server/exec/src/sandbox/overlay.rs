//! The directories of an overlay mount, which takes a command's writes in place of the directory below it.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, io};

use crate::process::detach_process;

#[derive(Clone, Debug)]
pub struct OverlayLayer {
    pub upper: PathBuf,
    pub work: PathBuf,
}

impl OverlayLayer {
    pub(super) fn create(directory: &Path) -> io::Result<Self> {
        let layer = Self::from_directory(directory);
        [&layer.upper, &layer.work].into_iter().try_for_each(fs::create_dir_all)?;
        Ok(layer)
    }

    pub(super) fn from_directory(directory: &Path) -> Self {
        Self { upper: directory.join("upper"), work: directory.join("work") }
    }
}

/// Removes a directory when this is dropped or Kairo is killed.
pub(super) struct RemovalGuard(Child);

impl RemovalGuard {
    pub(super) fn new(directory: &Path) -> io::Result<Self> {
        // The kernel leaves an unreadable directory in `work`, and a killed command may write for a moment longer.
        let script = r#"read _; for _ in 1 2 3; do chmod -R u+rwX "$0"; rm -rf "$0" && break; sleep 1; done"#;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).arg(directory).current_dir("/");
        detach_process(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()));
        command.spawn().map(Self)
    }
}

impl Drop for RemovalGuard {
    fn drop(&mut self) {
        // `wait` closes the shell's stdin.
        let _ = self.0.wait();
    }
}

/// A private directory that is removed when this is dropped, along with the work directories of overlay mounts in it.
pub(super) struct TemporaryDirectory(tempfile::TempDir);

impl TemporaryDirectory {
    pub(super) fn create(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        builder.prefix("kairo-").tempdir_in(parent).map(Self)
    }

    pub(super) fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        #[cfg(unix)]
        for entry in fs::read_dir(self.path())
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| !entry.path().join("work").is_symlink())
        {
            let _ = fs::set_permissions(entry.path().join("work"), std::os::unix::fs::PermissionsExt::from_mode(0o700));
        }
    }
}
