//! Converts between URIs and paths. One file can have many URIs, so Kairo compares paths and returns the editor's URI.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tower_lsp_server::ls_types::Uri;
use url::Url;

/// Returns the path of a `file:` URI. Any other URI becomes a relative path, which never equals a file's path.
pub fn to_path(uri: &str) -> PathBuf {
    let file = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let Some(path) = file.and_then(|url| url.to_file_path().ok()) else { return PathBuf::from(uri) };
    let Some(text) = path.to_str() else { return path };
    match text.trim_start_matches('/').as_bytes() {
        [drive, b':', ..] if drive.is_ascii_lowercase() => {
            let drive = char::from(*drive);
            text.replacen(drive, &drive.to_ascii_uppercase().to_string(), 1).into()
        }
        _ => path,
    }
}

pub fn from_path(path: &Path) -> String {
    Uri::from_file_path(path).map_or_else(|| path.to_string_lossy().into_owned(), |uri| uri.as_str().to_owned())
}

/// Canonicalizes `path` as the engine does, even if the file does not exist yet.
pub fn canonicalize_path(path: &Path) -> PathBuf {
    if path.is_relative() {
        return path.to_owned();
    }
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => canonicalize_path(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Percent-encodes the URIs in `params` that the LSP types would reject, such as Helix's `[id].ts`.
pub fn escape_invalid_uris(params: &mut Value) {
    let escape = |uri: Option<&mut Value>| {
        if let Some(Value::String(uri)) = uri
            && uri.parse::<Uri>().is_err()
        {
            *uri = from_path(&to_path(uri));
        }
    };
    for pointer in ["/textDocument/uri", "/rootUri"] {
        escape(params.pointer_mut(pointer));
    }
    for pointer in ["/workspaceFolders", "/event/added", "/event/removed"] {
        let folders = params.pointer_mut(pointer).and_then(Value::as_array_mut);
        folders.into_iter().flatten().for_each(|folder| escape(folder.get_mut("uri")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_uris_convert_to_the_same_path() {
        for (left, right) in [
            ("file:///c%3A/p/a.rs", "file:///C:/p/a.rs"),
            ("file:///c:/p/(x)/[id].rs", "file:///c:/p/%28x%29/%5Bid%5D.rs"),
            ("file:///c:/p/a b/é.rs", "file:///c:/p/a%20b/%c3%a9.rs"),
            ("file://localhost/c:/p/a%23.rs", "file:///c:/p/a%23.rs"),
        ] {
            assert_eq!(to_path(left), to_path(right));
            assert_eq!(to_path(&from_path(&to_path(left))), to_path(left));
        }
        assert!(to_path("file:///c:/p/a%23.rs").ends_with("a#.rs"));
    }

    #[test]
    fn non_file_uris_convert_to_distinct_relative_paths() {
        assert!(to_path("git:/c:/p/a.rs?ref=HEAD").is_relative());
        assert_ne!(to_path("untitled:Untitled-1"), to_path("untitled:Untitled-2"));
    }
}
