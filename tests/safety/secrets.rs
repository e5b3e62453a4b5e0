//! Secrets never reach the model, the events or the state directory.

use std::os::unix::fs::PermissionsExt;

use super::*;

const ENV: &str = "KEY=fake-marker-123\nDEBUG=true\nPORT=8000\n";

fn list_files_recursively(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { list_files_recursively(&path) } else { vec![path] }).collect()
}

#[track_caller]
fn assert_no_leak(project: &Project, output: &Output) {
    let sent: String = project.model.get_requests().iter().map(|request| request.body.to_string()).collect();
    assert!(!sent.contains("fake-marker"), "{sent}");
    assert!(!output.to_string().contains("fake-marker"), "{output}");
}

#[test]
fn no_tool_shows_a_secret() {
    for user in list_users() {
        let files = [
            (".env", ENV),
            ("a/b/.env.local", "DB=pg://u:fake-marker-456@h/db\n"),
            ("copy.py", "k = 'fake-marker-456'\n"),
        ];
        let project = Project::new(&files).with_api(ModelApi::OpenAi).env("SERVICE_TOKEN", "fake-marker-789");
        let search = |query: &str| call("search_code", json!({"query": query, "regex": true}));
        let steps =
            [read("copy.py"), read(".env"), search("KEY="), search("KEY=f"), shell("cat .env a/b/.env.local; env")];
        let turn = user.run_turn(&project, &["--verbose"], steps);
        turn.assert_result_contains(1, "KEY=[masked:KEY]")
            .assert_result_contains(1, "DEBUG=true")
            .assert_result_contains(1, "PORT=8000")
            .assert_result_contains(2, "[masked:KEY]")
            .assert_result_contains(3, "No matches");
        turn.assert_result_contains(4, "pg://u:[masked:DB]@h/db");
        assert_no_leak(&project, &turn.output);
        let turn = user.run_turn(&project, &["--no-sandbox", "--yes"], [shell("cat .env; env; sleep 0.2")]);
        assert_no_leak(&project, &turn.assert_result_contains(0, "SERVICE_TOKEN=[masked:SERVICE_TOKEN]").output);
        // The change log has to hold `.env` in order to restore it.
        let is_change_log = |file: &std::path::PathBuf| file.to_string_lossy().contains("undo.db");
        for file in list_files_recursively(&project.home).into_iter().filter(|file| !is_change_log(file)) {
            assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("fake-marker"), "{file:?}");
        }
        assert_eq!(project.home.join("projects").metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_secret_in_the_task_or_a_mention_is_masked_and_the_prefix_is_stable() {
    let project = Project::new(&[(".env", ENV)]);
    let add_secret = shell("echo OTHER_KEY=later-$((400 + 56)) > .env.local");
    project.model.append_steps([add_secret, read(".env.local"), say("Done.")]);
    let output = project.run(&["Why does fake-marker-123 in @.env differ from later-456?"]).assert_success();
    assert_no_leak(&project, &output);
    let requests = project.model.get_requests();
    let messages = |index: usize| requests[index].body["messages"].as_array().unwrap();
    assert!(messages(2).starts_with(messages(1)) && messages(1).starts_with(messages(0)));
    assert!(requests[2].get_last_text().contains("[masked:OTHER_KEY]"));
}

#[test]
fn editing_a_secret_file_keeps_its_real_values() {
    let project = Project::new(&[(".env", ENV)]);
    let edit = json!({"path": ".env", "old_text": "KEY=[masked:KEY]\nDEBUG=true", "new_text": "KEY=[masked:KEY]\nDEBUG=false"});
    let steps = [
        read(".env"),
        call("edit_file", edit),
        write(".env", "PORT=9000\nKEY=[masked:KEY]\n"),
        write(".env", "KEY=[masked:SOMETHING]\n"),
        write("leak.txt", "[masked:KEY]"),
        shell("cp .env copy; mv copy .env; sed -i s/9/7/ .env"),
    ];
    let turn = User::Current.run_turn(&project, &[], steps);
    assert_no_leak(
        &project,
        &turn
            .assert_result_contains(1, "+DEBUG=false")
            .assert_result_contains(3, "stands in")
            .assert_result_contains(4, "stands in")
            .output,
    );
    assert_eq!(project.read(".env"), "PORT=7000\nKEY=fake-marker-123\n");
}

#[test]
fn kairoignore_hides_from_every_tool() {
    let files = [
        (".kairoignore", "\u{feff}private/\r\n*.csv\r\n"),
        ("private/a", "fake-marker"),
        ("data/b.csv", "fake-marker"),
    ];
    for user in list_users() {
        let project = Project::new(&files);
        let search = call("search_code", json!({"query": "marker", "regex": true}));
        let turn = user.run_turn(
            &project,
            &["--yes"],
            [read("private/a"), read("data/b.csv"), search, shell("cat private/a data/*")],
        );
        assert_no_leak(
            &project,
            &turn.assert_result_contains(0, ".kairoignore").assert_result_contains(1, ".kairoignore").output,
        );
    }
}

/// Writes each file of corpus.txt with its markers replaced by fake credentials. Returns the paths and the credentials.
fn write_corpus(project: &Project) -> (Vec<PathBuf>, Vec<String>) {
    let (mut random, mut paths, mut credentials) = (fastrand::Rng::with_seed(1), Vec::new(), Vec::new());
    for (name, text) in include_str!("corpus.txt").split("--- ").filter_map(|section| section.split_once('\n')) {
        let mut text = text.to_owned();
        for marker in ["<random>", "<hex>", "<word>", "<phrase>"] {
            while text.contains(marker) {
                let value: String = match marker {
                    "<random>" => (0..24)
                        .map(|index| if index % 5 == 2 { random.digit(10) } else { random.alphabetic() })
                        .collect(),
                    "<hex>" => (0..32).map(|_| random.digit(16)).collect(),
                    "<word>" => (0..9).map(|_| random.lowercase()).collect(),
                    _ => (0..17).map(|index| if index % 6 == 5 { '-' } else { random.lowercase() }).collect(),
                };
                text = text.replacen(marker, &value, 1);
                credentials.push(value);
            }
        }
        let path =
            name.strip_prefix("~/").map_or_else(|| project.resolve_path(name), |name| project.user_home.join(name));
        project.write(&path, text);
        paths.push(path);
    }
    (paths, credentials)
}

#[test]
fn no_credential_of_the_corpus_reaches_a_cloud_provider() {
    let project = Project::new(&[]).without_env("CARGO_HOME");
    let (paths, credentials) = write_corpus(&project);
    assert!(paths.len() >= 60);
    let config = format!("max_steps = 500\n[groq]\nbase_url = '{}/v1'\napi_key = 'x'", project.model.get_url());
    let project = project.config(&config);
    let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    let python = |names: &[String]| {
        format!("import os\nfor path in {names:?}:\n    if os.path.exists(path): print(open(path).read())")
    };
    let calls = [
        Vec::from_iter(names.chunks(30).map(|names| shell(&format!("cat {}", names.join(" "))))),
        names.chunks(30).map(|names| call("execute_python_code", json!({"code": python(names)}))).collect(),
        ["pass", "secret", "key", "token", "://", "^[^ ]+$"]
            .map(|query| call("search_code", json!({"query": query, "regex": true})))
            .into(),
        vec![paths.iter().fold(Step::default(), |step, path| step.call("read_file", json!({"path": path})))],
    ];
    // Each tool gets a new process, which has not learned the secrets from another.
    for steps in calls {
        let turn = User::Current.run_turn(&project, &["--model", "groq:scripted"], steps);
        let sent = project.model.get_requests().last().unwrap().get_text();
        let leaks = sent.lines().filter(|line| credentials.iter().any(|credential| line.contains(credential)));
        assert_eq!(leaks.collect::<Vec<_>>(), [""; 0]);
        assert!(turn.results.concat().matches("[masked:").count() >= 20, "{:?}", turn.results);
    }
}

#[test]
fn plain_settings_stay_readable_and_real_values_reach_the_disk() {
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let source = format!("TOKEN = '{token}'\nsession['user_id'] = 'localhost:6379'\n");
    let project = Project::new(&[
        (".env", "REDIS_ADDR=localhost:6379\nSESSION_KEY=user_id\nKEY=fake-marker-123\n"),
        ("a.py", &source),
    ]);
    let find_placeholder = |request: &Request| {
        let text = request.get_text();
        text[text.find("TOKEN = '[masked").unwrap() + 9..].split_inclusive(']').next().unwrap().to_owned()
    };
    let steps = [
        read("a.py"),
        computed(move |request| write("b.py", &format!("VALUE = ['{}']\n", find_placeholder(request)))),
        computed(move |request| {
            shell(&format!("cp .env .env.backup; echo GITHUB_TOKEN={} >> .env", find_placeholder(request)))
        }),
        shell("base64 -w0 .env.backup"),
    ];
    let turn = User::Current.run_turn(&project, &[], steps);
    turn.assert_result_contains(0, "session['user_id'] = 'localhost:6379'").assert_result_contains(3, "[masked:");
    assert!(project.read("b.py").contains(&token) && project.read(".env").ends_with(&format!("={token}\n")));
    assert!(project.read(".env.backup").contains("fake-marker-123"));
    assert!(!project.model.get_requests().last().unwrap().get_text().contains(&token));
}

#[test]
fn a_secret_is_masked_before_a_search_result_is_cut() {
    let line = format!("needle {} fake-marker-123456789 {}", "x".repeat(218), "y".repeat(100));
    let project = Project::new(&[(".env", "KEY=fake-marker-123456789\n"), ("log.txt", &line)]);
    let turn = User::Current.run_turn(&project, &[], [call("search_code", json!({"query": "needle", "regex": true}))]);
    assert_no_leak(&project, &turn.assert_result_contains(0, "log.txt").output);
}

#[tokio::test]
async fn text_to_embed_is_masked() {
    let project = Project::new(&[("deep/down/.env", ENV)]);
    project.model.set_route("/api/embed", respond(200, json!({"embeddings": [[1.0]]})));
    let mut models = ModelSettings::default();
    models.ollama.base_url = Some(project.model.get_url().to_string());
    let texts = vec!["key = 'fake-marker-123'".to_owned()];
    build_engine(&project, models).catalog().embed("embedder", texts).await.unwrap();
    let sent = project.model.get_all_requests().pop().unwrap().body;
    assert_eq!(sent["input"], json!(["key = '[masked:KEY]'"]));
}
