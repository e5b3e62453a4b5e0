//! Tracks the agent's reply text, since ACP cannot retract text that was sent.

/// Each method returns the text to append, which may be empty.
#[derive(Default)]
pub struct Reply {
    /// The text of this reply that was sent to the editor.
    sent: String,
    /// After a discard: the reason, and the retry's text while it is still a prefix of `sent`.
    retry: Option<(String, String)>,
    /// The editor's last entry is text, so the next reply needs a paragraph break.
    pub follows_text: bool,
}

impl Reply {
    pub fn push(&mut self, text: &str) -> String {
        let Some((_, attempt)) = &mut self.retry else { return self.append_text(text) };
        attempt.push_str(text);
        let attempt = attempt.trim_start().to_owned();
        match attempt.strip_prefix(&self.sent) {
            Some(rest) => {
                self.retry = None;
                self.append_text(rest)
            }
            None if self.sent.starts_with(&attempt) => String::new(),
            None => self.flush_retry(),
        }
    }

    /// An empty `reason` means that the text was thinking output.
    pub fn discard(&mut self, reason: &str) {
        self.retry = (!self.sent.is_empty()).then(|| (reason.to_owned(), String::new()));
    }

    /// Called when a model request starts, for a retry or a new reply.
    pub fn begin(&mut self) -> String {
        let is_retry = self.retry.as_ref().is_some_and(|(_, attempt)| attempt.is_empty());
        if is_retry { String::new() } else { self.finish() }
    }

    pub fn finish(&mut self) -> String {
        let rest = self.flush_retry();
        self.sent.clear();
        rest
    }

    /// Appends `text` as a separate paragraph that is not model output.
    pub fn append_notice(&mut self, text: &str) -> String {
        // Close an open code fence, so that `text` is not rendered as code.
        let closing = if self.sent.matches("```").count() % 2 == 1 { "\n```" } else { "" };
        self.sent.clear();
        self.retry = None;
        let paragraph = self.append_text(text);
        self.sent.clear();
        format!("{closing}{paragraph}")
    }

    fn flush_retry(&mut self) -> String {
        let Some((reason, attempt)) = self.retry.take() else { return String::new() };
        let note = match reason.as_str() {
            "" => self.append_notice("*That was the model thinking.*"),
            reason => self.append_notice(&format!("*That reply was withdrawn: {reason}*")),
        };
        note + &self.append_text(&attempt)
    }

    fn append_text(&mut self, text: &str) -> String {
        let is_new = self.sent.is_empty();
        let text = if is_new { text.trim_start() } else { text };
        if text.is_empty() {
            return String::new();
        }
        self.sent.push_str(text);
        let separator = if std::mem::replace(&mut self.follows_text, true) && is_new { "\n\n" } else { "" };
        format!("{separator}{text}")
    }
}

#[cfg(test)]
mod tests {
    use super::Reply;

    fn render_retry(first: &str, retry: &[&str]) -> String {
        let mut reply = Reply::default();
        let mut text = reply.push(first);
        reply.discard("cut");
        text += &reply.begin();
        text.extend(retry.iter().map(|chunk| reply.push(chunk)));
        text + &reply.finish()
    }

    #[test]
    fn retry_appends_only_new_text_and_marks_discarded_text() {
        assert_eq!(render_retry("One two", &["One", " two th", "ree"]), "One two three");
        assert_eq!(
            render_retry("One two", &["One", " more"]),
            "One two\n\n*That reply was withdrawn: cut*\n\nOne more"
        );
        assert_eq!(render_retry("One two", &["One"]), "One two\n\n*That reply was withdrawn: cut*\n\nOne");
        assert_eq!(render_retry("```\nx", &["No"]), "```\nx\n```\n\n*That reply was withdrawn: cut*\n\nNo");
        assert_eq!(render_retry("\n", &["Done"]), "Done");
    }
}
