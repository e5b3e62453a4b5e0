//! Reads a `package.json`: its entry points, and the frameworks that discover files by path.

use serde_json::Value;

use crate::scan::conventions::{BUILD_DIRECTORIES, SOURCE_DIRECTORIES};
use crate::scan::names::{self, Family, Key, Name};
use crate::scan::path;

/// Packages, and the directories whose files they load with no import.
const FRAMEWORKS: &[(&[&str], &[&str])] = &[
    (&["next", "astro", "gatsby", "vike", "@docusaurus/core"], &["pages", "theme", "content"]),
    (&["@sveltejs/kit", "@solidjs/start", "@builder.io/qwik-city", "@tanstack/react-router"], &["routes", "params"]),
    (&["@remix-run/dev", "@remix-run/react", "@react-router/dev"], &["routes"]),
    (&["@fastify/autoload", "fastify-cli"], &["routes", "plugins"]),
    (&["expo-router", "ember-source"], &["app"]),
    (&["@oclif/core"], &["commands", "hooks"]),
    (&["vercel", "@vercel/node", "@netlify/functions", "wrangler"], &["api", "functions"]),
    (
        &["nuxt", "nitropack"],
        &["composables", "layouts", "middleware", "modules", "plugins", "server", "stores", "utils"],
    ),
];
/// Packages, and the stems of the files that they load with no import.
const SPECIAL_FILES: &[(&str, &[&str])] = &[
    (
        "next",
        &[
            "default",
            "error",
            "forbidden",
            "global-error",
            "icon",
            "instrumentation",
            "layout",
            "loading",
            "manifest",
            "mdx-components",
            "middleware",
            "not-found",
            "opengraph-image",
            "page",
            "proxy",
            "robots",
            "route",
            "sitemap",
            "template",
            "twitter-image",
        ],
    ),
    ("@sveltejs/kit", &["hooks", "hooks.client", "hooks.server"]),
    ("@remix-run/react", &["entry.client", "entry.server", "root"]),
    ("@react-router/dev", &["entry.client", "entry.server", "root", "routes"]),
    ("astro", &["middleware"]),
    ("gatsby", &["gatsby-browser", "gatsby-config", "gatsby-node", "gatsby-ssr"]),
];

pub(in crate::scan) struct Package {
    dependencies: Vec<String>,
}

impl Package {
    /// Adds the entry points that do not look like paths, which `collect_references` does not find in `text`.
    pub fn read(path: &str, text: &str, names: &mut Vec<Key>) -> Self {
        let manifest: Value = serde_json::from_str(text).unwrap_or_default();
        let mut targets = Vec::new();
        for field in ["main", "module", "browser", "bin", "exports"] {
            collect_targets(&manifest[field], &mut targets);
        }
        for target in targets {
            let Some((fixed, _)) = target.split_once('*').or(target.strip_suffix('/').map(|fixed| (fixed, ""))) else {
                names.push(names::get_path_key(Family::JavaScript, path::without_extension(target)));
                let file = path::join(path::parent(path), target).filter(|file| !path::extension(file).is_empty());
                names.extend(file.map(|file| Name::Below(&file).to_key()));
                continue;
            };
            // A pattern over built files publishes their sources.
            let is_layout_directory = |part: &&str| {
                matches!(*part, "." | "types") || BUILD_DIRECTORIES.contains(part) || SOURCE_DIRECTORIES.contains(part)
            };
            let inner = fixed.split('/').skip_while(is_layout_directory).collect::<Vec<_>>().join("/");
            // Declarations alone do not publish every source.
            let inner = if inner.is_empty() && target.ends_with(".d.ts") { "types".to_owned() } else { inner };
            let prefixes =
                SOURCE_DIRECTORIES.iter().map(|source| format!("{source}/{inner}")).chain([fixed.to_owned()]);
            let below = prefixes.filter_map(|prefix| path::join(path::parent(path), &prefix));
            names.extend(below.map(|prefix| Name::Below(&prefix).to_key()));
        }
        let lists = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
        let dependencies = lists.iter().filter_map(|list| manifest[list].as_object()).flat_map(|list| list.keys());
        Self { dependencies: dependencies.cloned().collect() }
    }

    pub(super) fn has_dependency(&self, specifier: &str) -> bool {
        let matches_specifier =
            |name: &String| specifier.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        self.dependencies.iter().any(matches_specifier)
    }

    /// `path` is relative to the package.
    pub(super) fn is_loaded_by_framework(&self, path: &str) -> bool {
        let uses = |package: &&str| self.dependencies.iter().any(|name| name == package);
        FRAMEWORKS.iter().any(|(packages, directories)| packages.iter().any(uses) && path::is_in_any(path, directories))
            || SPECIAL_FILES.iter().any(|(package, stems)| uses(package) && stems.contains(&path::stem(path)))
    }
}

fn collect_targets<'a>(value: &'a Value, targets: &mut Vec<&'a str>) {
    match value {
        Value::String(target) => targets.push(target),
        Value::Array(values) => values.iter().for_each(|value| collect_targets(value, targets)),
        Value::Object(fields) => {
            for (_, value) in fields.iter().filter(|(key, value)| !is_catch_all_export(key, value)) {
                collect_targets(value, targets);
            }
        }
        _ => {}
    }
}

/// An export such as `./internal/*` exposes every file, like omitting `exports`, but declares none as public API.
fn is_catch_all_export(key: &str, target: &Value) -> bool {
    let Some((exported_prefix, _)) = key.strip_prefix("./").and_then(|key| key.split_once('*')) else { return false };
    let exported_prefix = exported_prefix.trim_end_matches('/');
    ["internal", "private", "unsafe", "dist"].contains(&exported_prefix)
        || SOURCE_DIRECTORIES.contains(&exported_prefix)
        || (exported_prefix.is_empty() && exports_all_files(target))
}

fn exports_all_files(target: &Value) -> bool {
    target == "./*" || target.as_object().is_some_and(|conditions| conditions.values().all(exports_all_files))
}
