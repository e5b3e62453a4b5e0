//! Incremental scanning with a long-lived `Scanner`, as the watcher and editors use it.

use kairo_watch::scan::Scanner;

use super::*;

#[test]
fn a_rescan_equals_a_full_scan_after_any_changes() {
    let versions: [(&str, &[&str]); 11] = [
        ("p/__init__.py", &["", "b = 1"]),
        ("p/a.py", &["from p import b", "# TODO x"]),
        ("p/b.py", &["", "from . import a"]),
        ("src/index.ts", &["import './a'", "import '@/b'"]),
        ("src/a.ts", &["export * from './b'", "export {}"]),
        ("src/b.ts", &["export {}"]),
        ("tsconfig.json", &["{", r#"{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}"#]),
        ("src/lib.rs", &["", "mod a;"]),
        ("src/a.rs", &[""]),
        (".env.example", &["A=", "B="]),
        (".env", &["A=1"]),
    ];
    let project = Project::new(&[]);
    let (mut scanner, mut rng) = (Scanner::new(&project.dir), fastrand::Rng::with_seed(1));
    let mut kinds = std::collections::HashSet::new();
    for _ in 0..200 {
        let (path, texts) = rng.choice(versions).unwrap();
        match texts.get(rng.usize(..=texts.len())) {
            Some(text) => project.write(path, text),
            None => drop(std::fs::remove_file(project.resolve_path(path))),
        }
        let rescan_findings = scanner.rescan(&[project.resolve_path(path)]);
        assert_eq!(rescan_findings, Scanner::new(&project.dir).scan(), "after {path}");
        kinds.extend(rescan_findings.iter().map(|finding| finding.kind));
    }
    assert_eq!(kinds.len(), 4);
}
