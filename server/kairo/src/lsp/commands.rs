//! `workspace/executeCommand`. Validates and starts a command, and responds before the command completes.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, bail};
use kairo_engine::assist::{self, EditorTask};
use kairo_protocol::sidecar::{
    DismissParams, RewriteKind, RewriteParams, SelectionArguments, TextRange, ThreadParams, command, method,
};
use kairo_protocol::{Answer, Op, Prompt};
use serde_json::Value;

use super::rewrite::SelectionSnapshot;
use super::{Session, rewrite, standard_client, watchers};

pub enum Command {
    Rewrite(RewriteParams),
    Task(EditorTask, SelectionArguments),
    Prompt(String),
    Chat(standard_client::ThreadSelector),
    /// With the URI of the chat, if a code action sent it.
    Send(Option<String>),
    /// With the question's id, if a code action sent it.
    Answer(Answer, Option<String>),
    FixFinding(DismissParams),
    DismissFinding(DismissParams),
    Cancel,
    Undo,
}

pub fn parse(session: &Session, name: &str, arguments: Vec<Value>) -> anyhow::Result<Command> {
    let selection = || {
        parse_selection(session, &arguments).with_context(|| {
            format!("{name} takes {{uri, range, instruction}}, or \"FILE\" \"FIRST-LAST\" \"INSTRUCTION\"")
        })
    };
    let rewrite = |kind| Ok(Command::Rewrite(RewriteParams { kind, selection: selection()? }));
    let parse_instructed_task = |task: fn(String) -> EditorTask| {
        let selection = selection()?;
        let instruction = selection.instruction.clone().context("say what Kairo should do")?;
        Ok(Command::Task(task(instruction), selection))
    };
    let string_argument = arguments.first().and_then(Value::as_str).map(str::to_owned);
    let finding = || serde_json::from_value(arguments.first().cloned().unwrap_or_default());
    match name {
        command::REFACTOR => rewrite(RewriteKind::Refactor),
        command::FIX => rewrite(RewriteKind::Fix),
        command::DOCUMENT => rewrite(RewriteKind::Document),
        command::EXPLAIN => Ok(Command::Task(EditorTask::Explain, selection()?)),
        command::WRITE_TESTS => Ok(Command::Task(EditorTask::WriteTests, selection()?)),
        command::FOLLOW_COMMENT => parse_instructed_task(EditorTask::FollowComment),
        command::TASK => match &arguments[..] {
            [] => bail!("say what Kairo should do, in double quotes"),
            [Value::String(text)] => Ok(Command::Prompt(text.clone())),
            _ => parse_instructed_task(EditorTask::Custom),
        },
        command::CHAT => Ok(Command::Chat(standard_client::ThreadSelector::Current)),
        command::NEW_CHAT => Ok(Command::Chat(standard_client::ThreadSelector::New)),
        command::LAST_CHAT => Ok(Command::Chat(standard_client::ThreadSelector::LastStored)),
        command::SEND => Ok(Command::Send(string_argument)),
        command::YES => Ok(Command::Answer(Answer::Yes, string_argument)),
        command::ALWAYS => Ok(Command::Answer(Answer::Always, string_argument)),
        command::NO => Ok(Command::Answer(Answer::No, string_argument)),
        command::FIX_FINDING => Ok(Command::FixFinding(finding()?)),
        command::DISMISS_FINDING => Ok(Command::DismissFinding(finding()?)),
        command::CANCEL => Ok(Command::Cancel),
        command::UNDO => Ok(Command::Undo),
        _ => bail!("there is no command {name}"),
    }
}

