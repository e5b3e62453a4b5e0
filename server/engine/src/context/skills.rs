//! Skills: directories with a SKILL.md. The prompt lists their descriptions, and the model reads one on demand.

use std::path::Path;

use kairo_text::front_matter::Document;

use super::files;
use super::files::Owner;
use crate::{Project, prompts};

const PROJECT_SKILL_DIRECTORIES: [&str; 3] = [".kairo/skills", ".agents/skills", ".claude/skills"];
const FILE_NAME: &str = "SKILL.md";
/// The limit in the common SKILL.md format.
const MAX_DESCRIPTION_BYTES: usize = 1_024;
/// The byte budget for all descriptions together.
const LIST_BYTES: usize = 6_000;
const MIN_DESCRIPTION_BYTES: usize = 80;

pub(super) struct Skill {
    pub name: String,
    /// In the form that `read_file` accepts.
    pub path: String,
    pub description: String,
    pub document: Document,
}

/// User skills come first, and the first skill with a given name takes precedence.
pub(super) fn load_skills(project: &Project, warnings: &mut Vec<String>) -> Vec<Skill> {
    let user_directories = project
        .list_user_skill_roots()
        .into_iter()
        .flat_map(|root| files::list_entries(&root))
        .map(|directory| (Owner::User, directory));
    let project_directories =
        PROJECT_SKILL_DIRECTORIES.iter().flat_map(|name| files::list_entries(&project.workspace().root().join(name)));
    let mut skills: Vec<Skill> = Vec::new();
    for (owner, directory) in user_directories.chain(project_directories.map(|directory| (Owner::Project, directory))) {
        match read_skill(project, owner, &directory) {
            Ok(skill) => skills.extend(skill.filter(|new| skills.iter().all(|old| old.name != new.name))),
            Err(warning) => warnings.push(warning),
        }
    }
    skills
}

fn read_skill(project: &Project, owner: Owner, directory: &Path) -> Result<Option<Skill>, String> {
    let path = directory.join(FILE_NAME);
    let Some(text) = files::read_instruction_file(project, owner, &path)? else { return Ok(None) };
    let document =
        Document::parse(&text).map_err(|error| files::format_skip_warning(project, &path, &error.to_string()))?;
    let description = (document.get_text("description"))
        .ok_or_else(|| files::format_skip_warning(project, &path, "its front matter has no `description`"))?;
    let name =
        document.get_text("name").unwrap_or_else(|| directory.file_name().unwrap_or_default().display().to_string());
    Ok(Some(Skill {
        name: name.replace(' ', "-"),
        path: project.workspace().to_relative_path(&path),
        description,
        document,
    }))
}

/// Formats the skill list for the prompt. Returns `None` if the model may invoke none of `skills`.
pub(super) fn format_skill_list(mut skills: Vec<Skill>) -> Option<String> {
    skills.retain(|skill| skill.document.get_text("disable_model_invocation").as_deref() != Some("true"));
    let bytes_per_skill = LIST_BYTES.checked_div(skills.len())?.clamp(MIN_DESCRIPTION_BYTES, MAX_DESCRIPTION_BYTES);
    let line = |Skill { path, description, .. }: &Skill| {
        format!("- {path}: {}", &description[..description.floor_char_boundary(bytes_per_skill)])
    };
    let lines: Vec<_> = skills.iter().map(line).collect();
    Some(prompts::render_template(include_str!("prompts/skills.md").trim_end(), &[("skills", &lines.join("\n"))]))
}
