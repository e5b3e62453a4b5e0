//! Detects the user's presence from idle time, and sends desktop notifications.

use std::path::Path;
use std::time::{Duration, Instant};

use kairo_protocol::watch::{Presence, PresenceLevel};
use kairo_store::{ActivityGuard, ActivityLock, StateDirectory, truncate_with_ellipsis};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::Watcher;

const AWAY_THRESHOLD: Duration = Duration::from_secs(60);
const LONG_AWAY_THRESHOLD: Duration = Duration::from_secs(300);
const DEMO_AWAY_THRESHOLD: Duration = Duration::from_secs(10);
/// An unavailable display or message bus may never respond.
const DESKTOP_TIMEOUT: Duration = Duration::from_secs(3);

/// Activity in any editor that runs Kairo, in any project. It is valid only while such an editor is open.
pub(crate) struct EditorActivity {
    record: ActivityLock,
    last_activity: Mutex<Option<(Instant, Option<ActivityGuard>)>>,
}

impl EditorActivity {
    pub fn new(state: &StateDirectory) -> Self {
        Self { record: ActivityLock::new(state.path().join("editor-activity")), last_activity: Mutex::default() }
    }

    pub fn record_activity(&self) {
        let mut last_activity = self.last_activity.lock();
        let (last, in_use) = last_activity.get_or_insert_with(|| (Instant::now(), self.record.begin().ok()));
        if last.elapsed() > Duration::from_secs(1) {
            *last = Instant::now();
            in_use.iter().for_each(ActivityGuard::touch);
        }
    }

    fn get_idle_time(&self) -> Option<Duration> {
        self.record.get_idle_duration().filter(|_| self.record.is_in_use())
    }
}

impl Watcher {
    pub(crate) async fn get_presence(&self) -> Presence {
        let system = timeout(DESKTOP_TIMEOUT, get_system_idle_time()).await.ok().flatten();
        let idle = system.into_iter().chain(self.shared.editor.get_idle_time()).min();
        Presence { level: classify_idle_time(idle, self.setup().demo), idle_seconds: idle.map(|idle| idle.as_secs()) }
    }
}

fn classify_idle_time(idle: Option<Duration>, demo: bool) -> PresenceLevel {
    match idle {
        Some(idle) if idle > LONG_AWAY_THRESHOLD || demo && idle >= DEMO_AWAY_THRESHOLD => PresenceLevel::High,
        Some(idle) if idle >= AWAY_THRESHOLD => PresenceLevel::Medium,
        _ => PresenceLevel::Low,
    }
}

async fn get_system_idle_time() -> Option<Duration> {
    #[cfg(target_os = "linux")]
    if std::env::var_os("XDG_SESSION_TYPE").is_some_and(|kind| kind == "wayland") {
        // Queried directly, because the library's support would add a second copy of zbus.
        const MONITOR: &str = "org.gnome.Mutter.IdleMonitor";
        let bus = zbus::Connection::session().await.ok()?;
        let path = "/org/gnome/Mutter/IdleMonitor/Core";
        let reply = bus.call_method(Some(MONITOR), path, Some(MONITOR), "GetIdletime", &()).await.ok()?;
        return reply.body().deserialize().ok().map(Duration::from_millis);
    }
    spawn_blocking(|| system_idle_time::get_idle_time().ok()).await.ok()?
}

/// Sends one desktop notification for `lines`. Without a desktop, the front ends still show them.
pub(crate) async fn send_notification(project: &Path, lines: &[String]) {
    let title = format!("Kairo: {}", project.file_name().unwrap_or_default().to_string_lossy());
    let mut body = truncate_with_ellipsis(&lines.join("\n"), 500);
    if cfg!(all(unix, not(target_os = "macos"))) {
        // On these platforms the body is parsed as markup.
        body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
    let show = move || notify_rust::Notification::new().appname("Kairo").summary(&title).body(&body).show().map(drop);
    if let Ok(Ok(Err(error))) = timeout(DESKTOP_TIMEOUT, spawn_blocking(show)).await {
        tracing::debug!("no desktop notification: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::PresenceLevel::{High, Low, Medium};
    use super::*;

    #[test]
    fn levels_follow_idle_time() {
        let levels = |demo, idle: [u64; 4]| idle.map(|idle| classify_idle_time(Some(Duration::from_secs(idle)), demo));
        assert_eq!(levels(false, [59, 60, 300, 301]), [Low, Medium, Medium, High]);
        assert_eq!(levels(true, [0, 9, 10, 100]), [Low, Low, High, High]);
        assert_eq!(classify_idle_time(None, false), Low);
    }
}
