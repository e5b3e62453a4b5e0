//! A command line, parsed as bash would parse it.

use tree_sitter::{Node, Parser};

/// Node kinds that only join commands or quote words. Any other kind can run, write or hide something.
const SIMPLE_NODE_KINDS: &[&str] = &[
    "program",
    "list",
    "pipeline",
    "command",
    "command_name",
    "word",
    "number",
    "string",
    "string_content",
    "raw_string",
    "concatenation",
    "comment",
    "redirected_statement",
    "file_descriptor",
];
const SAFE_REDIRECTS: &[&str] = &["2>&1", ">&2", "1>&2", ">/dev/null", "2>/dev/null", "&>/dev/null", "</dev/null"];

#[derive(Debug)]
pub struct ShellCommandLine {
    pub text: String,
    /// The unquoted tokens of every command in the line, at any nesting depth.
    pub commands: Vec<Vec<String>>,
    /// Whether `commands` describes all of its effects, so that a prefix rule can allow it.
    pub is_simple: bool,
    /// Whether it starts a background job with `&`.
    pub has_background_job: bool,
}

impl ShellCommandLine {
    /// For text that is not bash, which only an exact rule matches.
    pub fn opaque(text: &str) -> Self {
        Self { text: text.to_owned(), commands: Vec::new(), is_simple: false, has_background_job: false }
    }

    pub fn parse(text: &str) -> Self {
        let mut line = Self::opaque(text);
        let mut parser = Parser::new();
        let tree = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().and_then(|()| parser.parse(text, None));
        let Some(tree) = tree else { return line };
        // The grammar treats these as whitespace, but bash does not.
        let has_ambiguous_whitespace =
            text.contains("\\\n") || text.contains(|c: char| c.is_whitespace() && !" \t\n".contains(c));
        line.is_simple = cfg!(unix) && !has_ambiguous_whitespace && !tree.root_node().has_error();
        // Traversal with a cursor is iterative, so deep nesting cannot overflow the stack.
        let mut cursor = tree.walk();
        loop {
            line.visit_node(cursor.node());
            if cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return line;
                }
            }
        }
    }

    fn visit_node(&mut self, node: Node<'_>) {
        let source = |node: Node<'_>| self.text.get(node.byte_range()).unwrap_or_default();
        match node.kind() {
            "&" => self.has_background_job = true,
            "file_redirect" => self.is_simple &= SAFE_REDIRECTS.contains(&source(node).replace(' ', "").as_str()),
            // Brace expansion produces several words, and a glob can match a file that is named like an option.
            "word" => self.is_simple &= !source(node).contains(['{', '*', '?', '[']) || is_safe_pattern(source(node)),
            "command" => {
                let mut cursor = node.walk();
                let name = node.child_by_field_name("name");
                let tokens = name.into_iter().chain(node.children_by_field_name("argument", &mut cursor));
                let tokens = tokens.map(|word| unquote_word(source(word))).collect();
                self.commands.push(tokens);
            }
            kind => self.is_simple &= !node.is_named() || SIMPLE_NODE_KINDS.contains(&kind),
        }
    }
}

/// Whether no expansion of the glob `word` can begin with a dash.
fn is_safe_pattern(word: &str) -> bool {
    !word.contains('{') && word.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '.' | '/' | '_'))
}

fn unquote_word(word: &str) -> String {
    shlex::split(word).filter(|tokens| tokens.len() == 1).map_or_else(|| word.to_owned(), |tokens| tokens.concat())
}

/// Returns the program name in `path`, without its directory.
pub(super) fn get_program_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
