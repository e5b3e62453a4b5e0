//! Rust's modules.

use super::*;

#[test]
fn a_file_is_used_if_it_is_reachable_through_mod_declarations() {
    let lib = "mod a;\npub mod r#type;\n// mod commented;\nmod inline { pub(crate) mod deep; }\n\
               #[cfg_attr(unix, path = \"sys/unix.rs\")]\nmod sys;\ncfg_if! { if #[cfg(x)] { mod gated; } }\n\
               include!(\"table.rs\");\n";
    let mut files = vec![
        ("Cargo.toml", "[[bin]]\npath = \"src/tool.rs\"\n"),
        ("src/lib.rs", lib),
        ("src/a.rs", "macro_rules! prelude { () => { mod shared; } }\nmod b;\n"),
        ("src/shared.rs", ""),
        ("src/sys/unix.rs", "mod fd;\n"),
        ("src/tool.rs", "mod for_tool;\n"),
        ("src/lost/mod.rs", "mod child;\n"),
    ];
    let other_paths = [
        "build.rs",
        "src/a/b.rs",
        "src/b.rs",
        "src/bin/x.rs",
        "src/commented.rs",
        "src/for_tool.rs",
        "src/gated.rs",
        "src/inline/deep.rs",
        "src/lost/child.rs",
        "src/sys/fd.rs",
        "src/table.rs",
        "src/type/mod.rs",
        "tests/ui/fail.rs",
    ];
    files.extend(other_paths.map(|path| (path, "")));
    assert_eq!(find_unused_files(&files), ["src/b.rs", "src/commented.rs", "src/lost/child.rs", "src/lost/mod.rs"]);
}