/// Parses one JSON object, or `FILE FIRST-LAST [INSTRUCTION]`, which Helix can expand on its command line.
fn parse_selection(session: &Session, arguments: &[Value]) -> anyhow::Result<SelectionArguments> {
    match arguments {
        [object] => Ok(serde_json::from_value(object.clone())?),
        [Value::String(file), lines, instruction @ ..] if instruction.len() <= 1 => {
            let lines = lines.as_str().map_or_else(|| lines.to_string(), str::to_owned);
            let (first, last) = lines.split_once('-').unwrap_or((&lines, &lines));
            let line = |number: &str| number.parse::<u32>().ok()?.checked_sub(1);
            let (first, last) = line(first).zip(line(last)).context("lines count from 1")?;
            Ok(SelectionArguments {
                uri: find_open_file_uri(session, file)?,
                range: TextRange::from_lines(first.min(last), first.max(last)),
                instruction: instruction.first().cloned().map(serde_json::from_value).transpose()?,
            })
        }
        _ => bail!("it got {} arguments", arguments.len()),
    }
}

/// `name` is relative to the editor's working directory, which the server does not know.
fn find_open_file_uri(session: &Session, name: &str) -> anyhow::Result<String> {
    let is_named = |part: &Component| matches!(part, Component::Normal(name) if *name != "~");
    let suffix: PathBuf = Path::new(name).components().filter(is_named).collect();
    let mut uris = session
        .documents
        .filter_map(|document| super::uri::to_path(&document.uri).ends_with(&suffix).then(|| document.uri.clone()));
    // All URIs have the same suffix, so the shortest is the closest to the working directory.
    uris.sort_by_key(String::len);
    match &uris[..] {
        [] => bail!("{name} is not open in the editor"),
        [first, second, ..] if !Path::new(second).starts_with(first.trim_end_matches(name)) => {
            bail!("several open files are called {name}")
        }
        [nearest, ..] => Ok(nearest.clone()),
    }
}

pub fn start_command(session: &Arc<Session>, command: Command) -> anyhow::Result<()> {
    match command {
        Command::Rewrite(params) => rewrite::start_rewrite(session, params),
        Command::Task(task, selection) => {
            let selected = SelectionSnapshot::capture(session, &selection)?;
            let folder = session.folders.find_for_uri(Some(&selection.uri));
            let prompt = assist::build_task_prompt(&*folder.get_engine()?, &task, selected.as_passage());
            submit_prompt(session, Some(&selection.uri), prompt, matches!(task, EditorTask::Explain))
        }
        Command::Prompt(text) => {
            submit_prompt(session, session.documents.active_uri().as_deref(), Prompt::new(text), false)
        }
        Command::Chat(which) => standard_client::open_chat(session, which),
        Command::Send(uri) => standard_client::submit_draft(session, uri),
        Command::Answer(answer, id) => session.conversations.answer_question(answer, id.as_deref()),
        Command::FixFinding(finding) => {
            submit_prompt(session, finding.folder.as_deref(), watchers::build_fix_prompt(session, &finding)?, false)
        }
        Command::DismissFinding(finding) => {
            let session = session.clone();
            tokio::spawn(async move {
                if let Err(error) = watchers::dismiss_finding(session.clone(), finding).await {
                    session.peer.show_error(error).await;
                }
            });
            Ok(())
        }
        Command::Cancel => {
            anyhow::ensure!(session.jobs.has_running(), "nothing is running");
            session.jobs.cancel_all();
            Ok(())
        }
        Command::Undo => standard_client::undo_last_turn(session),
    }
}

fn submit_prompt(session: &Arc<Session>, uri: Option<&str>, prompt: Prompt, show_chat: bool) -> anyhow::Result<()> {
    if !session.peer.features().has_plugin {
        return standard_client::submit_prompt(session, uri, prompt, show_chat);
    }
    let (folder, peer) = (session.folders.find_for_uri(uri), session.peer.clone());
    let thread = folder.get_engine()?.new_thread().id().to_owned();
    folder.submit_op(&thread, Op::Prompt(prompt))?;
    let params = ThreadParams { folder: Some(folder.uri.clone()), thread };
    tokio::spawn(async move { peer.send_notification::<method::ShowThread>(params).await });
    Ok(())
}
