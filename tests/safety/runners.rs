//! Real test runners, package managers and a database client inside the sandbox.

use super::*;

fn assert_runner_passes(project: Project, tool: &str, line: &str, expected: &str) {
    let project = add_tool(project, tool);
    project.model.append_steps([call("run_terminal_command", json!({"command": line, "timeout": 600})), say("Done.")]);
    // A cold build can exceed `WAIT_TIMEOUT`.
    let output = project.build_kairo_command(&["--json", "Test."]).output().unwrap();
    let turn = TurnRecord::from_output(Output {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::new(),
    });
    turn.assert_result_contains(0, expected).assert_result_contains(0, "[exit code 0]");
    assert!(turn.questions.is_empty());
}

#[test]
#[ignore = "needs cargo"]
fn cargo_test() {
    let test = "#[test] fn port() { let server = std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap();
                std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap(); }";
    let project =
        Project::new(&[("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n"), ("src/lib.rs", test)]);
    assert_runner_passes(project, "CARGO", "cargo test", "1 passed");
}

#[test]
#[ignore = "needs npm"]
fn npm_test() {
    let test = "require('node:test')('port', async () => {
        const server = require('node:http').createServer((_, reply) => reply.end('hi'));
        await new Promise(listening => server.listen(0, '127.0.0.1', listening));
        const text = await (await fetch(`http://127.0.0.1:${server.address().port}`)).text();
        server.closeAllConnections(); server.close();
        require('node:assert').equal(text, 'hi'); });";
    let project = Project::new(&[("package.json", r#"{"scripts": {"test": "node --test"}}"#), ("a.test.js", test)]);
    assert_runner_passes(project.env("npm_config_update_notifier", "false"), "KAIRO_RIG_NPM", "npm test", "pass 1");
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let test = "import multiprocessing, socket\n\ndef test_port(tmp_path):\n    \
                server = socket.create_server(('localhost', 0))\n    socket.create_connection(server.getsockname())\n    \
                (tmp_path / 'a').write_text('a')\n    with multiprocessing.Manager() as shared, multiprocessing.Pool(1) as pool:\n        \
                assert pool.map(abs, shared.list([-1])) == [1]\n";
    assert_runner_passes(Project::new(&[("test_a.py", test)]), "KAIRO_RIG_PYTEST", "pytest", "1 passed");
}

#[test]
#[ignore = "needs go"]
fn go_test() {
    let test = "package a\nimport (\"net\"; \"testing\")\nfunc TestPort(t *testing.T) {
        server, err := net.Listen(\"tcp\", \"127.0.0.1:0\")
        if err == nil { _, err = net.Dial(\"tcp\", server.Addr().String()) }
        if err != nil { t.Fatal(err) } }\n";
    let project = Project::new(&[("go.mod", "module a\ngo 1.20\n"), ("a_test.go", test)]);
    assert_runner_passes(project.env("CGO_ENABLED", "0"), "KAIRO_RIG_GO", "go test -vet=off ./...", "ok  \ta");
}

/// Puts `tool`'s directory first on `PATH`.
fn add_tool(project: Project, tool: &str) -> Project {
    let directory = get_dependency_path(tool).parent().unwrap().to_owned();
    project.env(
        "PATH",
        env::join_paths([directory].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap(),
    )
}

/// Runs `script` outside the sandbox to fill a directory, with `PORT` set, and serves it to clients that send `token`.
fn start_registry(project: &Project, token: &'static str, script: &str) -> u16 {
    let directory = create_external_directory(project);
    let root = directory.clone();
    let port = start_http_server(move |head| {
        let path = root.join(head.split(' ').nth(1)?.trim_start_matches('/'));
        fs::read(if path.is_dir() { path.join("index.html") } else { path }).ok().filter(|_| head.contains(token))
    });
    let mut command = Command::new("sh");
    assert!(
        command.args(["-ec", script]).env("PORT", port.to_string()).current_dir(directory).status().unwrap().success()
    );
    port
}

#[track_caller]
fn assert_one_question(user: User, project: &Project, line: &str, expected: &str) {
    let (questions, results) = user.run_answered_turn(project, "allow_once", [shell(line)], |_| ());
    assert!(
        questions.len() == 1 && results[0].contains(expected) && results[0].contains("[exit code 0]"),
        "{user:?} {questions:?} {results:?}"
    );
}

#[test]
#[ignore = "needs npm"]
fn npm_installs_from_a_private_registry() {
    for user in [User::Current, User::Mapped] {
        let project = add_tool(Project::new(&[("package.json", "{}")]), "KAIRO_RIG_NPM");
        let script = r#"mkdir package; echo '{"name":"a","version":"1.0.0"}' > package/package.json
            echo 'console.log("installed")' > package/index.js; tar czf a.tgz package
            echo '{"name":"a","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"a","version":"1.0.0",
                "dist":{"tarball":"http://127.0.0.1:'$PORT'/a.tgz"}}}}' > a"#;
        let port = start_registry(&project, "fake-marker-123", script);
        project.write(
            project.user_home.join(".npmrc"),
            format!("registry=http://127.0.0.1:{port}\n//127.0.0.1:{port}/:_authToken=fake-marker-123\n"),
        );
        assert_one_question(user, &project, "npm install a && node -r a -e ''", "installed");
        assert!(!project.user_home.join(".npm").exists());
    }
}

#[test]
#[ignore = "needs pip"]
fn pip_installs_into_the_projects_environment() {
    for user in [User::Current, User::Mapped] {
        let project = Project::new(&[]);
        assert!(
            Command::new("python3").args(["-m", "venv", ".venv"]).current_dir(&project.dir).status().unwrap().success()
        );
        let script = r#"mkdir a a-1.dist-info; echo 'print("installed")' > a.py; touch a-1.dist-info/RECORD
            printf 'Metadata-Version: 2.1\nName: a\nVersion: 1\n' > a-1.dist-info/METADATA
            printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > a-1.dist-info/WHEEL
            python3 -m zipfile -c a-1-py3-none-any.whl a.py a-1.dist-info
            echo '<a href="/a-1-py3-none-any.whl">a</a>' > a/index.html"#;
        let line = format!(
            "pip install --isolated -i http://localhost:{} a && python -m a",
            start_registry(&project, "", script)
        );
        assert_one_question(user, &project, &line, "installed\n");
    }
}

#[test]
#[ignore = "needs cargo"]
fn cargo_installs_from_a_registry() {
    for user in [User::Current, User::Mapped] {
        let manifest =
            "[package]\nname = 'app'\nedition = '2024'\n[dependencies]\na = { version = '1', registry = 'own' }\n";
        let project =
            add_tool(Project::new(&[("Cargo.toml", manifest), ("src/main.rs", "fn main() { a::greet() }")]), "CARGO");
        let script = r#"mkdir -p a-1.0.0/src 1 files/a/1.0.0; echo 'pub fn greet() { println!("installed") }' > a-1.0.0/src/lib.rs
            printf '[package]\nname = "a"\nversion = "1.0.0"\n' > a-1.0.0/Cargo.toml; tar czf files/a/1.0.0/download a-1.0.0
            echo '{"dl":"http://127.0.0.1:'$PORT'/files"}' > config.json; sum=$(sha256sum files/a/1.0.0/download | cut -c1-64)
            echo '{"name":"a","vers":"1.0.0","deps":[],"features":{},"cksum":"'$sum'"}' > 1/a"#;
        let port = start_registry(&project, "", script);
        project.write(".cargo/config.toml", format!("[registries.own]\nindex = 'sparse+http://127.0.0.1:{port}/'\n"));
        assert_one_question(user, &project, "cargo run", "installed\n");
    }
}

#[test]
#[ignore = "needs postgres"]
fn postgres_on_the_host_answers_over_tcp_and_its_socket() {
    let data = tempfile::tempdir_in("/tmp").unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    // PostgreSQL refuses to run as root.
    let script = format!("initdb -U app --no-sync -D db && exec postgres -D db -p {port} -k $PWD");
    let mut command = add_tool(Project::new(&[]), "KAIRO_RIG_POSTGRES").build_program_command("unshare");
    let mut server = ChildProcess::start(
        command.args(["--map-user=1000", "--map-group=1000", "sh", "-c", &script]).current_dir(&data),
    );
    server.wait_for_stderr("ready to accept connections");
    for (user, host) in
        [User::Current, User::Mapped].into_iter().flat_map(|user| [(user, Path::new("localhost")), (user, data.path())])
    {
        let line = format!("psql -h {} -p {port} -U app -tc 'select 6 * 7' postgres", host.display());
        assert_one_question(user, &add_tool(Project::new(&[]), "KAIRO_RIG_POSTGRES"), &line, "42");
    }
    server.interrupt();
    server.wait();
}
