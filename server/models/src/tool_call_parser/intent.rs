//! Distinguishes an intended tool call from an example, by its position in the reply and by punctuation alone.
//!
//! A model stops generating after a real call, but continues after an example.

const SENTENCE_TERMINATORS: [char; 8] = ['.', '!', '?', '…', '。', '！', '？', '।'];
const COLONS: [char; 2] = [':', '：'];

pub(super) struct CallContext<'a> {
    /// The prose before and after the call, up to the adjacent calls.
    pub before: &'a str,
    pub after: &'a str,
    /// No prose follows the last call of the reply.
    pub ends_reply: bool,
    pub has_call_tokens: bool,
    pub is_fenced: bool,
    pub is_malformed: bool,
}

pub(super) fn is_intended_call(call: &CallContext) -> bool {
    let line_before = call.before.rsplit('\n').next().unwrap_or_default().trim();
    if line_before.starts_with("> ") || line_before == ">" || line_before.ends_with(['"', '\'', '“', '「']) {
        return false;
    }
    let introduction = call.before.trim_end().trim_end_matches(['*', '_']);
    let follows_sentence = introduction.is_empty() || introduction.ends_with(SENTENCE_TERMINATORS);
    let has_text_after = !call.after.lines().next().unwrap_or_default().trim().is_empty();
    match (call.has_call_tokens, call.is_fenced) {
        (_, false) if call.is_malformed => true,
        (true, false) => follows_sentence || call.ends_reply && (line_before.is_empty() || !has_text_after),
        // Native call tokens in a code fence are usually there for display.
        (true, true) => follows_sentence && call.ends_reply,
        (false, _) if call.is_malformed || introduction.is_empty() => true,
        (false, _) if line_before.is_empty() => call.ends_reply,
        (false, _) => call.ends_reply && !has_text_after && (follows_sentence || introduction.ends_with(COLONS)),
    }
}
