//! Secrets and files matched by `.kairoignore` are never indexed or returned by search.

use super::*;

#[test]
fn a_secret_is_not_indexed_shown_or_sent() {
    let project = create_shop_project();
    project.write(".env", "KEY=fake-marker-123\n");
    project.write("notes.md", "# Walrus login fake-marker-123\n\nThe walrus login.\n");
    project.write("login.py", "def walrus_login(key='fake-marker-123'):\n    pass\n");
    let stdout = project.run(&["search", "walrus login KEY"]).assert_success().stdout;
    assert!(stdout.contains("key='[masked:KEY]'") && !stdout.contains("fake-marker"), "{stdout}");
    assert!(search_files(&project, "marker").is_empty());

    project.model.append_steps([call_search_code("walrus login"), call_search_code("KEY"), say("Done.")]);
    project.run(&["Rename walrus_login"]).assert_success();
    let request_body = project.model.get_requests()[2].body.to_string();
    assert!(
        request_body.contains("def walrus_login(key='[masked:KEY]')") && !request_body.contains("fake-marker"),
        "{request_body}"
    );
    for file in list_index_files(&project) {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("fake-marker"), "{file:?}");
    }
}

#[test]
fn a_file_ignored_after_indexing_is_neither_attached_nor_found() {
    let project = create_large_shop_project().script([say("Done.")]);
    assert_eq!(search_files(&project, "apply_discount"), ["src/cart.rs"]);
    project.write(".kairoignore", "*.rs\n");
    project.write("src/.kairoignore", "!cart.rs\n");
    project.run(&["Rename apply_discount"]).assert_success();
    assert_eq!(project.model.get_requests()[0].get_last_text(), "Rename apply_discount");
    assert!(search_files(&project, "apply_discount").is_empty());
}

#[test]
fn a_state_directory_inside_the_project_is_not_searched() {
    let project = create_shop_project();
    let home = project.resolve_path("state");
    project.write("state/notes.txt", "coupon");
    assert_eq!(search_files(&project.env("KAIRO_HOME", home), "coupon"), ["src/cart.rs"]);
}
