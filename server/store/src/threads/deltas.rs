//! Merges consecutive delta events for storage, and splits them again for a client that resumes.

use kairo_protocol::{Event, EventKind};

/// An event that merges `delta_lengths.len()` deltas. Its `seq` is that of the last delta.
pub struct DeltaRun {
    pub event: Event,
    pub delta_lengths: Vec<usize>,
}

fn get_text_mut(kind: &mut EventKind) -> Option<&mut String> {
    match kind {
        EventKind::TextDelta { text } | EventKind::ThinkingDelta { text } | EventKind::ToolOutput { text, .. } => {
            Some(text)
        }
        _ => None,
    }
}

/// Returns the text of `next` if it continues `last`.
fn get_continuation<'a>(last: &EventKind, next: &'a EventKind) -> Option<&'a str> {
    use EventKind::{TextDelta, ThinkingDelta, ToolOutput};
    match (last, next) {
        (TextDelta { .. }, TextDelta { text }) | (ThinkingDelta { .. }, ThinkingDelta { text }) => Some(text),
        (ToolOutput { call: first, .. }, ToolOutput { call, text }) if first == call => Some(text),
        _ => None,
    }
}

pub fn push_event(runs: &mut Vec<DeltaRun>, event: &Event) {
    if let Some(run) = runs.last_mut()
        && run.event.run == event.run
        && let Some(delta) = get_continuation(&run.event.kind, &event.kind)
        && let Some(text) = get_text_mut(&mut run.event.kind)
    {
        if run.delta_lengths.is_empty() {
            run.delta_lengths.push(text.len());
        }
        run.delta_lengths.push(delta.len());
        text.push_str(delta);
        run.event.seq = event.seq;
    } else {
        runs.push(DeltaRun { event: event.clone(), delta_lengths: Vec::new() });
    }
}

impl DeltaRun {
    /// Returns the original events.
    pub fn split(mut self) -> Vec<Event> {
        let Some(joined) =
            get_text_mut(&mut self.event.kind).filter(|_| !self.delta_lengths.is_empty()).map(std::mem::take)
        else {
            return vec![self.event];
        };
        let first = (self.event.seq + 1).saturating_sub(self.delta_lengths.len() as u32);
        let mut rest = joined.as_str();
        let piece = |(seq, length): (u32, usize)| {
            let (piece, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
            rest = after;
            let mut kind = self.event.kind.clone();
            get_text_mut(&mut kind).into_iter().for_each(|text| text.push_str(piece));
            Event { seq, run: self.event.run, kind }
        };
        (first..).zip(self.delta_lengths).map(piece).collect()
    }
}
