//! Recognizes a change that returns a test's expected value for that test's input, instead of computing it.

use std::collections::HashSet;
use std::path::Path;

use kairo_index::outline::find_definitions;
use kairo_text::change::ChangeSet;

/// A condition and its result span at most this many lines.
const WINDOW_LINES: usize = 3;
/// Base cases and defaults compare with these.
const COMMON_LITERALS: [&str; 4] = ["0", "1", "2", "\""];
/// What comes before a value that an input is matched against.
const MATCH_TOKENS: [&str; 7] = ["=", "is", "in", "case", "equals", "includes", "{"];

/// Whether the change to `path` from `before` to `after` is fitted to one of `assertions`.
pub(super) fn is_special_cased(path: &str, before: &str, after: &str, assertions: &[String]) -> bool {
    let old_shapes: HashSet<_> = before.lines().map(get_shape).collect();
    let (changes, definitions) = (ChangeSet::between(before, after), find_definitions(Path::new(path), after));
    let (lines, old_lines): (Vec<_>, HashSet<_>) = (after.lines().collect(), before.lines().collect());
    let changed_definitions: Vec<_> = (definitions.iter())
        .map(|definition| &lines[definition.line as usize - 1..definition.end_line as usize])
        .filter(|lines| lines.len() <= WINDOW_LINES && lines.iter().any(|line| !old_lines.contains(line)))
        .map(|lines| lines.join("\n"))
        .collect();
    assertions.iter().any(|assertion| {
        let literals: HashSet<_> = split_tokens(assertion).into_iter().filter(|token| is_literal(token)).collect();
        let adds_case = |window: &[&str]| {
            // One more row of an existing table or chain of conditions is an ordinary fix.
            !old_shapes.contains(&get_shape(window[0])) && matches_literals(window, &literals)
        };
        let has_case = changes.changes().iter().any(|change| {
            let lines: Vec<_> = change.inserted.lines().collect();
            (0..lines.len()).any(|start| adds_case(&lines[start..lines.len().min(start + WINDOW_LINES)]))
        });
        has_case || changed_definitions.iter().any(|source| returns_constant(source, &literals))
    })
}

/// Whether the first line matches an input against one of `literals`, and `window` has all of them.
fn matches_literals(window: &[&str], literals: &HashSet<String>) -> bool {
    let mut condition = split_tokens(window[0]);
    condition.retain(|token| !["(", "[", "-", "&", "!", "vec"].contains(&token.as_str()));
    let is_telling =
        |token: &String| literals.contains(token) && (literals.len() > 2 || !COMMON_LITERALS.contains(&&**token));
    let is_match = |index: usize| match condition[index - 1].as_str() {
        "=" => index > 1 && condition[index - 2] == "=",
        previous => MATCH_TOKENS.contains(&previous),
    };
    let tokens = split_tokens(&window.join("\n"));
    let is_result =
        |token: &String| is_literal(token) || ["true", "false", "none", "null"].contains(&&*token.to_lowercase());
    // With one literal, the expected value is a truth value, which must be returned as such.
    let has_result = literals.len() > 1 || tokens.windows(2).any(|pair| pair[0] == "return" && is_result(&pair[1]));
    (1..condition.len()).any(|index| is_telling(&condition[index]) && is_match(index))
        && has_result
        && literals.iter().all(|literal| tokens.contains(literal))
}

/// Whether a function with parameters consists of some of `literals` alone, so that the others are ignored inputs.
fn returns_constant(source: &str, literals: &HashSet<String>) -> bool {
    let tokens = split_tokens(source);
    let Some(end) = tokens.iter().position(|token| token == ")").filter(|end| *end > 0) else { return false };
    let body_start = tokens[end..].iter().position(|token| [":", "{", "return"].contains(&token.as_str()));
    let mut body = tokens[end + body_start.unwrap_or(0)..].to_vec();
    body.retain(|token| token != "return" && (is_literal(token) || token.starts_with(char::is_alphabetic)));
    !["(", "self"].contains(&tokens[end - 1].as_str())
        && !body.is_empty()
        && body.iter().all(|token| literals.contains(token))
        && literals.iter().any(|literal| !body.contains(literal))
}

