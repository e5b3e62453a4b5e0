//! The index tracks files and buffers, is rebuilt after corruption, and is shared between processes.

use super::*;
use crate::lsp::client::Editor;

#[test]
fn a_new_process_detects_file_changes() {
    let project = create_shop_project();
    assert_eq!(search_files(&project, "coupon"), ["src/cart.rs"]);
    project.write("src/cart.rs", project.read("src/cart.rs").replace("coupon", "ticket"));
    fs::rename(project.resolve_path("web"), project.resolve_path("site")).unwrap();
    project.write(".gitignore", "tests/\n");
    assert!(search_files(&project, "coupon").is_empty());
    assert_eq!(search_files(&project, "ticket"), ["src/cart.rs"]);
    assert_eq!(search_files(&project, "invoice"), ["site/invoice.ts"]);
    assert_eq!(search_files(&project, "backoff"), ["shop/net/retry.py", "shop/client.py"]);
}

#[test]
fn a_running_process_detects_each_change_immediately() {
    let project = create_large_shop_project();
    let after = |change: fn(&std::path::Path), query: &'static str| {
        let dir = project.dir.clone();
        computed(move |_| {
            change(&dir);
            call_search_code(query)
        })
    };
    let recreate_directory = |dir: &std::path::Path| {
        fs::remove_dir_all(dir.join("stock/moved")).unwrap();
        fs::create_dir(dir.join("stock/moved")).unwrap();
        fs::write(dir.join("stock/moved/cart.rs"), "fn ostrich() {}").unwrap();
    };
    let calls = [
        call_search_code("coupon"),
        call_search_code("invoice"),
        after(|dir| fs::write(dir.join("src/cart.rs"), "fn zeppelin() {}").unwrap(), "zeppelin"),
        after(|dir| fs::rename(dir.join("src"), dir.join("stock/moved")).unwrap(), "zeppelin airship"),
        after(|dir| fs::write(dir.join("stock/moved/cart.rs"), "fn walrus() {}").unwrap(), "walrus"),
        after(recreate_directory, "ostrich"),
        after(|dir| fs::write(dir.join("stock/moved/cart.rs"), "fn walrus() {}").unwrap(), "a walrus"),
        after(|dir| fs::write(dir.join("stock/.gitignore"), "moved/").unwrap(), "walrus tusk"),
        after(|dir| fs::remove_dir_all(dir.join("web")).unwrap(), "invoice total"),
    ];
    let results = run_tool_calls(&project, calls);
    let moved_path = "stock/moved/cart.rs";
    let expected_prefixes =
        ["src/cart.rs", "web/", "src/cart.rs", moved_path, moved_path, moved_path, moved_path, "No ", "No "];
    assert_eq!(results.len(), expected_prefixes.len());
    for (result, prefix) in results.iter().zip(expected_prefixes) {
        assert!(result.starts_with(prefix), "{results:#?}");
    }
}

#[test]
fn an_unsaved_buffer_overrides_the_file_on_disk() {
    let project =
        create_shop_project().script([call_search_code("zeppelin"), call_search_code("coupon"), say("Done.")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("src/cart.rs");
    let start = editor.get_text("src/cart.rs").find("coupon").unwrap();
    editor.replace_text("src/cart.rs", start..start + "coupon".len(), "zeppelin");
    let thread = editor.start_task("Go on.");
    editor.wait_for_outcome(&thread, 1);
    let results = project.model.get_requests()[2].get_tool_results();
    assert!(results[0].starts_with("src/cart.rs") && results[0].contains("zeppelin();"), "{results:?}");
    assert!(results[1].starts_with("No matches"), "{results:?}");
    assert_eq!(search_files(&project, "coupon"), ["src/cart.rs"]);
}

#[test]
fn a_corrupt_index_is_rebuilt() {
    let project = create_shop_project();
    let corruptions: [fn(Vec<u8>) -> Vec<u8>; 4] = [
        |_| Vec::new(),
        |_| b"not an index".to_vec(),
        |bytes| bytes[..bytes.len() / 2].to_vec(),
        |bytes| bytes.iter().enumerate().map(|(index, byte)| if index > 60 { !byte } else { *byte }).collect(),
    ];
    for (corrupt, kind) in corruptions.into_iter().flat_map(|corrupt| [(corrupt, "segment"), (corrupt, "json")]) {
        assert_eq!(search_files(&project, "coupon"), ["src/cart.rs"]);
        let mut files = list_index_files(&project);
        files.retain(|file| file.extension().is_some_and(|extension| extension == kind));
        assert!(!files.is_empty());
        files.iter().for_each(|file| fs::write(file, corrupt(fs::read(file).unwrap())).unwrap());
    }
    assert_eq!(search_files(&project, "coupon"), ["src/cart.rs"]);
}

#[test]
fn processes_share_one_index() {
    let project = create_large_shop_project();
    for word in ["zeppelin", "walrus"] {
        project.write("new.py", word);
        let running: Vec<_> = (0..4).map(|_| project.spawn(&["search", "--files", word])).collect();
        running.into_iter().for_each(|running| assert_eq!(running.wait().assert_success().stdout, "new.py\n"));
    }
}
