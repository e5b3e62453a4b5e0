//! Changes that commands, Python, the check and background jobs make are listed, undone and redone.

use super::*;

const FILES: &[(&str, &str)] = &[
    (".gitignore", "*.db\n*.log\n"),
    ("dev.db", "rows\n"),
    ("dist/tracked.txt", "not ignored\n"),
    ("list.txt", "b\na\n"),
    ("notes.txt", "one\r\ntwo"),
    ("src/deep/run.sh", "echo run\n"),
    ("src/lib.txt", "library\n"),
];

/// Each command line, and its sorted `files_modified`.
const CASES: &[(&str, &[&str])] = &[
    ("rm notes.txt", &["notes.txt"]),
    ("sed -i s/one/1/ notes.txt", &["notes.txt"]),
    ("mv notes.txt moved.txt", &["moved.txt", "notes.txt"]),
    ("mv notes.txt list.txt", &["list.txt", "notes.txt"]),
    ("sort list.txt > list.txt", &["list.txt"]),
    ("ln -f notes.txt list.txt", &["list.txt"]),
    ("rm dev.db", &["dev.db"]),
    ("echo row >> dev.db; echo line > new.log", &["dev.db"]),
    ("rm dist/tracked.txt", &["dist/tracked.txt"]),
    ("rm -r src", &["src/deep/run.sh", "src/lib.txt"]),
    ("mv src lib", &["lib/deep/run.sh", "lib/lib.txt", "src/deep/run.sh", "src/lib.txt"]),
    ("chmod 600 src/deep/run.sh; chmod 755 src/deep", &["src/deep/run.sh"]),
    ("ln -sf notes.txt link; ln -s absent dangling", &["dangling", "link"]),
    ("echo c >> link", &["list.txt"]),
    ("rmdir empty; mkdir -p new/empty; printf '\\000\\377' > new/binary", &["new/binary"]),
    ("rm list.txt; mkdir list.txt; echo a > list.txt/a", &["list.txt", "list.txt/a"]),
    ("cp list.txt copy; echo c >> list.txt; mv copy list.txt; echo a > 'ü b.txt'", &["ü b.txt"]),
    ("cd src && rm lib.txt; exit 3", &["src/lib.txt"]),
];

fn create_project(has_git: bool) -> Project {
    let project = Project::new(FILES);
    set_mode(&project, "src/deep/run.sh", 0o750);
    set_mode(&project, "src/deep", 0o700);
    fs::create_dir(project.resolve_path("empty")).unwrap();
    symlink("list.txt", project.resolve_path("link")).unwrap();
    if has_git {
        commit_all(&project);
    }
    project
}

#[track_caller]
fn assert_step_is_logged(project: &Project, flags: &[&str], step: Step, expected_files: &[&str], case: &str) {
    let (before, case) = (read_tree(&project.dir), format!("`{case}` with {flags:?}"));
    let output = run_turn(project, flags, [step]);
    assert_eq!(list_modified_files(&output.get_outcome()), expected_files, "{case}\n{output}");
    assert_undo_and_redo(project, &before, &case);
}

fn assert_cases_are_logged(flags: &[&str], has_git: bool) {
    for (command, expected_files) in CASES {
        let project = create_project(has_git);
        assert_step_is_logged(&project, flags, call_shell_command(command), expected_files, command);
    }
}

#[test]
fn sandboxed_commands_are_undone_with_git() {
    assert_cases_are_logged(SANDBOX, true);
}

#[test]
fn sandboxed_commands_are_undone_without_git() {
    assert_cases_are_logged(SANDBOX, false);
}

#[test]
fn unsandboxed_commands_are_undone_with_git() {
    assert_cases_are_logged(NO_SANDBOX, true);
}

#[test]
fn unsandboxed_commands_are_undone_without_git() {
    assert_cases_are_logged(NO_SANDBOX, false);
}

