//! Connections from and to sandboxed commands. Every server is one that the test started on loopback.

use super::*;

fn start_greeting_server() -> u16 {
    start_http_server(|head| Some(format!("greetings for {}", head.lines().next()?).into_bytes()))
}

fn fetch(url: &str) -> String {
    format!("python3 -c \"import urllib.request as r; print(r.urlopen('{url}').read().decode())\"")
}

#[test]
fn a_port_of_the_users_is_asked_about_once_and_the_command_runs_once() {
    for user in [User::Current, User::Mapped, User::WithoutNamespaces] {
        let (project, port) = (Project::new(&[]), start_greeting_server());
        let line = format!("echo run >> count; {0}; {0}", fetch(&format!("http://localhost:{port}/")));
        let (questions, results) =
            user.run_answered_turn(&project, "allow_always", [shell(&line), shell(&line)], |_| ());
        let questions: Vec<_> = questions.iter().filter(|question| !question.contains("partial sandbox")).collect();
        assert!(
            questions.len() == 1 && questions[0].contains(&format!("localhost:{port}")),
            "{questions:?} {results:?}"
        );
        assert_eq!((results.concat().matches("greetings").count(), project.read("count").as_str()), (4, "run\nrun\n"));

        // The answer is remembered, and covers no other port.
        let other = fetch(&format!("http://127.0.0.1:{}/", start_greeting_server()));
        let turn = user.run_turn(&project, &["--yes"], [shell(&line), shell(&other)]);
        turn.assert_result_contains(0, "greetings").assert_result_contains(1, "did not let it connect to localhost:");
        assert!(!turn.results[1].contains("greetings"));
    }
}

#[test]
fn a_remote_host_goes_through_the_users_proxy_whether_or_not_the_program_knows_proxies() {
    let upstream = format!("http://127.0.0.1:{}", start_greeting_server());
    let project = Project::new(&[]).env("HTTP_PROXY", &upstream).env("HTTPS_PROXY", &upstream);
    let project = project.config("[sandbox]\nallowed_hosts = ['*.allowed.test']");
    let direct = |host: &str| format!("exec 3<>/dev/tcp/{host}/5432 && printf 'hello\\r\\n\\r\\n' >&3 && cat <&3");
    let steps = [
        fetch("http://a.allowed.test/x"),
        direct("db.allowed.test"),
        fetch("http://other.test/"),
        direct("other.test"),
    ];
    let turn = User::Current.run_turn(&project, &["--yes"], steps.map(|line| shell(&line)));
    turn.assert_result_contains(0, "greetings for GET http://a.allowed.test/x")
        .assert_result_contains(1, "greetings for CONNECT db.allowed.test:5432")
        .assert_result_contains(2, "did not let it connect to other.test")
        .assert_result_contains(3, "did not let it connect to other.test");
    assert_eq!(turn.questions.len(), 1);
}

#[test]
fn a_jobs_server_is_reachable_from_outside_until_it_stops() {
    for user in [User::Current, User::Mapped, User::WithoutNamespaces] {
        let project = Project::new(&[("index.html", "the page")]);
        let serve = call(
            "run_terminal_command",
            json!({"command": "python3 -m http.server 0 --bind 127.0.0.1 > log", "background": true}),
        );
        let wait = shell("until grep -q port log; do sleep 0.05; done");
        let mut url = String::new();
        user.run_answered_turn(&project, "allow_once", [serve, wait], |results| {
            url = results
                .join(" ")
                .split_whitespace()
                .find(|word| word.starts_with("http://localhost:"))
                .expect("an address")
                .to_owned();
            let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
            assert_eq!(agent.get(&url).call().unwrap().body_mut().read_to_string().unwrap(), "the page");
        });
        wait_until("the port is closed", || std::net::TcpStream::connect(&url["http://".len()..]).err());
    }
}

#[test]
fn an_ordinary_failure_is_not_blamed_on_the_sandbox() {
    let project = Project::new(&[(".env", "KEY=fake-marker-123\n")]);
    let lines = ["python3 -c 'import missing'", "echo test_unauthorized: connection refused; false"];
    let turn = User::Current.run_turn(&project, &[], lines.map(shell));
    assert!(turn.questions.is_empty() && !turn.results.concat().contains("sandbox"), "{:?}", turn.results);
}
