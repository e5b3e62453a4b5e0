//! The open pull requests, with their reviews, conflicts and diffs.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kairo_protocol::watch::{PullRequest, Review, ReviewState};
use kairo_store::{to_single_line, truncate_with_ellipsis};
use kairo_text::secrets::is_secret_file;
use serde::{Deserialize, Serialize};

use super::GitHubError;
use super::client::{CachePolicy, Client};
use crate::state::get_unix_time;
use crate::watcher::WatcherConfig;

/// Conflicts can arise without a pull request update, so each fetch rechecks this many unchanged ones, round-robin.
const RECHECK_BATCH_SIZE: usize = 30;
const MAX_PULLS_WITH_DIFF: usize = 20;
const DIFF_BYTES: usize = 6000;
const MAX_CONCURRENT_REQUESTS: usize = 4;

#[derive(Serialize, Deserialize)]
struct ListedPull {
    number: u64,
    title: String,
    html_url: String,
    user: Option<User>,
    #[serde(default)]
    draft: bool,
    head: Head,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct User {
    login: String,
}

#[derive(Serialize, Deserialize)]
struct Head {
    sha: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Detail {
    mergeable: Option<bool>,
}

#[derive(Serialize, Deserialize)]
struct SubmittedReview {
    user: Option<User>,
    state: String,
    submitted_at: Option<Timestamp>,
}

/// Returns the most recently updated first. Unchanged diffs are reused from `previous`.
pub(super) async fn fetch_open_pulls(
    client: &Client,
    previous: &[PullRequest],
    setup: &WatcherConfig,
) -> Result<Vec<PullRequest>, GitHubError> {
    let path = "pulls?state=open&sort=updated&direction=desc&per_page=100";
    let mut listed: Vec<ListedPull> = client.list(path, CachePolicy::default()).await?;
    // A pull request that is updated between two page requests can appear on both pages.
    let mut numbers = HashSet::new();
    listed.retain(|pull| numbers.insert(pull.number));
    let batch_count = listed.len().div_ceil(RECHECK_BATCH_SIZE);
    let lookups = listed.into_iter().enumerate().map(|(index, listed)| async move {
        let reuse = CachePolicy {
            version: Some(listed.updated_at),
            if_same_version: index % batch_count != client.round() % batch_count,
        };
        let mut pull = fetch_pull_details(client, listed, reuse, setup).await?;
        if index < MAX_PULLS_WITH_DIFF {
            let same = previous.iter().find(|old| old.number == pull.number && old.head == pull.head);
            pull.diff = Some(match same.and_then(|old| old.diff.clone()) {
                Some(diff) => diff,
                None => sanitize_diff(&client.fetch_diff(pull.number).await?, setup),
            });
        }
        Ok(pull)
    });
    stream::iter(Vec::from_iter(lookups)).buffered(MAX_CONCURRENT_REQUESTS).try_collect().await
}

async fn fetch_pull_details(
    client: &Client,
    listed: ListedPull,
    reuse: CachePolicy,
    setup: &WatcherConfig,
) -> Result<PullRequest, GitHubError> {
    let number = listed.number;
    let detail: Detail = client.get(&format!("pulls/{number}"), reuse).await?;
    let mut submitted: Vec<SubmittedReview> =
        client.list(&format!("pulls/{number}/reviews?per_page=100"), reuse).await?;
    let author = get_login(listed.user.as_ref());
    // GitHub also records an author's reply to a review as a review.
    submitted.retain(|review| {
        review.state != "PENDING" && (review.user.is_none() || get_login(review.user.as_ref()) != author)
    });
    submitted.sort_by_key(|review| review.submitted_at);
    let reviews = get_latest_reviews(&submitted);
    let review_state = reviews.iter().map(|review| review.state).max().unwrap_or(ReviewState::Unreviewed);
    let waiting_since = submitted.last().and_then(|review| review.submitted_at).unwrap_or(listed.created_at);
    let days_without_review = u32::try_from((get_unix_time() - waiting_since.as_second()) / 86_400).unwrap_or(0);
    let needs_review = !listed.draft && review_state != ReviewState::Approved;
    Ok(PullRequest {
        number,
        title: to_single_line(&setup.secrets.masker().mask(&listed.title)),
        author,
        // Front ends open this URL, so only HTTP and HTTPS are accepted.
        url: Some(listed.html_url)
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"))
            .unwrap_or_default(),
        draft: listed.draft,
        head: listed.head.sha,
        review_state,
        reviews,
        conflicts: detail.mergeable.map(|mergeable| !mergeable),
        days_without_review,
        stale: needs_review && days_without_review >= setup.settings.stale_days,
        diff: None,
    })
}

/// As on GitHub, a later comment does not override an approval or a request for changes.
fn get_latest_reviews(submitted: &[SubmittedReview]) -> Vec<Review> {
    let mut latest = BTreeMap::new();
    for review in submitted {
        let reviewer = get_login(review.user.as_ref());
        match review.state.as_str() {
            "APPROVED" => drop(latest.insert(reviewer, ReviewState::Approved)),
            "CHANGES_REQUESTED" => drop(latest.insert(reviewer, ReviewState::ChangesRequested)),
            "DISMISSED" => drop(latest.remove(&reviewer)),
            _ => drop(latest.entry(reviewer).or_insert(ReviewState::Commented)),
        }
    }
    latest.into_iter().map(|(reviewer, state)| Review { reviewer, state }).collect()
}

/// GitHub calls a deleted account "ghost".
fn get_login(user: Option<&User>) -> String {
    user.map_or_else(|| "ghost".to_owned(), |user| to_single_line(&user.login))
}

/// Omits secret and hidden files, because the masker does not know their values on other branches.
fn sanitize_diff(diff: &str, setup: &WatcherConfig) -> String {
    let is_private = |name: &str| {
        let path = Path::new(name.trim_matches(['"', '\r', '\n', ' ']));
        is_secret_file(path) || setup.secrets.is_hidden(&setup.root.join(path))
    };
    let mut is_shown = true;
    let shown = diff.split_inclusive('\n').filter(|line| {
        if let Some(names) = line.strip_prefix("diff --git ") {
            let names = names.trim_start_matches('"').trim_start_matches("a/");
            is_shown = !names.split(" b/").flat_map(|name| name.split(" \"b/")).any(is_private);
        }
        is_shown
    });
    truncate_with_ellipsis(&setup.secrets.masker().mask(&shown.collect::<String>()), DIFF_BYTES)
}
