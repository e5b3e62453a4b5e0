//! Preserves the order of tool calls. The library runs each call on a separate task, so a read that was sent right
//! after an edit could run first.

use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio_util::sync::{CancellationToken, DropGuard};

/// A call's position in the queue. Dropping it lets the next call begin.
#[derive(Clone, Default)]
pub(super) struct QueueTicket {
    predecessor: Option<CancellationToken>,
    _release_guard: Option<Arc<DropGuard>>,
}

impl QueueTicket {
    pub(super) async fn wait_for_predecessor(&self) {
        if let Some(predecessor) = &self.predecessor {
            predecessor.cancelled().await;
        }
    }
}

/// Inserts a [`QueueTicket`] into the extensions of each tool call.
pub(super) struct OrderedTransport<T> {
    pub transport: T,
    pub last_token: Option<CancellationToken>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for OrderedTransport<T> {
    type Error = T::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut message = self.transport.receive().await?;
        if let JsonRpcMessage::Request(request) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut request.request
        {
            let token = CancellationToken::new();
            let predecessor = self.last_token.replace(token.clone());
            call.extensions.insert(QueueTicket { predecessor, _release_guard: Some(Arc::new(token.drop_guard())) });
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
