//! Classifies a file by its path, using the conventions of common languages.

const TEST_DIRECTORIES: [&str; 5] = ["test", "tests", "__tests__", "spec", "testdata"];

/// `path` is relative, with `/`.
pub fn is_test(path: &str) -> bool {
    let (directories, name) = path.rsplit_once('/').unwrap_or(("", path));
    directories.split('/').any(|directory| TEST_DIRECTORIES.contains(&directory)) || is_test_name(name)
}

pub(crate) fn is_test_name(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    ["test", "tests", "conftest"].contains(&stem)
        || stem.starts_with("test_")
        || ["_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests"].iter().any(|suffix| stem.ends_with(suffix))
}

pub fn get_file_stem(path: &str) -> &str {
    path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default()
}

/// Whether `test` is named after `file`.
pub fn is_test_of(test: &str, file: &str) -> bool {
    let stem = get_file_stem(test);
    test == file || stem.trim_start_matches("test_").trim_end_matches("_test") == get_file_stem(file)
}
