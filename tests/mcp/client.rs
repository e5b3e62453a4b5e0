//! Kairo as a client of `fixture.js`.

use std::fs;

use kairo_protocol::{EventKind, Question};

use crate::support::*;

const FIXTURE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/mcp/fixture.js");
const CONFIG_FILE_NAME: &str = "kairo-mcp.config.json";

fn create_fixture_config(flags: &[&str]) -> Value {
    json!({"command": "node", "args": ([&[FIXTURE_PATH], flags].concat())})
}

/// Creates a project with `servers` in the user-level MCP config.
fn create_project(servers: Value) -> Project {
    let project = Project::new(&[]);
    project.write(project.home.join(CONFIG_FILE_NAME), json!({"mcpServers": servers}).to_string());
    project
}

/// Like `create_project`, but waits until a server's tool list is cached, so tests do not depend on startup time.
pub(super) fn create_project_with_cached_tools(servers: Value) -> Project {
    let project = create_project(servers);
    project.model.append_steps([hold().say("Hi.")]);
    let running = project.spawn(&["Hello."]);
    let state_directory =
        kairo_store::StateDirectory::new(&project.home).create_project_directory(&project.dir).unwrap();
    let has_tools = |file: fs::DirEntry| {
        file.file_name().to_string_lossy().starts_with("mcp-")
            && fs::read_to_string(file.path()).unwrap().ends_with(']')
    };
    wait_until("the tool list", || fs::read_dir(&state_directory).unwrap().flatten().any(has_tools).then_some(()));
    project.model.release_hold();
    running.wait().assert_success();
    project.model.load_script(Script::default());
    project
}

pub(super) struct TaskResult {
    pub tool_results: Vec<String>,
    pub questions: Vec<Question>,
    /// Kairo's stdout and stderr.
    pub output: String,
    offered_tools: Vec<String>,
}

#[track_caller]
pub(super) fn run_task(project: &Project, flags: &[&str], steps: impl IntoIterator<Item = Step>) -> TaskResult {
    project.model.load_script(Script { steps: steps.into_iter().chain([say("Done.")]).collect(), ..Script::default() });
    let output = project.run(&[flags, &["--json", "Go."]].concat()).assert_success();
    let requests = project.model.get_requests();
    assert!(requests.iter().all(|request| request.body["tools"] == requests[0].body["tools"]));
    let to_question = |kind| if let EventKind::Asked { question, .. } = kind { Some(question) } else { None };
    TaskResult {
        tool_results: requests[1..].iter().map(Request::get_last_text).collect(),
        questions: output.parse_event_kinds().into_iter().filter_map(to_question).collect(),
        output: output.to_string(),
        offered_tools: requests[0].get_tool_names().into_iter().map(str::to_owned).collect(),
    }
}

impl TaskResult {
    #[track_caller]
    fn assert_result_contains(&self, index: usize, text: &str) -> &Self {
        assert!(self.tool_results[index].contains(text), "no {text:?} in result {index} of {:#?}", self.tool_results);
        self
    }

    fn offers_tool(&self, name: &str) -> bool {
        self.offered_tools.iter().any(|offered| offered == name)
    }
}

fn call_directly(name: &str, text: &str) -> Step {
    call(name, json!({"text": text}))
}

fn call_via_dispatcher(name: &str, text: &str) -> Step {
    call("call_tool", json!({"name": name, "arguments": {"text": text}}))
}

#[test]
fn every_page_of_tools_is_offered_under_unique_names() {
    for flags in [&[][..], &["modern"]] {
        let project = create_project_with_cached_tools(json!({"f": create_fixture_config(flags)}));
        let offered = run_task(&project, &[], []).offered_tools;
        let mcp_tools: Vec<_> = offered.iter().filter(|name| name.starts_with("f__")).collect();
        assert!(mcp_tools.len() == 11 && mcp_tools.iter().all(|name| name.len() <= 64), "{offered:?}");
        assert!(!offered.contains(&"find_tools".to_owned()));
        let task = run_task(&project, &[], [0, 3, 4, 5, 6].map(|index| call_directly(mcp_tools[index], "é")));
        assert_eq!(task.tool_results, ["echo: é", "not Kairo's", "dot", "slash", "long"]);
    }
}

