//! A server's prompts as slash commands, `/SERVER:PROMPT`, and its resources as mentions, `@SERVER:URI`.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use kairo_clients::mcp::Server;

use kairo_engine::pipeline::{Input, Shortcuts, SlashCommand};
use kairo_engine::{Turn, TurnError, list_mention_targets, split_command_arguments};
use kairo_protocol::{Ending, Level, split_first_word};
use kairo_text::truncate_middle;
use rmcp::model::{GetPromptRequestParams, Prompt};
use serde_json::{Map, Value};

use super::ServerPool;
use super::content::Content;

const MAX_RESOURCES: usize = 20;
const MAX_RESOURCE_BYTES: usize = 24_000;

impl ServerPool {
    pub(super) fn list_shortcuts(&self) -> Shortcuts {
        let mut shortcuts = Shortcuts::default();
        for server in &self.servers {
            let (id, offerings) = (&server.config.id, server.state().offerings);
            shortcuts.commands.extend(offerings.prompts.iter().map(|prompt| SlashCommand {
                name: format_command_name(id, prompt),
                description: prompt.description.clone().unwrap_or_default(),
                hint: Some(format_argument_hint(prompt)).filter(|hint| !hint.is_empty()),
            }));
            let resources = offerings.resources.iter();
            shortcuts
                .mentions
                .extend(resources.map(|resource| (format!("{id}:{}", resource.uri), resource.name.clone())));
        }
        shortcuts
    }

    /// Replaces a message that starts with a server's prompt by that prompt's text.
    pub(super) async fn expand_prompt(&self, turn: &Turn, input: &mut Input<'_>) -> Result<(), TurnError> {
        let (command, arguments) = split_first_word(&input.prompt.text);
        let Some(name) = command.strip_prefix('/') else { return Ok(()) };
        let Some(server) = self.servers.iter().find(|server| name.starts_with(&format_name_prefix(&server.config.id)))
        else {
            return Ok(());
        };
        let content = run_with_timeout(turn, server, fetch_prompt(server, name, arguments)).await?;
        let content = content.map_err(|error| TurnError::new(Ending::BadRequest, format!("{command}: {error}")))?;
        input.prompt.text = content.texts.join("\n\n");
        input.prompt.images.extend(content.images);
        Ok(())
    }

    pub(super) async fn attach_resources(&self, turn: &Turn, input: &mut Input<'_>) -> Result<(), TurnError> {
        let mut resources: Vec<_> =
            list_mention_targets(&input.prompt.text).iter().filter_map(|targets| self.find_resource(targets)).collect();
        resources.dedup_by(|first, second| Arc::ptr_eq(first.0, second.0) && first.1 == second.1);
        for (server, uri) in resources.into_iter().take(MAX_RESOURCES) {
            let read = async { server.connect().await?.read_resource(&uri).await };
            match run_with_timeout(turn, server, read).await? {
                Ok(parts) => {
                    let mut content = Content::default();
                    parts.iter().for_each(|part| content.add_resource(part));
                    let text = turn.project().load_masker().await.mask(&content.texts.join("\n")).into_owned();
                    input.context.push(truncate_middle(&text, MAX_RESOURCE_BYTES));
                    input.prompt.images.extend(content.images);
                }
                Err(error) => {
                    let message = format!("{}:{uri} could not be attached: {error}", server.config.id);
                    turn.notify(Level::Warning, &message);
                    input.context.push(message);
                }
            }
        }
        Ok(())
    }

    /// `targets` are the readings of one mention, longest first. The longer ones may include punctuation after it.
    fn find_resource(&self, targets: &[&str]) -> Option<(&Arc<Server>, String)> {
        self.servers.iter().find_map(|server| {
            let prefix = format!("{}:", server.config.id);
            let uris =
                || targets.iter().filter_map(|target| target.strip_prefix(&prefix)).filter(|uri| uri.contains(':'));
            let offerings = server.state().offerings;
            let listed = uris().find(|uri| offerings.resources.iter().any(|resource| resource.uri == *uri));
            let uri = listed.or_else(|| uris().find(|uri| !uri.ends_with(['.', ',', ';', ':', '!', '?', ')'])))?;
            Some((server, uri.to_owned()))
        })
    }
}

/// The inner error is masked, since a server may echo its credentials.
async fn run_with_timeout<T>(
    turn: &Turn,
    server: &Server,
    request: impl Future<Output = anyhow::Result<T>>,
) -> Result<Result<T, String>, TurnError> {
    let timeout = server.config.timeout;
    let result = turn.run_until_cancelled(tokio::time::timeout(timeout, request)).await?;
    let result = result.with_context(|| format!("it gave no answer in {timeout:?}")).flatten();
    let masker = turn.project().load_masker().await;
    Ok(result.map_err(|error| masker.mask(&format!("{error:#}")).into_owned()))
}

async fn fetch_prompt(server: &Arc<Server>, name: &str, arguments: &str) -> anyhow::Result<Content> {
    let (id, connection) = (&server.config.id, server.connect().await?);
    let prompts = connection.list_prompts().await?;
    let prompt = prompts.iter().find(|prompt| format_command_name(id, prompt) == name).with_context(|| {
        let names: Vec<_> = prompts.iter().map(|prompt| prompt.name.as_str()).collect();
        format!("the MCP server {id} has no such prompt; it has [{}]", names.join(", "))
    })?;
    let declared = prompt.arguments.as_deref().unwrap_or_default();
    let mut values = split_command_arguments(arguments);
    // The last argument takes the rest of the message.
    let rest = values.split_off(declared.len().saturating_sub(1).min(values.len())).join(" ");
    values.extend(Some(rest.clone()).filter(|rest| !rest.is_empty()));
    let has_required = declared.iter().skip(values.len()).all(|argument| argument.required != Some(true));
    ensure!(has_required, "an argument is missing; it takes {}", format_argument_hint(prompt));
    let values: Map<_, _> =
        declared.iter().map(|argument| argument.name.clone()).zip(values.into_iter().map(Value::from)).collect();
    let mut content = Content::default();
    for message in connection.get_prompt(GetPromptRequestParams::new(&prompt.name).with_arguments(values)).await? {
        content.add_block(&message.content);
    }
    content.texts.extend(Some(rest).filter(|rest| declared.is_empty() && !rest.is_empty()));
    Ok(content)
}

fn format_name_prefix(id: &str) -> String {
    format!("{}:", id.replace(char::is_whitespace, "-"))
}

fn format_command_name(id: &str, prompt: &Prompt) -> String {
    format_name_prefix(id) + &prompt.name.replace(char::is_whitespace, "-")
}

/// Such as `CITY [STATE]`.
fn format_argument_hint(prompt: &Prompt) -> String {
    let hints =
        prompt.arguments.iter().flatten().map(|argument| match (argument.name.to_uppercase(), argument.required) {
            (name, Some(true)) => name,
            (name, _) => format!("[{name}]"),
        });
    hints.collect::<Vec<_>>().join(" ")
}
