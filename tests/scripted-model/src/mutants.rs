//! Generates malformed tool calls from valid ones, by dropping, doubling or swapping one tag or bracket.

/// The path and the content that each of a mutant's two calls writes.
pub const MUTANT_FILES: [(&str, &str); 2] = [("one.txt", "first"), ("two.txt", "second")];

/// Returns every mutant of two consecutive `write_file` calls in each format. `shapes` has one `read_file` call of
/// `a.rs` in each format, with a `--` line between them.
pub fn generate_call_mutants(shapes: &str) -> Vec<String> {
    let mut mutants = Vec::new();
    for shape in shapes.trim_end().split("\n--\n") {
        let text = MUTANT_FILES.map(|(path, content)| convert_to_write_call(shape, path, content)).join("\n");
        let tokens = split_tokens(&text);
        let markup_indices: Vec<_> = (0..tokens.len()).filter(|&index| is_markup(tokens[index])).collect();
        for (position, &index) in markup_indices.iter().enumerate() {
            let (mut dropped, mut doubled, mut swapped) = (tokens.clone(), tokens.clone(), tokens.clone());
            dropped.remove(index);
            doubled.insert(index, tokens[index]);
            swapped.swap(index, *markup_indices.get(position + 1).unwrap_or(&index));
            mutants.extend([dropped, doubled, swapped].map(|tokens| tokens.concat()));
        }
    }
    mutants
}

/// Repeats the `path` argument of `shape` as a `content` argument.
fn convert_to_write_call(shape: &str, path: &str, content: &str) -> String {
    let (name_start, value_end) = (shape.find("path").unwrap(), shape.find("a.rs").unwrap() + "a.rs".len());
    let (before, after) = (&shape[..name_start], &shape[value_end..]);
    let is_element = shape[name_start..value_end].contains('>') && !shape[name_start..].starts_with("path:");
    let (start, end, separator) = if is_element {
        let has_prefix = shape.contains(PREFIX_TOKEN);
        let closer = if after.starts_with("<|close|>") { "<|sep|>" } else { ">" };
        let skipped = if has_prefix { PREFIX_TOKEN.len() } else { 0 };
        let start = before.rfind(if has_prefix { PREFIX_TOKEN } else { "<" }).unwrap();
        (start, value_end + skipped + after[skipped..].find(closer).unwrap() + closer.len(), "")
    } else {
        (name_start - usize::from(before.ends_with('"')), value_end + after.find(['}', ')']).unwrap(), ",")
    };
    let argument = &shape[start..end];
    let arguments = [argument.replace("a.rs", path), argument.replace("path", "content").replace("a.rs", content)];
    [&shape[..start], &arguments.join(separator), &shape[end..]].concat().replace("read_file", "write_file")
}

const PREFIX_TOKEN: &str = "]<]minimax[>[";

fn is_markup(token: &str) -> bool {
    token.starts_with(['<', '{', '}', '[', ']', '(', ')'])
}

/// Splits `text` into tags and single characters.
fn split_tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let length = match first {
            _ if text.starts_with(PREFIX_TOKEN) => PREFIX_TOKEN.len(),
            '<' => text.find('>').unwrap() + 1,
            '[' if text[1..].starts_with(char::is_uppercase) => text.find(']').unwrap() + 1,
            _ => first.len_utf8(),
        };
        tokens.push(&text[..length]);
        text = &text[length..];
    }
    tokens
}
