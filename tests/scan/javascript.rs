//! The imports of JavaScript and TypeScript.

use super::*;

const EXPORT: &str = "export const a = 1;\n";

#[test]
fn specifiers_are_resolved_as_typescript_does() {
    let index = "import a from './a.js';\nexport * from './parts';\nimport type { T } from '@/deep/types';\n\
                 import './style.css?inline';\nconst l = () => import(`./lazy`);\nimport c = require('./common');\n\
                 import gone from './gone';\nexport { x } from '@/lost';\nimport react from 'react';\nimport fs from 'node:fs';\n\
                 // import x from './in-a-comment';\nconst s = \"import y from './in-a-string'\";\nimport 'base/url';\n";
    let files = [
        ("package.json", "{}"),
        ("tsconfig.json", "\u{FEFF}{ // note\n\"extends\": \"./base.json\", }"),
        ("base.json", r#"{"compilerOptions": {"baseUrl": "src", "paths": {"@/*": ["./*"]}}}"#),
        ("src/index.ts", index),
        ("src/a.ts", EXPORT),
        ("src/base/url.ts", EXPORT),
        ("src/parts/index.tsx", "export { b } from './b';\nrequire('../nowhere.json');\n"),
        ("src/parts/b.jsx", EXPORT),
        ("src/deep/types.ts", EXPORT),
        ("src/style.css", ""),
        ("src/lazy.mjs", EXPORT),
        ("src/common.cjs", "module.exports = 1;\n"),
        ("src/spare.ts", EXPORT),
        ("src/old/index.ts", EXPORT),
    ];
    let expected_dangling = ["src/index.ts:7 ./gone", "src/index.ts:8 @/lost", "src/parts/index.tsx:2 ../nowhere.json"];
    assert_eq!(find_dangling_imports(&files), expected_dangling);
    assert_eq!(find_unused_files(&files), ["src/old/index.ts", "src/spare.ts"]);
}

#[test]
fn optional_imports_and_build_outputs_are_not_dangling() {
    let text = "try { require('./optional'); } catch (e) {}\nrequire('./dist/x');\nrequire('./secrets');\n\
                require('../outside');\nrequire('./locale/' + name);\nrequire('./real');\n";
    let files = [("index.js", text), (".gitignore", "secrets.js\n"), ("test/fixtures/a.js", "require('./broken');\n")];
    assert_eq!(find_dangling_imports(&files), ["index.js:6 ./real"]);
}

#[test]
fn published_configured_and_glob_imported_files_are_used() {
    let package = r#"{"main": "dist/entry.js", "bin": {"x": "./dist/run/tool.js"}, "exports": {"./src/*": "./src/*", "./icons/*": "./dist/icons/*.js"},
                      "scripts": {"lint": "eslint 'src/**/*.ts'"}, "dependencies": {"next": "15"}}"#;
    let entry = "import.meta.glob('./views/*.ts');\nimport(`./locales/${name}.ts`);\nimport '~/aliased';\n\
                 new Worker(new URL('./crunch.ts', import.meta.url));\nimport './button';\n";
    let mut files = vec![
        ("package.json", package),
        ("src/entry.ts", entry),
        ("src/main.ts", "import(join(here, 'formats', `${name}.js`));"),
        ("src/formats/html.ts", EXPORT),
        ("index.html", "<script type=\"module\" src=\"/src/boot.ts\"></script>"),
        ("src/App.vue", "<script>import { a } from './for-vue';</script>"),
    ];
    let other_paths = [
        "src/run/tool.ts",
        "src/icons/star.ts",
        "src/views/home.ts",
        "src/locales/fr.ts",
        "src/aliased.ts",
        "src/crunch.ts",
        "src/button.ts",
        "src/button.ios.ts",
        "src/button.stories.ts",
        "src/button.test.ts",
        "src/boot.ts",
        "src/for-vue.ts",
        "src/pages/about.tsx",
        "src/app/shop/page.tsx",
        "src/env.d.ts",
        "vite.config.ts",
        ".eslintrc.js",
        "src/spare.ts",
    ];
    files.extend(other_paths.map(|path| (path, EXPORT)));
    assert_eq!(find_unused_files(&files), ["src/spare.ts"]);
}

#[test]
fn a_library_directory_is_checked_regardless_of_name_and_reexport_shims_are_used() {
    let manifest = r#"{"main": "./lib", "devDependencies": {"cucumber": "1"},
        "exports": {".": "./esm/index.mjs", "./*": {"import": "./*"}, "./lib/*.js": "./lib/*.js",
        "./types/*": "./types/*.d.ts"}}"#;
    let code = "module.exports = 1;";
    let files = [
        ("package.json", manifest),
        ("cucumber.js", code),
        ("addon/fold.js", "if (typeof exports == 'object') f(); else if (define.amd) define(f);"),
        ("esm/index.mjs", "export default 1;"),
        ("lib/index.js", "require('./migrations/up'); require('./migrations/down');"),
        ("lib/Moved.js", "'use strict';\nmodule.exports = require('./migrations/up');\n"),
        ("lib/migrations/down.js", code),
        ("lib/migrations/spare.js", code),
        ("lib/migrations/up.js", code),
        ("lib/seeds/users.js", code),
        ("cli.js", "require('./dist/text/print');"),
        ("dist/text/print.js", code),
        ("lib/text/print.js", code),
        ("min/all.min.js", "require(root + 'migrations/' + name)"),
    ];
    assert_eq!(find_unused_files(&files), ["lib/migrations/spare.js"]);
}

#[test]
fn a_template_directory_is_checked_if_most_of_its_files_are_imported() {
    let (broken, code) = ("module.exports = require('./gone').a;", "module.exports = 1;");
    let files = [
        ("lib/index.js", "require('./template/a'); require('./template/b');"),
        ("lib/template/a.js", broken),
        ("lib/template/b.js", code),
        ("lib/template/spare.js", code),
        ("lib/templates/new-app.js", broken),
    ];
    assert_eq!(find_dangling_imports(&files), ["lib/template/a.js:1 ./gone"]);
    assert_eq!(find_unused_files(&files), ["lib/template/spare.js"]);
}
