//! Resolves a query's explicit mentions: files, stack trace frames, modules and symbols.

use rustc_hash::FxHashMap;

use super::query::{Section, TermUsage};
use super::{FileId, Passage, Query};
use crate::Snapshot;
use crate::files::split_module_path;
use crate::persistent_index::builder::hash_module_path;
use crate::persistent_index::snapshot::Occurrence;
use crate::terms::{Field, Term, hash_name};

/// A symbol with at least this many definitions is ignored as ambiguous.
const MAX_SYMBOL_DEFINITIONS: usize = 200;

/// Each score is 1 for an unambiguous mention, and is divided among the files of an ambiguous one.
#[derive(Clone, Default)]
pub(super) struct Mentions {
    /// Above 1 for a path in the title or prose, as opposed to pasted output.
    pub(super) path: f32,
    pub(super) module: f32,
    pub(super) symbols: f32,
    /// The chunks that define those symbols.
    pub(super) chunks: Vec<(usize, f32)>,
    /// The embedding similarity margin, and the most similar passage.
    pub(super) semantic_match: Option<(f32, Passage)>,
}

impl Snapshot {
    pub(super) fn resolve_mentions(&self, query: &Query) -> FxHashMap<FileId, Mentions> {
        let mut mentions_by_file: FxHashMap<FileId, Mentions> = FxHashMap::default();
        for (path, TermUsage { section, weight }) in &query.paths {
            let weight = weight
                * match section {
                    Section::Pasted => 1.0,
                    Section::Prose => 1.55,
                    Section::Title => 1.8,
                };
            let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
            let key = hash_name(parts.last().unwrap_or(&""));
            let file_ids = self.find_by_path_suffix(key, &parts, |path| path.split('/').collect());
            for file_id in &file_ids {
                let mention = &mut mentions_by_file.entry(*file_id).or_default().path;
                *mention = mention.max(weight / file_ids.len() as f32);
            }
        }
        for module in &query.modules {
            let parts: Vec<&str> = module.iter().map(String::as_str).collect();
            let prefixes = (2..=parts.len()).rev().map(|length| &parts[..length]);
            let mut found =
                prefixes.map(|prefix| self.find_by_path_suffix(hash_module_path(prefix), prefix, split_module_path));
            let file_ids = found.find(|file_ids| !file_ids.is_empty()).unwrap_or_default();
            for file_id in &file_ids {
                let mention = &mut mentions_by_file.entry(*file_id).or_default().module;
                *mention = mention.max(1.0 / file_ids.len() as f32);
            }
        }
        for (symbol, TermUsage { weight, .. }) in &query.symbols {
            let found: Vec<_> =
                self.find_occurrences(Field::Symbol.tag_term(*symbol)).take(MAX_SYMBOL_DEFINITIONS).collect();
            let files = || found.chunk_by(|first, second| first.file_id == second.file_id);
            let share = weight / (files().count() as f32).powf(0.7);
            for in_file in files().filter(|_| found.len() < MAX_SYMBOL_DEFINITIONS) {
                let mentions = mentions_by_file.entry(in_file[0].file_id).or_default();
                mentions.symbols += share;
                mentions.chunks.push((in_file[0].chunk, share));
            }
        }
        for similar in &query.similar {
            if let Some((file_id, _)) = self.find_file(&similar.path) {
                mentions_by_file.entry(file_id).or_default().semantic_match =
                    Some((similar.margin, similar.passage.clone()));
            }
        }
        mentions_by_file
    }

    /// Returns the files at `key` that share the longest path suffix with `requested`. Paths in a stack trace have a
    /// different root.
    fn find_by_path_suffix(&self, key: Term, requested: &[&str], split: fn(&str) -> Vec<&str>) -> Vec<FileId> {
        let mut found = Vec::new();
        for Occurrence { file_id, file, .. } in self.find_occurrences(Field::Location.tag_term(key)) {
            let components = split(self.parts[file_id.part_index].segment.get_text(file.path));
            let shared =
                components.iter().rev().zip(requested.iter().rev()).take_while(|(left, right)| left == right).count();
            if shared >= requested.len().min(components.len()).clamp(1, 2) {
                found.push((shared, file_id));
            }
        }
        let best = found.iter().map(|(shared, _)| *shared).max();
        found.into_iter().filter(|(shared, _)| Some(*shared) == best).map(|(_, file_id)| file_id).collect()
    }
}
