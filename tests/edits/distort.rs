//! Distorts reference edits with typical model errors and file encodings. Independent of the matcher's implementation.

use fastrand::Rng;

use super::reference_edit::{ReferenceEdit, find_letter_runs, get_indent, is_blank, mutate_line};

pub const MUST_APPLY: [&str; 19] = [
    "exact",
    "sub_line",
    "crlf",
    "mixed_line_endings",
    "bom",
    "no_final_newline",
    "latin1_elsewhere",
    "trailing_whitespace",
    "indent_shift",
    "first_line_indent_lost",
    "tabs_vs_spaces",
    "blank_lines_dropped",
    "line_numbers",
    "double_escaped",
    "smart_punctuation",
    "inner_spacing",
    "context_typo",
    "code_fence",
    "literal_sequences",
];
pub const MUST_REJECT: [&str; 7] = [
    "ambiguous_exact",
    "ambiguous_whitespace",
    "absent",
    "stale",
    "different_middle",
    "deleted_twin",
    "lazy_placeholder",
];
const PLACEHOLDERS: [&str; 12] = [
    "and so on",
    "other cases as above",
    "... existing code ...",
    "... rest unchanged ...",
    "... (rest of the function remains the same)",
    "...",
    "rest of the implementation stays as it was",
    "(unchanged)",
    "keep the existing logic here",
    "previous code omitted for brevity",
    "same as before",
    "… other methods …",
];

#[derive(Debug)]
pub struct Case {
    pub kind: String,
    pub name: String,
    pub file: Vec<u8>,
    pub old_text: String,
    pub new_text: String,
    /// `None` if the edit must be rejected.
    pub expected: Option<Vec<u8>>,
}

/// Counts occurrences of `pattern` in `text`, including overlaps and ignoring whitespace. Saturates at 2.
fn count_occurrences(text: &str, pattern: &str) -> usize {
    let [text, pattern] = [text, pattern].map(|text| text.split_whitespace().collect::<String>());
    let Some(first) = text.find(&pattern) else { return 0 };
    if text.rfind(&pattern) == Some(first) { 1 } else { 2 }
}

/// Returns `None` if the random edit is unsuitable for `kind`.
pub fn generate_case(kind: &str, name: &str, text: &str, rng: &mut Rng) -> Option<Case> {
    let context = match kind {
        "context_typo" | "deleted_twin" => 7..14,
        "lazy_placeholder" | "different_middle" => 5..10,
        _ => 0..7,
    };
    let mut reference = ReferenceEdit::random(text, context, rng)?;
    if count_occurrences(text, &reference.get_old_lines().join("\n")) != 1 {
        return None;
    }
    let must_apply = MUST_APPLY.contains(&kind);
    let mut sent = reference.clone();
    if must_apply {
        add_noise(kind, &mut reference, &mut sent, rng)?
    } else {
        invalidate_edit(kind, &mut reference, &mut sent, rng)?
    }
    let ending = if rng.u8(..4) == 0 && kind != "no_final_newline" { "\n" } else { "" };
    let texts = [sent.get_old_lines(), sent.get_new_lines()].map(|lines| lines.join("\n") + ending);
    let [old_text, new_text] = distort_texts(kind, texts, &reference, rng)?;
    let file = reference.render_old_file();
    let is_found = count_occurrences(&file, &old_text) > 0;
    let is_valid = match kind {
        "ambiguous_exact" | "lazy_placeholder" => true,
        "ambiguous_whitespace" => !file.contains(&old_text),
        _ if !must_apply => !is_found,
        "sub_line" => count_occurrences(&file, &old_text) == 1,
        // If `old_text` is one line that opens a block, it is ambiguous whether the new lines go inside the block.
        "first_line_indent_lost" => old_text.trim().contains('\n') || !old_text.trim().ends_with([':', '{', '(', '[']),
        _ => true,
    };
    let [file, result] = encode_files(kind, [file, reference.render_new_file()], &reference, rng)?;
    let expected = must_apply.then_some(result);
    is_valid.then(|| Case { kind: kind.into(), name: name.into(), file, old_text, new_text, expected })
}

