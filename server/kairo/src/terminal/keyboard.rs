//! Reads single keys while a turn runs.

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal;

pub enum Key {
    Character(char),
    Paste(String),
    Enter,
    Backspace,
    ClearLine,
    /// Ctrl-C or Escape.
    Stop,
}

/// The terminal is in raw mode until this is dropped.
pub struct Keyboard(());

impl Keyboard {
    pub fn enter_raw_mode() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        if super::screen::is_live() {
            let _ = crossterm::execute!(io::stderr(), event::EnableBracketedPaste);
        }
        Ok(Self(()))
    }

    /// Returns the keys pressed since the last call, without blocking.
    pub fn poll_keys(&self) -> io::Result<Vec<Key>> {
        let mut keys = Vec::new();
        while event::poll(Duration::ZERO)? {
            keys.extend(parse_key_event(event::read()?));
        }
        Ok(keys)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Disables bracketed paste and raw mode.
pub fn restore_terminal() {
    if super::screen::is_live() {
        let _ = crossterm::execute!(io::stderr(), event::DisableBracketedPaste);
    }
    let _ = terminal::disable_raw_mode();
}

fn parse_key_event(event: Event) -> Option<Key> {
    let key = match event {
        Event::Paste(text) => return Some(Key::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))),
        Event::Key(key) if key.kind != KeyEventKind::Release => key,
        _ => return None,
    };
    match (key.code, key.modifiers == KeyModifiers::CONTROL) {
        (KeyCode::Char('c'), true) | (KeyCode::Esc, _) => Some(Key::Stop),
        (KeyCode::Char('u'), true) => Some(Key::ClearLine),
        (KeyCode::Char('j'), true) => Some(Key::Character('\n')),
        (KeyCode::Enter, _) if !key.modifiers.is_empty() => Some(Key::Character('\n')),
        (KeyCode::Enter, _) => Some(Key::Enter),
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => Some(Key::Backspace),
        (KeyCode::Char(character), false) => Some(Key::Character(character)),
        _ => None,
    }
}
