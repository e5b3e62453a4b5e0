//! Comments with TODO, FIXME or HACK markers.

use super::*;

#[test]
fn markers_are_reported_in_comments_but_not_in_strings_in_each_language() {
    for (name, text) in [
        ("a.py", "s = '''\n# TODO no''' + f\"{d[\"#\"]} # TODO no\"  # TODO yes\n"),
        ("a.js", "const s = `\n// TODO no`, r = /\"\\/\\/ TODO no/; // TODO yes\n"),
        ("a.jsx", "const p = <p>it's // TODO no\n{/* TODO yes */}</p>;\n"),
        ("a.ts", "let s: string = '// TODO no';\nlet t = `${1 /* TODO yes */}`;\n"),
        ("a.tsx", "const p = <a href=\"// TODO no\" />;\nlet n: number; // TODO yes\n"),
        ("a.go", "package a; var s = `// TODO no\n` // TODO yes\n"),
        ("a.rs", "const S: &str = r#\"\"// TODO no\"#;\nfn a<'a>(c: char) { '\"'; } /// TODO yes\n"),
        ("A.java", "class A { String s = \"/* TODO no */\"; /*\n * TODO yes\n */ }\n"),
        ("a.c", "#define URL \"x:// TODO no\"\n#define N 1 // TODO yes\n"),
        ("a.cpp", "auto s = R\"(// TODO no\n)\"; // TODO yes\n"),
        ("a.rb", "s = \"#{1} # TODO no\"\nputs(s) # TODO yes\n"),
        ("broken.py", "def (:  'open\n    # TODO yes\n"),
        ("broken.ts", "function ( {{ ]\n// TODO yes\n"),
    ] {
        let project = Project::new(&[(name, text)]);
        assert_eq!(format_findings(&project, FindingKind::Todo), [format!("{name}:2: TODO yes")]);
    }
}

#[test]
fn a_mention_of_a_marker_is_not_reported() {
    let text = "# FIXME(ann): one\n# this is a HACK for two\n# noqa  # TODO three\n\
                # see TODO.md and the TODO above\n# TODO_LIST, TODOS, context.TODO(), `TODO`, HACKER\n";
    let todos = format_findings(&Project::new(&[("a.py", text)]), FindingKind::Todo);
    assert_eq!(todos, ["a.py:1: FIXME(ann): one", "a.py:2: HACK for two", "a.py:3: TODO three"]);
}

#[test]
fn every_encoding_and_line_ending_produces_the_same_finding() {
    let project = Project::new(&[]);
    let text = "\u{FEFF}x = 1\r\n# TODO: café\r\n";
    project.write("a.py", text);
    project.write("b.py", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    project.write("c.py", b"x = 1\n# TODO: caf\xE9");
    assert_eq!(
        format_findings(&project, FindingKind::Todo),
        ["a", "b", "c"].map(|name| format!("{name}.py:2: TODO: café"))
    );
}
