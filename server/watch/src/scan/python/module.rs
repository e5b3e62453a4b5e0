//! Reads what a Python file imports, and whether it is an entry point.

use super::lexer;
use super::loading::{self, LOADERS};
use crate::scan::names::{Family, Key, Name};
use crate::scan::path;
use crate::scan::tokens::{Kind, Token, get_text_at};

/// A package that uses one of these may have submodules without files in its directory.
const DYNAMIC_MODULE_MARKERS: [&str; 4] = ["extend_path", "declare_namespace", "meta_path", "apipkg"];
/// A package that uses one of these may define names that are not in its source.
const DYNAMIC_NAME_MARKERS: [&str; 7] = ["modules", "__path__", "globals", "locals", "vars", "exec", "setattr"];

pub(in crate::scan) struct Module {
    pub(super) imports: Box<[Import]>,
    pub(super) is_entry_point: bool,
    /// Only for an `__init__.py`.
    pub(super) contents: Option<Contents>,
}

/// `import a.b`, or one `from a import b, c`.
pub(super) struct Import {
    pub line: u32,
    /// As written, with its leading dots.
    pub module: Box<str>,
    /// Space-separated.
    pub names: Box<str>,
    /// Whether the code handles a failure of this import.
    pub is_optional: bool,
}

/// The names that a package may define besides its files.
pub(super) struct Contents {
    words: Box<[Key]>,
    has_any_name: bool,
    pub has_any_module: bool,
}

impl Contents {
    pub fn may_define(&self, name: &str) -> bool {
        self.has_any_name || name.starts_with("__") || self.words.binary_search(&Name::Module(name).to_key()).is_ok()
    }

    /// A name in `from . import name` is not evidence that the package defines it.
    fn read(tokens: &[Token]) -> Self {
        let imports_from_self =
            |line: &&[Token]| [0, 1, 2].map(|index| get_text_at(line, index)) == ["from", ".", "import"];
        let lines = tokens.split(|token| token.kind == Kind::Indent);
        let counted = lines.flat_map(|line| {
            let is_self_import = imports_from_self(&line);
            (0..line.len())
                .filter(move |index| !is_self_import || get_text_at(line, index.wrapping_sub(1)) == "as")
                .map(move |index| line[index])
        });
        // A `__getattr__` that only compares the name with string literals defines no other names.
        let is_lazy = has_any(tokens, &["__getattr__"]);
        let is_closed = has_any(tokens, &["AttributeError"])
            && !has_any(tokens, &["getattr", "in", "[", "get"])
            && !has_any(tokens, &LOADERS);
        let words = counted
            .filter_map(|token| if token.is_word() { Some(token.text) } else { token.as_string().filter(|_| is_lazy) });
        let mut words: Vec<_> = words.map(|word| Name::Module(word).to_key()).collect();
        words.sort_unstable();
        words.dedup();
        let has_any_module = has_any(tokens, &DYNAMIC_MODULE_MARKERS)
            || tokens.split(|token| token.kind == Kind::Indent).any(adds_modules);
        Self {
            words: words.into(),
            has_any_name: has_any_module
                || has_star_import(tokens)
                || (is_lazy && !is_closed)
                || has_any(tokens, &DYNAMIC_NAME_MARKERS),
            has_any_module,
        }
    }
}

impl Module {
    pub fn read(path: &str, text: &str, tokens: &[Token], names: &mut Vec<Key>) -> Self {
        let (mut imports, mut is_entry_point) = (Vec::new(), text.starts_with("#!"));
        // The indentation of the outermost block that handles import failures.
        let mut guard = None;
        for (indent, line) in lexer::split_logical_lines(tokens) {
            let indent = indent.text.len();
            guard = guard.filter(|outer| indent > *outer);
            let expects_failure = match get_text_at(line, 0) {
                "try" | "except" => true,
                "with" => has_any(line, &["ImportError", "ModuleNotFoundError", "Exception"]),
                _ => false,
            };
            guard = guard.or(expects_failure.then_some(indent));
            is_entry_point |= indent == 0 && is_entry_point_statement(line);
            for index in (0..line.len()).filter(|index| line[*index].text == "import") {
                read_import(line, index, guard.is_some(), &mut imports);
            }
        }
        // A file without definitions may be a script, or a public alias of another module.
        is_entry_point |= !has_any(tokens, &["def", "class"])
            && (has_any(tokens, &["print"]) || (has_star_import(tokens) && !has_assignment(tokens)));
        collect_names(path, tokens, names);
        let contents = (path::stem(path) == "__init__").then(|| Contents::read(tokens));
        Self { imports: imports.into(), is_entry_point, contents }
    }
}

