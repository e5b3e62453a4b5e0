//! Subscriptions on a real file system.

use std::fs;

use super::*;

fn create_project() -> (tempfile::TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let root = dunce::canonicalize(directory.path()).unwrap();
    ["state", "build", "src/deep"].iter().for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
    fs::write(root.join(".ignore"), "build/\n*.log\n.env\n").unwrap();
    (directory, root)
}

/// Waits for the marker without a timeout, so that a slow machine causes no full scan.
fn take_changed_names(subscription: &mut Subscription) -> Option<Vec<String>> {
    while !subscription.watcher.state.lock().get_tree().unwrap().flush_events() {}
    subscription.watcher.dispatch_events().unwrap();
    let to_name =
        |path: PathBuf| path.strip_prefix(&subscription.watcher.root).unwrap().to_str().unwrap().replace('\\', "/");
    Some(subscription.take_pending_changes()?.into_keys().map(to_name).collect())
}

#[test]
fn subscriptions_share_one_watcher_and_each_receives_every_change() {
    let (_directory, root) = create_project();
    let mut subscriptions = [(); 2].map(|()| FileWatcher::subscribe(&root, &root.join("state")).unwrap());
    assert!(Arc::ptr_eq(&subscriptions[0].watcher, &subscriptions[1].watcher));
    for name in [".env", "a.log", "build/a", "state/a", "src/deep/a"] {
        fs::write(root.join(name), "a").unwrap();
    }
    for subscription in &mut subscriptions {
        assert_eq!(take_changed_names(subscription).unwrap(), [".env", "src/deep/a"]);
    }
    let watcher = Arc::downgrade(&subscriptions[0].watcher);
    drop(subscriptions);
    assert!(watcher.upgrade().is_none());
}

#[test]
fn watches_follow_directories_and_ignore_rules() {
    let (_directory, root) = create_project();
    let subscription = &mut FileWatcher::subscribe(&root, &root.join("state")).unwrap();
    fs::rename(root.join("src"), root.join("lib")).unwrap();
    assert_eq!(take_changed_names(subscription).unwrap(), ["lib", "src"]);
    fs::write(root.join("lib/deep/a"), "a").unwrap();
    assert_eq!(take_changed_names(subscription).unwrap(), ["lib/deep/a"]);

    fs::write(root.join(".ignore"), "lib/\n").unwrap();
    assert_eq!(take_changed_names(subscription), None);
    ["lib/deep/a", "build/a"].iter().for_each(|name| fs::write(root.join(name), "b").unwrap());
    assert_eq!(take_changed_names(subscription).unwrap(), ["build/a"]);
}
