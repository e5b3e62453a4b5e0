//! Completes chat input and generates commit messages.

use std::sync::Arc;

use kairo_engine::assist;
use kairo_protocol::OP_COMMANDS;
use kairo_protocol::sidecar::*;

use crate::lsp::Session;

pub async fn complete_input(
    session: Arc<Session>,
    params: CompleteInputParams,
) -> anyhow::Result<CompleteInputResponse> {
    let mut response =
        session.folders.find_for_uri(params.folder.as_deref()).get_engine()?.complete_input(&params.text).await;
    let matching = OP_COMMANDS
        .iter()
        .filter(|(name, _)| response.replaces.starts_with('/') && name.starts_with(&response.replaces));
    let candidates = matching.map(|(name, detail)| InputCandidate {
        kind: InputCandidateKind::Command,
        label: name.to_string(),
        detail: detail.to_string(),
        insert: format!("{name} "),
    });
    response.candidates.splice(..0, candidates);
    Ok(response)
}

pub async fn generate_commit_message(
    session: Arc<Session>,
    params: FolderParams,
) -> anyhow::Result<CommitMessageResponse> {
    let engine = session.folders.find_for_uri(params.folder.as_deref()).get_engine()?;
    Ok(CommitMessageResponse { message: assist::generate_commit_message(&engine).await? })
}
