use super::*;

#[test]
fn files_ranges_and_directories_are_attached_to_the_first_request() {
    let long: String = (1..=30).map(|line| format!("row{line};\n")).collect();
    let project = Project::new(&[
        ("src/a.py", "\u{feff}alpha = 1\r\n"),
        ("long.txt", &long),
        ("my notes/é.md", "spaced"),
        ("app/(shop)/deep.ts", "nested"),
        ("lib/one.rs", "unread"),
    ]);
    let task = "Compare @src/a.py, @src/a.py, @long.txt:10-11 and @\"my notes/é.md\" (see @lib and @deep.ts).";
    let (text, notices) = run_task(&project, task);
    assert!(text.starts_with(task) && notices.is_empty(), "{notices}");
    for expected in ["row10;", "row11;", "spaced", "nested", "lib/one.rs"] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
    assert_eq!(text.matches("1\talpha = 1\n").count(), 1);
    assert!(!text.contains("row9;") && !text.contains("row12;") && !text.contains("unread"));
}

#[test]
fn other_at_signs_stay_literal_and_invalid_mentions_are_reported() {
    let project = Project::new(&[("a/x.py", "one"), ("b/x.py", "two"), ("property", "three")]);
    let task = "Mail me@x.py, ask @sam about `@property`";
    let (message, notices) = run_task(&project, task);
    assert!(message.starts_with(task) && !message.contains("three") && !notices.contains('@'), "{message}\n{notices}");
    let (_, notices) = run_task(&project, "See @x.py, @a/y.py, @a/x.py:7 and @problems");
    for expected in ["could be", "@a/y.py matches no file", "ends at line 1", "no editor"] {
        assert!(notices.contains(expected), "{expected} is not in {notices}");
    }
}

#[test]
fn mentions_exclude_secrets_ignored_files_and_external_paths() {
    let project = Project::new(&[
        (".env", "KEY=fake-marker-123\n"),
        ("copy.py", "key = 'fake-marker-123'\n"),
        (".kairoignore", "private/\n"),
        ("private/plan.py", "def plan(): return 'hidden-marker'\n"),
        ("../outside.txt", "outside-marker"),
    ]);
    assert!(project.build_program_command("git").args(["init", "-q"]).status().unwrap().success());
    let (text, notices) =
        run_task(&project, "Read @.env @copy.py @private/plan.py @plan.py @plan @private @../outside.txt @diff");
    assert!(text.contains("KEY=") && text.contains("+key = ") && !text.contains("-marker"), "{text}");
    assert!(notices.contains(".kairoignore") && notices.contains("outside the workspace"), "{notices}");
}

#[test]
fn a_diff_needs_a_repository() {
    let (text, notices) = run_task(&Project::new(&[]), "Explain @diff");
    assert!(text.contains("not in a Git repository") && notices.contains("not in a Git repository"));
}

#[test]
fn a_symbol_mention_attaches_only_its_definition() {
    let code = "class Cart:\n    def total(self):\n        return 41\n\nclass Bill:\n    def total(self):\n        return 42\n\ndef tax():\n    return 43\n";
    let (text, _) = run_task(&Project::new(&[("shop.py", code)]), "Is @Bill.total right, or @tax()? Ask @cart.");
    assert!(text.contains("7\t        return 42") && text.contains("10\t    return 43"), "{text}");
    assert!(!text.contains("3\t        return 41"), "{text}");
}
