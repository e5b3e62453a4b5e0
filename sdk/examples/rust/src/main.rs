//! Kairo's engine inside another program, with that program's own provider, extension and worker.
//!
//! `cargo run -p kairo-embedded -- DIRECTORY` lists a directory through the agent.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use kairo_engine::pipeline::{Call, Extension, Next};
use kairo_engine::tools::ToolOutput;
use kairo_engine::{Engine, Turn, TurnError, Worker};
use kairo_models::model::{Capabilities, Chunk, ChunkStream, Model, ModelCatalog, ModelError, Request, StopReason};
use kairo_protocol::message::{Role, ToolCall};
use kairo_protocol::{Ending, EventKind, Op, Prompt};
use kairo_store::StateDirectory;

/// Stands where a client of your own inference service would: it asks for a listing, and then repeats it.
struct Parrot;

impl Model for Parrot {
    fn name(&self) -> &str {
        "parrot"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { tools: true, ..Capabilities::default() }
    }

    fn stream(&self, request: Request) -> ChunkStream {
        let chunk = match request.messages.last().filter(|last| last.role == Role::Tool) {
            Some(result) => Chunk::Text(result.text.clone()),
            None => Chunk::ToolCall(ToolCall {
                name: "list_directory".into(),
                arguments: "{}".into(),
                ..ToolCall::default()
            }),
        };
        Box::pin(futures::stream::iter([Ok(chunk), Ok(Chunk::Done(StopReason::Finished))]))
    }
}

#[async_trait]
impl ModelCatalog for Parrot {
    async fn resolve_model(&self, _name: Option<&str>) -> Result<Arc<dyn Model>, ModelError> {
        Ok(Arc::new(Parrot))
    }

    async fn list_models(&self) -> Result<Vec<String>, ModelError> {
        Ok(vec![self.name().to_owned()])
    }
}

/// Tells the model how long each result is.
struct LineCount;

#[async_trait]
impl Extension for LineCount {
    async fn execute_tool(&self, _turn: &Arc<Turn>, call: Call, next: Next<'_>) -> Result<ToolOutput, TurnError> {
        let mut output = next.run(call).await?;
        output.text += &format!("({} lines)", output.text.lines().count());
        Ok(output)
    }
}

async fn list_directory(directory: &Path) -> anyhow::Result<String> {
    let state = tempfile::tempdir()?;
    let surveyor = Worker {
        name: "surveyor".into(),
        description: "Says what a directory holds".into(),
        instructions: "List the directory, and report what is in it.".into(),
        tools: Some(vec!["list_directory".into()]),
        read_only: true,
        ..Worker::default()
    };
    let engine = Engine::builder(directory, StateDirectory::new(state.path()), Arc::new(Parrot))
        .extension(Arc::new(LineCount))
        .worker(surveyor)
        .build()?;

    let task = Prompt { worker: Some("surveyor".into()), unattended: true, ..Prompt::new("What is here?") };
    let mut events = engine.new_thread().start(Op::Prompt(task))?;
    let mut answer = String::new();
    while let Some(event) = events.next().await {
        match &event.kind {
            EventKind::TextDelta { text } => answer += text,
            EventKind::Finished { outcome } if outcome.ending != Ending::Done => {
                anyhow::bail!("{}", outcome.message.as_deref().unwrap_or_default())
            }
            _ => {}
        }
    }
    engine.shut_down().await;
    Ok(answer)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let directory = std::env::args_os().nth(1).unwrap_or(".".into());
    println!("{}", list_directory(directory.as_ref()).await?);
    Ok(())
}

#[cfg(test)]
#[tokio::test]
async fn the_provider_the_extension_and_the_worker_all_take_part() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["a.txt", "b.txt"] {
        std::fs::write(directory.path().join(name), "").unwrap();
    }
    assert_eq!(list_directory(directory.path()).await.unwrap(), "a.txt\nb.txt\n(2 lines)");
}
