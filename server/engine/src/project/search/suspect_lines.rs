//! Orders the lines of the suspected definitions, for attempts that correct single lines.

use std::collections::HashMap;
use std::path::Path;

use kairo_index::language::Language;
use kairo_index::statement::list_code_rows;
use kairo_workspace::run_blocking;

use super::{CodeLocation, FailureTrace, Suspect};
use crate::Project;

const MAX_DEFINITIONS: usize = 12;
const MAX_LINE_BYTES: usize = 160;
/// The factor for the line at which an error was raised. Each caller's line has it too.
const FRAME_WEIGHT: f32 = 2.0;
/// The factor for a line without an operator, a number or a truth value.
const PLAIN_LINE_WEIGHT: f32 = 0.3;
/// The factors for a line's first and later requests. A model corrects the right line about every second time.
const REQUEST_WEIGHTS: [f32; 3] = [1.0, 0.45, 0.2];

#[derive(Clone, PartialEq)]
pub(crate) struct SuspectLine {
    pub definition: CodeLocation,
    /// Counted from 1.
    pub number: u32,
    /// Without its indentation.
    pub text: String,
}

impl Project {
    /// The lines of `suspects`, the likeliest first. A likely line comes up again before an unlikely one has its turn.
    pub(crate) async fn rank_suspect_lines(&self, suspects: Vec<Suspect>, trace: FailureTrace) -> Vec<SuspectLine> {
        let Ok(view) = self.load_current_view().await else { return Vec::new() };
        run_blocking(move || {
            let (mut requests, mut code_rows) = (Vec::new(), HashMap::new());
            for Suspect { location, source, weight } in suspects.iter().take(MAX_DEFINITIONS) {
                let Some(language) = Language::from_path(Path::new(&location.path)) else { continue };
                let rows = code_rows.entry(&location.path).or_insert_with(|| {
                    list_code_rows(language, &view.read_masked_text(&location.path).unwrap_or_default())
                });
                let frame_lines = CodeLocation::filter_lines(&trace.frames, &location.path);
                for (number, text) in (location.line..).zip(source.lines().map(str::trim)) {
                    let line_weight = match rows.get(&(number as usize - 1)).filter(|_| text.len() <= MAX_LINE_BYTES) {
                        Some(true) => 1.0,
                        Some(false) if number != location.line => PLAIN_LINE_WEIGHT,
                        _ => continue,
                    };
                    let weight = weight * line_weight * if frame_lines.contains(&number) { FRAME_WEIGHT } else { 1.0 };
                    let line = SuspectLine { definition: location.clone(), number, text: text.to_owned() };
                    requests.extend(REQUEST_WEIGHTS.map(|factor| (weight * factor, line.clone())));
                }
            }
            requests.sort_by(|left, right| right.0.total_cmp(&left.0));
            requests.into_iter().map(|(_, line)| line).collect()
        })
        .await
    }
}