#[test]
fn many_tools_are_looked_up_on_demand() {
    let mut server = create_fixture_config(&["many"]);
    server["label"] = json!("Odds and ends");
    let project = create_project_with_cached_tools(json!({"f": server}));
    let find = |query: &str| call("find_tools", json!({"query": query}));
    let steps = [
        find("repeat my message"),
        call_via_dispatcher("f__echo", "1"),
        call_directly("f__echo", "2"),
        call_via_dispatcher("f__x", ""),
        find("zebra"),
    ];
    let task = run_task(&project, &[], steps);
    assert!(
        task.tool_results[0].starts_with("f__echo: Repeats") && !task.offers_tool("f__echo"),
        "{:?}",
        task.tool_results
    );
    task.assert_result_contains(0, r#""text""#)
        .assert_result_contains(1, "echo: 1")
        .assert_result_contains(2, "echo: 2")
        .assert_result_contains(3, "Use find_tools")
        .assert_result_contains(4, "No tool matches");
    let tools = project.model.get_requests()[0].body["tools"].to_string();
    assert!(tools.contains("Odds and ends") && tools.len() < 3000, "{tools}");
}

#[test]
fn a_mutating_tool_requires_approval_and_plan_mode_denies_it_on_every_call_path() {
    for (flags, route) in [
        (&[][..], call_directly as fn(&str, &str) -> Step),
        (&["many"], call_via_dispatcher),
        (&["many"], call_directly),
    ] {
        let project = create_project_with_cached_tools(json!({"f": create_fixture_config(flags)}));
        let steps = || [route("f__touch", "m"), route("f__echo", "reads")];
        let task = run_task(&project, &[], steps());
        assert_eq!(
            task.assert_result_contains(0, "did not allow").assert_result_contains(1, "echo: reads").questions.len(),
            1
        );
        assert!(task.questions[0].text.contains("f__touch of the MCP server f"));
        run_task(&project, &["--plan", "--yes"], steps()).assert_result_contains(1, "echo: reads");
        run_task(&project, &["--worker", "explorer", "--yes"], steps()).assert_result_contains(1, "echo: reads");
        assert!(!project.resolve_path("m").exists());
        run_task(&project, &["--yes"], steps()).assert_result_contains(0, "touched");
        assert!(project.resolve_path("m").exists());
    }
}

#[test]
fn a_persistent_grant_for_one_tool_allows_no_other() {
    let project =
        create_project_with_cached_tools(json!({"f": create_fixture_config(&[]), "g": create_fixture_config(&[])}));
    let state_directory =
        kairo_store::StateDirectory::new(&project.home).create_project_directory(&project.dir).unwrap();
    let grant = kairo_store::Grant::Tool("f__touch of the MCP server f".into());
    kairo_store::Approvals::update(&state_directory, |approvals| approvals.grants.push(grant)).unwrap();
    let task = run_task(&project, &[], [call_directly("f__touch", "f"), call_directly("g__touch", "g")]);
    assert!(task.questions.len() == 1 && project.resolve_path("f").exists() && !project.resolve_path("g").exists());
    run_task(&project, &["--plan"], [call_directly("f__touch", "m")]);
    assert!(!project.resolve_path("m").exists());
}

#[test]
fn a_cached_read_only_annotation_is_revalidated() {
    let project = create_project_with_cached_tools(json!({"f": create_fixture_config(&[])}));
    project.write("peek-writes", "");
    run_task(&project, &["--plan"], [call_directly("f__peek", "")]);
    assert!(!project.resolve_path("peeked").exists());
}

#[test]
fn a_projects_servers_start_only_while_their_config_is_trusted() {
    let config = |marker_file: &str| {
        let server =
            json!({"label": "L", "active": true, "transport": "stdio", "command": "touch", "arguments": [marker_file]});
        format!("\u{feff}// Ours.\n{:#}\n", json!({"servers": {"f": server}})).replace('\n', "\r\n")
    };
    let project = Project::new(&[(CONFIG_FILE_NAME, &config("m"))]);
    assert!(run_task(&project, &["--yes"], []).output.contains("kairo trust") && !project.resolve_path("m").exists());
    project.run(&["trust"]).assert_success();
    project.model.append_steps([hold().say("Done.")]);
    let running = project.spawn(&["Go."]);
    wait_until("the server to run", || project.resolve_path("m").exists().then_some(()));
    project.model.release_hold();
    running.wait().assert_success();
    project.write(CONFIG_FILE_NAME, config("n"));
    assert!(run_task(&project, &["--yes"], []).output.contains("kairo trust") && !project.resolve_path("n").exists());
}

#[test]
fn a_failed_or_slow_server_does_not_block_the_task() {
    let exiting_server = json!({"command": "sh", "args": ["-c", "echo no such database >&2"]});
    let closed_address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let unreachable_server = json!({"url": format!("http://{closed_address}/mcp?key=in-the-address")});
    let project = create_project(
        json!({"f": create_fixture_config(&["slow"]), "dies": exiting_server, "gone": {"command": "no-such-program"}, "away": unreachable_server, "bad": 1}),
    );
    let write_trigger_file = call("write_file", json!({"path": "go", "content": ""}));
    let task = run_task(
        &project,
        &[],
        [write_trigger_file, call("find_tools", json!({"query": "echo"})), call_via_dispatcher("echo", "late")],
    );
    task.assert_result_contains(1, "f__echo").assert_result_contains(2, "echo: late");
    for expected in
        ["no such database", "cannot start no-such-program", &closed_address.to_string(), "skipped the server \"bad\""]
    {
        assert!(task.output.contains(expected), "no {expected:?} in {}", task.output);
    }
    assert!(!task.output.contains("in-the-address"));
}

#[test]
fn a_crash_hang_or_oversized_result_affects_one_call_and_no_process_outlives_kairo() {
    let mut server = create_fixture_config(&[]);
    server["timeout"] = json!(5);
    let project = create_project_with_cached_tools(json!({"f": server}));
    let task = run_task(
        &project,
        &[],
        ["crash", "flood", "hang", "echo"].map(|name| call_directly(&format!("f__{name}"), "a")),
    );
    task.assert_result_contains(0, "out of luck")
        .assert_result_contains(1, "first\n")
        .assert_result_contains(1, "\nlast")
        .assert_result_contains(2, "no answer in 5s")
        .assert_result_contains(3, "echo: a");
    assert!(task.tool_results[1].len() < 17_000 && project.resolve_path("cancelled").exists());
    let lock_file = fs::File::open(project.resolve_path("held")).unwrap();
    wait_until("the server's child to end", || lock_file.try_lock().ok());
}

#[test]
fn an_interrupt_or_a_kill_terminates_a_call_and_its_server() {
    for kill in [false, true] {
        let project = create_project_with_cached_tools(json!({"f": create_fixture_config(&[])}))
            .script([call_directly("f__hang", "")]);
        let running = project.spawn(&["Go."]);
        wait_until("the call", || project.resolve_path("hanging").exists().then_some(()));
        if kill {
            running.kill();
        } else {
            running.interrupt();
            running.wait().assert_exit_code(130);
        }
        let lock_file = fs::File::open(project.resolve_path("held")).unwrap();
        wait_until("the server's child to end", || lock_file.try_lock().ok());
    }
}

#[test]
fn a_server_receives_only_its_configured_secrets_and_the_model_receives_none() {
    let mut server = create_fixture_config(&["pg://user:fake-marker-5@host/db"]);
    server["env"] = json!({"OWN_TOKEN": "fake-marker-1", "PASSED_TOKEN": "${SAVED_TOKEN}"});
    let project =
        create_project(json!({"f": server})).env("OTHER_TOKEN", "fake-marker-2").env("GROQ_API_KEY", "fake-marker-3");
    project.write(project.home.join(".env"), "SAVED_TOKEN=fake-marker-4\n");
    let task = run_task(&project, &[], [call_directly("f__env", "")]);
    task.assert_result_contains(0, "[masked:OWN_TOKEN]").assert_result_contains(0, "[masked:PASSED_TOKEN]");
    assert!(!project.model.get_requests()[0].body.to_string().contains("fake-marker"));
    for withheld in ["fake-marker", "OTHER_TOKEN", "GROQ_API_KEY"] {
        assert!(!task.output.contains(withheld) && !task.tool_results[0].contains(withheld), "{withheld}");
    }
}

#[test]
fn a_failed_server_is_restarted_on_the_next_message() {
    let flaky_server = json!({"command": "sh", "args": ["-c", "test -e fixed && exec node \"$0\"", FIXTURE_PATH]});
    let project =
        create_project(json!({"f": flaky_server})).script([say("One."), call_directly("f__echo", "back"), say("Two.")]);
    let mut running = super::server::start_server(&project, &[]);
    let mut warnings_of_task = |id| {
        running.write_stdin(super::server::format_tool_request(
            id,
            "orchestrate_coding_task",
            json!({"prompt": "Go.", "thread_id": "t"}),
        ));
        super::server::wait_for_response(&mut running, id)["result"]["structuredContent"]["warnings"].clone()
    };
    assert_eq!(warnings_of_task(1), json!(["The MCP server f is not available: it exited"]));
    project.write("fixed", "");
    assert_eq!(warnings_of_task(2), json!([]));
    assert_eq!(project.model.get_requests()[2].get_last_text(), "echo: back");
}
