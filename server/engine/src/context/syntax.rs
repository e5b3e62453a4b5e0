//! Parses and formats @-mentions.

/// Whether an `@` after `before` can start a mention. It cannot after a letter, as in an e-mail address.
fn can_start_mention(before: &str) -> bool {
    before.chars().next_back().is_none_or(|last| !last.is_ascii_alphanumeric() && !"@/\\._-+:=".contains(last))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Mention<'a> {
    pub target: &'a str,
    /// 1-based, inclusive.
    pub lines: Option<(u32, u32)>,
}

/// Returns the candidate parses of each mention, longest first: only a file lookup can determine whether a trailing `)`
/// is part of the name.
///
/// Code is skipped, since `@property` there is a decorator.
pub(super) fn parse_mentions(text: &str) -> impl Iterator<Item = Vec<Mention<'_>>> {
    let mut in_fence = false;
    let prose = text.lines().filter(move |line| {
        let is_fence = line.trim_start().starts_with("```") && line.matches("```").count() == 1;
        in_fence ^= is_fence;
        !in_fence && !is_fence
    });
    prose
        .flat_map(|line| line.split('`').step_by(2))
        .flat_map(|segment| {
            let starts = segment.match_indices('@').filter(|(offset, _)| can_start_mention(&segment[..*offset]));
            starts.map(|(offset, _)| parse_candidates(&segment[offset + 1..]))
        })
        .filter(|candidates| !candidates.is_empty())
}

/// Returns the possible targets of each mention in `text`, longest first.
pub fn list_mention_targets(text: &str) -> Vec<Vec<&str>> {
    parse_mentions(text).map(|candidates| candidates.iter().map(|mention| mention.target).collect()).collect()
}

fn parse_candidates(rest: &str) -> Vec<Mention<'_>> {
    const MAX_BYTES: usize = 1_024;
    const MAX_CANDIDATES: usize = 8;
    let rest = &rest[..rest.floor_char_boundary(MAX_BYTES)];
    if let Some((target, after)) = rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
        return if target.is_empty() { Vec::new() } else { vec![Mention { target, lines: parse_line_range(after) }] };
    }
    let word = rest.split(char::is_whitespace).next().unwrap_or_default();
    let range =
        word.match_indices([':', '#']).find_map(|(offset, _)| Some((offset, parse_line_range(&word[offset..])?)));
    if let Some((offset, lines)) = range.filter(|(offset, _)| *offset > 0 && !is_uri(word)) {
        return vec![Mention { target: &word[..offset], lines: Some(lines) }];
    }
    // A mention may end at punctuation, a possessive, or text in a script that does not use spaces.
    let may_end = |(offset, next): &(usize, char)| match next {
        '.' | ':' => {
            !word[offset + 1..].starts_with(|after: char| after.is_alphanumeric() || "_:./".contains(after))
                || word[*offset..].starts_with("...")
        }
        _ => {
            ",;!?()]}>\"'*".contains(*next)
                || !next.is_ascii()
                    && word[..*offset].ends_with(|last: char| last.is_ascii_alphanumeric())
                    && *next > '\u{2000}'
        }
    };
    let mut ends: Vec<_> = word.char_indices().filter(may_end).map(|(offset, _)| offset).take(MAX_CANDIDATES).collect();
    ends.push(word.len());
    let targets = ends.into_iter().rev().map(|end| &word[..end]);
    targets
        .filter(|target| target.contains(char::is_alphanumeric))
        .map(|target| Mention { target, lines: None })
        .collect()
}

/// A URI names a resource of an extension, and a number after its colon is not a line.
pub(super) fn is_uri(target: &str) -> bool {
    target.contains("://")
}

/// Reads `:10`, `:10-20` or `#L10-L20` from the start of `text`.
fn parse_line_range(text: &str) -> Option<(u32, u32)> {
    fn parse_line_number(text: &str) -> Option<(u32, &str)> {
        let text = text.strip_prefix('L').unwrap_or(text);
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        Some((digits.parse::<u32>().ok()?.max(1), rest))
    }
    let (first, rest) = parse_line_number(text.strip_prefix([':', '#'])?)?;
    let last = rest.strip_prefix('-').and_then(parse_line_number).map_or(first, |(last, _)| last);
    Some((first.min(last), first.max(last)))
}

/// The unfinished mention at the end of `text`, with its `@`.
pub(super) fn find_incomplete_mention(text: &str) -> Option<&str> {
    let line = text.rsplit('\n').next()?;
    let typed = line
        .rmatch_indices('@')
        .find(|(offset, _)| can_start_mention(&line[..*offset]))
        .map(|(offset, _)| &line[offset..])?;
    let is_open = match typed.strip_prefix("@\"") {
        Some(quoted) => !quoted.contains('"'),
        None => !typed.contains(char::is_whitespace),
    };
    is_open.then_some(typed)
}

pub(super) fn format_mention(target: &str) -> String {
    let needs_quotes = target.contains(|character: char| character.is_whitespace() || character == '#');
    if needs_quotes { format!("@\"{target}\"") } else { format!("@{target}") }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Returns the shortest candidate of each mention.
    fn parse_shortest_mentions(text: &str) -> Vec<(&str, Option<(u32, u32)>)> {
        parse_mentions(text)
            .filter_map(|mut candidates| candidates.pop())
            .map(|mention| (mention.target, mention.lines))
            .collect()
    }

    #[test]
    fn mentions_exclude_trailing_punctuation() {
        let targets: Vec<_> = parse_shortest_mentions("See @a/b.rs, (@c.py) @A::b's @../é.md... 看@d.rs的 @.env.")
            .into_iter()
            .map(|(target, _)| target)
            .collect();
        assert_eq!(targets, ["a/b.rs", "c.py", "A::b", "../é.md", "d.rs", ".env"]);
        assert_eq!(
            parse_shortest_mentions("@a:10-20. @b#L7 @\"c d\":9-3"),
            [("a", Some((10, 20))), ("b", Some((7, 7))), ("c d", Some((3, 9)))]
        );
    }

    #[test]
    fn addresses_and_code_are_not_mentions() {
        assert_eq!(
            parse_shortest_mentions("me@example.com x/@y `@a` @ b @/ @...\n```py\n@property\n```\n@c"),
            [("c", None)]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn formatted_mentions_round_trip(path in "[a-z][a-z0-9é看 #()./_-]{0,20}", noise in "[@\"`:#L0-9a é看.-]{0,20}") {
            let text = format!("see {} now\n{noise}", format_mention(&path));
            let candidates: Vec<_> = parse_mentions(&text).collect();
            prop_assert_eq!(candidates[0][0].target, path);
            prop_assert!(find_incomplete_mention(&text).is_none_or(|typed| text.ends_with(typed)));
        }
    }
}
