//! Finds the modules and directories that a Python file may load by a computed name.

use super::flow::{Line, find_dataflow_lines};
use crate::scan::conventions::is_vendored;
use crate::scan::names::{self, Family, Key, Name};
use crate::scan::path;
use crate::scan::tokens::{Kind, Token, get_text_at, matches_anywhere};

pub(super) const LOADERS: [&str; 5] =
    ["import_module", "__import__", "spec_from_file_location", "import_string", "run_path"];
const WALKERS: [&str; 2] = ["iter_modules", "walk_packages"];
const LISTERS: [&str; 6] = ["iter_modules", "walk_packages", "listdir", "scandir", "iterdir", "glob"];
/// These functions derive a path from a package's path, or extend it.
const PATH_FUNCTIONS: [&str; 7] = ["Path", "abspath", "dirname", "extend_path", "join", "list", "str"];

pub(super) fn collect_dynamic_imports(path: &str, tokens: &[Token], keys: &mut Vec<Key>) {
    let current_directory = path::file_name(path::parent(path));
    keys.extend(matches_anywhere(tokens, passes_package_path).then(|| get_directory_key(current_directory)));
    let mut callees = (1..tokens.len()).filter(|index| tokens[*index].text == "(").map(|index| index - 1);
    if !callees.any(|index| is_computed_load(tokens, index) || is_call(tokens, index, &WALKERS)) {
        return;
    }
    let strings = tokens.iter().filter_map(Token::as_string);
    keys.extend(strings.filter_map(|string| names::get_last_word_key(Family::Python, string)));
    // Tests and docs load a whole package to check or describe it, and vendored code loads only its own modules.
    if kairo_index::paths::is_test(path) || path::is_in_any(path, &["doc", "docs"]) || is_vendored(path) {
        return;
    }
    let loads = find_dataflow_lines(tokens, is_computed_load);
    collect_packages(tokens, &loads, current_directory, keys);
    // A package that loads the modules that it lists is assumed to list at least its own directory.
    if path::stem(path) == "__init__" && loads.iter().any(|line| matches_anywhere(line, is_listing)) {
        keys.push(get_directory_key(current_directory));
    }
    for line in find_dataflow_lines(tokens, is_listing) {
        let directories = (0..line.len()).filter_map(|index| get_listed_directory(line, index, current_directory));
        keys.extend(directories.map(get_directory_key));
    }
}

/// Adds the packages from which `loads`, the lines that supply a dynamic import, select a module.
fn collect_packages(tokens: &[Token], loads: &[Line], current_directory: &str, keys: &mut Vec<Key>) {
    let (current_package_lines, others): (Vec<Line>, Vec<Line>) =
        loads.iter().partition(|line| references_current_package(line));
    let loads_siblings = !current_package_lines.is_empty() && !is_lazy_over_a_list(tokens);
    let is_recursive = loads.iter().any(|line| line.windows(3).any(joins_with_dots));
    for package in loads.iter().flat_map(|line| (0..line.len()).filter_map(|index| get_package_prefix(line, index))) {
        keys.extend(match package {
            "" => loads_siblings.then(|| get_directory_key(current_directory)),
            _ if is_recursive && package.contains('.') => Some(Name::Package(package).to_key()),
            _ => Some(get_directory_key(package)),
        });
    }
    // If the package name is also computed, any nearby string may be that name.
    if others.iter().any(|line| matches_anywhere(line, computes_package)) {
        let near = loads.iter().flat_map(|line| line.iter().filter_map(Token::as_string));
        let dotted = tokens.iter().filter_map(Token::as_string).filter(|string| string.contains('.'));
        keys.extend(near.chain(dotted).filter_map(names::extract_directory_name).map(get_directory_key));
        keys.extend(loads.iter().flat_map(|line| find_name_attribute_receivers(line)).map(get_directory_key));
    }
}

fn get_directory_key(directory: &str) -> Key {
    Name::Directory(Family::Python, directory).to_key()
}

fn is_listing(tokens: &[Token], index: usize) -> bool {
    is_call(tokens, index, &LISTERS)
}

fn is_call(tokens: &[Token], index: usize, functions: &[&str]) -> bool {
    get_text_at(tokens, index + 1) == "(" && functions.contains(&tokens[index].text)
}

fn is_computed_load(tokens: &[Token], index: usize) -> bool {
    let is_fixed = || {
        tokens.get(index + 2).and_then(Token::as_string).is_some_and(|name| !name.contains('{'))
            && get_text_at(tokens, index + 3) == ")"
    };
    is_call(tokens, index, &LOADERS) && !is_fixed()
}

/// As in `register_plugins(linter, __path__[0])`, where the loader is in another file.
fn passes_package_path(tokens: &[Token], index: usize) -> bool {
    if tokens[index].text != "__path__"
        || !matches!(get_text_at(tokens, index.wrapping_sub(1)), "(" | ",")
        || get_text_at(tokens, index + 1) == "="
    {
        return false;
    }
    let open = tokens[..index].iter().rposition(|token| token.text == "(").unwrap_or_default();
    !PATH_FUNCTIONS.contains(&get_text_at(tokens, open.wrapping_sub(1))) && !is_joined_to_name(&tokens[index..])
}

