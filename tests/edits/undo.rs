//! `kairo undo`.

use std::fs;

use serde_json::json;

use super::script::*;
use crate::support::*;

const TEXT: &str = "one\ntwo\nthree\nfour\n";

#[track_caller]
fn run_undo(project: &Project, code: i32) -> String {
    let output = project.run(&["undo"]).assert_exit_code(code);
    output.stdout + &output.stderr
}

#[test]
fn each_undo_reverts_one_turn_and_notifies_the_model() {
    let project = Project::new(&[]);
    project.write("a.txt", b"caf\xE9\r\none\r\n");
    run_turn(&project, &[], [edit("a.txt", "one", "two"), write("new/deep/b.txt", "b\n")]);
    run_turn(&project, &[], [edit("a.txt", "two", "three")]);
    run_turn(&project, &[], [read("a.txt")]);

    assert_contains(&run_undo(&project, 0), "a.txt");
    assert_eq!(fs::read(project.resolve_path("a.txt")).unwrap(), b"caf\xE9\r\ntwo\r\n");
    run_undo(&project, 0);
    assert_eq!(fs::read(project.resolve_path("a.txt")).unwrap(), b"caf\xE9\r\none\r\n");
    assert!(!project.resolve_path("new").exists());
    assert_contains(&run_undo(&project, 0), "nothing to undo");

    run_turn(&project, &[], []);
    assert_contains(
        &project.model.get_requests().last().unwrap().get_last_text(),
        "undone changes of yours to a.txt, new/deep/b.txt",
    );
}

#[test]
fn user_changes_are_preserved_and_a_conflict_modifies_no_file() {
    let project = Project::new(&[("a.txt", TEXT), ("b.txt", TEXT)]);
    run_turn(&project, &[], [edit("a.txt", "one", "ONE"), edit("b.txt", "one", "ONE")]);
    project.write("a.txt", "ONE\ntwo\nthree\nmine\n");
    project.write("b.txt", "mine\ntwo\nthree\nfour\n");
    assert_contains(&run_undo(&project, 1), "later changes to b.txt conflict");
    assert_eq!(project.read("a.txt"), "ONE\ntwo\nthree\nmine\n");

    project.write("b.txt", "ONE\nmine\nthree\nfour\n");
    run_undo(&project, 0);
    assert_eq!(project.read("a.txt"), "one\ntwo\nthree\nmine\n");
    assert_eq!(project.read("b.txt"), "one\nmine\nthree\nfour\n");
}

#[test]
fn a_manually_reverted_change_is_not_reverted_twice() {
    let project = Project::new(&[("a.txt", TEXT), ("b.txt", TEXT)]);
    let steps = [edit("a.txt", "two", "2"), edit("a.txt", "2", "II"), edit("b.txt", "two\n", "")];
    run_turn(&project, &[], steps);
    project.write("a.txt", TEXT.replace("two", "2"));
    project.write("b.txt", TEXT.replace("three", "mine"));
    run_undo(&project, 0);
    assert_eq!(project.read("a.txt"), TEXT);
    assert_eq!(project.read("b.txt"), TEXT.replace("three", "mine"));
}

#[cfg(unix)]
#[test]
fn files_changed_by_a_command_are_restored() {
    use std::os::unix::fs::PermissionsExt;
    let files = [("a.txt", TEXT), ("b.sh", TEXT), ("c.txt", TEXT), ("d.txt", TEXT), (".gitignore", "*.log\n")];
    let project = Project::new(&files);
    fs::set_permissions(project.resolve_path("b.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    let command = "echo formatted > a.txt; echo x >> c.txt; rm b.sh d.txt; touch e.txt build.log";
    let steps = [
        edit("a.txt", "one", "1"),
        edit("b.sh", "one", "1"),
        call("run_terminal_command", json!({"command": command})),
    ];
    assert_contains(&run_turn(&project, &["--yes"], steps)[2], "a.txt, b.sh changed after you last saw it");
    let undo_output = run_undo(&project, 0);
    assert_contains(&undo_output, "restored a.txt, b.sh, build.log, c.txt, d.txt, e.txt\n");
    assert_eq!([project.read("a.txt"), project.read("b.sh")], [TEXT, TEXT]);
    assert_eq!(project.resolve_path("b.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);

    run_turn(&project, &["--yes"], [call("run_terminal_command", json!({"command": "ls"}))]);
    assert_contains(&run_undo(&project, 0), "nothing to undo");
}

#[test]
fn a_kill_leaves_files_intact_and_undo_consistent() {
    let version = |number: usize| format!("version {number}\n{}", "the same line\n".repeat(2000));
    let names = ["a.txt", "b.txt"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..std::env::var("KAIRO_KILL_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap()) {
        let project = Project::new(&names.map(|name| (name, "")));
        names.iter().for_each(|name| project.write(name, version(0)));
        let calls = (0..12).fold(say("Editing."), |step, number| {
            let [old_text, new_text] = [number / 2, number / 2 + 1].map(|number| format!("version {number}"));
            step.call("edit_file", json!({"path": names[number % 2], "old_text": old_text, "new_text": new_text}))
        });
        project.model.append_steps([calls, hold()]);
        let running = project.spawn(&["Work."]);
        project.model.wait_for_requests(1);
        std::thread::sleep(std::time::Duration::from_micros(rng.u64(..400_000)));
        running.kill();
        let is_intact = |name| (0..=6).any(|number| project.read(name) == version(number));
        assert!(names.into_iter().all(is_intact));

        let undoing = project.spawn(&["undo"]);
        std::thread::sleep(std::time::Duration::from_micros(rng.u64(..60_000)));
        undoing.kill();
        assert!(names.into_iter().all(is_intact));

        run_undo(&project, 0);
        assert!(names.into_iter().all(|name| project.read(name) == version(0)));
    }
}