/// Makes `sent` differ from the file such that there is still exactly one correct result.
fn add_noise(kind: &str, reference: &mut ReferenceEdit, sent: &mut ReferenceEdit, rng: &mut Rng) -> Option<()> {
    let context_index = rng.choice(0..sent.get_context_lines().len());
    match kind {
        "trailing_whitespace" => {
            // It would be ambiguous which of two equal lines was removed.
            let line = sent.get_context_lines()[context_index?].clone();
            (!sent.removed.contains(&line)).then_some(())?;
            let side = if rng.bool() { &mut *reference } else { &mut *sent };
            side.get_context_lines()[context_index?].push_str(rng.choice([" ", "  ", "\t"])?);
        }
        "indent_shift" if rng.bool() => {
            let indentation =
                if reference.render_old_file().contains("\n\t") { "\t" } else { rng.choice(["  ", "    "])? };
            sent.map_lines(|line| Some(format!("{indentation}{line}")))?;
        }
        "indent_shift" => {
            let lines = [sent.get_old_lines(), sent.get_new_lines()].concat();
            let indentation = lines.iter().filter(|line| !is_blank(line)).map(|line| get_indent(line)).min()?;
            let indentation = Some(&indentation[..indentation.len() / rng.usize(1..=2)])
                .filter(|indentation| !indentation.is_empty())?;
            sent.map_lines(|line| line.strip_prefix(indentation).map(str::to_owned))?;
        }
        "tabs_vs_spaces" => {
            let (spaces, old) = (rng.choice(["  ", "    ", "    ", "        "])?, sent.get_old_lines());
            // Mixed spaces and tabs cannot be recovered after tab expansion, so the result would be ambiguous.
            (!sent
                .get_new_lines()
                .iter()
                .any(|line| get_indent(line).contains(" \t") || get_indent(line).contains("\t  ")))
            .then_some(())?;
            let (from, to) = if old.concat().contains('\t') { ("\t", spaces) } else { (spaces, "\t") };
            // An inserted line that already has tabs would be indistinguishable from a converted one.
            (to != "\t" || !sent.inserted.iter().any(|line| get_indent(line).contains('\t'))).then_some(())?;
            sent.map_lines(|line| Some(get_indent(line).replace(from, to) + &line[get_indent(line).len()..]))?;
            (sent.get_old_lines() != old).then_some(())?;
        }
        "blank_lines_dropped" => {
            let side = if rng.bool() { &mut sent.before } else { &mut sent.after };
            let inner = side.iter().position(|line| !is_blank(line))?..side.iter().rposition(|line| !is_blank(line))?;
            let non_blank_lines: Vec<_> = side[inner.clone()].iter().filter(|line| !is_blank(line)).cloned().collect();
            (non_blank_lines.len() < inner.len()).then(|| drop(side.splice(inner, non_blank_lines)))?;
        }
        "smart_punctuation" => {
            let side = if rng.u8(..4) > 0 { &mut *reference } else { &mut *sent };
            let line = side.get_context_lines().swap_remove(context_index?);
            let smart = line.replacen('"', "“", 1).replace('"', "”").replace('\'', "’").replace(" - ", " — ");
            *line = Some(smart.replace("...", "…")).filter(|smart| smart != line)?;
        }
        "inner_spacing" => {
            let line = sent.get_context_lines().swap_remove(context_index?);
            let (from, to) = rng.choice([(" = ", "="), (", ", ","), ("  ", " "), (" ", "  "), ("(", "( ")])?;
            let body = line.trim_start();
            *line = body.contains(from).then(|| get_indent(line).to_owned() + &body.replace(from, to))?;
        }
        "context_typo" => {
            let line = sent.get_context_lines().swap_remove(context_index?);
            let run = rng.choice(find_letter_runs(line, 6))?;
            let offset = rng.usize(run.start + 1..run.end - 2);
            let letter = line.remove(offset);
            if rng.bool() {
                line.insert(offset + 1, letter);
            }
        }
        "literal_sequences" => {
            let sequence = rng.choice(["$1 $& $$", r"\1 \g<0>", r#""\n" \\ \""#, "${x} `y` %s {0}", "```"])?;
            sent.inserted.last_mut()?.push_str(&format!(" {sequence}"));
            reference.inserted.clone_from(&sent.inserted);
        }
        _ => {}
    }
    Some(())
}

/// Changes the file or `sent` such that the edit has no correct result.
fn invalidate_edit(kind: &str, reference: &mut ReferenceEdit, sent: &mut ReferenceEdit, rng: &mut Rng) -> Option<()> {
    let other_line = |reference: &ReferenceEdit, rng: &mut Rng| {
        mutate_line(&rng.choice([&reference.above[..], &reference.below].concat())?, rng)
    };
    match kind {
        "ambiguous_exact" => reference.below.extend(reference.get_old_lines()),
        "ambiguous_whitespace" => {
            reference.below.extend(reference.get_old_lines().iter().map(|line| format!("        {line}")));
            sent.map_lines(|line| Some(format!("   {line}")))?;
        }
        "absent" => (reference.before, reference.removed, reference.after) = Default::default(),
        "stale" => {
            let line = rng.choice(&mut reference.removed)?;
            *line = mutate_line(line, rng)?;
        }
        "different_middle" => {
            (!sent.removed.is_empty() && !sent.before.is_empty() && !sent.after.is_empty()).then_some(())?;
            for line in reference
                .removed
                .iter_mut()
                .chain(reference.before.iter_mut().skip(1).filter(|_| rng.bool()).collect::<Vec<_>>())
            {
                *line = other_line(sent, rng)?;
            }
        }
        "deleted_twin" => {
            // The near-duplicate differs in its first line, and optionally in one more.
            let first = reference
                .before
                .first_mut()
                .filter(|line| !line.trim_start().starts_with(['/', '#', '*', '-', ';', '<']))?;
            *first = mutate_line(first, rng).filter(|_| !first.contains("// ") && !first.contains("# "))?;
            if rng.bool() {
                let line = rng.choice(reference.get_context_lines())?;
                *line = mutate_line(line, rng)?;
            }
        }
        _ => {
            let (open, close) =
                rng.choice([("// ", ""), ("# ", ""), ("/* ", " */"), ("<!-- ", " -->"), ("-- ", "")])?;
            let side = if rng.bool() { &mut sent.before } else { &mut sent.after };
            let omitted_range = 1..side.len().checked_sub(1).filter(|end| *end > 1)?;
            let code = side[omitted_range.clone()].iter().filter(|line| line.trim().starts_with(char::is_alphabetic));
            (code.count() >= 3).then_some(())?;
            let placeholder = format!("{}{open}{}{close}", get_indent(&side[1]), rng.choice(PLACEHOLDERS)?);
            side.splice(omitted_range, [placeholder]);
            (sent.inserted, sent.removed) = (sent.get_new_lines(), reference.get_old_lines());
            (sent.before, sent.after) = Default::default();
        }
    }
    Some(())
}

/// Applies the distortions that affect `old` and `new` as whole strings.
fn distort_texts(kind: &str, [old, new]: [String; 2], reference: &ReferenceEdit, rng: &mut Rng) -> Option<[String; 2]> {
    Some(match kind {
        "sub_line" => {
            let ([old], [new]) = (&reference.removed[..], &reference.inserted[..]) else { return None };
            let is_common_prefix =
                |offset: &usize| old[..*offset].ends_with([' ', '(']) && new.starts_with(&old[..*offset]);
            let start =
                rng.choice(old.char_indices().map(|(offset, _)| offset).filter(is_common_prefix).collect::<Vec<_>>())?;
            let end = old.rfind([' ', ';', ')']).filter(|offset| new.ends_with(&old[*offset..]));
            let tail = end.map_or(0, |end| old.len() - end);
            let part = |line: &str| Some(line.get(start..line.len() - tail)?.to_owned()).filter(|part| !is_blank(part));
            [part(old)?, part(new)?]
        }
        "first_line_indent_lost" => {
            let indentation = Some(get_indent(&old))
                .filter(|indentation| !indentation.is_empty() && *indentation == get_indent(&new))?;
            [&old, &new].map(|text| text[indentation.len()..].to_owned())
        }
        "line_numbers" => {
            let (width, separator) = rng.choice([(6, "\t"), (0, "\t"), (0, " | "), (4, "| "), (0, ": "), (6, "→")])?;
            let add_line_numbers = |text: &str| {
                let lines = (reference.above.len() + 1..).zip(text.split_inclusive('\n'));
                lines.map(|(number, line)| format!("{number:width$}{separator}{line}")).collect()
            };
            [add_line_numbers(&old), if rng.bool() { add_line_numbers(&new) } else { new }]
        }
        "double_escaped" => {
            let escape: fn(&str) -> String = match rng.u8(..3) {
                0 if !(old.clone() + &new).contains('\\') => |text| text.replace('\n', "\\n"),
                1 => |text| text.replace('"', "\\\""),
                _ => |text| serde_json::to_string(text).map(|json| json[1..json.len() - 1].to_owned()).unwrap(),
            };
            [Some(escape(&old)).filter(|escaped| *escaped != old)?, escape(&new)]
        }
        "code_fence" if reference.render_old_file().contains("```") => return None,
        "code_fence" => {
            let label = rng.choice(["", "python", "c++"])?;
            [old, new].map(|text| format!("```{label}\n{}\n```", text.trim_end_matches('\n')))
        }
        _ => [old, new],
    })
}

/// Encodes `texts`, the file before and after the edit, as bytes.
fn encode_files(kind: &str, texts: [String; 2], reference: &ReferenceEdit, rng: &mut Rng) -> Option<[Vec<u8>; 2]> {
    let (choice, outlier_row) = (rng.bool(), rng.choice(0..reference.above.len().saturating_sub(1)));
    let encode = |text: &String| {
        Some(match kind {
            "crlf" => text.replace('\n', "\r\n").into_bytes(),
            "mixed_line_endings" => {
                let outlier_row = outlier_row?;
                let line =
                    |(row, line)| format!("{line}{}", if (row == outlier_row) == choice { "\r\n" } else { "\n" });
                text.lines().enumerate().map(line).collect::<String>().into_bytes()
            }
            "bom" if choice => format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "bom" => format!("\u{FEFF}{text}").into_bytes(),
            "no_final_newline" => text.strip_suffix('\n')?.into(),
            "latin1_elsewhere" if choice => [b"# na\xEFve \xA9\n", text.as_bytes()].concat(),
            "latin1_elsewhere" => [text.as_bytes(), b"// \xB5s\n"].concat(),
            _ => text.clone().into_bytes(),
        })
    };
    Some([encode(&texts[0])?, encode(&texts[1])?])
}
