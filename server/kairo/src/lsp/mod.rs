//! `kairo lsp`: Kairo as a language server. `standard_client` exposes every feature through standard LSP requests,
//! and `sidecar` adds the `kairo/*` methods for editor plugins.
//!
//! Invariant: `initialize`, document changes and code actions never wait for settings, the store or a model.

mod actions;
mod code_action;
mod commands;
mod completion;
mod diagnostics;
mod documents;
mod editor;
mod folders;
mod jobs;
mod markdown;
mod peer;
mod rewrite;
mod server;
mod sidecar;
mod standard_client;
mod text;
mod transport;
mod uri;
mod watchers;

use std::path::Path;
use std::sync::Arc;

use kairo_config::Overrides;
use tokio_util::sync::CancellationToken;
use tower_lsp_server::Client;

use self::documents::Documents;
use self::editor::Buffers;
use self::folders::WorkspaceFolders;
use self::peer::Peer;
use crate::exit::Exit;
use crate::signals::Signals;

/// Serves on stdio. `directory` is the project root if the editor sends no workspace folder.
pub async fn run(directory: &Path, overrides: Overrides) -> anyhow::Result<Exit> {
    let (service, socket) = server::build_service(|client| Session::new(client, directory, overrides));
    let (mut signals, editor_exited) = (Signals::listen()?, service.inner().0.editor_exited.clone());
    let is_clean_exit = transport::serve(service, socket, editor_exited.run_until_cancelled(signals.next())).await;
    Ok(if is_clean_exit { Exit::Done } else { Exit::NotDone })
}

/// The server state for one connected editor.
struct Session {
    peer: Arc<Peer>,
    documents: Arc<Documents>,
    buffers: Arc<Buffers>,
    folders: WorkspaceFolders,
    jobs: jobs::Jobs,
    proposals: rewrite::Proposals,
    completions: completion::Completions,
    subscriptions: sidecar::Subscriptions,
    conversations: standard_client::Conversations,
    watchers: watchers::Watchers,
    editor_exited: CancellationToken,
}

impl Session {
    fn new(client: Client, directory: &Path, overrides: Overrides) -> Self {
        let (peer, documents) = (Arc::new(Peer::new(client)), Arc::new(Documents::default()));
        let buffers = Arc::new(Buffers::new(peer.clone(), documents.clone()));
        Self {
            folders: WorkspaceFolders::new(directory, overrides, peer.clone(), buffers.clone()),
            peer,
            documents,
            buffers,
            jobs: Default::default(),
            proposals: Default::default(),
            completions: Default::default(),
            subscriptions: Default::default(),
            conversations: Default::default(),
            watchers: Default::default(),
            editor_exited: CancellationToken::new(),
        }
    }

    async fn shut_down(&self) {
        self.jobs.cancel_all();
        self.watchers.stop_all();
        self.conversations.close_all();
        self.folders.shut_down().await;
    }
}
