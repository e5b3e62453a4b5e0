use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn apply_edit(text: &str, old_text: &str, new_text: &str) -> Result<String, EditError> {
    Edit { old_text, new_text, replace_all: false }.apply(text)
}

#[track_caller]
fn assert_edit(text: &str, old_text: &str, new_text: &str, expected: &str) {
    assert_eq!(apply_edit(text, old_text, new_text).as_deref(), Ok(expected));
    assert!(apply_edit(expected, old_text, new_text).is_err(), "the edit was applied twice");
}

#[track_caller]
fn get_edit_error(text: &str, old_text: &str, new_text: &str) -> EditError {
    apply_edit(text, old_text, new_text).unwrap_err()
}

const TOLL: &str = "def toll(axles):\n    fee = axles * 25\n    if night():\n        fee -= 5\n\n    return fee\n";

#[test]
fn line_endings_at_the_edges_of_an_edit() {
    assert_edit("a\nb\nc\n", "b", "", "a\nc\n");
    assert_edit("a\n  b\nc\n", "b\n", "", "a\nc\n");
    assert_edit("a\nb\nc\n", "\nb", "", "a\nc\n");
    assert_edit("a\nb\nc\n", "b\n", "x", "a\nx\nc\n");
    assert_edit("a\nb\n\nc\n", "b\n", "x", "a\nx\nc\n");
    assert_edit("f(\nb)\n", "f(\n", "f(", "f(b)\n");
    assert_edit("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    assert_edit("a\nb", "a\nb", "a", "a");
    assert_edit("a\nb", "b\n", "c\n", "a\nc");
    assert_edit("a\nb  \n", "a\nb", "a\nb\nc", "a\nb  \nc\n");
    assert_edit("", "", "a\n", "a\n");
}

#[test]
fn indentation_of_one_unindented_line_is_inferred_from_new_text_nesting() {
    let expected = TOLL.replace("25\n", "25\n    if bus():\n        fee = 0\n");
    assert_edit(TOLL, "fee = axles * 25", "fee = axles * 25\nif bus():\n    fee = 0", &expected);
    assert_edit(TOLL, "fee = axles * 25", "fee = axles * 25\n    if bus():\n        fee = 0", &expected);
    let added = "return fee\n\n\ndef free():\n    return 0";
    assert_edit(TOLL, "return fee", added, &TOLL.replace("return fee", added));
    assert_edit(TOLL, "fee -= 5", "        fee -= 6", &TOLL.replace("-= 5", "-= 6"));
}

#[test]
fn mismatched_nesting_is_rejected() {
    let error = get_edit_error(TOLL, "    if night():\n    fee -= 5", "    if night():\n    fee -= 6");
    assert_eq!(error, EditError::AmbiguousReplacement { lines: 2..4, kind: AmbiguityKind::Indentation });
    assert_edit(TOLL, "  if night():\n    fee -= 5", "  if night():\n    fee -= 6", &TOLL.replace("-= 5", "-= 6"));
}

#[test]
fn a_replaced_line_must_match_the_file() {
    assert!(matches!(get_edit_error(TOLL, "axles * 2", "axles * 3"), EditError::NotFound { closest: Some(_) }));
    let expected = EditError::AmbiguousReplacement { lines: 0..1, kind: AmbiguityKind::ReplacedLine };
    assert_eq!(get_edit_error("say('a  b', 1)\n", "say('a b', 1)", "say('a b', 2)"), expected);
    assert_eq!(get_edit_error("say('“a”', 1)\n", "say('\"a\"', 1)", "say('\"a\"', 2)"), expected);
    assert_edit("a   = 1\n", "a = 1", "a = 2", "a = 2\n");
}

#[test]
fn an_insertion_next_to_an_omitted_blank_line_is_rejected() {
    let error = get_edit_error(TOLL, "        fee -= 5\n    return fee", "        fee -= 5\n    log()\n    return fee");
    assert_eq!(error, EditError::AmbiguousReplacement { lines: 3..6, kind: AmbiguityKind::BlankLines });
}

#[test]
fn a_typo_matches_but_a_similar_identifier_does_not() {
    let code = |name: &str, field: &str| {
        format!("fn {name}(crane: &Crane) {{\n    crane.unlock();\n    crane.{field}.raise();\n    crane.wait(3);\n}}")
    };
    let text = code("unload", "counterweight");
    let attempt = |old: String| apply_edit(&text, &old, &old.replace('3', "4"));
    assert_eq!(attempt(code("unload", "counterwieght")), Ok(text.replace('3', "4")));
    assert_eq!(attempt(code("unload", "countrweight")), Ok(text.replace('3', "4")));
    for similar_code in
        [code("unlad", "counterweight"), code("unload", "counterweights"), code("unload", "counterweigh")]
    {
        assert!(matches!(attempt(similar_code), Err(EditError::NotFound { .. })));
    }
}

#[test]
fn escapes_in_source_code_are_preserved() {
    assert_edit("a(1);\nb(2);\n", r"a(1);\nb(2);", r#"a(1);\nb(\"x\\n\");"#, "a(1);\nb(\"x\\n\");\n");
    assert!(apply_edit("a(1);\nb(2);\n", r"a(1);\nb(2);", r#"a(1);\nb("x\n");"#).is_err());
    assert_edit("a(\"x\\n\");\n", r#""x\n""#, r#""y\n""#, "a(\"y\\n\");\n");
}

#[test]
fn replace_all_replaces_each_match_once() {
    let all = |text, old_text, new_text| Edit { old_text, new_text, replace_all: true }.apply(text);
    assert_eq!(all("f(f(1))\r\nf(2)\n", "f(", "g(").unwrap(), "g(g(1))\r\ng(2)\n");
    assert_eq!(all("a\n  b\n\ta\n\t  b\n", " a\n   b", " a\n   c").unwrap(), "a\n  c\n\ta\n\t  c\n");
    assert_eq!(all("log\nlogger\n", "log", "logger").unwrap(), "logger\nlogger\n");
    assert_eq!(all("logger\n", "log", "logger"), Err(EditError::AlreadyApplied(0)));
}

#[test]
fn overwriting_preserves_each_line_ending() {
    assert_eq!(overwrite("a\r\nb\nc\r\n", "a\nb\nc\nd\n"), "a\r\nb\nc\r\nd\r\n");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_input_panics_or_modifies_unmatched_lines(
        text in "([ \t]{0,2}[abé1]{0,2} ?(\n|\r\n)){0,8}",
        old_text in "([ \t]{0,2}[abé1]{0,1}(\n|\r|\\\\n|1\t|```)?){0,3}",
        new_text in "([ \t]{0,2}[abc]{0,2}\n?){0,3}",
        replace_all: bool,
    ) {
        let (head, tail) = ("HEAD\r\nX\n", "Y\nTAIL\r\nEND");
        let edit = Edit { old_text: &old_text, new_text: &new_text, replace_all };
        let _ = edit.apply(&text);
        if let Ok(edited) = edit.apply(&[head, &text, tail].concat()) && !old_text.trim().is_empty() {
            let has_content = old_text.contains(['a', 'b', 'é']);
            prop_assert!(!has_content || (edited.starts_with("HEAD\r\nX") && edited.ends_with("\nTAIL\r\nEND")));
        }
        let normalize_endings = |text: &str| text.replace("\r\n", "\n");
        prop_assert_eq!(normalize_endings(&overwrite(&text, &new_text)), new_text);
    }
}

#[test]
fn a_fence_is_not_stripped_if_the_file_contains_fences() {
    let error = get_edit_error("```js\nrun(1);\n```\n", "```ts\nrun(1);\n```", "```ts\nrun(2);\n```");
    assert!(matches!(error, EditError::NotFound { .. }));
}

#[test]
fn a_tab_mismatch_on_only_a_blank_line_is_rejected() {
    let error = get_edit_error("a\n    \nb\n", "a\n\t\nb", "a\n\t\nb {\n\tc\n}");
    assert_eq!(error, EditError::AmbiguousReplacement { lines: 0..3, kind: AmbiguityKind::Indentation });
}
