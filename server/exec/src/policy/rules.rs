//! "Always allow" rules: which lines one covers, and which one to offer for a line.

use kairo_store::CommandRule;

use super::ShellCommandLine;
use super::line::get_program_name;

/// Programs whose arguments are themselves a program, or name files to destroy. Only an exact rule is offered.
const EXACT_RULE_PROGRAMS: &[&str] = &[
    "sh", "bash", "zsh", "dash", "fish", "pwsh", "python", "node", "deno", "bun", "ruby", "perl", "php", "lua", "awk",
    "gawk", "sed", "env", "xargs", "sudo", "doas", "su", "ssh", "eval", "exec", "source", ".", "command", "builtin",
    "time", "timeout", "nice", "nohup", "setsid", "watch", "npx", "uvx", "tar", "rsync", "curl", "wget", "rm", "mv",
    "cp", "dd", "tee", "ln", "chmod", "chown", "export", "alias", "trap", "printf", "cd",
];
/// Programs whose first argument is a subcommand.
const WITH_SUBCOMMANDS: &[&str] = &[
    "git",
    "cargo",
    "go",
    "npm",
    "pnpm",
    "yarn",
    "pip",
    "uv",
    "poetry",
    "docker",
    "podman",
    "kubectl",
    "gh",
    "make",
    "just",
    "dotnet",
    "mvn",
    "gradle",
    "gradlew",
    "bundle",
    "composer",
    "apt",
    "apt-get",
    "brew",
    "systemctl",
];
/// Options that turn a harmless program into one that runs another, or writes a file.
const ESCALATING_OPTIONS: &[(&str, &[&str])] = &[
    ("find", &["-exec", "-ok", "-delete", "-fprint", "-fls"]),
    ("fd", &["-x", "-X", "--exec"]),
    ("rg", &["--pre", "--hostname-bin"]),
    ("sort", &["-o", "--o", "--co"]),
    ("tree", &["-o"]),
    (
        "git",
        &[
            "--output",
            "--exec",
            "-x",
            "--upload-pack",
            "--receive-pack",
            "--ext-diff",
            "-O",
            "--open-files",
            "--config",
        ],
    ),
    ("cargo", &["--config"]),
    ("go", &["-exec", "--exec", "-toolexec", "--toolexec", "-vettool"]),
    ("npm", &["--script-shell", "--node-options"]),
    ("make", &["--eval", "-E"]),
];

impl ShellCommandLine {
    /// Whether `rules` allow every command in the line.
    pub fn is_covered_by(&self, rules: &[CommandRule]) -> bool {
        let is_allowed = |tokens: &Vec<String>| {
            let covers = |prefix: &Vec<String>| {
                !prefix.is_empty()
                    && tokens.strip_prefix(&prefix[..]).is_some_and(|rest| !has_escalating_option(&tokens[0], rest))
            };
            rules.iter().any(|rule| matches!(rule, CommandRule::Prefix(prefix) if covers(prefix)))
        };
        rules.contains(&self.to_exact_rule())
            || self.is_simple && !self.commands.is_empty() && self.commands.iter().all(is_allowed)
    }

    pub fn to_exact_rule(&self) -> CommandRule {
        CommandRule::Exact(self.text.trim().to_owned())
    }

    /// The narrowest rules that also cover the same commands on other files.
    pub fn suggest_rules(&self) -> Vec<CommandRule> {
        let prefixes: Option<Vec<_>> = self.commands.iter().map(|tokens| build_prefix_rule(tokens)).collect();
        let mut rules = prefixes.unwrap_or_default();
        rules.dedup();
        if self.is_covered_by(&rules) { rules } else { vec![self.to_exact_rule()] }
    }
}

fn build_prefix_rule(tokens: &[String]) -> Option<CommandRule> {
    let program = get_program_name(tokens.first()?);
    let family =
        Some(program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')).filter(|name| !name.is_empty());
    let length = match (family.unwrap_or(program), tokens.get(1).map(String::as_str)) {
        ("python", Some("-m")) if tokens.get(2).is_some_and(|module| module == "pytest" || module == "unittest") => 3,
        (family, _) if EXACT_RULE_PROGRAMS.contains(&family) => return None,
        ("npm" | "pnpm" | "yarn", Some("run")) => 3,
        (_, Some("run" | "exec" | "dlx" | "x" | "config" | "submodule" | "bisect")) => return None,
        (family, Some(next)) if WITH_SUBCOMMANDS.contains(&family) && !next.starts_with('-') => 2,
        (family, _) if WITH_SUBCOMMANDS.contains(&family) => return None,
        _ => 1,
    };
    Some(CommandRule::Prefix(tokens.get(..length)?.to_vec()))
}

fn has_escalating_option(program: &str, arguments: &[String]) -> bool {
    let program = get_program_name(program);
    let options = ESCALATING_OPTIONS.iter().filter(|(name, _)| *name == program).flat_map(|(_, options)| *options);
    let has = |option: &&str| {
        // Short options can be combined, as in `sort -uo`.
        let in_cluster = |token: &String| {
            option.len() == 2 && token.starts_with('-') && !token.starts_with("--") && token.contains(&option[1..])
        };
        arguments.iter().any(|token| token.starts_with(option) || in_cluster(token))
    };
    options.into_iter().any(has) || program == "git" && arguments.iter().any(|token| token == "-c")
}
