//! Renders Markdown as styled lines for stdout. Appending text does not change how earlier text renders.

use console::{Style, measure_text_width};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::text::sanitize_text;

/// Deep nesting in a narrow window still leaves this many columns for text.
const MIN_TEXT_WIDTH: usize = 10;

pub fn render_markdown(source: &str, width: usize) -> Vec<String> {
    let source = sanitize_text(source);
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut renderer = Renderer { width, ..Renderer::default() };
    for (event, range) in Parser::new_ext(&source, options).into_offset_iter() {
        renderer.handle_event(event, &source[range]);
    }
    renderer.end_line();
    renderer.lines
}

#[derive(Default)]
struct Renderer {
    width: usize,
    lines: Vec<String>,
    /// The styled words of the current line.
    words: Vec<String>,
    styles: Vec<Style>,
    /// The line prefixes of the enclosing quotes and list items.
    margins: Vec<Margin>,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    code: Option<String>,
    table: Vec<Vec<String>>,
}

struct Margin {
    first: Option<String>,
    rest: String,
}

impl Renderer {
    fn handle_event(&mut self, event: Event, source: &str) {
        match event {
            // In a reply about code, `__init__` is an identifier.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if source.starts_with('_') => self.push_text("__"),
            Event::Start(tag) => self.open_tag(tag),
            Event::End(tag) => self.close_tag(tag, source),
            Event::Text(text) | Event::Html(text) => match &mut self.code {
                Some(code) => code.push_str(&sanitize_text(&text)),
                None => self.push_text(&text),
            },
            Event::Code(code) if console::colors_enabled() => {
                self.push_styled_text(&code, self.get_current_style().cyan())
            }
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.begin_block();
                self.push_line(&dim_text(&"─".repeat(self.get_available_width().min(40))));
            }
            Event::TaskListMarker(done) => self.push_text(if done { "[x] " } else { "[ ] " }),
            _ => self.push_text(source),
        }
    }

    fn open_tag(&mut self, tag: Tag) {
        use Tag::{BlockQuote, CodeBlock, Heading, HtmlBlock, List, Paragraph, Table};
        if matches!(tag, Paragraph | Table(_) | Heading { .. } | BlockQuote(_) | CodeBlock(_) | HtmlBlock | List(_)) {
            self.begin_block();
        }
        match tag {
            Heading { level, .. } => {
                let style = Style::new().bold();
                self.styles.push(if level <= HeadingLevel::H2 { style.underlined() } else { style });
                if !console::colors_enabled() {
                    self.push_text(&format!("{} ", "#".repeat(level as usize)));
                }
            }
            BlockQuote(_) => self.margins.push(Margin { first: Some(dim_text("│ ")), rest: dim_text("│ ") }),
            CodeBlock(kind) => {
                let language = if let CodeBlockKind::Fenced(language) = &kind { &**language } else { "" };
                self.push_line(&dim_text(&format!("```{}", sanitize_text(language).replace('\n', " "))));
                self.code = Some(String::new());
            }
            HtmlBlock => self.code = Some(String::new()),
            List(first) => self.lists.push(first),
            Tag::Item => {
                let mut marker = "• ".to_owned();
                if let Some(Some(number)) = self.lists.last_mut() {
                    marker = format!("{number}. ");
                    *number += 1;
                }
                self.margins.push(Margin { rest: " ".repeat(marker.chars().count()), first: Some(marker) });
            }
            Tag::TableHead => {
                self.table.push(Vec::new());
                self.styles.push(Style::new().bold());
            }
            Tag::TableRow => self.table.push(Vec::new()),
            Tag::Emphasis => self.styles.push(self.get_current_style().italic()),
            Tag::Strong => self.styles.push(self.get_current_style().bold()),
            Tag::Strikethrough => self.styles.push(self.get_current_style().strikethrough()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(self.get_current_style().underlined());
                self.links.push(dest_url.into_string());
            }
            _ => {}
        }
    }

    fn close_tag(&mut self, tag: TagEnd, source: &str) {
        match tag {
            TagEnd::Paragraph => self.end_line(),
            TagEnd::Heading(_) => {
                self.end_line();
                self.styles.pop();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
                    self.push_line("");
                }
                self.margins.pop();
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                // Code is never wrapped here, so that it can be copied as it is.
                self.code.take().unwrap_or_default().lines().for_each(|line| self.push_line(line));
                if tag == TagEnd::CodeBlock {
                    self.push_line(&dim_text("```"));
                }
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.words).join(" ");
                self.table.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => self.end_table(),
            TagEnd::TableHead | TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                if let Some(url) = self.links.pop().filter(|_| !source.starts_with('<')) {
                    self.push_styled_text(&format!(" ({url})"), Style::new().dim());
                }
            }
            _ => {}
        }
    }

    fn get_current_style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    fn push_text(&mut self, text: &str) {
        self.push_styled_text(text, self.get_current_style());
    }

    fn push_styled_text(&mut self, text: &str, style: Style) {
        // Sanitize again, since the parser decodes an entity such as `&#27;` to a control character.
        for (index, fragment) in sanitize_text(text).split([' ', '\t', '\n']).enumerate() {
            if index > 0 || self.words.is_empty() {
                self.words.push(String::new());
            }
            if let Some(word) = self.words.last_mut().filter(|_| !fragment.is_empty()) {
                word.push_str(&style.apply_to(fragment).to_string());
            }
        }
    }

    /// Lists stay tight, because a later item would otherwise change the spacing of those already shown.
    fn begin_block(&mut self) {
        self.end_line();
        let opens_container = self.margins.last().is_some_and(|margin| margin.first.is_some());
        if !self.lines.is_empty() && self.lists.is_empty() && !opens_container {
            self.push_line("");
        }
    }

    fn get_available_width(&self) -> usize {
        let margin: usize = self.margins.iter().map(|margin| measure_text_width(&margin.rest)).sum();
        self.width.saturating_sub(margin).max(MIN_TEXT_WIDTH)
    }

    fn end_line(&mut self) {
        let words = std::mem::take(&mut self.words);
        for line in wrap_words(words.iter().map(String::as_str), self.get_available_width()) {
            self.push_line(&line);
        }
    }

    fn push_line(&mut self, text: &str) {
        let margins = self.margins.iter_mut().map(|margin| margin.first.take().unwrap_or(margin.rest.clone()));
        self.lines.push(margins.collect::<String>() + text);
    }

    fn end_table(&mut self) {
        let rows = std::mem::take(&mut self.table);
        let widest =
            |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| measure_text_width(cell)).max();
        let mut widths: Vec<usize> = (0..).map_while(widest).collect();
        let available_width = self.get_available_width().saturating_sub(2 * widths.len().saturating_sub(1));
        let fits = |limit: &usize| widths.iter().map(|width| width.min(limit)).sum::<usize>() <= available_width;
        let limit = (MIN_TEXT_WIDTH..=available_width).rev().find(fits).unwrap_or(MIN_TEXT_WIDTH);
        widths.iter_mut().for_each(|width| *width = limit.min(*width));

        for (index, row) in rows.iter().enumerate() {
            let cells: Vec<_> =
                row.iter().zip(&widths).map(|(cell, width)| wrap_words(cell.split(' '), *width)).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let padded = cells.iter().zip(&widths).map(|(cell, width)| {
                    let text = cell.get(line).map_or("", String::as_str);
                    console::pad_str(text, *width, console::Alignment::Left, None)
                });
                self.push_line(padded.collect::<Vec<_>>().join("  ").trim_end());
            }
            if index == 0 {
                let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
                self.push_line(&dim_text(&rules.join("  ")));
            }
        }
    }
}

