use super::*;

#[cfg(unix)]
fn is_allowed_by_prefix(rule: &str, line: &str) -> bool {
    ShellCommandLine::parse(line)
        .is_covered_by(&[kairo_store::CommandRule::Prefix(rule.split(' ').map(str::to_owned).collect())])
}

#[cfg(unix)]
#[test]
fn prefix_rule_matches_only_simple_commands_with_that_prefix() {
    for line in ["ls", "ls -la src/*.rs", "ls 'a;b' \"c && d\"", "ls | ls 2>&1", "ls 2> /dev/null # all"] {
        assert!(is_allowed_by_prefix("ls", line), "{line}");
    }
    let rejected_lines = [
        "ls <(touch m)",
        "ls \"$(touch m)\"",
        "ls $X",
        "./ls",
        "ls >> m",
        "ls >/dev/null m",
        "(ls); m",
        "ls '",
        "ls <<E\nx\nE",
    ];
    for line in rejected_lines {
        assert!(!is_allowed_by_prefix("ls", line), "{line}");
    }
    for line in [
        "find . -ex\\\nec m +",
        "find . '-exec' m +",
        "find . -e\\xec m +",
        "find . -{exec,a} m +",
        "find . *",
        "find . -delete",
    ] {
        assert!(!is_allowed_by_prefix("find", line), "{line}");
    }
    assert!(
        !is_allowed_by_prefix("git log", "git log --output=m")
            && !is_allowed_by_prefix("git", "git -c core.pager=m log")
    );
}

#[cfg(unix)]
#[test]
fn the_offered_rule_is_narrow() {
    let offered =
        |line| ShellCommandLine::parse(line).suggest_rules().iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(offered("git add . && git commit -m 'a b'"), ["`git add ...`", "`git commit ...`"]);
    assert_eq!(offered("python3 -m pytest -q"), ["`python3 -m pytest ...`"]);
    for line in ["python3.12 -c 'print(1)'", "uv run x", "env ls", "ls > m", "git -C a status"] {
        assert_eq!(offered(line), [format!("exactly `{line}`")]);
    }
}

#[test]
fn destructive_commands_are_distinguished_from_cleanup() {
    let root = tempfile::tempdir().unwrap();
    for directory in ["src/a", "dist/a", "build/a", "node_modules/a"] {
        std::fs::create_dir_all(root.path().join(directory)).unwrap();
    }
    std::fs::write(root.path().join(".gitignore"), "/dist/\n").unwrap();
    let discards = |line: &str| find_destructive_effect(&ShellCommandLine::parse(line), root.path()).is_some();
    let destructive_lines = "git reset --hard; git -C a clean -fd; git checkout -- .; git checkout src; git restore a; git stash drop; \
                   rm -rf src; rm build -R; /bin/rm -fr *; rm -rf $X; cd src && rm -r a; bash -lc 'rm -r src'; rm *; \
                   ls | xargs rm; find . -delete; sudo -u a rm -r .; echo $(rm -r src); rm -r node_modules/../src";
    for line in destructive_lines.split("; ") {
        assert!(discards(line), "{line}");
    }
    let safe_lines = "git reset a; git clean -n; git checkout -b src; git restore --staged a; rm a.txt; echo rm -r src; \
                    rm -rf node_modules dist/ absent; rm -rf /tmp/scratch; find . -name __pycache__ -exec rm -r {} +";
    for line in safe_lines.split("; ") {
        assert!(!discards(line), "{line}");
    }
    assert!(!discards(&format!("{}ls{}", "(".repeat(20_000), ")".repeat(20_000))));
}
