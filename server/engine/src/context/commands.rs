//! Slash commands: `/name arguments` expands to the text of a Markdown file or a skill.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use kairo_protocol::{Ending, Level};
use kairo_text::front_matter::Document;
use kairo_workspace::run_blocking;

use super::files::Owner;
use super::{files, skills};
use crate::pipeline::{Extension, Input, SlashCommand};
use crate::worker::WORKER_COMMANDS;
use crate::{Project, Turn, TurnError, Worker};

const PROJECT_COMMAND_DIRECTORIES: [&str; 2] = [".kairo/commands", ".claude/commands"];
const MAX_DEPTH: usize = 3;
const DESCRIPTION_BYTES: usize = 80;

struct Template {
    command: SlashCommand,
    /// `Err` holds the reason that the file is invalid.
    text: Result<String, String>,
}

impl Project {
    /// Lists `/explore`, `/review`, `/remember`, user-defined commands and skills, and then those of `added`.
    pub(crate) async fn list_commands_with(&self, added: Vec<SlashCommand>) -> Vec<SlashCommand> {
        let built_in = WORKER_COMMANDS.into_iter().filter_map(|(name, worker, _)| {
            let description = Worker::find(self.workers(), worker).ok()?.description.clone();
            Some(SlashCommand { name: name.to_owned(), description, hint: None })
        });
        let remember = SlashCommand {
            name: "remember".to_owned(),
            description: "Add a fact to this project's memory".to_owned(),
            hint: Some("FACT".to_owned()),
        };
        let mut commands: Vec<_> = built_in.chain([remember]).collect();
        for command in self.load_templates().await.into_iter().map(|template| template.command).chain(added) {
            if commands.iter().all(|existing| existing.name != command.name) {
                commands.push(command);
            }
        }
        commands
    }

    /// User templates come first, so that a project cannot override them.
    async fn load_templates(&self) -> Vec<Template> {
        let project = self.clone();
        run_blocking(move || {
            let user_directory = project.user_directory().map(|directory| (Owner::User, directory.join("commands")));
            let project_directories =
                PROJECT_COMMAND_DIRECTORIES.map(|name| (Owner::Project, project.workspace().root().join(name)));
            let mut templates = Vec::new();
            for (owner, directory) in user_directory.into_iter().chain(project_directories) {
                let entries = find_markdown_files(&directory, MAX_DEPTH).into_iter();
                templates.extend(entries.filter_map(|(name, path)| read_template(&project, owner, name, &path)));
            }
            templates.extend(skills::load_skills(&project, &mut Vec::new()).into_iter().map(|skill| Template {
                text: Ok(format!("Follow the skill {}:\n{}", skill.path, skill.document.body)),
                command: SlashCommand {
                    name: skill.name,
                    description: skill.description,
                    hint: skill.document.get_text("argument_hint"),
                },
            }));
            templates
        })
        .await
    }
}

/// Returns each file's command name and path. The name for `git/sync.md` is `git:sync`.
fn find_markdown_files(directory: &Path, depth: usize) -> Vec<(String, PathBuf)> {
    let mut entries = Vec::new();
    for path in files::list_entries(directory) {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().replace(' ', "-");
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
            entries.push((name, path));
        } else if depth > 1 && !path.is_symlink() {
            let children = find_markdown_files(&path, depth - 1).into_iter();
            entries.extend(children.map(|(inner, path)| (format!("{name}:{inner}"), path)));
        }
    }
    entries
}

fn read_template(project: &Project, owner: Owner, name: String, path: &Path) -> Option<Template> {
    let document =
        files::read_instruction_file(project, owner, path).transpose()?.and_then(|text| match Document::parse(&text) {
            Ok(document) if document.body.is_empty() => {
                Err(files::format_skip_warning(project, path, "it has no text"))
            }
            parsed => parsed.map_err(|error| files::format_skip_warning(project, path, &error.to_string())),
        });
    let description = document.as_ref().map_or_else(String::clone, |document| {
        let first = document.body.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
        document.get_text("description").unwrap_or_else(|| first[..first.floor_char_boundary(DESCRIPTION_BYTES)].into())
    });
    let hint = document.as_ref().ok().and_then(|document| document.get_text("argument_hint"));
    Some(Template { command: SlashCommand { name, description, hint }, text: document.map(|document| document.body) })
}

pub(super) struct Commands;

#[async_trait]
impl Extension for Commands {
    async fn enrich_input(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        let Some(command_line) = input.prompt.text.trim().strip_prefix('/') else { return Ok(()) };
        let (name, arguments) = command_line.split_once(char::is_whitespace).unwrap_or((command_line, ""));
        let templates = turn.project().load_templates().await;
        if let Some(template) = templates.iter().find(|template| template.command.name == name) {
            let text = template.text.as_ref().map_err(|error| TurnError::new(Ending::BadRequest, error))?;
            input.prompt.text = expand_template(text, arguments.trim());
        } else if let Some(similar) =
            templates.iter().find(|template| strsim::damerau_levenshtein(&template.command.name, name) == 1)
        {
            // The message is still sent as text, since a task may start with a path or a route.
            turn.notify(Level::Warning, format!("There is no /{name}; did you mean /{}?", similar.command.name));
        }
        Ok(())
    }
}

/// Splits at whitespace, except inside double quotes.
pub fn split_command_arguments(arguments: &str) -> Vec<String> {
    // A backslash is part of a Windows path, and `#` starts no comment.
    shlex::split(&arguments.replace('\\', r"\\"))
        .filter(|_| arguments.contains('"') && !arguments.contains('#'))
        .unwrap_or_else(|| arguments.split_whitespace().map(str::to_owned).collect())
}

/// Substitutes `$ARGUMENTS` and `$1` to `$9`, and appends the arguments that `template` does not reference.
fn expand_template(template: &str, arguments: &str) -> String {
    let tokens = split_command_arguments(arguments);
    let mut segments = template.split('$');
    let mut text = segments.next().unwrap_or_default().to_owned();
    let mut used_count = 0;
    for segment in segments {
        let digit_count = segment.bytes().take_while(u8::is_ascii_digit).count();
        let number = segment[..digit_count].parse().ok().filter(|number| (1..=tokens.len().min(9)).contains(number));
        if let Some(rest) = segment.strip_prefix("ARGUMENTS") {
            text.extend([arguments, rest]);
            used_count = tokens.len();
        } else if let Some(number) = number {
            text.extend([&tokens[number - 1], &segment[digit_count..]]);
            used_count = used_count.max(number);
        } else {
            text.extend(["$", segment]);
        }
    }
    match used_count {
        _ if used_count == tokens.len() => text,
        0 => format!("{text}\n\n{arguments}"),
        _ => format!("{text}\n\n{}", tokens[used_count..].join(" ")),
    }
}

#[cfg(test)]
mod tests {
    use super::expand_template;

    #[test]
    fn arguments_are_substituted_once_and_unused_ones_are_appended() {
        assert_eq!(expand_template("Fix $ARGUMENTS.", "it's $1"), "Fix it's $1.");
        assert_eq!(expand_template("$2 then $1, for $10 or $3", r#""a b" c\d"#), r"c\d then a b, for $10 or $3");
        assert_eq!(expand_template("Fix $1.", "#12 and be quick"), "Fix #12.\n\nand be quick");
        assert_eq!(expand_template("Review.", "two\nlines"), "Review.\n\ntwo\nlines");
    }
}
