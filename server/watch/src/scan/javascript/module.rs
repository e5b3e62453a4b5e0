//! Reads what a JavaScript or TypeScript file imports.

use crate::scan::names::{self, Family, Key, Name};
use crate::scan::tokens::{Token, get_text_at};
use crate::scan::{conventions, path};

pub(in crate::scan) struct Module {
    pub(super) imports: Box<[Import]>,
    /// Whether it has a shebang or a UMD wrapper, or only re-exports a module as a public alias.
    pub(super) is_entry_point: bool,
    pub(super) has_exports: bool,
}

pub(super) struct Import {
    pub line: u32,
    pub specifier: Box<str>,
    /// Whether the code handles a failure of this import.
    pub is_optional: bool,
}

impl Module {
    pub fn read(path: &str, text: &str, tokens: &[Token], comments: &[Token], names: &mut Vec<Key>) -> Self {
        let before = |index: usize, distance: usize| get_text_at(tokens, index.wrapping_sub(distance));
        let is_suppression =
            |comment: &&Token| ["@ts-ignore", "@ts-expect-error"].iter().any(|marker| comment.text.contains(marker));
        let suppressed_lines: Vec<_> = comments.iter().filter(is_suppression).map(|comment| comment.line + 1).collect();
        // In a bundle, `require` is a parameter and resolves only the bundled modules.
        let is_bundle = (0..tokens.len()).any(|index| {
            tokens[index].text == "require"
                && matches!(before(index, 1), "(" | ",")
                && matches!(get_text_at(tokens, index + 1), "," | ")")
        });
        let (mut imports, mut strings, mut guards, mut has_dynamic_import) =
            (Vec::new(), Vec::new(), Vec::new(), false);
        let mut in_catch_head = false;
        for (index, token) in tokens.iter().enumerate() {
            let is_argument = before(index, 1) == "(";
            let is_loaded = is_argument && matches!(before(index, 2), "import" | "require") && before(index, 3) != ".";
            // A template's own backtick follows it as a token.
            let is_whole = matches!(get_text_at(tokens, index + 1), ")" | "," | "`") && !token.text.contains("${");
            has_dynamic_import |= is_loaded && !(is_whole && token.as_string().is_some());
            match (token.text, token.as_string()) {
                ("catch", _) => in_catch_head = before(index, 1) != ".",
                ("{", _) => guards.push(before(index, 1) == "try" || std::mem::take(&mut in_catch_head)),
                ("${", _) => guards.push(false),
                ("}", _) => drop(guards.pop()),
                (_, Some(specifier)) if matches!(before(index, 1), "from" | "import") || (is_loaded && is_whole) => {
                    let is_caught = is_loaded && (is_bundle || get_text_at(tokens, index + 3) == "catch");
                    let is_optional = is_caught || guards.contains(&true) || suppressed_lines.contains(&token.line);
                    imports.push(Import { line: token.line, specifier: specifier.into(), is_optional });
                }
                (_, Some(pattern)) if is_loaded || is_glob(tokens, index) => {
                    collect_pattern(path, pattern, names);
                    strings.push(pattern);
                }
                (_, Some(string)) => strings.push(string),
                _ => {}
            }
        }
        // Vendored or built code dynamically loads only its own files.
        has_dynamic_import &= !conventions::is_vendored(path);
        let lists_directories =
            tokens.iter().any(|token| token.text.starts_with("readdir") || token.text == "globSync");
        for string in strings {
            names::collect_references(string, names);
            if has_dynamic_import {
                names.extend(names::get_last_word_key(Family::JavaScript, string));
                let is_directory = lists_directories || names::get_literal_prefix(string).ends_with(['.', '/']);
                let directory = names::extract_directory_name(string).filter(|_| is_directory);
                names.extend(directory.map(|directory| Name::Directory(Family::JavaScript, directory).to_key()));
            }
        }
        // As in `path.join(here, "formatters", name)`.
        let is_computed = |token: &Token| token.is_word() || token.text.starts_with("`${");
        for window in
            tokens.windows(3).filter(|window| has_dynamic_import && window[1].text == "," && is_computed(&window[2]))
        {
            let directory = window[0].as_string().map(path::file_name).filter(|directory| !directory.is_empty());
            names.extend(directory.map(|directory| Name::Directory(Family::JavaScript, directory).to_key()));
        }
        let lists_current_directory = tokens.windows(4).any(|window| {
            window[0].text.starts_with("readdir")
                && window[2].text == "__dirname"
                && matches!(window[3].text, ")" | ",")
        });
        if has_dynamic_import && lists_current_directory {
            names.push(Name::Directory(Family::JavaScript, path::file_name(path::parent(path))).to_key());
        }
        let has_types =
            |comment: &&Token| ["import(", "@import", "<reference"].iter().any(|marker| comment.text.contains(marker));
        comments.iter().filter(has_types).for_each(|comment| names::collect_references(comment.text, names));
        let has_exports = tokens.iter().any(|token| matches!(token.text, "export" | "exports"));
        let is_umd = tokens.windows(3).any(|window| [window[0].text, window[2].text] == ["define", "amd"]);
        let is_entry_point =
            text.starts_with("#!") || is_umd || (path::stem(path) != "index" && is_reexport_only(tokens));
        Self { imports: imports.into(), is_entry_point, has_exports }
    }
}

fn is_reexport_only(tokens: &[Token]) -> bool {
    let code = tokens.iter().filter(|token| token.as_string().is_none() && token.text != ";");
    code.map(|token| token.text).eq(["module", ".", "exports", "=", "require", "(", ")"])
}

/// Whether the string at `index` is an argument of `import.meta.glob` or `require.context`.
fn is_glob(tokens: &[Token], index: usize) -> bool {
    let is_in_list = |token: &&Token| token.as_string().is_some() || matches!(token.text, "," | "[" | "(");
    let open = index - tokens[..index].iter().rev().take(16).take_while(is_in_list).count();
    let callee = [3, 2, 1].map(|distance| get_text_at(tokens, open.wrapping_sub(distance)));
    matches!(callee, ["meta", ".", "glob" | "globEager"] | ["require", ".", "context"])
        || callee[2] == ">" && tokens[index].text.contains('*')
}

/// Adds the directory in which a relative glob or a computed specifier matches files.
fn collect_pattern(importer: &str, pattern: &str, names: &mut Vec<Key>) {
    let fixed = pattern.split(['*', '$', '{']).next().unwrap_or_default();
    let Some(resolved_prefix) = path::join(path::parent(importer), fixed).filter(|_| fixed.starts_with('.')) else {
        return;
    };
    // A prefix that does not end in `/` is a whole directory, or the start of a file name.
    let directory = if fixed.ends_with('/') { &resolved_prefix } else { path::parent(&resolved_prefix) };
    names.push(Name::Directory(Family::JavaScript, path::file_name(directory)).to_key());
    if pattern[fixed.len()..].contains('/') || !fixed.ends_with('/') {
        names.push(Name::Below(&resolved_prefix).to_key());
    }
}
