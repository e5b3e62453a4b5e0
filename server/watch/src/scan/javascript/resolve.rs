//! Resolves a module's specifiers to files, as Node.js, TypeScript and bundlers do.

use oxc_resolver::{ResolveContext, ResolveError, ResolveOptions, Resolver, TsConfig, TsconfigDiscovery};

use super::{Module, PLATFORMS, find_ancestor_packages};
use crate::scan::conventions::{BUILD_DIRECTORIES, JAVASCRIPT_EXTENSIONS};
use crate::scan::names::{self, Family, Key};
use crate::scan::path;
use crate::scan::project::Project;

/// The resolved imports of one module.
#[derive(Default)]
pub(in crate::scan) struct Link {
    pub(super) files: Vec<String>,
    /// For specifiers that may be a bundler's aliases, built files, or packages of the same workspace.
    pub(super) names: Vec<Key>,
    /// Indexes of the module's imports.
    pub(super) dangling: Vec<usize>,
}

pub(super) fn create_resolver() -> Resolver {
    let strings = |items: &[&str]| items.iter().map(|item| (*item).to_owned()).collect::<Vec<_>>();
    let others = ["d.ts", "json", "vue", "svelte", "node", "coffee"];
    let mut extensions: Vec<_> =
        JAVASCRIPT_EXTENSIONS.iter().chain(&others).map(|extension| format!(".{extension}")).collect();
    extensions
        .extend(PLATFORMS.iter().flat_map(|platform| ["js", "ts", "tsx"].map(|end| format!(".{platform}.{end}"))));
    let compiled = [
        (".js", &[".ts", ".tsx", ".js", ".jsx", ".d.ts"][..]),
        (".jsx", &[".tsx", ".ts", ".jsx"]),
        (".mjs", &[".mts", ".mjs", ".d.mts"]),
        (".cjs", &[".cts", ".cjs", ".d.cts"]),
    ];
    Resolver::new(ResolveOptions {
        tsconfig: Some(TsconfigDiscovery::Auto),
        condition_names: strings(&["source", "import", "require", "node", "types"]),
        extensions,
        extension_alias: compiled.map(|(extension, aliases)| (extension.to_owned(), strings(aliases))).into(),
        main_fields: strings(&["main", "module", "types"]),
        builtin_modules: true,
        node_path: false,
        ..ResolveOptions::default()
    })
}

pub(super) fn resolve_imports(project: &Project, resolver: &Resolver, path: &str, module: &Module) -> Link {
    let config = resolver.find_tsconfig(project.root.join(path)).ok().flatten();
    let directory = project.root.join(path::parent(path));
    let mut link = Link::default();
    for (index, import) in module.imports.iter().enumerate() {
        // Webpack's loaders come first, and a query last.
        let specifier = import.specifier.rsplit('!').next().and_then(|rest| rest.split('?').next()).unwrap_or_default();
        let resolved =
            resolver.resolve_with_context(&directory, specifier, config.as_deref(), &mut ResolveContext::default());
        let file = resolved.as_ref().ok().and_then(|resolved| path::to_relative(project.root, resolved.path()));
        if let Some(file) = file.filter(|file| project.files.contains_key(file)) {
            // An import of a built file counts as a use of its source.
            let source = names::get_path_key(Family::JavaScript, path::without_extension(&file));
            link.names.extend(path::is_in_any(&file, BUILD_DIRECTORIES).then_some(source));
            link.files.push(file);
            continue;
        }
        let is_missing = matches!(resolved, Err(ResolveError::NotFound(_) | ResolveError::ExtensionAlias(..)));
        let targets = get_candidate_paths(project, path, specifier, config.as_deref());
        if is_missing && !targets.is_empty() && !targets.iter().any(|target| may_be_generated(project, target)) {
            link.dangling.extend((!import.is_optional).then_some(index));
        } else if let Some((_, subpath)) = specifier.split_once('/') {
            let is_source = JAVASCRIPT_EXTENSIONS.contains(&path::extension(subpath));
            let subpath = if is_source { path::without_extension(subpath) } else { subpath };
            link.names.push(names::get_path_key(Family::JavaScript, subpath));
            link.names.push(names::get_path_key(Family::JavaScript, path::file_name(subpath)));
        }
    }
    link
}

/// The project paths to which `specifier` must resolve. Empty if it may name a package, or cannot be checked.
fn get_candidate_paths(project: &Project, importer: &str, specifier: &str, config: Option<&TsConfig>) -> Vec<String> {
    let options = config.map(|config| &config.compiler_options);
    if matches!(specifier.split('/').next(), Some("." | "..")) {
        // With `rootDirs`, and for the types that routers generate, the file is in a directory that mirrors this one.
        let is_mirrored =
            options.is_some_and(|options| options.root_dirs.is_some()) || specifier.contains(['$', '+', '\\']);
        return path::join(path::parent(importer), specifier).filter(|_| !is_mirrored).into_iter().collect();
    }
    let is_alias = |pattern: &String| match pattern.split_once('*') {
        Some((start, end)) => !matches!(start, "" | "@") && specifier.starts_with(start) && specifier.ends_with(end),
        None => pattern == specifier,
    };
    let has_alias = options.and_then(|options| options.paths.as_ref()).is_some_and(|paths| paths.keys().any(is_alias));
    let is_package = find_ancestor_packages(project, importer).any(|(_, package)| package.has_dependency(specifier));
    let Some(config) = config.filter(|_| has_alias && !is_package) else { return Vec::new() };
    let targets = config.resolve_path_alias_or_base_url(specifier);
    targets.iter().map(|target| path::to_relative(project.root, target)).collect::<Option<_>>().unwrap_or_default()
}

/// Whether a build or an install may create a file at `target`.
fn may_be_generated(project: &Project, target: &str) -> bool {
    let is_generated =
        |name: &str| BUILD_DIRECTORIES.contains(&name) || name == "node_modules" || name.contains("generated");
    let is_absent_output =
        |directory: &str| is_generated(path::file_name(directory)) && !project.root.join(directory).exists();
    // A package directory resolves to its built entry point.
    let is_package = project.root.join(target).join("package.json").is_file();
    is_package
        || path::ancestors(target).chain([target]).any(is_absent_output)
        || path::file_name(target).split('.').skip(1).any(|part| matches!(part, "gen" | "generated" | "node"))
        || ["", ".js", ".ts", "/index.js"].iter().any(|suffix| project.is_ignored(&format!("{target}{suffix}")))
}
