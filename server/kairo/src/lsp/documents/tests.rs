use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use ropey::Rope;
use serde_json::json;

use super::*;
use crate::lsp::text::compute_minimal_edits;

const URI: &str = "untitled:1";

fn open_document(encoding: Encoding, text: &str) -> Documents {
    let documents = Documents::default();
    documents.set_encoding(encoding);
    let params = json!({"textDocument": {"uri": URI, "version": 1, "text": text}});
    documents.handle_notification("textDocument/didOpen", &mut Some(params));
    documents
}

fn send_change(documents: &Documents, range: Value, text: &str) {
    let params =
        json!({"textDocument": {"uri": URI, "version": 2}, "contentChanges": [{"range": range, "text": text}]});
    documents.handle_notification("textDocument/didChange", &mut Some(params));
}

fn get_text(documents: &Documents) -> String {
    documents.with_document(URI, |document| document.text.to_string()).unwrap()
}

/// A reference implementation of the specification's position rules, without a rope.
fn compute_position(encoding: Encoding, text: &str, offset: usize) -> Value {
    let before = text[..offset].replace("\r\n", "\n").replace('\r', "\n");
    let line = before.rsplit('\n').next().unwrap();
    let character = match encoding {
        Encoding::Utf8 => line.len(),
        Encoding::Utf16 => line.encode_utf16().count(),
        Encoding::Utf32 => line.chars().count(),
    };
    json!({"line": before.matches('\n').count(), "character": character})
}

fn compute_range(encoding: Encoding, text: &str, offsets: &Range<usize>) -> Value {
    json!({"start": compute_position(encoding, text, offsets.start), "end": compute_position(encoding, text, offsets.end)})
}

fn select_range(text: &str, indices: (Index, Index)) -> Range<usize> {
    let boundaries: Vec<_> = (0..=text.len())
        .filter(|&offset| {
            text.is_char_boundary(offset) && !(text[..offset].ends_with('\r') && text[offset..].starts_with('\n'))
        })
        .collect();
    let (first, second) = (*indices.0.get(&boundaries), *indices.1.get(&boundaries));
    first.min(second)..first.max(second)
}

fn any_text() -> impl Strategy<Value = String> {
    let fragments = vec!["a", "b ", "é", "μ", "漢", "😀", "\n", "\n", "\r\n", "\r", "\u{2028}", "\u{85}", "\u{c}"];
    prop::collection::vec(prop::sample::select(fragments), 0..24).prop_map(|fragments| fragments.concat())
}

fn any_encoding() -> impl Strategy<Value = Encoding> {
    prop::sample::select(vec![Encoding::Utf8, Encoding::Utf16, Encoding::Utf32])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn incremental_changes_reproduce_the_editor_text(
        encoding in any_encoding(),
        mut text in any_text(),
        changes in prop::collection::vec((any::<(Index, Index)>(), any_text()), 1..6),
    ) {
        let documents = open_document(encoding, &text);
        for (indices, inserted) in changes {
            let offsets = select_range(&text, indices);
            send_change(&documents, compute_range(encoding, &text, &offsets), &inserted);
            text.replace_range(offsets, &inserted);
            prop_assert_eq!(&get_text(&documents), &text);
        }
    }

    #[test]
    fn minimal_edits_produce_the_new_text(encoding in any_encoding(), old in any_text(), new in any_text()) {
        let (rope, mut text) = (Rope::from(&*old), old.clone());
        for edit in compute_minimal_edits(&old, &new).iter().rev() {
            let sent = encoding.to_text_range(&rope, &edit.range);
            prop_assert_eq!(json!(sent), compute_range(encoding, &old, &edit.range));
            text.replace_range(encoding.to_byte_range(&rope, sent), &edit.text);
        }
        prop_assert_eq!(text, new);
    }

    #[test]
    fn mark_tracks_edits_outside_its_range(
        before in (any_text(), any_text()),
        after in (any_text(), any_text()),
        whole_text in any::<bool>(),
    ) {
        let compose = |before: &str, after: &str| format!("{before}\nkept\n{after}");
        let text = compose(&before.0, &after.0);
        let documents = open_document(Encoding::Utf16, &text);
        let start = text.find("kept").unwrap();
        let mark = documents.with_document(URI, |document| Mark::new(document, start..start + 4)).unwrap();
        send_change(&documents, compute_range(Encoding::Utf16, &text, &(start + 5..text.len())), &after.1);
        let text = compose(&before.0, &after.1);
        if whole_text {
            send_change(&documents, Value::Null, &compose(&before.1, &after.1));
        } else {
            send_change(&documents, compute_range(Encoding::Utf16, &text, &(0..start)), &format!("{}\n", before.1));
        }
        let start = before.1.len() + 1;
        prop_assert_eq!(documents.with_document(URI, |document| mark.get_current_range(document)).unwrap(), Some(start..start + 4));
    }
}

#[test]
fn mark_is_invalid_while_the_marked_text_differs() {
    let documents = open_document(Encoding::Utf8, "one two three");
    let mark = documents.with_document(URI, |document| Mark::new(document, 4..7)).unwrap();
    let get_mark_range = || documents.with_document(URI, |document| mark.get_current_range(document)).unwrap();
    let span = |offsets| compute_range(Encoding::Utf8, "one twXo three", &offsets);
    send_change(&documents, span(6..6), "X");
    assert_eq!(get_mark_range(), None);
    send_change(&documents, span(6..7), "");
    assert_eq!(get_mark_range(), Some(4..7));
    send_change(&documents, span(2..5), "");
    assert_eq!(get_mark_range(), None);
}
