//! Masks secrets in a selection and its surrounding text.
//!
//! The model middleware masks every request, but does not detect a truncated secret. This module therefore masks the
//! document before it is sliced.

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use kairo_text::secrets::Masker;
use kairo_workspace::list_private_paths;

use crate::Project;

pub(super) struct MaskedDocument {
    pub before: String,
    pub selection: String,
    pub after: String,
    pub masker: Arc<Masker>,
}

/// `parts` are the text before the selection, the selection and the text after it.
pub(super) async fn mask_document(project: &Project, path: &Path, parts: [&str; 3]) -> anyhow::Result<MaskedDocument> {
    ensure!(
        !is_excluded_path(project, path),
        "{} is excluded from model requests",
        project.workspace().to_relative_path(path)
    );
    project.load_masker().await;
    let full_text = parts.concat();
    let masker = project.secrets().get_file_masker(path, &full_text);
    let masked = parts.map(|part| masker.mask(part).into_owned());
    ensure!(masked.concat() == masker.mask(&full_text), "the selection splits a secret; select whole lines");
    let [before, selection, after] = masked;
    Ok(MaskedDocument { before, selection, after, masker })
}

/// Whether `path` is hidden by `.kairoignore` or is one of the user's credential files.
pub(super) fn is_excluded_path(project: &Project, path: &Path) -> bool {
    let root = project.workspace().root();
    if path.starts_with(root) {
        return project.secrets().is_hidden(path);
    }
    list_private_paths(root, project.state().path()).iter().any(|private| path.starts_with(private))
}