/// The package, or its suffix, to which a string appends a computed module name. Empty for the current package.
fn get_package_prefix<'a>(line: &[Token<'a>], index: usize) -> Option<&'a str> {
    let is_current_package = |name: &str| matches!(name.trim_matches(['{', '}']), "" | "__name__" | "__package__");
    let Some(string) = line[index].as_string() else {
        let is_anchor = is_current_package_name(line, index)
            && (0..index).any(|earlier| is_call(line, earlier, &LOADERS))
            && line.iter().filter_map(Token::as_string).all(|string| !string.contains(char::is_alphabetic));
        return is_anchor.then_some("");
    };
    let is_tested = ["startswith", "removeprefix"].contains(&get_text_at(line, index.wrapping_sub(2)));
    if is_tested || string.contains(char::is_whitespace) {
        return None;
    }
    if string == "." {
        return (get_text_at(line, index + 1) == "+" && get_text_at(line, index.wrapping_sub(1)) == "(").then_some("");
    }
    let is_concatenated = string.ends_with('.') || get_text_at(line, index + 1) == "+";
    let placeholder = if is_concatenated { string.len() } else { string.rfind(['{', '%'])? };
    let before = &string[..string[..placeholder].rfind('.')?];
    if is_current_package(before) && before != "{}" {
        return Some("");
    }
    // Of `{app}.management.commands`, the fixed parts.
    let computed = before.rfind(['}', '%']).map_or(Some(0), |index| Some(index + before[index..].find('.')?))?;
    Some(before[computed..].trim_start_matches('.'))
}

/// As in `f"{PACKAGE}.{name}"`, `package + "." + name` or `import_module(f".{name}", package)`.
fn computes_package(line: &[Token], index: usize) -> bool {
    let Some(string) = line[index].as_string() else { return false };
    (string == "." && (get_text_at(line, index + 1) == "+" || joins_a_pair(&line[index..])))
        || [".{", ".%", "%s.%"].iter().any(|start| string.starts_with(start))
        || (string.starts_with('{') && string.contains("}.{"))
}

fn references_current_package(line: &[Token]) -> bool {
    let is_current_package = |index: usize| match line[index].as_string() {
        Some(string) => ["{__name__", "{__package__"].iter().any(|placeholder| string.contains(placeholder)),
        None => is_current_package_name(line, index),
    };
    (0..line.len()).any(is_current_package)
}

fn is_current_package_name(line: &[Token], index: usize) -> bool {
    matches!(line[index].text, "__name__" | "__package__") && get_text_at(line, index.wrapping_sub(1)) != "."
}

fn joins_a_pair(tokens: &[Token]) -> bool {
    get_text_at(tokens, 2) == "join" && matches!(get_text_at(tokens, 4), "(" | "[")
}

/// The `plugins` of `plugins.__name__`.
fn find_name_attribute_receivers<'t, 'a>(line: Line<'t, 'a>) -> impl Iterator<Item = &'a str> + 't {
    let plain = line.windows(3).filter(|window| [window[1].text, window[2].text] == [".", "__name__"]);
    let in_fields = line.iter().filter_map(|token| token.as_string()?.split_once(".__name__"));
    plain.map(|window| window[0].text).chain(in_fields.filter_map(|(before, _)| names::split_words(before).next_back()))
}

/// As in `".".join(words)` or `name.replace(" ", ".")`, which can reach any depth.
fn joins_with_dots(window: &[Token]) -> bool {
    (window[0].as_string() == Some(".") && window[2].text == "join")
        || (window[0].text == "," && window[1].as_string() == Some(".") && window[2].text == ")")
}

/// Whether a `__getattr__` lazily loads only the modules that a list of strings names.
fn is_lazy_over_a_list(tokens: &[Token]) -> bool {
    let signature = tokens.windows(3).find(|window| [window[0].text, window[1].text] == ["__getattr__", "("]);
    signature.is_some_and(|signature| {
        tokens.windows(3).any(|window| {
            window[0].text == signature[2].text && matches!([window[1].text, window[2].text], ["in", _] | ["not", "in"])
        })
    })
}

/// The directory that the token at `index` names, in a line that supplies a directory listing.
fn get_listed_directory<'a>(line: &[Token<'a>], index: usize, current_directory: &'a str) -> Option<&'a str> {
    if is_joined_to_name(&line[index..]) {
        return None;
    }
    match (line[index].text, line[index].as_string()) {
        ("__path__" | "__file__", _) if get_text_at(line, index.wrapping_sub(1)) == "." => {
            Some(get_text_at(line, index.wrapping_sub(2)))
        }
        ("__path__" | "__file__", _) => Some(current_directory),
        (_, string) => names::extract_directory_name(string?),
    }
}

/// Whether the first token is only the prefix of a path, as in `Path(shop.__path__[0], "templates")`.
fn is_joined_to_name(tokens: &[Token]) -> bool {
    let is_name = |string: &str| !string.is_empty() && string.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_list = tokens[0].kind == Kind::String && get_text_at(tokens, 1) == ",";
    let mut pairs = tokens.windows(2).take(8).take_while(|pair| pair[0].text != ":");
    !is_list && pairs.any(|pair| matches!(pair[0].text, "," | "/") && pair[1].as_string().is_some_and(is_name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::scan::python::tokenize;

    const SOURCE_PATTERN: &str = "(import_module\\(|glob\\(|def |for |in |self|__path__|__name__|join|name|f?'[.{}%é s]{0,5}'|\n| |[().,=+/\\[:]){0,40}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn dynamic_import_is_detected_regardless_of_following_text(text in SOURCE_PATTERN) {
            let text = format!("import_module('shop.plugins.' + name)\n{text}");
            let mut keys = Vec::new();
            collect_dynamic_imports("shop/__init__.py", &tokenize(&text), &mut keys);
            let expected = [get_directory_key("shop.plugins"), Name::Package("shop.plugins").to_key()];
            prop_assert!(expected.iter().any(|key| keys.contains(key)));
        }
    }
}
