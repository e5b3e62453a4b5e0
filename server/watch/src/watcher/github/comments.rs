//! Posts comments on pull requests: drafts, by the user or by `auto_comment`, and the operator's approval.

use anyhow::Result;
use kairo_protocol::watch::{Draft, PresenceLevel};

use super::GitHubError;
use super::client::CachePolicy;
use super::pulls::Detail;
use crate::Watcher;
use crate::state::{Component, WatchState};
use crate::watcher::dream::GITHUB_LOG_KIND;

const APPROVAL: &str = "Approved by the operator, through Kairo.";
const BYLINE: &str = "Kairo's watcher, a language model, notes:";

impl Watcher {
    /// Posts the approval comment on pull request `number`. Fails with a [`GitHubError`] if it was not posted.
    pub async fn post_approval(&self, number: u64) -> Result<()> {
        let client = self.create_github_client().await??;
        // Issues share the comments endpoint, so verify that `number` is a pull request.
        match client.get::<Detail>(&format!("pulls/{number}"), CachePolicy::default()).await {
            Err(GitHubError::Status { status: 404, .. }) => {
                Err(GitHubError::Refused(format!("{} has no pull request #{number}", client.repository)))?
            }
            result => result?,
        };
        client.post_comment(number, APPROVAL).await?;
        self.run_blocking(move |shared| {
            Ok(shared.memory.append_log("approval", [format!("pull request #{number}")])?)
        })
        .await
    }

    /// Fails with a [`GitHubError`] if the draft was not posted; the draft is then retained.
    pub async fn post_draft(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        let posted = self.post_first_matching(move |_, draft| draft.id == id).await?;
        Ok(posted.map(drop).ok_or_else(|| GitHubError::Refused("there is no such draft".to_owned()))?)
    }

    /// Posts only if `auto_comment` is set and the user is away. Returns the pull request numbers commented on.
    pub(crate) async fn post_held_drafts(&self) -> Result<Vec<u64>> {
        let mut posted = Vec::new();
        let any_held = self.subscribe().borrow().drafts.iter().any(|draft| draft.held);
        let may_post = self.setup().settings.auto_comment && self.setup().github.token.is_some();
        if !any_held || !may_post || self.get_presence().await.level == PresenceLevel::Low {
            return Ok(posted);
        }
        let problem = loop {
            match self.post_first_matching(can_auto_post).await {
                Ok(Some(number)) => posted.push(number),
                Ok(None) => break None,
                Err(error) => break Some(format!("a comment was kept as a draft: {error:#}")),
            }
        };
        self.update_state(|state| state.set_problem(Component::Comments, problem)).await?;
        Ok(posted)
    }

    /// Removes the draft from the state before sending, so that concurrency or a crash cannot post it twice.
    async fn post_first_matching(
        &self,
        predicate: impl Fn(&WatchState, &Draft) -> bool + Send + 'static,
    ) -> Result<Option<u64>> {
        let client = self.create_github_client().await??;
        let masker = self.refresh_masker().await?;
        let repository = Some(client.repository.clone());
        let taken = self.update_state(move |state| {
            let index = state.drafts.iter().position(|draft| predicate(state, draft));
            let draft = state.drafts.remove(index.filter(|_| state.drafts_are_for == repository)?);
            state.commented.insert(draft.pull);
            Some(draft)
        });
        let Some(draft) = taken.await? else { return Ok(None) };
        let (number, text) = (draft.pull, masker.mask(&draft.body).into_owned());
        if let Err(error) = client.post_comment(number, &format!("{BYLINE} {}", escape_markup(&text))).await {
            // The request may have succeeded despite the error, so clear `held` to prevent an automatic retry.
            self.update_state(move |state| state.drafts.push(Draft { held: false, ..draft })).await?;
            return Err(error.into());
        }
        self.run_blocking(move |shared| {
            shared.update_state(|state| state.set_problem(Component::Comments, None))?;
            Ok(shared.memory.append_log(GITHUB_LOG_KIND, [format!("commented on pull request #{number}: {text}")])?)
        })
        .await?;
        Ok(Some(number))
    }
}

/// At most once a day per pull request, and only if its `head` is known to be the one that the model saw.
fn can_auto_post(state: &WatchState, draft: &Draft) -> bool {
    let mut pulls = state.github.pulls.iter().flatten();
    draft.held
        && state.github.error.is_none()
        && !state.commented.contains(&draft.pull)
        && pulls.any(|pull| pull.number == draft.pull && pull.head == draft.head)
}

/// Disables mentions, bot commands, images and hidden links in the single-line `text`.
fn escape_markup(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    for character in text.chars() {
        escaped.push(character);
        // A word joiner is invisible in prose and in code spans, and breaks the syntax for parsers.
        if "@<]&".contains(character) || character == '/' && previous == ' ' {
            escaped.push('\u{2060}');
        }
        previous = character;
    }
    escaped
}
