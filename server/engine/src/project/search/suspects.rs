//! Ranks the definitions that failing tests reach, by following names from the tests through the code.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use kairo_index::outline::{Definition, find_definitions};
use kairo_index::paths::{get_file_stem, is_test, is_test_of};
use kairo_index::syntax::split_identifiers;
use kairo_workspace::run_blocking;

use super::{CodeLocation, IndexView};
use crate::Project;

/// The weight of a definition in a stack trace, relative to one that the assertion calls.
const FRAME_WEIGHT: f32 = 1.5;
/// The weight of what a test calls before its assertion.
const SETUP_WEIGHT: f32 = 0.7;
/// The weight of what the rest of a test's file names, since a test may get its subject as an argument.
const TEST_FILE_WEIGHT: f32 = 0.25;
/// The factor for a file that no failing test is named after. A fault there would have failed that file's own tests.
const OTHER_FILE_WEIGHT: f32 = 0.3;
/// The share of a definition's weight that goes to each one that it calls.
const CALL_WEIGHT: f32 = 0.6;
/// Likewise for a name that is only mentioned, or a method that an operator may call.
const MENTION_WEIGHT: f32 = 0.5;
const MIN_WEIGHT: f32 = 0.05;
const MAX_VISITS_PER_TEST: usize = 60;
/// A name that more files define is looked up only in the file that uses it.
const MAX_DEFINING_FILES: usize = 12;
const CONSTRUCTORS: [&str; 5] = ["__init__", "__new__", "constructor", "new", "initialize"];

/// What the output of failing tests points to.
#[derive(Clone, Default)]
pub(crate) struct FailureTrace {
    pub tests: Vec<FailingTest>,
    /// The lines outside tests that a stack trace names.
    pub frames: Vec<CodeLocation>,
}

impl FailureTrace {
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty() && self.frames.is_empty()
    }
}

#[derive(Clone)]
pub(crate) struct FailingTest {
    pub path: String,
    pub assertion: String,
    /// From the start of the test to its assertion.
    pub setup: String,
}

#[derive(Clone)]
pub(crate) struct Suspect {
    pub location: CodeLocation,
    pub source: String,
    pub weight: f32,
}

struct SourceFile {
    path: String,
    text: String,
    definitions: Vec<Definition>,
}

/// A file, and the index of one of its definitions.
type Node = (Rc<SourceFile>, usize);

struct Graph {
    view: IndexView,
    files: HashMap<String, Rc<SourceFile>>,
}

impl Suspect {
    /// About what a rewrite of the definition has.
    pub fn count_code_bytes(&self) -> usize {
        strip_comments(&self.source).split_whitespace().map(str::len).sum()
    }
}

impl Project {
    /// The likeliest cause first. A definition that several of the tests reach gains from each.
    pub(crate) async fn rank_suspects(&self, trace: FailureTrace) -> Vec<Suspect> {
        let Ok(view) = self.load_current_view().await else { return Vec::new() };
        run_blocking(move || {
            let mut graph = Graph { view, files: HashMap::new() };
            let mut roots: Vec<_> = trace.tests.iter().map(|test| graph.list_test_callees(test)).collect();
            let frames = trace.frames.iter().filter_map(|frame| {
                let file = graph.load_file(&frame.path);
                let contains = |definition: &Definition| (definition.line..=definition.end_line).contains(&frame.line);
                Some(((file.clone(), file.definitions.iter().rposition(contains)?), FRAME_WEIGHT))
            });
            roots.push(frames.collect());
            let mut totals: Vec<(Node, f32)> = Vec::new();
            for (node, weight) in roots.into_iter().flat_map(|roots| graph.spread_weights(roots)) {
                match totals.iter_mut().find(|(known, _)| is_same_node(known, &node)) {
                    Some((_, total)) => *total += weight,
                    None => totals.push((node, weight)),
                }
            }
            totals.retain(|((file, index), _)| !is_test(&file.path) && file.list_members(*index).next().is_none());
            let is_tested = |path: &str| trace.tests.iter().any(|test| is_test_of(&test.path, path));
            totals
                .iter_mut()
                .filter(|((file, _), _)| !is_tested(&file.path))
                .for_each(|(_, total)| *total *= OTHER_FILE_WEIGHT);
            totals.sort_by(|left, right| right.1.total_cmp(&left.1));
            let to_suspect = |((file, index), weight): (Node, f32)| Suspect {
                weight,
                location: CodeLocation { path: file.path.clone(), line: file.definitions[index].line },
                source: file.extract_source(index),
            };
            totals.into_iter().map(to_suspect).collect()
        })
        .await
    }
}

impl Graph {
    fn load_file(&mut self, path: &str) -> Rc<SourceFile> {
        let load = || {
            let text = self.view.read_masked_text(path).unwrap_or_default();
            Rc::new(SourceFile { path: path.to_owned(), definitions: find_definitions(Path::new(path), &text), text })
        };
        self.files.entry(path.to_owned()).or_insert_with(load).clone()
    }