fn has_any(tokens: &[Token], words: &[&str]) -> bool {
    tokens.iter().any(|token| words.contains(&token.text))
}

fn has_assignment(tokens: &[Token]) -> bool {
    tokens.windows(3).any(|window| window[0].kind == Kind::Indent && window[2].text == "=")
}

fn has_star_import(tokens: &[Token]) -> bool {
    tokens.windows(2).any(|pair| pair[0].text == "import" && pair[1].text == "*")
}

/// Whether the line changes `__path__` or `sys.modules`.
fn adds_modules(line: &[Token]) -> bool {
    matches!([0, 1, 2].map(|index| get_text_at(line, index)), ["__path__", ..] | [_, ".", "modules"])
}

/// A main guard, a migration, a top-level script statement, or a declared public interface.
fn is_entry_point_statement(line: &[Token]) -> bool {
    match [0, 1, 2].map(|index| get_text_at(line, index)) {
        ["if", ..] => line.iter().any(|token| token.as_string() == Some("__main__")),
        ["__all__" | "__getattr__" | "down_revision" | "raise" | "while", ..]
        | ["main" | "print" | "setup", "(", _]
        | ["st", ".", _] => true,
        [_, ".", "run" | "exit" | "main" | "mainloop" | "launch"] => true,
        _ => has_any(line, &["argv", "parse_args"]) && get_text_at(line, 0) != "def",
    }
}

/// `index` is the position of the `import` keyword in `line`.
fn read_import(line: &[Token], index: usize, is_optional: bool, imports: &mut Vec<Import>) {
    let is_in_name = |token: &Token| token.text == "." || (token.is_word() && !matches!(token.text, "from" | "import"));
    let source = index - line[..index].iter().rev().take_while(|token| is_in_name(token)).count();
    let from = source.checked_sub(1).filter(|from| line[*from].text == "from");

    let mut targets = Vec::new();
    let mut next = index + 1 + usize::from(get_text_at(line, index + 1) == "(");
    while line.get(next).is_some_and(Token::is_word) {
        let mut target = line[next].text.to_owned();
        while get_text_at(line, next + 1) == "." && line.get(next + 2).is_some_and(Token::is_word) {
            target.extend([".", line[next + 2].text]);
            next += 2;
        }
        targets.push(target);
        next += if get_text_at(line, next + 1) == "as" { 3 } else { 1 };
        if get_text_at(line, next) != "," {
            break;
        }
        next += 1;
    }
    let import = |index: usize, module: String, names: String| Import {
        line: line[index].line,
        module: module.into(),
        names: names.into(),
        is_optional,
    };
    match from {
        Some(from) => {
            imports.push(import(from, line[source..index].iter().map(|token| token.text).collect(), targets.join(" ")))
        }
        None => imports.extend(targets.into_iter().map(|module| import(index, module, String::new()))),
    }
}

fn collect_names(path: &str, tokens: &[Token], names: &mut Vec<Key>) {
    let strings = || tokens.iter().filter_map(Token::as_string);
    if path::file_name(path) == "setup.py" {
        names.extend(strings().map(|string| Name::Module(string).to_key()));
    }
    // `__all__` and tables of lazy imports name a package's modules.
    if path::stem(path) == "__init__" {
        let current_directory = path::file_name(path::parent(path));
        let module = |string: &str| {
            Name::InDirectory(Family::Python, current_directory, string.trim_start_matches('.')).to_key()
        };
        names.extend(strings().map(module));
    }
    loading::collect_dynamic_imports(path, tokens, names);
}
