//! Turns a thread's events into session updates, as they happen or from its history.

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, ImageContent, Notice, NoticeSeverity, SessionInfoUpdate, SessionUpdate, UsageUpdate,
};
use kairo_protocol::transcript::{Content, Item, Transcript};
use kairo_protocol::{Event, EventKind, FINISH, Level, Op};

use super::client::Client;
use super::reply::Reply;
use super::tool_calls::ToolCalls;
use crate::terminal::text::truncate_to_line;

const TITLE_CHARACTERS: usize = 80;

pub struct Updates<'a> {
    client: &'a Client,
    reply: Reply,
    pub calls: ToolCalls<'a>,
    /// Notices received during a reply, deferred until it ends.
    deferred_notices: Option<Vec<String>>,
}

impl<'a> Updates<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, reply: Reply::default(), calls: ToolCalls::new(client), deferred_notices: None }
    }

    /// Replays `history`, omitting discarded replies and notices.
    pub fn replay_history(mut self, history: &[Event]) {
        let mut items = Transcript::fold_turns(history).filter(|item| matches!(item.content, Content::Text { .. }));
        let mut next_reply = items.next();
        for event in history {
            match &event.kind {
                // A reply is sent whole, at its first delta.
                EventKind::TextDelta { .. } => {
                    if let Some(Item { content: Content::Text { text }, .. }) =
                        next_reply.take_if(|item| item.seq == event.seq)
                    {
                        self.send_agent_text(|reply| reply.push(&text));
                        next_reply = items.next();
                    }
                    continue;
                }
                EventKind::Notice { .. } => continue,
                EventKind::TurnStarted { op: Op::Prompt(prompt), .. } => {
                    self.send_user_content(prompt.text.as_str().into());
                    for image in &prompt.images {
                        let image = ImageContent::new(&image.base64, &image.media_type);
                        self.send_user_content(ContentBlock::Image(image));
                    }
                }
                EventKind::TurnStarted { op: Op::Undo(_), .. } => self.send_user_content("/undo".into()),
                EventKind::TurnStarted { op: Op::Redo, .. } => self.send_user_content("/redo".into()),
                EventKind::TurnStarted { op: Op::Compact, .. } => self.send_user_content("/compact".into()),
                EventKind::Steered { text } => self.send_user_content(text.as_str().into()),
                _ => {}
            }
            self.handle_event(event);
            if let EventKind::Finished { outcome } = &event.kind {
                outcome.message.iter().for_each(|message| self.send_block_quote(message));
            }
        }
    }

    pub fn handle_event(&mut self, event: &Event) {
        match &event.kind {
            EventKind::TurnStarted { turn: 1, op: Op::Prompt(prompt), .. } => {
                let title = truncate_to_line(&prompt.text, TITLE_CHARACTERS);
                self.client.send_update(SessionUpdate::SessionInfoUpdate(SessionInfoUpdate::new().title(title)));
            }
            EventKind::Routed { next_worker, reasoning, by_model: true } if next_worker != FINISH => {
                self.send_thought(format!("{next_worker}: {reasoning}\n\n"));
            }
            EventKind::Generating { .. } => self.send_agent_text(Reply::begin),
            EventKind::ThinkingDelta { text } => self.send_thought(text.clone()),
            EventKind::TextDelta { text } => {
                self.deferred_notices.get_or_insert_default();
                self.send_agent_text(|reply| reply.push(text));
            }
            EventKind::ReplyDiscarded { reason } => self.reply.discard(reason),
            EventKind::Usage { usage, window: Some(window) } => {
                let used_tokens = u64::from(usage.input_tokens) + u64::from(usage.output_tokens);
                self.client.send_update(SessionUpdate::UsageUpdate(UsageUpdate::new(used_tokens, (*window).into())));
            }
            EventKind::ToolStarted { .. } => {
                self.end_reply();
                self.reply.follows_text = false;
            }
            EventKind::Notice { level, text } => self.send_notice(*level, text),
            EventKind::WorkerFinished { .. } | EventKind::Finished { .. } => self.end_reply(),
            _ => {}
        }
        self.calls.handle_event(event);
    }

    pub fn send_notice(&mut self, level: Level, text: &str) {
        if self.client.supports_notices() {
            let severity = if level == Level::Warning { NoticeSeverity::Warning } else { NoticeSeverity::Info };
            return self.client.send_update(SessionUpdate::Notice(Notice::new(severity, text)));
        }
        match &mut self.deferred_notices {
            Some(deferred) => deferred.push(text.to_owned()),
            None => self.send_block_quote(text),
        }
    }

    /// Sends `text` as a block quote, to distinguish it from model output.
    pub fn send_block_quote(&mut self, text: &str) {
        self.send_agent_text(|reply| reply.append_notice(&format!("> {}", text.replace('\n', "\n> "))));
    }

    fn end_reply(&mut self) {
        self.send_agent_text(Reply::finish);
        self.deferred_notices.take().into_iter().flatten().for_each(|text| self.send_block_quote(&text));
    }

    fn send_agent_text(&mut self, text: impl FnOnce(&mut Reply) -> String) {
        let text = text(&mut self.reply);
        if !text.is_empty() {
            self.client.send_update(SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())));
        }
    }

    fn send_thought(&self, text: String) {
        self.client.send_update(SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into())));
    }

    fn send_user_content(&mut self, content: ContentBlock) {
        self.reply = Reply::default();
        self.client.send_update(SessionUpdate::UserMessageChunk(ContentChunk::new(content)));
    }
}
