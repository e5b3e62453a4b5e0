//! Decides which questions are answered without asking the user.

use crate::{Answer, QuestionKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AutomaticAnswer {
    /// Approved by `--yes`.
    Approved,
    /// Denied, since no user can be asked. `--yes` would approve it.
    Denied,
    /// Denied, since no user can be asked and `--yes` does not apply.
    RequiresUser,
}

impl AutomaticAnswer {
    /// Returns `None` if the user must be asked.
    pub fn decide(kind: QuestionKind, assume_yes: bool, is_interactive: bool) -> Option<Self> {
        match (kind.requires_interactive_approval(), assume_yes, is_interactive) {
            (false, true, _) => Some(Self::Approved),
            (_, _, true) => None,
            (true, _, false) => Some(Self::RequiresUser),
            (false, false, false) => Some(Self::Denied),
        }
    }
}

impl From<AutomaticAnswer> for Answer {
    fn from(answer: AutomaticAnswer) -> Self {
        if answer == AutomaticAnswer::Approved { Self::Yes } else { Self::No }
    }
}
