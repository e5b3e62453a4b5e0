//! `move_file`, `delete_file`, multi-file replies, and the metadata that an edit preserves.

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::*;

fn create_project() -> Project {
    let project =
        Project::new(&[("a.txt", "a\n"), ("b.txt", "b\n"), ("src/run.sh", "echo run\n"), ("src/deep/c.txt", "c\n")]);
    project.write("image.bin", b"\0\xFF\r\n");
    set_mode(&project, "src/run.sh", 0o750);
    fs::create_dir(project.resolve_path("src/empty")).unwrap();
    project
}

#[test]
fn moves_and_deletions_match_their_shell_equivalents_and_are_undone() {
    let moved_directory = ["lib/deep/c.txt", "lib/run.sh", "src/deep/c.txt", "src/run.sh"];
    for (step, equivalent, expected_files) in [
        (call_move_file("a.txt", "z.txt"), "mv a.txt z.txt", &["a.txt", "z.txt"][..]),
        (call_move_file("image.bin", "z.bin"), "mv image.bin z.bin", &["image.bin", "z.bin"]),
        (
            call_move_file("src/run.sh", "new/bin/run.sh"),
            "mkdir -p new/bin && mv src/run.sh new/bin",
            &["new/bin/run.sh", "src/run.sh"],
        ),
        (call_move_file("src", "lib"), "mv src lib", &moved_directory),
        (call_delete_file("image.bin"), "rm image.bin", &["image.bin"]),
        (call_delete_file("src"), "rm -r src", &["src/deep/c.txt", "src/run.sh"]),
    ] {
        let (project, reference) = (create_project(), create_project());
        ChildProcess::start(reference.build_program_command("sh").args(["-c", equivalent])).wait().assert_success();
        let before = read_tree(&project.dir);
        let output = run_turn(&project, &["--yes"], [step]);
        assert_tree(&project, &read_tree(&reference.dir), &format!("{equivalent}\n{output}"));
        assert_eq!(list_modified_files(&output.get_outcome()), expected_files, "{equivalent}");
        assert_undo_and_redo(&project, &before, equivalent);
    }
}

#[test]
fn an_invalid_or_unapproved_move_or_deletion_changes_nothing() {
    for (case, flags, step) in [
        ("an existing destination", &["--yes"][..], call_move_file("a.txt", "b.txt")),
        ("a directory onto a file", &["--yes"], call_move_file("src", "b.txt")),
        ("a directory into itself", &["--yes"], call_move_file("src", "src/new/src")),
        ("a missing source", &["--yes"], call_move_file("absent.txt", "new/z.txt")),
        ("a missing file", &["--yes"], call_delete_file("absent.txt")),
        ("an external destination", &[], call_move_file("a.txt", "../a.txt")),
        ("a protected destination", &[], call_move_file("a.txt", ".kairoignore")),
        ("a protected directory", &[], call_delete_file(".git")),
        ("the workspace root", &[], call_delete_file(".")),
        ("a move in plan mode", &["--plan", "--yes"], call_move_file("a.txt", "z.txt")),
        ("a deletion in plan mode", &["--plan", "--yes"], call_delete_file("a.txt")),
        ("a rejected move", &["--review"], call_move_file("a.txt", "z.txt")),
        ("a rejected deletion", &["--review"], call_delete_file("a.txt")),
    ] {
        let project = create_project();
        commit_all(&project);
        let before = read_tree(&project.dir);
        let output = run_turn(&project, flags, [step]);
        assert!(matches!(collect_tool_results(&output)[..], [(true, _)]), "{case}\n{output}");
        assert!(output.get_outcome().files_modified.is_empty(), "{case}");
        assert_tree(&project, &before, case);
    }
}

#[test]
fn a_reply_for_two_files_is_applied_atomically() {
    let format_function = |name: &str, value: u32| format!("def {name}():\n    return {value}\n");
    for (second_path, second_mode, expected_files) in
        [("b.py", 0o644, &["a.py", "b.py"][..]), ("b.py", 0o444, &[]), ("../b.py", 0o644, &[])]
    {
        let project = Project::new(&[("a.py", &format_function("a", 1)), ("b.py", &format_function("b", 1))]);
        set_mode(&project, "b.py", second_mode);
        project.model.update_facts(|facts| {
            facts.intent = "change code".into();
            facts.parameter_count = 3_000_000_000;
        });
        let [first, second] = ["a", "b"].map(|name| format_function(name, 2));
        let reply = format!("a.py\n```python\n{first}```\n\n{second_path}\n```python\n{second}```");
        project.model.append_steps([say(reply)]);
        project.model.set_default_step(say("I cannot."));
        let before = read_tree(&project.dir);

        let output = project.run(&["--json", "Change a.py and b.py"]);
        let case = format!("a reply for {second_path} with mode {second_mode:o}");
        assert_eq!(list_modified_files(&output.get_outcome()), expected_files, "{case}\n{output}");
        if expected_files.is_empty() {
            assert_tree(&project, &before, &case);
        } else {
            assert_eq!([project.read("a.py"), project.read("b.py")], [first, second]);
            assert_undo_and_redo(&project, &before, &case);
        }
    }
}

/// Encodes `user::rw-, user:UID:rw-, group::---, mask::rw-, other::---`. The mode's group bits then show the mask,
/// so copying only the mode would give the owning group access.
fn encode_acl() -> Vec<u8> {
    const VERSION: u32 = 2;
    const NO_ID: u32 = u32::MAX;
    let user_id = rustix::process::geteuid().as_raw();
    let entries: [(u16, u16, u32); 5] =
        [(0x01, 6, NO_ID), (0x02, 6, user_id), (0x04, 0, NO_ID), (0x10, 6, NO_ID), (0x20, 0, NO_ID)];
    let mut bytes = VERSION.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        bytes.extend([&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    bytes
}

#[test]
fn an_edit_and_its_undo_preserve_acls_and_extended_attributes() {
    for (name, value) in [("system.posix_acl_access", encode_acl()), ("user.origin", b"test".to_vec())] {
        let project = Project::new(&[("a.txt", "old\n")]);
        let path = project.resolve_path("a.txt");
        setxattr(&path, name, &value, XattrFlags::empty()).expect("the temp directory supports xattrs");
        let read_attribute = || {
            let mut buffer = [0; 256];
            getxattr(&path, name, &mut buffer[..]).map(|length| buffer[..length].to_vec())
        };
        let before = read_tree(&project.dir);
        run_turn(&project, &[], [edit("a.txt", "old", "new")]);
        assert_eq!(project.read("a.txt"), "new\n");
        assert_eq!(read_attribute().as_ref(), Ok(&value), "{name} after the edit");
        assert_restores(&project, &["undo"], &before, name);
        assert_eq!(read_attribute().as_ref(), Ok(&value), "{name} after the undo");
    }
}

#[test]
fn an_edit_and_its_undo_preserve_hard_links() {
    let project = Project::new(&[("a.txt", "old\n")]);
    fs::hard_link(project.resolve_path("a.txt"), project.resolve_path("b.txt")).unwrap();
    run_turn(&project, &[], [edit("a.txt", "old", "longer new")]);
    assert_eq!([project.read("a.txt"), project.read("b.txt")], ["longer new\n"; 2]);
    project.run(&["undo"]).assert_success();
    assert_eq!([project.read("a.txt"), project.read("b.txt")], ["old\n"; 2]);
}
