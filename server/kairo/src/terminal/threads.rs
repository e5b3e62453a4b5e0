//! Finds a thread by an id that the user typed, and lists threads as a table.

use kairo_engine::{Engine, Thread};
use kairo_protocol::ThreadSummary;

use super::text::{format_count, sanitize_text, truncate_to_line};
use crate::exit::UsageError;

/// Returns the thread whose id equals `id`, or the only one that has `id` as a prefix.
pub fn find_thread(engine: &Engine, id: &str) -> anyhow::Result<Thread> {
    let threads = engine.list_threads()?;
    let ids: Vec<_> = threads.iter().map(|thread| &*thread.id).filter(|candidate| candidate.starts_with(id)).collect();
    match ids.as_slice() {
        [] => Err(build_not_found_error(id)),
        [only] => Ok(engine.get_thread(only)?),
        _ if ids.contains(&id) => Ok(engine.get_thread(id)?),
        _ => Err(UsageError::new(format!("{} threads start with {id}; give more of the id", ids.len()))),
    }
}

pub fn build_not_found_error(id: &str) -> anyhow::Error {
    UsageError::new(format!("this project has no thread {id}; `kairo threads` lists them"))
}

pub fn format_thread_table(threads: &[ThreadSummary]) -> Vec<String> {
    let id_width = threads.iter().map(|thread| thread.id.chars().count()).max().unwrap_or(0);
    let zone = jiff::tz::TimeZone::system();
    let row = |thread: &ThreadSummary| {
        let updated = jiff::Timestamp::from_millisecond(thread.updated).unwrap_or_default().to_zoned(zone.clone());
        let (id, turns) = (sanitize_text(&thread.id), format_count(thread.turns as usize, "turn"));
        format!("{id:id_width$}  {}  {turns:>9}  {}", updated.strftime("%F %R"), truncate_to_line(&thread.title, 80))
    };
    threads.iter().map(row).collect()
}
