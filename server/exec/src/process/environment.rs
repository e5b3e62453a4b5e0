//! The environment of a non-interactive command.

use std::process::Command;

/// Disables pagers, editors, prompts, colour, watch mode and output buffering.
const NON_INTERACTIVE_VARIABLES: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("AWS_PAGER", ""),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_MERGE_AUTOEDIT", "no"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PIP_NO_INPUT", "1"),
    // Each of these would be a connection that the user is asked about.
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_update_notifier", "false"),
    // A cached module is stale after an edit of the same size within the same second.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONUNBUFFERED", "1"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
];

/// Kairo's credentials, which no command needs.
const CREDENTIAL_VARIABLES: &[&str] = &[
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GROQ_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_AI_STUDIO_KEY",
    "OPENROUTER_API_KEY",
    "OLLAMA_API_KEY",
    "KAIRO_TOKEN",
    "KAIRO_EXTENSIONS",
    "GITHUB_WEBHOOK_SECRET",
    "NGROK_AUTHTOKEN",
];

pub fn prepare_environment(command: &mut Command) {
    command.envs(NON_INTERACTIVE_VARIABLES.iter().copied());
    remove_credential_variables(command);
}

pub(super) fn remove_credential_variables(command: &mut Command) {
    for name in CREDENTIAL_VARIABLES {
        command.env_remove(name);
    }
}
