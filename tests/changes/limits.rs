//! Commands that change very large files or very many, and a disk that fills up.

use super::*;

const MAX_LOGGED_BYTES: u64 = 32 << 20;

fn create_sparse_file(project: &Project, path: &str, length: u64) {
    fs::File::create(project.resolve_path(path)).unwrap().set_len(length).unwrap();
}

fn get_file_length(project: &Project, path: &str) -> Option<u64> {
    project.resolve_path(path).metadata().ok().map(|metadata| metadata.len())
}

#[test]
fn an_oversized_file_is_reported_and_left_unchanged_by_undo() {
    const OVERSIZED: u64 = MAX_LOGGED_BYTES + 1;
    for flags in SANDBOX_MODES {
        for (initial_length, command, expected_length) in [
            (Some(OVERSIZED), "rm large.bin", None),
            (Some(OVERSIZED), "printf x >> large.bin", Some(OVERSIZED + 1)),
            (Some(OVERSIZED), "printf x > large.bin", Some(1)),
            (Some(1), "truncate -s 33M large.bin", Some(33 << 20)),
            (None, "truncate -s 2G large.bin", Some(2 << 30)),
        ] {
            let case = format!("`{command}` with {flags:?}");
            let project = Project::new(&[("a.txt", "a\n")]);
            if let Some(length) = initial_length {
                create_sparse_file(&project, "large.bin", length);
            }
            let steps = [call_shell_command(&format!("{command}; rm a.txt")), hold().say("Done.")];
            let mut running = spawn_turn(&project, flags, steps);
            // The final reply is held, so the warning must precede the end of the turn.
            running.wait_for(&format!("a warning after {case}"), |output| {
                collect_warnings(output).into_iter().find(|warning| warning.contains("large.bin"))
            });
            project.model.release_hold();
            running.wait().assert_success();

            assert_contains(&project.run(&["undo"]).assert_exit_code(1).to_string(), "large.bin");
            assert_eq!(project.read("a.txt"), "a\n", "{case}");
            assert_eq!(get_file_length(&project, "large.bin"), expected_length, "{case}");
            let state_entries = ignore::WalkBuilder::new(&project.home).standard_filters(false).build();
            let state_bytes: u64 = state_entries.map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
            assert!(state_bytes < MAX_LOGGED_BYTES, "the state is {state_bytes} bytes after {case}");
        }
    }
}

#[test]
fn an_unchanged_oversized_file_causes_no_warning() {
    for flags in SANDBOX_MODES {
        let project = Project::new(&[("a.txt", "a\n")]);
        create_sparse_file(&project, "large.bin", 2 << 30);
        let output = run_turn(&project, flags, [call_shell_command("head -c 1 large.bin > a.txt")]);
        assert!(collect_warnings(&output).iter().all(|warning| !warning.contains("large.bin")), "{output}");
        project.run(&["undo"]).assert_success();
        assert_eq!(project.read("a.txt"), "a\n", "{flags:?}");
    }
}

#[test]
fn a_command_that_rewrites_2000_files_is_undone() {
    const FILE_COUNT: usize = 2000;
    for flags in SANDBOX_MODES {
        let project = Project::new(&[]);
        for number in 0..FILE_COUNT {
            project.write(format!("{}/{number}.txt", number / 50), format!("old {number}\n"));
        }
        let before = read_tree(&project.dir);
        let output = run_turn(&project, flags, [call_shell_command("sed -i s/old/new/ */*.txt")]);
        assert_eq!(output.get_outcome().files_modified.len(), FILE_COUNT, "{flags:?}");
        let result_bytes = project.model.get_requests()[1].get_last_text().len();
        assert!(result_bytes < 10_000, "the tool result is {result_bytes} bytes with {flags:?}");
        assert_undo_and_redo(&project, &before, &format!("a bulk rewrite with {flags:?}"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_state_directory_that_fills_up_at_any_point_loses_nothing() {
    const SCRIPT: &str = r#"
        mount -t tmpfs -o "size=$1" tmpfs "$KAIRO_HOME" || exit
        "$0" --yes Work.
        cp -a . ../after-turn
        mount -o remount,size=16m "$KAIRO_HOME"
        "$0" undo --yes
    "#;
    let mut changed_file_counts = Vec::new();
    for size_kib in (64..2048).step_by(96) {
        let project = Project::new(&[]);
        for name in ["a", "b", "c", "d"] {
            project.write(name, format!("old\n{}", format!("{name}\n").repeat(30_000)));
        }
        let before = read_tree(&project.dir);
        let steps = [edit("a", "old", "new"), call_shell_command("sed -i s/old/new/ b; rm c"), call_delete_file("d")];
        project.model.append_steps(steps);
        project.model.set_default_step(say("Done."));
        let mut unshare = project.build_program_command("unshare");
        unshare.args(["-rm", "sh", "-c", SCRIPT, env!("CARGO_BIN_EXE_kairo"), &format!("{size_kib}k")]);
        let output = ChildProcess::start(&mut unshare).wait();

        assert_tree(&project, &before, &format!("a state directory of {size_kib} KiB\n{output}"));
        let after_turn = read_tree(&project.resolve_path("../after-turn"));
        changed_file_counts.push(before.iter().filter(|(path, entry)| after_turn.get(*path) != Some(entry)).count());
    }
    // The sizes must cover a disk that fills before, between and after the changes.
    for range in [0..1, 1..4, 4..5] {
        assert!(changed_file_counts.iter().any(|count| range.contains(count)), "{changed_file_counts:?}");
    }
}
