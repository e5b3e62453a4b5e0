//! The messages that an editor's commands send to a thread.

use kairo_protocol::{Mode, Prompt, Selection};

use super::{DocumentRange, prompt, wrap_in_fence};
use crate::Project;
use crate::prompts::render_template;

pub enum EditorTask {
    Explain,
    WriteTests,
    /// The text after `kairo:` in a comment.
    FollowComment(String),
    /// A custom instruction about the selected range.
    Custom(String),
}

pub fn build_task_prompt(project: &Project, task: &EditorTask, target: DocumentRange) -> Prompt {
    let DocumentRange { path, language, text, range } = target;
    let code = &text[range.clone()];
    let start_line = text[..range.start].matches('\n').count() as u32 + 1;
    let end_line = start_line + code.trim_end().matches('\n').count() as u32;
    let name = project.workspace().to_relative_path(path);
    let location = match start_line == end_line {
        true => format!("line {start_line} of {name}"),
        false => format!("lines {start_line}-{end_line} of {name}"),
    };
    let mut prompt = Prompt::new(match task {
        EditorTask::Explain => render_template(prompt!("explain"), &[("place", &location)]),
        EditorTask::WriteTests => render_template(prompt!("write_tests"), &[("place", &location)]),
        EditorTask::FollowComment(instruction) => {
            render_template(prompt!("follow_comment"), &[("place", &location), ("instruction", instruction)])
        }
        EditorTask::Custom(text) => text.clone(),
    });
    if matches!(task, EditorTask::Explain) {
        prompt.mode = Mode::Plan;
    }
    if path.is_absolute() {
        prompt.selections.push(Selection { path: name, start_line, end_line });
    } else {
        prompt.text = format!("{}\n\n{}", prompt.text, wrap_in_fence(language, code));
    }
    prompt
}
