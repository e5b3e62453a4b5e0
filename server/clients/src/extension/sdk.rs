//! The TypeScript SDK, which is embedded in the binary because it is not published to a registry.

use std::path::{Path, PathBuf};
use std::{fs, io};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../../sdk/", $name)))),*]
    };
}

/// The bundles are checked in, so that building Kairo requires only Rust.
const BUNDLES: &[(&str, &str)] = files!["dist/host.js", "dist/index.js", "dist/node.js"];
/// The source is also the package's types.
const SOURCE: &[(&str, &str)] = files![
    "src/client.ts",
    "src/extension.ts",
    "src/generated/protocol.ts",
    "src/generated/schema.json",
    "src/http.ts",
    "src/index.ts",
    "src/lines.ts",
    "src/node.ts",
    "src/server.ts",
    "src/stdio.ts",
    "src/validate.ts",
    "src/worker.ts",
];

pub fn write_package(directory: &Path) -> io::Result<()> {
    let mut manifest: serde_json::Map<_, _> = serde_json::from_str(include_str!("../../../../sdk/package.json"))?;
    manifest.retain(|key, _| !["scripts", "devDependencies"].contains(&key.as_str()));
    let manifest = serde_json::to_string_pretty(&manifest)? + "\n";
    for (name, text) in BUNDLES.iter().chain(SOURCE).chain(&[("package.json", manifest.as_str())]) {
        let path = directory.join(name);
        fs::create_dir_all(path.parent().unwrap_or(directory))?;
        fs::write(path, text)?;
    }
    Ok(())
}

/// Returns the path of the worker host script, extracted to a content-addressed directory in `state_directory`.
pub(super) fn extract_host_script(state_directory: &Path) -> io::Result<PathBuf> {
    let digest = blake3::hash(BUNDLES.iter().map(|(_, text)| *text).collect::<String>().as_bytes());
    let directory = state_directory.join(format!("sdk-{}", &digest.to_hex()[..16]));
    if !directory.exists() {
        // Write, then rename, so that another Kairo process never sees a partial directory.
        let staging_directory = tempfile::tempdir_in(state_directory)?;
        write_package(staging_directory.path())?;
        fs::rename(staging_directory.path(), &directory)
            .or_else(|error| directory.exists().then_some(()).ok_or(error))?;
    }
    Ok(directory.join("dist/host.js"))
}
