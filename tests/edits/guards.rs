//! Encodings, near-miss paths, data files and lazy rewrites.

use std::fs;

use super::script::*;
use crate::support::*;

#[test]
fn a_file_in_a_legacy_encoding_is_read_searched_and_edited_in_its_own_script() {
    for (encoding, text, old_word, new_word) in [
        (encoding_rs::GBK, "# 系统\nname = '读取配置文件'\n# 如果文件不存在，返回默认值\n", "读取", "保存"),
        (encoding_rs::SHIFT_JIS, "# 設定ファイルを読み込みます\nname = '表示する'\n", "表示", "保存"),
        (encoding_rs::WINDOWS_1251, "# Читает файл настроек\nname = 'привет, мир'\n", "привет", "пока"),
    ] {
        let project = Project::new(&[]);
        project.write("a.py", encoding.encode(text).0);
        let search = |is_regex| call("search_code", json!({"query": old_word, "regex": is_regex}));
        let steps =
            [read("a.py"), search(true), search(false), edit("a.py", old_word, "😀"), edit("a.py", old_word, new_word)];
        let results = run_turn(&project, &[], steps);
        results[..3].iter().for_each(|result| assert_contains(result, old_word));
        assert_contains(&results[0], &format!("encoding is {}", encoding.name()));
        assert_contains(&results[3], "has no '😀'");
        assert_eq!(
            fs::read(project.resolve_path("a.py")).unwrap(),
            *encoding.encode(&text.replace(old_word, new_word)).0
        );
    }
}

#[test]
fn a_file_that_does_not_round_trip_is_read_but_not_edited() {
    let project = Project::new(&[]);
    let bytes = b"\xEF\xBB\xBFone \xFF\ntwo\n";
    project.write("a.txt", bytes);
    let results = run_turn(&project, &[], [read("a.txt"), edit("a.txt", "two", "three")]);
    assert_contains(&results[0], "two");
    assert_contains(&results[1], "do not round-trip in UTF-8");
    assert_eq!(fs::read(project.resolve_path("a.txt")).unwrap(), bytes);
}

#[test]
fn a_rewrite_that_loses_code_behind_a_comment_is_refused_in_any_language() {
    let text: String = (0..100).map(|number| format!("def f{number}():\n    return {number}\n\n")).collect();
    let project = Project::new(&[("a.py", &text)]);
    let function = "def f0():\n    return -1\n";
    let comments = ["# 其余代码保持不变", "# остальной код без изменений", "# Rest wie gehabt"];
    let writes = comments.map(|comment| write("a.py", &format!("{function}\n{comment}\n")));
    let results = run_turn(&project, &[], [read("a.py")].into_iter().chain(writes));
    results[1..].iter().for_each(|result| assert_contains(result, "is a placeholder"));
    assert_eq!(project.read("a.py"), text);

    let read_all = call("read_file", json!({"path": "a.py", "start_line": 1}));
    run_turn(&project, &[], [read_all, write("a.py", function)]);
    assert_eq!(project.read("a.py"), function);
}

#[test]
fn an_edit_that_breaks_a_data_file_is_reported_as_a_syntax_error() {
    for (path, text, new_text) in [
        ("package.json", "{\n  \"a\": 1,\n  \"b\": 2\n}\n", "2,"),
        ("tsconfig.json", "{\n  // Ours.\n  \"b\": 2,\n}\n", "2 3"),
        ("a.ipynb", "{\"cells\": [],\n\"nbformat\": 2}\n", "\"2"),
        ("a.toml", "a = 1\nb = 2\n", "[2"),
        ("a.yaml", "a: 1\nb: 2\n", "c: d"),
    ] {
        let project = Project::new(&[(path, text)]);
        let results = run_turn(&project, &[], [read(path), edit(path, "2", "7"), edit(path, "7", new_text)]);
        assert!(!results[1].contains("syntax error"), "{}", results[1]);
        assert_contains(&results[2], "syntax error. Fix it next.\nline ");
    }
}

#[test]
fn a_path_that_differs_only_in_spacing_or_unicode_form_names_the_existing_file() {
    let project =
        Project::new(&[("3月报告/ai数据.json", "[1]\n"), ("cafe\u{301}.txt", "one\n"), ("a b", ""), ("ab ", "")]);
    let steps = [
        read("3 月报告/ai 数据.json"),
        write("3 月报告/ai 数据.json", "[2]\n"),
        write("3 月报告/new file.txt", "new\n"),
        edit("caf\u{e9}.txt", "one", "two"),
        read("ab"),
    ];
    assert_contains(&run_turn(&project, &[], steps)[4], "does not exist");
    let contents = ["3月报告/ai数据.json", "3月报告/new file.txt", "cafe\u{301}.txt"].map(|path| project.read(path));
    assert_eq!(contents, ["[2]\n", "new\n", "two\n"]);
    assert_eq!(fs::read_dir(&project.dir).unwrap().count(), 4);
}

#[test]
fn content_with_a_literal_escape_for_every_line_break_is_refused() {
    let project = Project::new(&[]);
    let results = run_turn(&project, &[], [write("a.md", r"# Title\n\nIt's short.\nIt's done.\n")]);
    assert_contains(&results[0], "escaped twice");
    assert!(!project.resolve_path("a.md").exists());
    for (path, content) in
        [("a.py", r"print('a\nb\n')"), ("a.json", r#"{"a":"b\n\"c\"\n"}"#), ("a.tex", r"\newpage\noindent\emph{a}")]
    {
        run_turn(&project, &[], [write(path, content)]);
        assert_eq!(project.read(path), content);
    }
}