#[test]
fn undo_restores_uncommitted_and_untracked_content() {
    for flags in SANDBOX_MODES {
        let project = create_project(true);
        project.write("list.txt", "uncommitted\n");
        project.write("untracked.txt", "untracked\n");
        let command = "rm list.txt untracked.txt";
        assert_step_is_logged(&project, flags, call_shell_command(command), &["list.txt", "untracked.txt"], command);
    }
}

#[test]
fn a_directory_moved_to_the_sandbox_temp_directory_is_restored() {
    for has_git in [false, true] {
        let command = "mv src /tmp/src.bak";
        let expected_files = ["src/deep/run.sh", "src/lib.txt"];
        assert_step_is_logged(&create_project(has_git), SANDBOX, call_shell_command(command), &expected_files, command);
    }
}

/// The sandbox mounts a masked copy over `.env`, so only an unsandboxed command can delete it.
#[test]
fn a_deleted_secret_file_is_restored_with_its_real_values() {
    let project = Project::new(&[(".gitignore", ".env\n"), (".env", "API_KEY=made-up-value-1234\n")]);
    set_mode(&project, ".env", 0o600);
    assert_step_is_logged(&project, NO_SANDBOX, call_shell_command("rm .env"), &[".env"], "rm .env");
}

#[test]
fn cargo_fmt_is_undone() {
    let manifest = "[package]\nname = \"sample\"\nedition = \"2024\"\n";
    for (flags, has_git) in SANDBOX_MODES.into_iter().flat_map(|flags| [(flags, false), (flags, true)]) {
        let project =
            Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", "pub fn f( ){}\n")]).config("verify = false");
        if has_git {
            commit_all(&project);
        }
        assert_step_is_logged(&project, flags, call_shell_command("cargo fmt"), &["src/lib.rs"], "cargo fmt");
    }
}

#[test]
fn python_code_is_undone() {
    let code = "import os\nos.rename('notes.txt', 'moved.txt')\nopen('list.txt', 'a').write('c')";
    for flags in SANDBOX_MODES {
        let step = call("execute_python_code", json!({"code": code}));
        assert_step_is_logged(&create_project(false), flags, step, &["list.txt", "moved.txt", "notes.txt"], code);
    }
}

#[test]
fn changes_made_by_the_check_are_undone() {
    // The condition keeps the baseline run, which precedes the edit, from changing a file.
    let check = "if grep -q x=2 a.txt; then sed -i 's/x=2/x = 2/' a.txt; echo formatted > b.txt; fi";
    for flags in SANDBOX_MODES {
        let project = Project::new(&[("a.txt", "x=1\n"), ("b.txt", "b\n")]);
        let flags = [flags, &["--check", check]].concat();
        assert_step_is_logged(&project, &flags, edit("a.txt", "x=1", "x=2"), &["a.txt", "b.txt"], check);
        assert_eq!(project.read("a.txt"), "x = 2\n");
    }
}

#[test]
fn dependency_and_build_directories_are_not_logged() {
    let generated_paths = ["node_modules/m/index.js", "cache/entry", "target/out", "dist/out"];
    for flags in SANDBOX_MODES {
        let project = Project::new(&[
            (".gitignore", "target/\n/dist\n"),
            ("a.txt", "old\n"),
            ("cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n"),
        ]);
        generated_paths.iter().for_each(|path| project.write(path, "old\n"));
        let command = format!("sed -i s/old/new/ a.txt {}", generated_paths.join(" "));
        let output = run_turn(&project, flags, [call_shell_command(&command)]);
        assert_eq!(output.get_outcome().files_modified, ["a.txt"], "{flags:?}");
        project.run(&["undo"]).assert_success();
        assert_eq!(project.read("a.txt"), "old\n", "{flags:?}");
        assert_eq!(generated_paths.map(|path| project.read(path)), ["new\n"; 4], "{flags:?}");
    }
}

/// Unblocks a job that deletes `b.txt` last, and waits for that deletion.
fn unblock_job(project: &Project) {
    unblock_command(project);
    wait_until("the job to delete b.txt", || (!project.resolve_path("b.txt").exists()).then_some(()));
}

