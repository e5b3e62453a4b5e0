use super::*;

fn build_addition(topic: &str, facts: &[&str]) -> Addition {
    let facts = facts.iter().map(|fact| (*fact).to_owned()).collect();
    Addition { topic: topic.to_owned(), summary: format!("All about {topic}"), facts }
}

fn create_temporary_memory() -> (tempfile::TempDir, Memory) {
    let directory = tempfile::tempdir().unwrap();
    let memory = Memory::new(directory.path());
    (directory, memory)
}

#[test]
fn topic_names_are_sanitized() {
    for (input, name) in [
        ("../../etc/passwd", "etc-passwd"),
        ("C:\\Users\\me", "c-users-me"),
        ("Build System.md", "build-system"),
        ("..", "notes"),
        ("NUL", "nul-notes"),
        ("com1", "com1-notes"),
        ("数据库\0", "数据库"),
    ] {
        assert_eq!(sanitize_topic_name(input), name);
    }
    assert_eq!(sanitize_topic_name(&"é".repeat(500)).chars().count(), 48);
}

#[test]
fn the_index_is_limited_to_200_lines_and_every_topic_is_still_recalled() {
    let (_directory, memory) = create_temporary_memory();
    for round in 0..2 {
        let topics = (0..110).map(|number| build_addition(&format!("area{round}x{number}"), &["It exists."]));
        memory.consolidate(&[], topics.collect()).unwrap();
    }
    memory.consolidate(&[], vec![build_addition("billing", &["Invoices are in cents."])]).unwrap();
    assert_eq!(memory.load_index().unwrap().lines().count(), 200);
    assert_eq!(memory.recall("round the invoice", 100).unwrap()[0].topic, "billing");
}

#[test]
fn appending_preserves_existing_bytes_in_any_encoding() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    for (saved, added) in [
        (b"\xef\xbb\xbf# Mine\r\n* Old fact\r\nno ending".to_vec(), b"\r\n- New fact\r\n".to_vec()),
        (b"# Mine\r-\xc2\xa0Old fact\n".to_vec(), b"- New fact\n".to_vec()),
        (utf16("\u{feff}# Mine\n- old  fact.\n"), utf16("- New fact\n")),
    ] {
        let (_directory, memory) = create_temporary_memory();
        let path = memory.directory.join("topics/My Build.md");
        create_private_directory(path.parent().unwrap()).unwrap();
        fs::write(&path, &saved).unwrap();
        memory.consolidate(&[], vec![build_addition("my-build", &["Old fact", "New\nfact"])]).unwrap();
        assert_eq!(fs::read(&path).unwrap(), [saved, added].concat());
    }
}

#[test]
fn an_interrupted_consolidation_is_completed() {
    let (_directory, memory) = create_temporary_memory();
    memory.append_log("task", ["one", "two"]).unwrap();
    let entries = memory.load_pending_entries().unwrap();
    let blocking_directory = memory.directory.join("topics/b.new");
    fs::create_dir_all(&blocking_directory).unwrap();
    assert!(
        memory
            .consolidate(&entries[..1], vec![build_addition("a", &["First"]), build_addition("b", &["Second"])])
            .is_err()
    );
    fs::remove_dir(blocking_directory).unwrap();
    memory.recover().unwrap();
    let texts: Vec<_> = memory.load_topics().unwrap().into_iter().map(|topic| topic.text).collect();
    assert_eq!(texts, ["# a\n\n- First\n", "# b\n\n- Second\n"]);
    assert_eq!(memory.load_pending_entries().unwrap(), entries[1..]);
}

#[test]
fn recall_matches_by_shared_terms() {
    let (_directory, memory) = create_temporary_memory();
    let deployment = build_addition("deployment", &["Staging runs on port 9040."]);
    memory.consolidate(&[], vec![deployment, build_addition("testing", &["The slow suite needs Redis."])]).unwrap();
    memory.remember("Always use the pnpm lock file for dependencies").unwrap();
    memory.remember("数据库迁移很慢").unwrap();
    for (message, topics) in [
        ("How do we deploy?", &["deployment"][..]),
        ("run the tests", &["testing"]),
        ("update a dependency", &["remembered"]),
        ("检查数据库", &["remembered"]),
        ("Please always use the file that you have", &[]),
    ] {
        let found: Vec<_> = memory.recall(message, 500).unwrap().into_iter().map(|fact| fact.topic).collect();
        assert_eq!(found, topics, "{message}");
    }
}
