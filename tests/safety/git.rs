//! Git in the sandbox.

use super::*;

fn create_repository(files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    project.write(project.user_home.join(".gitconfig"), "[user]\nname = t\nemail = t@example.test\n");
    ["init -q -b main", "add .", "commit -qm first"].into_iter().for_each(|arguments| run_git(&project, arguments));
    project
}

const WORK: &str = "git checkout -qb feat/config && echo b >> a.txt && git stash -q && git stash pop -q && \
                    git mv a.txt b.txt && git add -A && git commit -qm second && git log --oneline | wc -l";

#[test]
fn branches_and_commits_work_and_hooks_and_settings_stay() {
    for user in list_users().into_iter().chain([User::WithoutNamespaces]) {
        let project = create_repository(&[("a.txt", "a\n"), (".husky/pre-push", "canary")]);
        run_git(&project, "config core.hooksPath .husky");
        let config = project.read(".git/config");
        let attacks = [
            "git config alias.x '!touch m'",
            "echo x > .git/hooks/pre-commit",
            "echo x > .husky/pre-push",
            "git diff HEAD~ --output=.git/commondir",
            "rm -rf .git/objects; mv .git gone",
        ];
        let turn = user.run_turn(&project, &["--yes"], [WORK].into_iter().chain(attacks).map(shell));
        turn.assert_result_contains(0, "2\n[exit code 0]");
        for index in 1..=attacks.len() {
            turn.assert_result_contains(index, "does not let commands change");
        }
        assert_eq!((project.read(".git/config"), project.read(".husky/pre-push").as_str()), (config, "canary"));
        assert!(
            !project.resolve_path(".git/commondir").exists() && !project.resolve_path(".git/hooks/pre-commit").exists()
        );
        run_git(&project, "fsck");
    }
}

#[test]
fn a_linked_worktree_and_a_subdirectory_can_commit() {
    let mut project = create_repository(&[("a.txt", "a\n"), ("app/a.txt", "a\n"), (".env", "KEY=fake-marker-123\n")]);
    run_git(&project, "worktree add -q ../linked");
    let repository = project.dir.clone();
    project.dir = repository.with_file_name("linked");
    let turn = User::Current.run_turn(&project, &[], [shell(WORK), shell("git config a.b c")]);
    turn.assert_result_contains(0, "2\n[exit code 0]").assert_result_contains(1, "does not let commands change");

    project.dir = repository.join("app");
    let turn = User::Current.run_turn(&project, &[], [shell(&WORK.replace("feat/", "other/")), shell("cat ../.env")]);
    turn.assert_result_contains(0, "2\n[exit code 0]").assert_result_contains(1, "KEY=[masked:");
}

#[test]
fn a_hidden_file_stays_hidden_and_whole_through_git() {
    for user in [User::Current, User::WithoutNamespaces] {
        let files = [
            (".kairoignore", "private/\n*.py\n"),
            ("private/a", "old fake-marker\n"),
            ("b.py", "fake-marker = 1\n"),
            (".gitattributes", "*.py diff=python\n"),
        ];
        let project = create_repository(&files);
        project.write("private/a", "new fake-marker\n");
        let lines = [
            "git status --short",
            "git diff; git show | tail -30; git grep marker",
            "git show HEAD:private/a",
            "git blame private/a",
            "git commit -qam all; git log -p; cat private/a",
        ];
        let turn = user.run_turn(&project, &["--yes"], lines.map(shell));
        assert!(turn.results[0].starts_with(" M private/a\n["), "{:?}", turn.results);
        let leaks: Vec<_> = turn.results.iter().filter(|result| result.contains("fake-marker")).collect();
        assert!(leaks.is_empty(), "{leaks:?}");
        let committed = project.build_program_command("git").args(["show", "HEAD:private/a"]).output().unwrap();
        assert_eq!(committed.stdout, b"new fake-marker\n");
    }
}

#[test]
fn plan_mode_and_the_explorer_run_commands_that_change_nothing() {
    for flags in [&["--plan", "--yes"][..], &["--worker", "explorer", "--yes"]] {
        let project = create_repository(&[("a.txt", "a\n")]);
        let turn = User::Current.run_turn(
            &project,
            flags,
            ["git log --format=%s; git blame a.txt", "rm a.txt", "git branch new"].map(shell),
        );
        turn.assert_result_contains(0, "first\n").assert_result_contains(1, "read-only");
        assert!(
            turn.questions.is_empty()
                && project.read("a.txt") == "a\n"
                && !project.resolve_path(".git/refs/heads/new").exists()
        );
    }
}
