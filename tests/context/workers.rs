use super::*;

const DOCS: &str = "\u{feff}---\r\ndescription: Writes docs: guides and references\r\ntools: read_file, write_*\r\n---\r\nYou write manuals.\r\n";

fn route(worker: &str) -> Step {
    say(json!({"reasoning": "It fits.", "next_worker": worker}).to_string())
}

fn write(path: &str) -> Step {
    call("write_file", json!({"path": path, "content": "text"}))
}

#[test]
fn the_supervisor_routes_to_a_worker_from_a_file() {
    let project = Project::new(&[]).script([route("docs"), write("guide.md"), say("Written.")]);
    project.write(project.home.join("workers/docs.md"), DOCS);
    project.run(&["write a guide"]).assert_success();
    let requests = project.model.get_requests();
    assert!(requests[0].get_last_text().contains("- docs: Writes docs: guides and references"));
    assert_eq!(requests[1].messages()[0]["content"], "You write manuals.");
    assert_eq!(requests[1].get_tool_names(), ["read_file", "write_file"]);
    assert_eq!(project.read("guide.md").trim(), "text");
}

#[test]
fn a_project_worker_is_loaded_only_while_its_content_is_trusted() {
    let project = Project::new(&[(".kairo/workers/docs.md", DOCS)]).script([say("Done.")]);
    let task = ["--yes", "--worker", "docs", "write a guide"];
    assert!(project.run(&task).assert_exit_code(2).stderr.contains("kairo trust"));
    project.run(&["trust"]).assert_success();
    project.run(&task).assert_success();
    project.write(".kairo/workers/docs.md", DOCS.replace("write_*", "*"));
    assert!(project.run(&task).assert_exit_code(2).stderr.contains("kairo trust"));
}

#[test]
fn no_worker_bypasses_plan_mode_or_its_tool_restrictions() {
    let project = Project::new(&[]);
    project.write(project.home.join("workers/docs.md"), DOCS);
    project.write(project.home.join("workers/reviewer_agent.md"), "Review strictly.");
    let touch = call("run_terminal_command", json!({"command": "touch m"}));
    for (flags, step) in [
        (&["--plan", "--worker", "docs"][..], write("m")),
        (&["--worker", "docs"], touch),
        (&["--worker", "reviewer"], write("m")),
    ] {
        project.model.append_steps([step, say("Done.")]);
        project.run(&[flags, &["--yes", "make a file"]].concat()).assert_success();
        assert!(!project.resolve_path("m").exists(), "{flags:?}");
    }
}

#[test]
fn an_invalid_worker_file_is_reported_and_skipped() {
    let project = Project::new(&[]).script([say("Done.")]);
    let files = [
        ("a", "---\ndescription: d\nreadonly: true\n---\nText", "a.md: `readonly` is not one of"),
        ("b", "Text", "b.md: its front matter needs a `description`"),
        ("c", "---\ndescription: d\nmax_steps: 0\n---\nText", "c.md: `max_steps`"),
        ("d", "---\ndescription: d\nText", "d.md: its front matter has no closing"),
    ];
    for (name, text, _) in files {
        project.write(project.home.join(format!("workers/{name}.md")), text);
    }
    let stderr = project.run(&["a task"]).assert_success().stderr;
    assert!(files.iter().all(|(.., warning)| stderr.contains(warning)), "{stderr}");
}
