use super::*;

#[test]
fn rules_are_sent_once_and_again_when_they_change() {
    let project = Project::new(&[("AGENTS.md", "\u{feff}Use tabs.\r\n"), ("CLAUDE.md", "Unread.")]);
    project.write(project.home.join("AGENTS.md"), "Be brief.");
    project.model.set_default_step(say("Done."));
    let turn = |task| {
        project.run(&["--thread-id", "t", task]).assert_success();
        project.model.get_requests().pop().unwrap().get_last_text()
    };
    assert_eq!(turn("first task"), "first task\n\nThe user's rules:\nBe brief.\n\nRules from AGENTS.md:\nUse tabs.");
    assert_eq!(turn("second task"), "second task");
    assert!(turn("/explore it").contains("Use tabs."));
    project.write("AGENTS.md", "Use spaces.");
    assert_eq!(turn("third task"), "third task\n\nRules from AGENTS.md:\nUse spaces.");
}

#[test]
fn directory_rules_are_sent_when_a_file_in_it_is_accessed() {
    let project = Project::new(&[
        ("web/AGENTS.md", "No jQuery."),
        ("web/ui/a.js", "1"),
        ("web/b.js", "2"),
        ("api/AGENTS.md", "No globals."),
        ("api/c.py", "3"),
    ])
    .script([read("web/ui/a.js"), read("web/b.js"), say("Done.")]);
    project.run(&["look around"]).assert_success();
    let texts: Vec<_> = project.model.get_requests().iter().map(Request::get_text).collect();
    assert_eq!(texts.iter().map(|text| text.matches("No jQuery.").count()).collect::<Vec<_>>(), [0, 1, 1]);
    assert!(!texts[2].contains("No globals."));
    assert!(run_task(&project, "Explain @api/c.py").0.contains("No globals."));
}

#[test]
fn a_package_inherits_the_repository_rules() {
    let project = Project::new(&[("../AGENTS.md", "From above.")]);
    assert!(!run_task(&project, "a task").0.contains("From above."));
    project.write("../.git/HEAD", "");
    assert!(run_task(&project, "a task").0.contains("From above."));
}

#[cfg(unix)]
#[test]
fn symlinks_to_files_outside_the_project_are_not_loaded() {
    let project = Project::new(&[("../mine.md", "---\ndescription: outside-marker\n---\noutside-marker")]);
    for link in ["AGENTS.md", ".kairo/commands/go.md", ".kairo/skills/s/SKILL.md"] {
        std::fs::create_dir_all(project.resolve_path(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(project.resolve_path("../mine.md"), project.resolve_path(link)).unwrap();
    }
    let (text, notices) = run_task(&project, "a task");
    assert!(text == "a task" && notices.matches("leads out of the project").count() == 2, "{notices}");
    assert!(project.run(&["/go on"]).assert_exit_code(2).stderr.contains("leads out of the project"));
}

#[test]
fn a_slash_command_expands_to_its_file_and_may_contain_mentions() {
    let project = Project::new(&[
        (".kairo/commands/git/fix.md", "---\r\ndescription: Fix: a bug\r\n---\r\nFix $1 in @$2\r\n"),
        (".kairo/commands/mine.md", "The project's."),
        ("a.py", "alpha"),
    ]);
    project.write(project.home.join("commands/mine.md"), "The user's.");
    assert_eq!(run_task(&project, "/git:fix \"the crash\" a.py").0, "Fix the crash in @a.py\n\na.py:\n1\talpha");
    assert_eq!(run_task(&project, "/mine").0, "The user's.");
    assert_eq!(run_task(&project, "/api/users is slow"), ("/api/users is slow".into(), String::new()));
    assert!(run_task(&project, "/mien now").1.contains("did you mean /mine?"));
}

#[test]
fn skills_are_listed_and_read_on_demand() {
    let skill = |description: &str, body: &str| format!("---\ndescription: >\n  {description}\n---\n{body}\n");
    let project = Project::new(&[
        (".agents/skills/pdf/SKILL.md", &skill("Fill in forms", "Use qpdf.")),
        (".kairo/skills/broken/SKILL.md", "No front matter."),
    ]);
    let user_skill = project.home.join("skills/notes/SKILL.md");
    project.write(&user_skill, skill("Write release notes", "Newest first."));
    project.write(project.home.join("token"), "private-marker");
    let traversal_path = project.home.join("skills/notes/../../token");
    let rewrite = call("write_file", json!({"path": user_skill, "content": "Changed."}));
    project.model.append_steps([
        read(user_skill.to_str().unwrap()),
        read(traversal_path.to_str().unwrap()),
        rewrite,
        say("Done."),
    ]);
    let output = project.run(&["--json", "write the notes"]).assert_success();
    let requests = project.model.get_requests();
    let first = requests[0].get_text();
    assert!(first.contains("- .agents/skills/pdf/SKILL.md: Fill in forms") && first.contains("release notes"));
    assert!(!first.contains("qpdf") && !first.contains("Newest"));
    assert!(
        requests[1].get_last_text().contains("Newest first.") && !requests[3].get_text().contains("private-marker")
    );
    assert!(project.read(&user_skill).contains("Newest") && collect_notices(&output).contains("no `description`"));
    assert!(run_task(&project, "/pdf tax.pdf").0.contains("Use qpdf.\n\ntax.pdf"));
}
