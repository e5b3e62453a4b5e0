//! Rewrites a selection: immediately for a command, or as a proposal that a plugin previews.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context as _, ensure};
use kairo_engine::assist::{self, DocumentRange, Rewrite};
use kairo_protocol::sidecar::{
    ChangedFile, Proposal, ProposeCodeParams, ResolveProposalParams, RewriteKind, RewriteParams, SelectionArguments,
    TextRange,
};
use kairo_text::change::build_file_diff;
use parking_lot::Mutex;

use super::Session;
use super::documents::{Document, Mark};
use super::editor::replace_marked_text;

/// Beyond this count, the oldest unresolved proposal is dropped.
const MAX_PROPOSALS: usize = 32;

#[derive(Default)]
pub struct Proposals {
    pending: Mutex<BTreeMap<u32, (Mark, String)>>,
    last_id: AtomicU32,
}

/// A selection and a snapshot of its document at the time of the request.
pub struct SelectionSnapshot {
    mark: Mark,
    path: PathBuf,
    language: String,
    text: String,
    range: Range<usize>,
}

impl SelectionSnapshot {
    pub fn capture(
        session: &Session,
        SelectionArguments { uri, range, .. }: &SelectionArguments,
    ) -> anyhow::Result<Self> {
        let line = TextRange::from_lines(range.start.line, range.start.line);
        let range = if range.start == range.end { line } else { *range };
        session.documents.with_document(uri, |document| {
            let range = session.documents.encoding().to_byte_range(&document.text, range);
            Self::new(document, range)
        })
    }

    fn new(document: &mut Document, range: Range<usize>) -> Self {
        let (path, language) = (document.path.clone(), document.language.clone());
        Self { mark: Mark::new(document, range.clone()), path, language, text: document.text.to_string(), range }
    }

    pub fn as_passage(&self) -> DocumentRange<'_> {
        DocumentRange { path: &self.path, language: &self.language, text: &self.text, range: self.range.clone() }
    }

    async fn generate_replacement(&self, session: &Session, rewrite: Rewrite) -> anyhow::Result<String> {
        let engine = session.folders.find_for_uri(Some(&self.mark.uri)).get_engine()?;
        let replacement = assist::rewrite_range(&engine, &rewrite, self.as_passage()).await?;
        ensure!(replacement != self.mark.text, "the model left the code as it was");
        Ok(replacement)
    }
}

fn to_rewrite(RewriteParams { kind, selection }: RewriteParams) -> Rewrite {
    match kind {
        RewriteKind::Refactor => Rewrite::Refactor(selection.instruction),
        RewriteKind::Fix => Rewrite::Fix { problems: selection.instruction.unwrap_or_default() },
        RewriteKind::Document => Rewrite::Document,
    }
}

pub fn start_rewrite(session: &Arc<Session>, params: RewriteParams) -> anyhow::Result<()> {
    let selected = SelectionSnapshot::capture(session, &params.selection)?;
    let (session, job) = (session.clone(), session.jobs.start_job(&session.peer, "rewriting the selection"));
    tokio::spawn(async move {
        let work = async {
            let replacement = tokio::select! {
                rewritten = selected.generate_replacement(&session, to_rewrite(params)) => rewritten?,
                () = job.wait_for_cancellation() => return Ok(()),
            };
            session.buffers.replace_mark(&selected.mark, &replacement).await
        };
        let result = work.await;
        job.end_progress().await;
        if let Err(error) = result {
            session.peer.show_error(error).await;
        }
    });
    Ok(())
}

pub async fn propose_rewrite(session: Arc<Session>, params: RewriteParams) -> anyhow::Result<Proposal> {
    let selected = SelectionSnapshot::capture(&session, &params.selection)?;
    create_proposal(&session, selected, to_rewrite(params)).await
}

pub async fn propose_code(session: Arc<Session>, params: ProposeCodeParams) -> anyhow::Result<Proposal> {
    let selected = session.documents.with_document(&params.uri, |document| {
        let region = assist::find_target_range(&document.text.to_string(), &params.code);
        SelectionSnapshot::new(document, region)
    })?;
    create_proposal(&session, selected, Rewrite::MergeCode { code: params.code }).await
}

async fn create_proposal(session: &Session, selected: SelectionSnapshot, rewrite: Rewrite) -> anyhow::Result<Proposal> {
    let replacement = selected.generate_replacement(session, rewrite).await?;
    let SelectionSnapshot { mark, path, .. } = selected;
    let (before, after) = session.documents.with_document(&mark.uri, |document| {
        replace_marked_text(document, &mark, &replacement).map(|after| (document.text.to_string(), after))
    })??;
    let name = session.folders.find_for_uri(Some(&mark.uri)).get_engine()?.workspace().to_relative_path(&path);
    let diff = build_file_diff(&name, Some(&before), Some(&after));
    let file = ChangedFile { uri: mark.uri.clone(), diff, before, after };

    let id = session.proposals.last_id.fetch_add(1, Ordering::Relaxed) + 1;
    let mut pending = session.proposals.pending.lock();
    pending.insert(id, (mark, replacement));
    if pending.len() > MAX_PROPOSALS {
        pending.pop_first();
    }
    Ok(Proposal { id, file })
}

pub async fn resolve_proposal(session: Arc<Session>, params: ResolveProposalParams) -> anyhow::Result<()> {
    let proposal = session.proposals.pending.lock().remove(&params.id);
    if !params.accept {
        return Ok(());
    }
    let (mark, replacement) = proposal.context("that proposal no longer exists; request it again")?;
    session.buffers.replace_mark(&mark, &replacement).await
}
