//! Finds the project's repository on GitHub.

use std::path::Path;

use kairo_workspace::git::Git;
use reqwest::Url;

use super::{GitHubAccess, GitHubError};

/// As `owner/name`: from `GITHUB_REPO`, or else from `origin`, or else from any other remote on GitHub.
pub(super) fn resolve_repository(root: &Path, access: &GitHubAccess) -> Result<String, GitHubError> {
    if let Some(input) = &access.repository {
        let path = split_remote(input).map_or_else(|| input.clone(), |(_, path)| path);
        return parse_full_name(&path).ok_or_else(|| GitHubError::Failed("write GITHUB_REPO as owner/name".to_owned()));
    }
    let output = Git::open(root).and_then(|git| git.run(&["remote", "--verbose"])).unwrap_or_default();
    let mut remotes: Vec<_> =
        output.lines().filter_map(|line| line.strip_suffix(" (fetch)")?.split_once('\t')).collect();
    remotes.sort_by_key(|(name, _)| *name != "origin");
    let api_host = access.api_url.as_deref().and_then(split_remote).map(|(host, _)| host);
    let is_github = |host: &str| match &api_host {
        Some(api) => host.contains("github") || api.trim_start_matches("api.") == host,
        // The token of an Enterprise server must not go to github.com. An SSH alias such as `github.com-work` counts.
        None => {
            ["github.com", "ssh.github.com"].contains(&host)
                || host.contains("github") && !host.trim_start_matches("github.com").contains('.')
        }
    };
    let on_github = remotes.iter().filter_map(|(_, url)| split_remote(url)).filter(|(host, _)| is_github(host));
    let mut names = on_github.filter_map(|(_, path)| parse_full_name(&path));
    let message =
        "no Git remote is on github.com; set GITHUB_REPO to owner/name, or GITHUB_API_URL for an Enterprise server";
    names.next().ok_or_else(|| GitHubError::Off(message.to_owned()))
}

/// The host and the path of a URL, or of `user@host:path`.
fn split_remote(remote: &str) -> Option<(String, String)> {
    if remote.contains("://") {
        let url = Url::parse(remote).ok()?;
        return Some((url.host_str()?.to_lowercase(), url.path().to_owned()));
    }
    let (host, path) = remote.split_once(':')?;
    Some((host.rsplit('@').next()?.to_lowercase(), path.to_owned()))
}

/// Returns `owner/name`. It is used in request paths, so only characters that GitHub allows are accepted.
fn parse_full_name(path: &str) -> Option<String> {
    let path = path.trim_matches('/');
    let (owner, name) = path.strip_suffix(".git").unwrap_or(path).split_once('/')?;
    let is_valid = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    (is_valid(owner) && is_valid(name)).then(|| format!("{owner}/{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repository_is_parsed_from_every_remote_url_format() {
        let read = |input: &str| {
            let access = GitHubAccess { repository: Some(input.to_owned()), ..GitHubAccess::default() };
            resolve_repository(Path::new("."), &access).ok()
        };
        for input in [
            "octo/my.app",
            "git@github.com:octo/my.app.git",
            "https://user:password@github.com/octo/my.app/",
            "ssh://git@ssh.github.com:443/octo/my.app.git",
        ] {
            assert_eq!(read(input).as_deref(), Some("octo/my.app"), "{input}");
        }
        for input in ["octo", "octo/..", "../x", "a/b/c", "a/b?x=1", "a/b c"] {
            assert_eq!(read(input), None, "{input}");
        }
    }
}