#[test]
fn a_background_job_write_later_in_the_turn_is_undone() {
    for (flags, last_command) in SANDBOX_MODES.into_iter().flat_map(|flags| [(flags, "true"), (flags, "sleep 600")]) {
        let project = Project::new(&[("a.txt", "a\n"), ("b.txt", "b\n")]);
        let job = format!("{BLOCK}; echo later > a.txt; rm b.txt; {last_command}");
        let running = spawn_turn(&project, flags, [call_background_command(&job), hold().say("Done.")]);
        project.model.wait_for_hold();
        unblock_job(&project);
        project.model.release_hold();
        let outcome = running.wait().assert_success().get_outcome();
        if flags.contains(&"--no-sandbox") {
            // Without the sandbox's trace, the user may have made these changes.
            assert!(outcome.files_modified.is_empty());
            assert_contains(
                &project.run(&["undo"]).assert_exit_code(1).stderr,
                "a.txt, b.txt may have your own changes",
            );
            project.run(&["undo", "--yes"]).assert_success();
        } else {
            assert_eq!(list_modified_files(&outcome), ["a.txt", "b.txt"], "`{job}`");
            project.run(&["undo"]).assert_success();
        }
        assert_eq!([project.read("a.txt"), project.read("b.txt")], ["a\n", "b\n"], "`{job}` with {flags:?}");
    }
}

#[test]
fn a_background_job_write_after_the_turn_is_undone() {
    let job = format!("{BLOCK}; echo later > a.txt; rm b.txt");
    let project =
        Project::new(&[("a.txt", "a\n"), ("b.txt", "b\n")]).script([call_background_command(&job), say("Started.")]);
    let mut editor = Editor::with_plugin(&project);
    let thread = editor.start_task("Start the job.");
    editor.wait_for_outcome(&thread, 1);
    unblock_job(&project);
    editor.submit(&thread, Op::Prompt(Prompt::new("/undo"))).unwrap();
    assert_eq!(editor.wait_for_outcome(&thread, 2).ending, Ending::Done);
    assert_eq!([project.read("a.txt"), project.read("b.txt")], ["a\n", "b\n"]);
}

#[test]
fn a_file_that_is_moved_out_of_a_build_directory_goes_back() {
    let project = Project::new(&[(".gitignore", "out\n"), ("out/report.csv", "1\n")]);
    let before = read_tree(&project.dir);
    run_turn(&project, SANDBOX, [call_shell_command("mv out/report.csv report.csv")]);
    assert_undo_and_redo(&project, &before, "a move out of `out`");
}

#[test]
fn a_hidden_file_cannot_leave_its_rule_with_its_directory() {
    let project = Project::new(&[(".kairoignore", "conf/plan.txt\n"), ("conf/plan.txt", "hidden text\n")]);
    let output = run_turn(&project, SANDBOX, [call_shell_command("mv conf moved; cat moved/plan.txt; true")]);
    assert!(!output.stdout.contains("hidden text"), "{output}");
    assert_eq!(project.read("conf/plan.txt"), "hidden text\n");
}

#[test]
fn a_running_job_owns_only_the_files_that_it_has_open() {
    let job = format!("exec 3>>open.txt; seq 9 > closed.txt; {BLOCK}; echo later >&3; rm b.txt; sleep 600");
    let project = Project::new(&[("open.txt", "a\n"), ("closed.txt", ""), ("b.txt", "b\n")]);
    let running = spawn_turn(&project, SANDBOX, [call_background_command(&job), hold().say("Done.")]);
    project.model.wait_for_hold();
    project.write("closed.txt", project.read("closed.txt") + "the user's line\n");
    unblock_job(&project);
    project.model.release_hold();
    running.wait().assert_success();
    project.run(&["undo"]).assert_success();
    assert_eq!([project.read("open.txt"), project.read("closed.txt")], ["a\n", "the user's line\n"]);
}
