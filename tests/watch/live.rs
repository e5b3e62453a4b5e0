//! `kairo watch` while it runs: file changes, the timer, midnight, and other processes on the same project.

use std::time::Duration;

use super::*;
use crate::http::HttpServer;

fn start_server(project: Project, command: &str) -> HttpServer {
    HttpServer::start(project.env("KAIRO_TOKEN", "test-token"), command)
}

/// Returns after the first tick.
fn start_watcher(project: Project) -> HttpServer {
    let served = start_server(project, "watch");
    wait_for_status(&served, "the first tick", |status| status["nextTick"].is_i64());
    served
}

#[track_caller]
fn wait_for_status(served: &HttpServer, description: &str, predicate: impl Fn(&Value) -> bool) -> Value {
    wait_until(description, || Some(served.request_json("GET", "/api/status", json!(null)).1).filter(&predicate))
}

#[track_caller]
fn wait_for_findings(served: &HttpServer, paths: &[&str]) -> Value {
    let has_expected_paths =
        |status: &Value| status["findings"].as_array().unwrap().iter().map(|finding| &finding["path"]).eq(paths);
    wait_for_status(served, &format!("findings in {paths:?}"), has_expected_paths)
}

fn count_ticks(status: &Value) -> u64 {
    status["activity"].as_array().unwrap().iter().map(|hour| hour["ticks"].as_u64().unwrap()).sum()
}

#[test]
fn a_change_is_rescanned_immediately_but_the_model_is_called_once_per_interval() {
    let mut served = start_watcher(Project::new(&[("a.go", "// TODO: first\n")]).script([reply_with_sleep()]));
    served.kairo.wait_for_stdout("/#token=test-token");
    served.project.write("new/deep/b.go", "// TODO: second\n");
    served.kairo.wait_for_stdout("second");
    served.project.write("new/deep/c.go", "// TODO: third\n");
    fs::remove_file(served.project.resolve_path("a.go")).unwrap();
    wait_for_findings(&served, &["new/deep/b.go", "new/deep/c.go"]);
    fs::rename(served.project.resolve_path("new"), served.project.resolve_path("moved")).unwrap();
    wait_for_findings(&served, &["moved/deep/b.go", "moved/deep/c.go"]);
    served.project.write(".gitignore", "b.go\n");
    wait_for_findings(&served, &["moved/deep/c.go"]);
    served.project.write("moved/deep/c.go", "");
    let status = wait_for_findings(&served, &[]);
    assert_eq!((&status["nudges"], &status["presence"]), (&json!([]), &json!({"level": "low", "idleSeconds": null})));
    assert_eq!(served.project.model.get_requests().len(), 1);
}

#[test]
fn the_timer_defers_model_requests_while_the_server_was_recently_used() {
    let project = Project::new(&[("a.go", "// TODO: first\n")]).config("tick_seconds = 1").script([say("Hi.")]);
    project.run(&["Say hello"]).assert_success();
    let mut served = start_watcher(project.env("DEMO_MODE", "True"));
    served.kairo.wait_for_stderr("you are working");
    wait_for_status(&served, "three ticks", |status| count_ticks(status) >= 3);
    assert_eq!(served.project.model.get_requests().len(), 1);

    served.project.model.append_steps([reply_with_decision("nudge", "project", "Take a break.")]);
    for activity_file in read_tree(&served.project.home.join("servers")).keys() {
        let past_time = std::time::SystemTime::now() - Duration::from_secs(600);
        fs::File::options().write(true).open(activity_file).unwrap().set_modified(past_time).unwrap();
    }
    served.kairo.wait_for_stdout("Take a break.");
}

#[test]
fn a_missed_dream_runs_at_startup_and_the_next_runs_at_local_midnight() {
    // Use a time zone in which midnight is 6 seconds away.
    let utc_offset_seconds = 86_400 - (jiff::Timestamp::now().as_second() + 6) % 86_400;
    let zone =
        format!("AAA-{}:{:02}:{:02}", utc_offset_seconds / 3600, utc_offset_seconds / 60 % 60, utc_offset_seconds % 60);
    let today = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::posix(&zone).unwrap()).date();
    let project = Project::new(&[]).env("TZ", &zone);
    for day in ["2020-01-01".to_owned(), today.to_string()] {
        project.write(get_state_directory(&project).join(format!("memory/logs/{day}.md")), "- 09:00 task: one\n");
    }
    project.model.set_default_step(reply_with_topic("work", &["One was done."]));
    let served = start_watcher(project);
    wait_until("both days", || {
        (served.request_json("GET", "/api/memory", json!(null)).1["pending"] == json!([])).then_some(())
    });
    let status = wait_for_status(&served, "the dream's time", |status| status["lastDream"].is_i64());
    assert_eq!((status["nextDream"].as_i64().unwrap() + utc_offset_seconds) % 86_400, 0);
    assert!(jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::posix(&zone).unwrap()).date() > today);
}

