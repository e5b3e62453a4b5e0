//! Markdown with YAML front matter: the format of skills, slash commands and workers.

use yaml_rust2::parser::{Event, Parser};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Document {
    fields: Vec<(String, Field)>,
    /// With `\n` line endings, and no blank lines around it.
    pub body: String,
}

#[derive(Debug, PartialEq, Eq)]
enum Field {
    Text(String),
    /// The items and the raw value, since `[file]` may be intended as text.
    List(Vec<String>, String),
    Table,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrontMatterError {
    #[error("its front matter has no closing `---` line")]
    Unclosed,
    #[error("line {0} is not of the form `key: value`")]
    NotAField(usize),
    #[error("`{0}` is set twice")]
    Repeated(String),
    #[error("`{0}` must be a list, such as `{0}: [a, b]`")]
    NotAList(String),
}

impl Document {
    /// Text without front matter is all body.
    pub fn parse(text: &str) -> Result<Self, FrontMatterError> {
        let is_delimiter = |line: &str| line.trim_end() == "---";
        let is_empty = |line: &str| line.trim().is_empty();
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        let start = lines.iter().take_while(|line| is_empty(line)).count();
        if !lines.get(start).is_some_and(|line| is_delimiter(line)) {
            return Ok(Self { fields: Vec::new(), body: lines[start..].join("\n").trim_end().to_owned() });
        }
        let end =
            (start + 1..lines.len()).find(|&index| is_delimiter(lines[index])).ok_or(FrontMatterError::Unclosed)?;

        // Each field is parsed separately, so that invalid YAML that other tools accept affects no other field.
        let mut raw_fields: Vec<(String, String)> = Vec::new();
        for (index, line) in lines.iter().enumerate().take(end).skip(start + 1) {
            let continues = line.starts_with([' ', '\t', '-', ']']) || line.is_empty();
            match (raw_fields.last_mut(), line.split_once(':')) {
                _ if line.starts_with('#') => {}
                (Some((_, value)), _) if continues => value.extend(["\n", line]),
                (None, _) if is_empty(line) => {}
                (_, None) => return Err(FrontMatterError::NotAField(index + 1)),
                (_, Some((key, value))) => {
                    let key = key.trim().trim_matches(['"', '\'']).to_lowercase().replace('-', "_");
                    if raw_fields.iter().any(|(existing_key, _)| *existing_key == key) {
                        return Err(FrontMatterError::Repeated(key));
                    }
                    raw_fields.push((key, value.to_owned()));
                }
            }
        }
        let field = |(key, value): (String, String)| {
            (key, parse_yaml_field(&value).unwrap_or_else(|| Field::Text(value.trim().to_owned())))
        };
        let body = lines[end + 1..].join("\n").trim().to_owned();
        Ok(Self { fields: raw_fields.into_iter().map(field).collect(), body })
    }

    /// Keys are lowercase, with `_` for `-`. The other methods expect `key` in this form.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(key, _)| key.as_str())
    }

    /// Returns the value of `key` on one line, or `None` if it is empty.
    pub fn get_text(&self, key: &str) -> Option<String> {
        let (Field::Text(text) | Field::List(_, text)) = self.get_field(key)? else { return None };
        Some(text.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }

    /// A YAML list, or words with commas or spaces between them.
    pub fn get_list(&self, key: &str) -> Result<Option<Vec<String>>, FrontMatterError> {
        Ok(match self.get_field(key) {
            None => None,
            Some(Field::List(items, _)) => Some(items.clone()),
            Some(Field::Text(text)) => Some(text.replace(',', " ").split_whitespace().map(Into::into).collect()),
            Some(Field::Table) => return Err(FrontMatterError::NotAList(key.to_owned())),
        })
    }

    fn get_field(&self, key: &str) -> Option<&Field> {
        self.fields.iter().find(|(existing_key, _)| existing_key == key).map(|(_, field)| field)
    }
}

/// Parses events instead of building a tree, so that alias expansion cannot exhaust memory.
fn parse_yaml_field(value: &str) -> Option<Field> {
    let yaml = format!("key: {value}\n");
    let mut parser = Parser::new_from_str(&yaml);
    let (mut scalars, mut is_list, mut table_count) = (Vec::new(), false, 0);
    loop {
        match parser.next_token().ok()?.0 {
            Event::Scalar(text, ..) => scalars.push(text),
            Event::SequenceStart(..) => is_list = true,
            Event::MappingStart(..) => table_count += 1,
            Event::StreamEnd => break,
            _ => {}
        }
    }
    let items = scalars.get(1..)?;
    Some(match (table_count, is_list) {
        (2.., _) => Field::Table,
        (_, true) => Field::List(items.to_vec(), value.to_owned()),
        _ => Field::Text(items.first()?.clone()),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn fields_are_parsed_leniently() {
        let text = "\u{feff}\n--- \n# a comment\nName: 'it''s'\nwhen: Use when: asked\nargument-hint: [a] [b]\n\
            one: [file]\nlong: >\n  two\n  lines\n\nflow: [a, \"b*\"]\nblock:\n- a\n- b*\nwords: a, b* # two\n\
            table:\n  write: false\nempty:\n---\n\nBody\n---\nmore\n";
        for text in [text.to_owned(), text.replace('\n', "\r\n")] {
            let document = Document::parse(&text).unwrap();
            let texts = ["name", "when", "argument_hint", "one", "long"].map(|key| document.get_text(key).unwrap());
            assert_eq!(texts, ["it's", "Use when: asked", "[a] [b]", "[file]", "two lines"]);
            for key in ["flow", "block", "words"] {
                assert_eq!(document.get_list(key).unwrap().unwrap(), ["a", "b*"]);
            }
            assert!(document.get_list("table").is_err());
            assert_eq!(document.get_text("empty"), None);
            assert_eq!(document.body, "Body\n---\nmore");
        }
    }

    #[test]
    fn invalid_front_matter_returns_a_specific_error() {
        let error = |text| Document::parse(text).unwrap_err();
        assert_eq!(error("---\na: 1\nBody"), FrontMatterError::Unclosed);
        assert_eq!(error("---\na: 1\nBody\n---"), FrontMatterError::NotAField(3));
        assert_eq!(error("---\na: 1\na: 2\n---"), FrontMatterError::Repeated("a".into()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_value_corrupts_the_next_field_or_the_body(value in "[ -~é\t]{0,40}") {
            let document = Document::parse(&format!("---\na: {value}\nb: kept\n---\nBody")).unwrap();
            prop_assert_eq!((document.get_text("b").unwrap(), document.body), ("kept".into(), "Body".into()));
        }
    }
}
