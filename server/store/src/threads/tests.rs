use super::*;

fn open_store() -> (tempfile::TempDir, ThreadStore) {
    let directory = tempfile::tempdir().unwrap();
    let store = ThreadStore::open(directory.path()).unwrap();
    (directory, store)
}

fn build_message(epoch: u32, turn: u32, text: &str) -> Record {
    Record::Message { epoch, turn, message: Arc::new(Message::user(text)) }
}

fn load_context_texts(store: &ThreadStore) -> Vec<String> {
    store.load_context("t").unwrap().messages.iter().map(|message| message.text.clone()).collect()
}

#[test]
fn deltas_are_stored_joined_and_resume_exactly_from_any_seq() {
    let (_directory, store) = open_store();
    let kinds = [
        EventKind::ThinkingDelta { text: "hm".into() },
        EventKind::TextDelta { text: "é".into() },
        EventKind::TextDelta { text: "😀 b".into() },
        EventKind::TextDelta { text: "c".into() },
        EventKind::ToolOutput { call: "1".into(), text: "x".into() },
        EventKind::ToolOutput { call: "2".into(), text: "y".into() },
    ];
    let events: Vec<_> = (1..).zip(kinds).map(|(seq, kind)| Event { seq, run: Some(1), kind }).collect();
    let records: Vec<_> = events.iter().map(|event| Record::Event(Arc::new(event.clone()))).collect();
    store.append("t", &records[..3]).unwrap();
    store.append("t", &records[3..]).unwrap();

    for seq_index in 0..=events.len() {
        assert_eq!(store.load_events_after("t", seq_index as u32).unwrap(), events[seq_index..]);
    }
    let history = store.load_history("t").unwrap();
    assert_eq!(history.len(), 4);
    assert_eq!(history[1], Event { seq: 4, run: Some(1), kind: EventKind::TextDelta { text: "é😀 bc".into() } });
}

#[test]
fn rewind_crosses_a_compaction_and_never_restores_a_replaced_turn() {
    let (_directory, store) = open_store();
    let before = [build_message(0, 0, "system"), build_message(0, 1, "one"), build_message(0, 2, "two")];
    store.append("t", &before).unwrap();
    store.append("t", &[build_message(1, 3, "system"), build_message(1, 3, "summary")]).unwrap();
    assert_eq!(load_context_texts(&store), ["system", "summary"]);

    store.rewind("t", 2).unwrap();
    assert_eq!(load_context_texts(&store), ["system", "one"]);
    store.append("t", &[build_message(2, 4, "four")]).unwrap();
    store.rewind("t", 4).unwrap();
    assert_eq!(load_context_texts(&store), ["system", "one"]);
}

#[test]
fn only_the_corrupt_record_is_skipped() {
    let (_directory, store) = open_store();
    store.append("t", &[build_message(0, 1, "a"), build_message(0, 1, "b"), build_message(0, 1, "c")]).unwrap();
    store.connection.lock().execute("UPDATE messages SET json = x'7b22ff' WHERE id = 2", []).unwrap();
    assert_eq!(load_context_texts(&store), ["a", "c"]);
}

#[test]
fn a_thread_has_one_writer() {
    let (directory, store) = open_store();
    let other = ThreadStore::open(directory.path()).unwrap();
    let writer = store.lock("a/../b").unwrap();
    assert!(writer.is_some() && other.lock("a/../b").unwrap().is_none());
    assert!(other.lock("b").unwrap().is_some());
    drop(writer);
    assert!(other.lock("a/../b").unwrap().is_some());
}
