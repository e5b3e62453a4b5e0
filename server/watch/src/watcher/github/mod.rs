//! GitHub, which is optional: open pull requests, comments on them, and the webhook's signature.

mod client;
mod comments;
mod pulls;
mod remote;
mod signature;

use anyhow::Result;
use kairo_protocol::watch::PullRequests;
use kairo_store::VersionedJsonFile;

pub use self::client::GitHubError;
use self::client::{Cache, Client};
pub use self::signature::is_signed;
use crate::state::get_unix_time;
use crate::watcher::Watcher;

const CACHE_FORMAT: u32 = 1;

/// The values of `GITHUB_TOKEN`, `GITHUB_REPO` and `GITHUB_API_URL`.
#[derive(Clone, Default)]
pub struct GitHubAccess {
    pub token: Option<String>,
    pub repository: Option<String>,
    pub api_url: Option<String>,
}

impl Watcher {
    /// Queries GitHub. On failure, the result has `error` set and retains the previous data.
    pub async fn refresh_pull_requests(&self) -> Result<PullRequests> {
        let _lock = self.acquire_lock("pulls.lock").await?;
        let previous = self.read_state().await?.github;
        let max_age = 2 * self.get_tick_interval().as_secs() as i64;
        let is_recent = previous.checked_at.is_some_and(|at| get_unix_time() - at < max_age);
        let latest = match self.create_github_client().await? {
            Ok(client) => self.fetch_with_cache(&client, previous).await?,
            // An editor started without the token must not clear the data that `kairo watch` fetched.
            Err(GitHubError::Off(_)) if is_recent => return Ok(previous),
            Err(GitHubError::Off(reason)) => PullRequests { off: Some(reason), ..PullRequests::default() },
            Err(error) => PullRequests { error: Some(error.to_string()), ..PullRequests::default() },
        };
        self.update_state(move |state| {
            if let Some(pulls) = &latest.pulls {
                // Drop drafts if the repository changed: the same number would be an unrelated pull request.
                let is_same = state.drafts_are_for == latest.repository;
                state.drafts.retain(|draft| is_same && pulls.iter().any(|pull| pull.number == draft.pull));
                state.drafts_are_for.clone_from(&latest.repository);
            }
            state.github.clone_from(&latest);
            latest
        })
        .await
    }

    async fn fetch_with_cache(&self, client: &Client, previous: PullRequests) -> Result<PullRequests> {
        let repository = Some(client.repository.clone());
        let previous = if previous.repository == repository {
            previous
        } else {
            PullRequests { repository, ..PullRequests::default() }
        };
        let file = VersionedJsonFile::<Cache>::new(self.shared.get_path("github.json"), CACHE_FORMAT);
        client.set_cache(file.read()?);
        let fetched =
            pulls::fetch_open_pulls(client, previous.pulls.as_deref().unwrap_or_default(), self.setup()).await;
        let cache = client.take_cache(fetched.is_ok());
        self.run_blocking(move |_| Ok(file.update(|saved| *saved = cache)?)).await?;
        Ok(match fetched {
            Ok(pulls) => {
                PullRequests { pulls: Some(pulls), checked_at: Some(get_unix_time()), error: None, ..previous }
            }
            Err(error) => PullRequests {
                error: Some(self.setup().secrets.masker().mask(&error.to_string()).into_owned()),
                ..previous
            },
        })
    }

    async fn create_github_client(&self) -> Result<Result<Client, GitHubError>> {
        self.run_blocking(|shared| {
            let access = &shared.setup.github;
            let Some(token) = &access.token else {
                return Ok(Err(GitHubError::Off("set GITHUB_TOKEN to see pull requests".to_owned())));
            };
            let repository = remote::resolve_repository(&shared.setup.root, access);
            Ok(repository.and_then(|repository| Client::new(access.api_url.as_deref(), token, repository)))
        })
        .await
    }
}
