//! Completes the slash command or the mention that the user is typing.

use std::time::Duration;

use kairo_index::paths::is_test;
use kairo_protocol::sidecar::{CompleteInputResponse, InputCandidate, InputCandidateKind as Kind};
use kairo_workspace::run_blocking;
use tokio::time::timeout;

use super::syntax;
use crate::Project;
use crate::pipeline::{Shortcuts, SlashCommand};

const MAX_CANDIDATES: usize = 30;
const MIN_SYMBOL_BYTES: usize = 2;
const SYMBOL_TIMEOUT: Duration = Duration::from_millis(200);

impl Project {
    pub(crate) async fn complete_input_with(&self, text: &str, added: Shortcuts) -> CompleteInputResponse {
        let (typed, mut ranked) = match (text.trim_start().strip_prefix('/'), syntax::find_incomplete_mention(text)) {
            (Some(name), _) if !name.contains(char::is_whitespace) => {
                (text.trim_start(), self.match_commands(&name.to_lowercase(), added.commands).await)
            }
            (_, Some(typed)) => {
                (typed, self.match_mentions(&typed[1..].trim_start_matches('"').to_lowercase(), added.mentions).await)
            }
            _ => return CompleteInputResponse::default(),
        };
        ranked.sort_by_key(|(rank, _)| *rank);
        let candidates = ranked.into_iter().take(MAX_CANDIDATES).map(|(_, candidate)| candidate).collect();
        CompleteInputResponse { replaces: typed.to_owned(), candidates }
    }

    async fn match_commands(&self, query: &str, added: Vec<SlashCommand>) -> Vec<(u8, InputCandidate)> {
        let candidate = |command: SlashCommand| {
            let label = format!("/{}", command.name);
            let detail = command.hint.into_iter().chain([command.description]).collect::<Vec<_>>().join(" ");
            let candidate = InputCandidate { kind: Kind::Command, insert: format!("{label} "), label, detail };
            Some((rank_match(&command.name, query)?, candidate))
        };
        self.list_commands_with(added).await.into_iter().filter_map(candidate).collect()
    }

    async fn match_mentions(&self, query: &str, added: Vec<(String, String)>) -> Vec<(u8, InputCandidate)> {
        let problems = self.workspace().editor().map(|_| ("problems", "Errors and warnings in the editor"));
        let mut ranked: Vec<_> = ([("diff", "Uncommitted changes")].into_iter().chain(problems))
            .filter(|(name, _)| name.starts_with(query))
            .map(|(name, detail)| (0, create_mention_candidate(Kind::Context, name, name, detail)))
            .collect();

        let (names, path_query) = (self.list_file_names().await, query.strip_prefix("./").unwrap_or(query).to_owned());
        let paths = run_blocking(move || {
            let results = names.iter().filter(|name| !(name.ends_with('/') && name.eq_ignore_ascii_case(&path_query)));
            let depth = |name: &str| name.trim_end_matches('/').matches('/').count();
            let mut results: Vec<_> = results
                .filter_map(|name| Some((rank_match(name, &path_query)?, name.starts_with('.'), depth(name), name)))
                .collect();
            results.sort_unstable();
            results
                .into_iter()
                .take(MAX_CANDIDATES)
                .map(|(rank, .., name)| (rank, create_path_candidate(name)))
                .collect::<Vec<_>>()
        });
        ranked.extend(paths.await);
        ranked.extend(added.iter().filter_map(|(target, detail)| {
            Some((rank_match(target, query)?, create_mention_candidate(Kind::Context, target, target, detail)))
        }));
        if query.len() >= MIN_SYMBOL_BYTES {
            ranked.extend(self.match_symbols(query).await);
        }
        ranked
    }

    /// Returns no symbols if the index is not ready within `SYMBOL_TIMEOUT`, so that typing is not delayed.
    async fn match_symbols(&self, query: &str) -> Vec<(u8, InputCandidate)> {
        let (project, query) = (self.clone(), query.to_owned());
        let search = tokio::spawn(async move {
            let index = project.load_code_index().await.ok()?;
            let search = move || {
                let has_prefix =
                    |name: &str| name.get(..query.len()).is_some_and(|start| start.eq_ignore_ascii_case(&query));
                let mut results: Vec<_> =
                    index.iter_symbols().filter(|(name, _)| has_prefix(name) && !name.contains(' ')).collect();
                results.sort_by_cached_key(|&(name, path)| (name.len(), name, is_test(path), path));
                results.dedup_by_key(|(name, _)| *name);
                let candidate = |(name, path): (&str, &str)| {
                    (u8::from(name.len() > query.len()), create_mention_candidate(Kind::Symbol, name, name, path))
                };
                results.into_iter().take(MAX_CANDIDATES).map(candidate).collect()
            };
            Some(run_blocking(search).await)
        });
        timeout(SYMBOL_TIMEOUT, search).await.ok().and_then(|results| results.ok()?).unwrap_or_default()
    }
}

fn create_mention_candidate(kind: Kind, target: &str, label: &str, detail: &str) -> InputCandidate {
    // No space follows a directory, so that the user can continue the path.
    let insert = syntax::format_mention(target) + if kind == Kind::Folder { "" } else { " " };
    InputCandidate { kind, label: label.to_owned(), detail: detail.to_owned(), insert }
}

fn create_path_candidate(name: &str) -> InputCandidate {
    let (directory, base_name) = name.split_at(find_base_name_start(name));
    let kind = if name.ends_with('/') { Kind::Folder } else { Kind::File };
    create_mention_candidate(kind, name, base_name, directory.trim_end_matches('/'))
}

fn find_base_name_start(name: &str) -> usize {
    name.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1)
}

/// Ranks `name` against the lower-case `query`; lower is better.
fn rank_match(name: &str, query: &str) -> Option<u8> {
    let has_subsequence = |text: &str| {
        let mut characters = text.chars().flat_map(char::to_lowercase);
        query.chars().all(|expected| characters.any(|character| character == expected))
    };
    if !has_subsequence(name) {
        return None;
    }
    let name = name.to_lowercase();
    let base_name = &name[find_base_name_start(&name)..];
    let match_levels = [
        base_name == query || name == query,
        base_name.starts_with(query) || query.contains('/') && name.starts_with(query),
        base_name.contains(query),
        name.contains(query),
        has_subsequence(base_name),
    ];
    Some(match_levels.iter().take_while(|is_match| !**is_match).count() as u8)
}
