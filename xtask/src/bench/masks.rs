//! How much ordinary source code is mistaken for a secret.

use std::fs;

use anyhow::Result;
use kairo_text::secrets::{FileKind, Masker, classify_file};
use walkdir::WalkDir;

use super::Bench;
use crate::eval::planted::download;
use crate::rigs::Rigs;

const PROJECTS: [(&str, &str, &str); 5] = [
    ("pypi", "django", "5.2.7"),
    ("pypi", "sphinx", "8.2.3"),
    ("npm", "eslint", "9.30.0"),
    ("npm", "undici", "7.10.0"),
    ("crates", "tokio", "1.45.0"),
];
const SOURCE_EXTENSIONS: [&str; 4] = ["py", "js", "ts", "rs"];

/// With `KAIRO_SHOW_MASKS` set, it also prints each masked line.
pub fn run(_bench: &Bench) -> Result<()> {
    println!("| Project | Source lines | Masked | In 10,000 |\n|---|--:|--:|--:|");
    for (registry, name, version) in PROJECTS {
        let entries = WalkDir::new(download(&Rigs::new()?, registry, name, version)?).into_iter().flatten();
        let files: Vec<_> =
            entries.filter_map(|entry| Some((fs::read_to_string(entry.path()).ok()?, entry.into_path()))).collect();
        let mut masker = Masker::default();
        for (text, path) in files.iter().filter(|(_, path)| classify_file(path) != FileKind::Text) {
            masker.register_file(text, classify_file(path));
        }
        let (mut line_count, mut masked_count) = (0, 0);
        for (text, path) in files
            .iter()
            .filter(|(_, path)| SOURCE_EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref())))
        {
            line_count += text.lines().count();
            for (line, _) in text.lines().zip(masker.mask(text).lines()).filter(|(line, masked)| line != masked) {
                masked_count += 1;
                if std::env::var_os("KAIRO_SHOW_MASKS").is_some() {
                    eprintln!("{}: {:.150}", path.file_name().unwrap_or_default().display(), line.trim());
                }
            }
        }
        println!(
            "| {name} {version} | {line_count} | {masked_count} | {:.2} |",
            f64::from(masked_count) * 1e4 / line_count as f64
        );
    }
    Ok(())
}
