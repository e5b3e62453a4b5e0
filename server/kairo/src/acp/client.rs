//! The connection to the editor for one session.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use agent_client_protocol::v1::schema::{ClientCapabilities, SessionId, SessionNotification, SessionUpdate};

use super::Connection;

pub struct Client {
    pub connection: Connection,
    pub capabilities: ClientCapabilities,
    /// The project directory as the editor sent it, which may contain symlinks.
    pub cwd: PathBuf,
    /// The canonical form of `cwd`, which the engine uses.
    pub root: PathBuf,
    /// Set later, since the engine generates the session id and is built with this client.
    pub session_id: OnceLock<SessionId>,
}

impl Client {
    pub fn session_id(&self) -> SessionId {
        self.session_id.get().expect("the session id is set before it is used").clone()
    }

    pub fn send_update(&self, update: SessionUpdate) {
        // Fails only if the editor has disconnected, in which case the server is about to stop.
        let _ = self.connection.send_notification(SessionNotification::new(self.session_id(), update));
    }

    /// Converts a canonical or project-relative `path` to a path under `cwd`.
    pub fn to_client_path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.cwd.join(path.strip_prefix(&self.root).unwrap_or(path))
    }

    pub fn supports_notices(&self) -> bool {
        self.capabilities.session.as_ref().is_some_and(|session| session.notices.is_some())
    }
}