/// A word longer than `width`, such as a path, is not split.
fn wrap_words<'a>(words: impl Iterator<Item = &'a str>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut line_width = 0;
    for word in words {
        let word_width = measure_text_width(word);
        match lines.last_mut() {
            Some(line) if line_width + 1 + word_width <= width => {
                line.extend([" ", word]);
                line_width += 1 + word_width;
            }
            _ if word_width == 0 => {}
            _ => {
                lines.push(word.to_owned());
                line_width = word_width;
            }
        }
    }
    lines
}

fn dim_text(text: &str) -> String {
    console::style(text).dim().to_string()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn render_unstyled(source: &str, width: usize) -> String {
        console::strip_ansi_codes(&render_markdown(source, width).join("\n")).into_owned()
    }

    #[test]
    fn wrapped_lines_are_indented_past_block_markers() {
        let source = "Use **bold** in __init__.py\n\n1. one two three four five\n   - deep\n\n> a\n>\n> b\n\n\
                      ```py\nx  =  [1, 2, 3, 4, 5, 6, 7, 8]\n```\n[site](http://a.b) Vec<T>";
        let expected = "Use bold in\n__init__.py\n\n1. one two three\n   four five\n   • deep\n\n│ a\n│ \n│ b\n\n\
                        ```py\nx  =  [1, 2, 3, 4, 5, 6, 7, 8]\n```\n\nsite (http://a.b)\nVec<T>";
        assert_eq!(render_unstyled(source, 18), expected);
    }

    #[test]
    fn a_wide_table_wraps_its_cells() {
        let source = "| a | b |\n|---|---|\n| 漢字 | one two three four |";
        assert_eq!(render_unstyled(source, 16), "a     b\n────  ──────────\n漢字  one two\n      three four");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn rendered_lines_contain_no_control_characters(
            source in "(&#27;\\[2J|&#7;|&#10;|\x1b|\r|\n|\n\n|```|- |1\\. |> |\\|-\\||\\||\\*\\*|_|`|\\[a\\]\\(|\\)|<b>|é| ){0,40}",
            width in 0..40usize,
        ) {
            for line in render_markdown(&source, width) {
                prop_assert!(!line.contains("\x1b[2J"));
                prop_assert!(!console::strip_ansi_codes(&line).contains(char::is_control), "{line:?}");
            }
        }
    }
}
