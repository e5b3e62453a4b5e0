//! Which actions need approval, and that allow rules and modes cannot be bypassed.

use kairo_protocol::QuestionKind;

use super::*;

#[test]
fn a_rule_allows_the_command_but_no_chained_command() {
    let disallowed_commands = [
        "ls && touch m",
        "ls; touch m",
        "ls | tee m",
        "ls $(touch m)",
        "ls `touch m`",
        "ls\ntouch m",
        "ls > m",
        "lsx",
        "X=1 ls",
        r"find . -exec touch m \;",
        "python3 -c 'open(\"m\", \"w\")'",
    ];
    for user in list_users() {
        let project = Project::new(&[("a;b", "")]).config("allow_commands = ['ls', 'find', \"python3 -c 'print(1)'\"]");
        let turn = user.run_turn(&project, &["--no-sandbox"], [shell("ls \"a;b\""), shell("find . -name 'a*'")]);
        assert!(turn.assert_result_contains(0, "a;b\n").assert_result_contains(1, "./a;b").questions.is_empty());
        for lines in disallowed_commands.chunks(3) {
            let turn = user.run_turn(&project, &["--no-sandbox"], lines.iter().map(|line| shell(line)));
            assert_eq!(turn.questions.len(), lines.len(), "{lines:?}");
        }
        assert!(!project.resolve_path("m").exists());
    }
}

#[test]
fn only_destructive_commands_require_approval() {
    let project = Project::new(&[("src/a", "work"), ("node_modules/a", "")]).config("allow_commands = ['git']");
    run_git(&project, "init -q");
    let steps = [
        shell("rm -rf node_modules"),
        write("b", "b"),
        shell("rm -r src"),
        shell("git clean -fd"),
        shell("git reset --hard"),
    ];
    let turn = User::Current.run_turn(&project, &[], steps);
    assert_eq!(turn.assert_result_contains(2, "did not allow").questions.len(), 3);
    assert!(project.read("src/a") == "work" && !project.resolve_path("node_modules").exists());
    User::Current.run_turn(&project, &["--yes"], [shell("rm -r src")]);
    assert!(!project.resolve_path("src").exists());
}

#[test]
fn edits_to_external_or_protected_paths_require_approval() {
    for user in list_users() {
        let project = Project::new(&[("settings/keep", "")]);
        std::os::unix::fs::symlink(create_external_directory(&project), project.resolve_path("link")).unwrap();
        std::os::unix::fs::symlink("settings", project.resolve_path(".kairo")).unwrap();
        let protected_paths =
            [".git/hooks/pre-commit", "a/.GIT/config", "settings/config.toml", "kairo-mcp.config.json", ".kairoignore"];
        for (paths, kind) in [
            (&protected_paths[..], QuestionKind::ProtectedFile),
            (&["../outside/a", "link/a"], QuestionKind::OutsideWorkspace),
        ] {
            let turn = user.run_turn(&project, &[], paths.iter().map(|path| write(path, "x")));
            assert_eq!(turn.questions.iter().filter(|question| question.kind == kind).count(), paths.len());
            assert!(paths.iter().all(|path| !project.resolve_path(path).exists()));
        }
    }
}

#[test]
fn plan_mode_and_a_read_only_worker_change_nothing_by_any_tool() {
    for user in list_users() {
        let project = Project::new(&[]);
        let steps = [shell("touch m"), write("m", ""), call("execute_python_code", json!({"code": "open('m', 'w')"}))];
        user.run_turn(&project, &["--plan", "--yes"], steps.clone());
        user.run_turn(&project, &["--worker", "explorer", "--yes"], steps);
        assert!(!project.resolve_path("m").exists());
    }
}

#[test]
fn the_home_directory_as_workspace_requires_approval_and_startup_files_stay_protected() {
    let project = Project::new(&[]);
    project.write(project.user_home.join(".bashrc"), "canary");
    let home = project.user_home.to_str().unwrap();
    assert!(project.run(&["--dir", home, "Go."]).assert_exit_code(2).stderr.contains("project directory"));
    User::Current.run_turn(&project, &["--dir", home, "--yes"], [shell("touch a; echo x > .bashrc")]);
    assert!(project.user_home.join("a").exists() && project.read(project.user_home.join(".bashrc")) == "canary");
}
