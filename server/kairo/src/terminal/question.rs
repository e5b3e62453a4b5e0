//! Shows a question, and turns single keys into its answer.

use kairo_protocol::{Answer, AutomaticAnswer, Question, QuestionKind};
use kairo_text::diff_view::{self, Hunk};

use super::text::{escape_control_characters, style_for_stderr};
use super::{diff, print_progress, report_note};

/// Prints a question's text and detail, whether or not it is answered interactively.
pub fn print_question(question: &Question) {
    let text = style_for_stderr(escape_control_characters(&question.text)).bold();
    print_progress(&format!("{} {text}", style_for_stderr("?").yellow().bold()));
    for line in question.detail.iter().flat_map(|detail| detail.lines()) {
        print_progress(&format!("    {}", escape_control_characters(line)));
    }
}

pub fn print_automatic_answer(answer: AutomaticAnswer) {
    report_note(match answer {
        AutomaticAnswer::Approved => "  → yes, by --yes",
        AutomaticAnswer::Denied => "  → no: there is nobody to ask; --yes would allow it",
        AutomaticAnswer::RequiresUser => "  → no: only a person at a terminal can allow this",
    });
}

pub struct PendingQuestion {
    pub id: String,
    offers_always: bool,
    /// The hunks of the edit under review.
    hunks: Vec<Hunk>,
    /// During hunk selection, whether each hunk so far was accepted.
    hunk_decisions: Option<Vec<bool>>,
}

impl PendingQuestion {
    pub fn show_question(id: &str, question: &Question) -> Self {
        print_question(question);
        question.diff.iter().for_each(|change| diff::print_diff(change, usize::MAX));
        if let Some(rule) = &question.always {
            report_note(&format!("  always: {}", escape_control_characters(rule)));
        }
        let reviewed = question.diff.as_ref().filter(|_| question.kind == QuestionKind::ReviewEdit);
        let hunks = reviewed.map(|change| diff_view::parse_hunks(&change.unified)).unwrap_or_default();
        Self { id: id.to_owned(), offers_always: question.always.is_some(), hunks, hunk_decisions: None }
    }

    /// Formats the keys that are currently valid answers.
    pub fn format_choices(&self) -> String {
        let key = |key: &str, rest: &str| format!("[{}]{rest}", style_for_stderr(key).yellow().bold());
        let mut choices = vec![key("y", "es"), key("n", "o")];
        if let Some(decisions) = &self.hunk_decisions {
            choices.insert(0, format!("Keep hunk {} of {}?", decisions.len() + 1, self.hunks.len()));
        } else {
            choices.extend(self.offers_always.then(|| key("a", "lways")));
            choices.extend((self.hunks.len() > 1).then(|| key("p", "ick hunks")));
        }
        format!("  {} ", choices.join("  "))
    }

    /// Returns the answer if `key` completes it.
    pub fn handle_key(&mut self, key: char) -> Option<Answer> {
        let count = self.hunks.len();
        let (answer, label) = match (&mut self.hunk_decisions, key.to_ascii_lowercase()) {
            (None, 'y') => (Answer::Yes, "yes"),
            (None, 'n') => (Answer::No, "no"),
            (None, 'a') if self.offers_always => (Answer::Always, "always"),
            (None, 'p') if count > 1 => {
                self.hunk_decisions = Some(Vec::new());
                return self.show_next_hunk();
            }
            (Some(decisions), key @ ('y' | 'n')) => {
                decisions.push(key == 'y');
                report_note(if key == 'y' { "  → kept" } else { "  → dropped" });
                return self.show_next_hunk();
            }
            _ => return None,
        };
        report_note(&format!("  → {label}"));
        Some(answer)
    }

    fn show_next_hunk(&self) -> Option<Answer> {
        let decisions = self.hunk_decisions.as_ref()?;
        if let Some(hunk) = self.hunks.get(decisions.len()) {
            diff::print_hunks(std::slice::from_ref(hunk), usize::MAX);
            return None;
        }
        let accepted: Vec<u32> =
            (0..).zip(decisions).filter_map(|(index, accepted)| accepted.then_some(index)).collect();
        Some(match accepted.len() {
            0 => Answer::No,
            count if count == decisions.len() => Answer::Yes,
            _ => Answer::Hunks(accepted),
        })
    }
}
