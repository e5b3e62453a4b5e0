//! Finds the definitions in a file: from its syntax tree if there is a grammar, otherwise by line heuristics.

mod lines;
mod tree;

use std::path::Path;

pub use self::lines::find_definitions_by_lines;
pub(crate) use self::tree::get_definition_name;
use crate::language::Language;

/// Parsing a larger file would cause a noticeable delay.
const MAX_PARSED_BYTES: usize = 512 << 10;
const MAX_SIGNATURE_BYTES: usize = 120;

/// Lines count from 1, and ranges are inclusive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    /// The name of the enclosing class or other container.
    pub parent: Option<String>,
    /// The line with the name.
    pub line: u32,
    /// Includes the comments and attributes above it.
    pub start_line: u32,
    pub end_line: u32,
}

/// Returns definitions in source order. Those inside a function are omitted.
pub fn find_definitions(path: &Path, text: &str) -> Vec<Definition> {
    let language = Language::from_path(path).filter(|_| text.len() <= MAX_PARSED_BYTES);
    match language.and_then(|language| language.parse(text)) {
        Some(tree) => include_preambles(tree::extract_definitions(&tree, text), text),
        None => find_definitions_by_lines(path, text),
    }
}

/// Extends each `start_line` to include the comments and attributes directly above it.
fn include_preambles(mut definitions: Vec<Definition>, text: &str) -> Vec<Definition> {
    const PREAMBLE_PREFIXES: [&str; 7] = ["//", "/*", "*", "#[", "# ", "@", "template"];
    let lines: Vec<&str> = text.lines().collect();
    let mut previous_line = 0;
    for definition in &mut definitions {
        let above = lines.get(previous_line..definition.start_line as usize - 1).unwrap_or_default().iter().rev();
        let preamble =
            above.take_while(|line| PREAMBLE_PREFIXES.iter().any(|prefix| line.trim_start().starts_with(prefix)));
        definition.start_line -= preamble.count() as u32;
        definition.end_line = definition.end_line.min(lines.len() as u32).max(definition.line);
        previous_line = definition.line as usize;
    }
    definitions
}

/// Returns a definition's first line, joined with the following lines until its parameter list closes.
pub fn format_signature<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let mut joined = String::new();
    for line in lines.into_iter().map(str::trim) {
        if line.starts_with(')') {
            joined.truncate(joined.trim_end_matches(',').len());
        } else if !joined.is_empty() && !joined.ends_with('(') {
            joined.push(' ');
        }
        joined.push_str(line);
        if joined.matches('(').count() <= joined.matches(')').count() || joined.len() > MAX_SIGNATURE_BYTES {
            break;
        }
    }
    let full_text = joined.trim_end_matches(['{', ':']).trim_end();
    let truncated = &full_text[..full_text.floor_char_boundary(MAX_SIGNATURE_BYTES)];
    [truncated, if truncated.len() < full_text.len() { "…" } else { "" }].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn format_definitions(definitions: Vec<Definition>) -> String {
        let show = |definition: Definition| {
            let parent = definition.parent.map(|parent| parent + ".").unwrap_or_default();
            format!("{parent}{} {}-{}", definition.name, definition.start_line, definition.end_line)
        };
        definitions.into_iter().map(show).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn the_syntax_tree_and_line_heuristics_agree_on_simple_code() {
        for (file, text, expected) in [
            ("a.py", "class A:\n    @x\n    def f(s):\n        def g(): pass\n\nx = 1\n", "A 1-4, A.f 2-4"),
            ("a.rs", "/// Doc.\nimpl<T> Show for A<T> {\n    pub(crate) fn f() {\n    }\n}\n", "A 1-5, A.f 3-4"),
            (
                "a.ts",
                "export class A {\n  async f(a: B) {\n  }\n}\nexport const g = () => {\n};\n",
                "A 1-4, A.f 2-3, g 5-6",
            ),
            ("a.go", "package a\nfunc (a *A) F() {\n}\ntype A struct {\n}\n", "F 2-3, A 4-5"),
            ("a.c", "struct a *f(int x) {\n  if (x) {\n  }\n}\n", "f 1-4"),
            ("a.cpp", "class A {\n  int f() {\n  }\n};\n", "A 1-4, A.f 2-3"),
            ("A.java", "class A {\n  public int f() {\n  }\n}\n", "A 1-4, A.f 2-3"),
            ("a.rb", "module A\n  def f\n  end\nend\n", "A 1-4, A.f 2-3"),
            ("a.kt", "class A {\r\n  fun f() {\r\n  }\r\n}\r\n", "A 1-4, A.f 2-3"),
            ("a.md", "# One\n```\n# not\n```\n## Two\ntext\n", "One 1-4, Two 5-6"),
        ] {
            assert_eq!(format_definitions(find_definitions(Path::new(file), text)), expected, "{file}");
            assert_eq!(
                format_definitions(find_definitions_by_lines(Path::new(file), text)),
                expected,
                "{file} by lines"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn definition_ranges_are_in_bounds_for_any_text(text in "(class |fn |def |impl|func |[aé(){}<:=# \r\n]){0,40}") {
            for file in ["a.py", "a.rs", "a.kt", "a.md"] {
                for definition in find_definitions(Path::new(file), &text) {
                    prop_assert!(1 <= definition.start_line && definition.start_line <= definition.line);
                    prop_assert!(definition.line <= definition.end_line && definition.end_line as usize <= text.lines().count());
                }
            }
        }
    }
}
