use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const PYTHON: &str = "import os\n\n\n# Adds.\n@cache\ndef add(a, b):\n    \"\"\"The sum.\"\"\"\n    return a - b\n\n\nclass Stack:\n    def push(self, item):\n        self.items.append(item)\n\n    def pop(self):\n        return self.items.pop(0)\n";

fn merge_code(language: Language, text: &str, code: &str, options: MergeOptions) -> String {
    merge_definitions(language, text, code, options).unwrap().text
}

#[test]
fn a_definition_replaces_the_one_with_the_same_name_and_preserves_omitted_code() {
    let javascript = "/* Adds. */\nexport const add = (a, b) => {\n  return a - b\n}\n\nclass A {\n  get() {\n    return 1\n  }\n}\n";
    let rust = "/// Doc.\n#[inline]\npub fn a() -> u8 {\n    1\n}\n\nstruct B;\n\nimpl B {\n    fn c(&self) -> u8 {\n        2\n    }\n}\n";
    let go = "package a\n\nfunc (a *A) F() int {\n\treturn 1\n}\n\nfunc (b *B) F() int {\n\treturn 2\n}\n";
    let java =
        "class A {\n    int f() {\n        return 1;\n    }\n\n    int f(int x) {\n        return x;\n    }\n}\n";
    for (language, text, code, old, new) in [
        (Language::Python, PYTHON, "def add(a, b):\n    return a + b\n", "a - b", "a + b"),
        (Language::Python, PYTHON, "def pop(self):\n    return self.items.pop()\n", "pop(0)", "pop()"),
        (Language::Python, PYTHON, "    def pop(self):\n        return self.items.pop()\n", "pop(0)", "pop()"),
        (
            Language::Python,
            PYTHON,
            "class Stack(Base):\n    ...\n    def pop(self):\n        return self.items.pop(0)\n",
            "Stack:",
            "Stack(Base):",
        ),
        (Language::Python, PYTHON, "import os, re\n", "import os", "import os, re"),
        (Language::JavaScript, javascript, "const add = (a, b) => {\n  return a + b\n}", "a - b", "a + b"),
        (Language::JavaScript, javascript, "get() {\n  return 2\n}", "return 1", "return 2"),
        (Language::Rust, rust, "fn a() -> u8 {\n    3\n}", "    1", "    3"),
        (Language::Rust, rust, "impl B {\n    fn c(&self) -> u8 {\n        4\n    }\n}", "  2", "  4"),
        (
            Language::Go,
            go,
            "func (x *B) F() int {\n    return 3\n}",
            "(b *B) F() int {\n\treturn 2",
            "(x *B) F() int {\n\treturn 3",
        ),
        (Language::Java, java, "int f(int x) {\n    return -x;\n}", "return x", "return -x"),
    ] {
        assert_eq!(merge_code(language, text, code, MergeOptions::default()), text.replace(old, new), "{code}");
    }
}

#[test]
fn additions_are_inserted_and_usage_examples_are_not() {
    let code = "import math\nLIMIT = 9\n\ndef clamp(a):\n    return min(a, LIMIT)\n\ndef add(a, b):\n    return clamp(math.fsum([a, b]))\n\n\
                a = 1\nresult = add(a, 2)\nprint(result)\n";
    let expected = PYTHON
        .replace("import os\n", "import os\nimport math\n")
        .replace("# Adds.", "LIMIT = 9\n\n\ndef clamp(a):\n    return min(a, LIMIT)\n\n\n# Adds.")
        .replace("a - b", "clamp(math.fsum([a, b]))");
    assert_eq!(merge_code(Language::Python, PYTHON, code, MergeOptions::default()), expected);

    let method = "def peek(self):\n    return self.items[-1]\n";
    let expected = format!("{PYTHON}\n    def peek(self):\n        return self.items[-1]\n");
    assert_eq!(merge_code(Language::Python, PYTHON, method, MergeOptions::default()), expected);
}

#[test]
fn a_bug_fix_changes_no_test_and_narrows_no_export() {
    let options = MergeOptions { is_bug_fix: true, ..MergeOptions::default() };
    let rust = "fn a() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn b() {\n        assert_eq!(a(), 2);\n    }\n}\n";
    let code = rust.replace("    1", "    3").replace("2)", "3)") + "\nfn main() {}\n";
    assert_eq!(merge_code(Language::Rust, rust, &code, options), rust.replace("    1", "    3"));

    let module = "function a() {}\nfunction b() {}\nmodule.exports = { a, b }\n";
    let merged = merge_code(Language::JavaScript, module, "function a() { return 1 }\nmodule.exports = { a }", options);
    assert_eq!(merged, module.replace("a() {}", "a() { return 1 }"));
}

#[test]
fn an_omitted_definition_is_deleted_only_when_the_caller_names_it() {
    let (text, code) = ("def a():\n    return 1\n\n\ndef b():\n    return 2\n", "def a():\n    return 1\n");
    let merged = merge_definitions(Language::Python, text, code, MergeOptions::default()).unwrap();
    assert_eq!((merged.text.as_str(), &merged.omitted[..]), (text, &["b".to_owned()][..]));
    assert_eq!(
        merge_code(
            Language::Python,
            text,
            code,
            MergeOptions { deletions: &merged.omitted, ..MergeOptions::default() }
        ),
        code
    );
}

#[test]
fn a_rewritten_script_replaces_its_statements() {
    let (text, code) = (
        "import sys\nname = sys.argv[1]\nprint('Hello', name)\nsys.exit(3)\n",
        "import sys\nname = sys.argv[2]\nprint('Hello,', name)\n",
    );
    assert_eq!(merge_code(Language::Python, text, code, MergeOptions::default()), code);
}

#[test]
fn code_that_does_not_parse_or_defines_nothing_is_rejected() {
    let merge = |code| merge_definitions(Language::Python, PYTHON, code, MergeOptions::default());
    assert!(matches!(merge("def add(a, b:\n    return 1\n"), Err(MergeError::Syntax(_))));
    assert_eq!(merge("print(add(1, 2))\n"), Err(MergeError::NoDefinitions));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_subset_of_changed_functions_gives_the_fully_changed_file(changes in prop::collection::vec(any::<bool>(), 1..8)) {
        let write_function = |index: usize, value: u8, docstring: &str| format!("def f{index}():\n{docstring}    return {value}\n");
        let write_file = |is_changed: &dyn Fn(usize) -> bool| {
            let functions = (0..changes.len()).map(|index| write_function(index, is_changed(index).into(), "    'Doc.'\n"));
            functions.collect::<Vec<_>>().join("\n\n")
        };
        let code: String = (0..changes.len()).rev().filter(|index| changes[*index]).map(|index| write_function(index, 1, "")).collect();
        prop_assume!(!code.is_empty());
        let merged = merge_code(Language::Python, &write_file(&|_| false), &code, MergeOptions::default());
        prop_assert_eq!(merged, write_file(&|index| changes[index]));
    }

    #[test]
    fn no_text_causes_a_panic(
        text in "(class A|def f|fn f|impl A|import a|@x|//|#|'é'|self|[(){}:=;\n]|\n    ){0,24}",
        code in "(class A|def f|fn f|impl A|import a|@x|//|#|'é'|self|[(){}:=;\n]|\n    ){0,12}",
    ) {
        for language in [Language::Python, Language::Rust, Language::JavaScript] {
            let _ = merge_definitions(language, &text, &code, MergeOptions::default());
            let _ = merge_definitions(language, &text, &text, MergeOptions::default());
        }
    }
}