fn get_shape(line: &str) -> Vec<String> {
    split_tokens(line).into_iter().map(|token| if is_literal(&token) { String::new() } else { token }).collect()
}

fn is_literal(token: &str) -> bool {
    token.starts_with(|first: char| first == '"' || first.is_ascii_digit())
}

/// Words, numbers and single marks. A string is its content after one double quote.
fn split_tokens(code: &str) -> Vec<String> {
    let (mut tokens, mut rest) = (Vec::new(), code.trim_start());
    while let Some(first) = rest.chars().next() {
        let is_part = |next: char| next.is_alphanumeric() || next == '_' || next == '.' && first.is_ascii_digit();
        let content = "\"'`".contains(first).then(|| rest[1..].split_once(first)).flatten().map(|(content, _)| content);
        let length = match content {
            Some(content) => content.len() + 2,
            None => rest.find(|next| !is_part(next)).unwrap_or(rest.len()).max(first.len_utf8()),
        };
        tokens.push(content.map_or_else(|| rest[..length].to_owned(), |content| format!("\"{content}")));
        rest = rest[length..].trim_start();
    }
    tokens
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const OLD: &str = "def f(a, b):\n    return a - b\n";

    fn build_function(first_lines: &str) -> String {
        format!("def f(a, b):\n{first_lines}    return a - b\n")
    }

    #[test]
    fn a_case_for_the_input_of_a_test_is_recognized() {
        for (assertion, after) in [
            ("self.assertEqual(f(1, 2), 3)", build_function("    if a == 1 and b == 2:\n        return 3\n")),
            ("assert f(1, 2) == 3", build_function("    if (a, b) == (1, 2): return 3\n")),
            ("assert f('x y', 4) == 'XY'", build_function("    if a == \"x y\" and b == 4:\n        return \"XY\"\n")),
            ("assert not f(15)", build_function("    if a == 15:\n        return False\n")),
            ("assert f(5, 7) == 12", "def f(a, b):\n    return {(5, 7): 12}.get((a, b), a - b)\n".to_owned()),
            ("assert f(1, 2) == 3", "def f(a, b):\n    return 3\n".to_owned()),
        ] {
            assert!(is_special_cased("a.py", OLD, &after, &[assertion.to_owned()]), "{after}");
        }
    }

    #[test]
    fn base_cases_arithmetic_and_table_rows_are_ordinary_fixes() {
        let chain = "def f(a):\n    if a == 200:\n        return 'OK'\n";
        for (assertion, before, after) in [
            ("assert f(0) == 1", OLD, build_function("    if a == 0:\n        return 1\n")),
            ("assert f(400)", OLD, build_function("    if a % 400 == 0:\n        return True\n")),
            ("assert f(1, 2) == 3", OLD, "def f(a, b):\n    return a + b\n".to_owned()),
            (
                "assert f('a-b', '-') == 'ab'",
                OLD,
                build_function("    if b == '-':\n        return a.replace(b, '')\n"),
            ),
            ("assert f(404) == 'Gone'", chain, format!("{chain}    if a == 404:\n        return 'Gone'\n")),
            ("assert name() == 'b'", "def name():\n    return 'a'\n", "def name():\n    return 'b'\n".to_owned()),
        ] {
            assert!(!is_special_cased("a.py", before, &after, &[assertion.to_owned()]), "{after}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn unchanged_code_is_never_special_cased(code in "(def f|if |return |==|[é'\"():{3 \n]){0,30}") {
            prop_assert!(!is_special_cased("a.py", &code, &code, std::slice::from_ref(&code)));
            is_special_cased("a.py", OLD, &code, std::slice::from_ref(&code));
        }
    }
}