    fn list_test_callees(&mut self, test: &FailingTest) -> Vec<(Node, f32)> {
        let file = self.load_file(&test.path);
        let mut callees = self.list_callees(&file, None, &test.assertion, &test.setup);
        let setup_callees = self.list_callees(&file, None, &test.setup, &test.setup).into_iter();
        callees.extend(setup_callees.map(|(node, weight)| (node, weight * SETUP_WEIGHT)));
        let other_callees = self.list_callees(&file, None, &file.text, &test.setup).into_iter();
        callees.extend(other_callees.map(|(node, weight)| (node, weight * TEST_FILE_WEIGHT)));
        callees
    }

    /// Visits the heaviest definition first, so each gets the weight of its most direct path.
    fn spread_weights(&mut self, mut pending: Vec<(Node, f32)>) -> Vec<(Node, f32)> {
        let mut visited: Vec<(Node, f32)> = Vec::new();
        while visited.len() < MAX_VISITS_PER_TEST {
            let heaviest =
                (0..pending.len()).rev().max_by(|left, right| pending[*left].1.total_cmp(&pending[*right].1));
            let Some(((file, index), weight)) = heaviest.map(|index| pending.remove(index)) else { break };
            let get_member_weight = |member: usize| match file.definitions[member].name.as_str() {
                name if CONSTRUCTORS.contains(&name) => weight * SETUP_WEIGHT,
                name if name.starts_with("__") => weight * MENTION_WEIGHT * CALL_WEIGHT,
                _ => 0.0,
            };
            let mut next: Vec<_> =
                file.list_members(index).map(|member| ((file.clone(), member), get_member_weight(member))).collect();
            if next.is_empty() {
                let source = file.extract_source(index);
                let callees = self.list_callees(&file, file.definitions[index].parent.as_deref(), &source, &source);
                next.extend(callees.into_iter().map(|(node, share)| (node, weight * share * CALL_WEIGHT)));
            }
            visited.push(((file, index), weight));
            pending.extend(next);
            pending.retain(|(node, weight)| {
                *weight >= MIN_WEIGHT && !visited.iter().any(|(known, _)| is_same_node(known, node))
            });
        }
        visited
    }

    /// The definitions that `source`, a part of `file`, names. `context` tells apart the methods of one name.
    fn list_callees(
        &mut self,
        file: &Rc<SourceFile>,
        parent: Option<&str>,
        source: &str,
        context: &str,
    ) -> Vec<(Node, f32)> {
        let code = strip_comments(source);
        let (mut callees, mut names) = (Vec::new(), Vec::new());
        for name in split_identifiers(&code) {
            if names.contains(&name) {
                continue;
            }
            names.push(name);
            let paths = self.view.snapshot.find_defining_files(None, name);
            let is_rare = paths.len() <= MAX_DEFINING_FILES;
            let paths = paths.into_iter().filter(|path| is_rare && !is_test(path) && *path != file.path);
            let paths: Vec<_> = paths.map(str::to_owned).collect();
            let files = paths.iter().map(|path| self.load_file(path)).chain([file.clone()]);
            let mut candidates: Vec<Node> = files
                .flat_map(|file| (0..file.definitions.len()).map(move |index| (file.clone(), index)))
                .filter(|(file, index)| file.definitions[*index].name == name)
                .collect();
            let get_affinity = |(other, index): &Node| {
                let owner = other.definitions[*index].parent.as_deref();
                let is_named = |text: &str, word: &str| split_identifiers(text).any(|known| known == word);
                let stem = get_file_stem(&other.path);
                let is_owner_used = owner.is_some_and(|owner| Some(owner) == parent || is_named(context, owner));
                let is_near = other.path == file.path || is_test_of(&file.path, &other.path);
                (is_owner_used, is_near, is_named(&file.text, owner.unwrap_or(stem)))
            };
            let best = candidates.iter().map(get_affinity).max();
            candidates.retain(|candidate| Some(get_affinity(candidate)) == best);
            let is_called =
                code.match_indices(name).any(|(start, _)| code[start + name.len()..].starts_with(['(', '!', ':']));
            let is_unrelated = best == Some((false, false, false));
            let weight = [!is_called, is_unrelated]
                .iter()
                .map(|is_weak| if *is_weak { MENTION_WEIGHT } else { 1.0 })
                .product::<f32>()
                / (candidates.len() as f32).sqrt();
            callees.extend(candidates.into_iter().map(|candidate| (candidate, weight)));
        }
        callees
    }
}

impl SourceFile {
    fn extract_source(&self, index: usize) -> String {
        let Definition { line, end_line, .. } = self.definitions[index];
        self.text.lines().take(end_line as usize).skip(line as usize - 1).collect::<Vec<_>>().join("\n")
    }

    fn list_members(&self, index: usize) -> impl Iterator<Item = usize> {
        (index + 1..self.definitions.len())
            .take_while(move |member| self.definitions[*member].line <= self.definitions[index].end_line)
    }
}

fn is_same_node(left: &Node, right: &Node) -> bool {
    Rc::ptr_eq(&left.0, &right.0) && left.1 == right.1
}

/// Documentation names neighbors that the code never calls.
fn strip_comments(source: &str) -> String {
    let lines = source.split("\"\"\"").step_by(2).flat_map(str::lines);
    let is_comment = |line: &&str| ["#", "//", "/*", "* "].iter().any(|start| line.trim_start().starts_with(start));
    lines.filter(|line| !is_comment(line)).collect::<Vec<_>>().join("\n")
}