#[test]
fn serve_exposes_the_routes_without_a_timer_and_shares_dismissals() {
    let served = start_server(Project::new(&[("a.go", "// TODO: first\n")]).script([reply_with_sleep()]), "serve");
    assert_eq!(served.request_json("GET", "/api/status", json!(null)).1["nextTick"], json!(null));
    for (expected, method, path, headers, body) in [
        (200, "GET", "/", &[("Authorization", "")][..], ""),
        (401, "GET", "/api/status", &[("Authorization", "")], ""),
        (401, "GET", "/api/status/events", &[("Authorization", "")], ""),
        (401, "POST", "/api/tick", &[("Authorization", "")], ""),
        (403, "POST", "/api/tick", &[("Origin", "http://other.example")], ""),
        (415, "POST", "/api/tick", &[("Content-Type", "text/plain")], "x"),
        (405, "GET", "/api/tick", &[], ""),
        (405, "GET", "/webhook/github", &[], ""),
        (403, "POST", "/webhook/github", &[], "{}"),
        (400, "POST", "/api/approve/x", &[], ""),
        (400, "POST", "/api/approve/1", &[], ""),
        (400, "POST", "/api/dismiss/x", &[], ""),
    ] {
        let (status, body) = served.send_request(method, path, headers, body);
        let body: Value = serde_json::from_reader(body).unwrap_or_default();
        assert_eq!((status, body["error"].is_string()), (expected, expected != 200), "{method} {path}");
    }
    let (_, pulls) = served.request_json("GET", "/api/prs", json!(null));
    assert!(pulls["pulls"].is_null() && pulls["off"].as_str().unwrap().contains("GITHUB_TOKEN"));
    assert!(served.project.model.get_requests().is_empty());

    assert_eq!(served.request_json("POST", "/api/tick", json!({})).1["newFindings"][0]["kind"], "todo");
    let id = wait_for_findings(&served, &["a.go"])["findings"][0]["id"].clone();
    assert_eq!(served.request_json("POST", &format!("/api/dismiss/{}", id.as_str().unwrap()), json!({})).0, 204);
    served.project.write("a.go", "\n\n// TODO: first\n");
    assert!(served.project.run(&["tick"]).assert_success().stderr.contains("0 open findings"));
}

#[test]
fn only_one_of_two_watchers_ticks_and_the_other_takes_over_when_it_exits() {
    let mut first = start_watcher(Project::new(&[("a.go", "// TODO: first\n")]).script([reply_with_sleep()]));
    let mut second = first.project.spawn(&["watch", "--port", "0"]);
    second.wait_for_stdout("Dashboard");
    first.project.write("b.go", "// TODO: second\n");
    second.wait_for_stdout("TODO: second");
    first.kairo.wait_for_stdout("TODO: second");
    assert_eq!(count_ticks(&first.request_json("GET", "/api/status", json!(null)).1), 2);

    let HttpServer { project, kairo, .. } = first;
    kairo.kill();
    project.write("c.go", "// TODO: third\n");
    second.wait_for_stdout("third");
    assert!(!second.get_output().stdout.contains("first"));
}

#[test]
fn the_state_directory_may_contain_the_project_or_be_inside_it() {
    for home in ["..", "state"] {
        let project = Project::new(&[]).env("KAIRO_HOME", home);
        project.model.set_default_step(reply_with_sleep());
        let mut served = start_watcher(project);
        served.project.write("a.go", "// TODO: seen\n");
        served.kairo.wait_for_stdout("seen");
        let initial_tick_count = count_ticks(&served.request_json("GET", "/api/status", json!(null)).1);
        std::thread::sleep(Duration::from_secs(3));
        assert!(
            count_ticks(&served.request_json("GET", "/api/status", json!(null)).1) <= initial_tick_count + 1,
            "{home}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn ignored_directories_are_not_watched_and_their_changes_trigger_no_tick() {
    let project = Project::new(&[(".gitignore", "build/\n*.log\n"), ("src/a.go", "")]);
    (0..300).for_each(|number| project.write(format!("build/{number}/a.go"), ""));
    let mut served = start_watcher(project);
    let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", served.kairo.id())).unwrap();
    let fdinfo: String = descriptors.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok()).collect();
    // The root, `src`, and the marker directory.
    assert_eq!(fdinfo.matches("inotify wd:").count(), 3);

    for iteration in 0..20 {
        fs::remove_dir_all(served.project.resolve_path("build")).unwrap();
        served.project.write("build/1/a.go", "// TODO: generated\n");
        served.project.write(format!("src/{iteration}.log"), "line");
    }
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(count_ticks(&served.request_json("GET", "/api/status", json!(null)).1), 1);
    assert!(served.project.model.get_requests().is_empty());

    served.project.model.append_steps([reply_with_sleep()]);
    served.project.write("src/a.go", "// TODO: real\n");
    served.kairo.wait_for_stdout("real");
}

#[cfg(target_os = "linux")]
#[test]
fn at_the_inotify_watch_limit_the_watcher_polls_and_warns() {
    let project = Project::new(&[("a/a.go", ""), ("b/b.go", "")]);
    project.model.set_default_step(reply_with_sleep());
    // A user namespace has a separate inotify limit, so the system-wide limit is unchanged.
    let script = "echo 1 > /proc/sys/user/max_inotify_watches && exec \"$0\" watch --port 0";
    let mut unshare = project.build_program_command("unshare");
    let mut kairo =
        ChildProcess::start(unshare.args(["--map-root-user", "sh", "-c", script, env!("CARGO_BIN_EXE_kairo")]));
    kairo.wait_for_stderr("polled");
    wait_until("the first tick", || {
        project.read(get_state_directory(&project).join("watch/ledger.json")).contains("\"ticks\"").then_some(())
    });
    project.write("b/b.go", "// TODO: polled\n");
    kairo.wait_for_stdout("b/b.go:1");
}

#[cfg(unix)]
#[test]
fn the_timer_finds_a_change_that_the_file_watch_missed() {
    let project = Project::new(&[("a.go", "package a\n")]).config("tick_seconds = 1");
    project.model.set_default_step(reply_with_sleep());
    run_git(&project, &["init", "-q"]);
    // A write through a hard link outside the project raises no event in the project directory.
    let link_path = project.home.join("a.go");
    fs::hard_link(project.resolve_path("a.go"), &link_path).unwrap();
    let served = start_watcher(project);
    fs::write(link_path, "// TODO: unseen\n").unwrap();
    wait_for_findings(&served, &["a.go"]);
}
