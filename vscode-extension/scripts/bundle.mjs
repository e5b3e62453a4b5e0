// Bundles the extension and its webview into dist/.

import { build } from "esbuild";

const common = { bundle: true, minify: true, sourcemap: true, outdir: "dist", logLevel: "warning" };

await Promise.all([
  build({
    ...common,
    entryPoints: { extension: "src/extension.ts" },
    platform: "node",
    target: "node20",
    external: ["vscode"],
  }),
  build({
    ...common,
    entryPoints: { webview: "src/webview/main.tsx" },
    target: "chrome122",
    // With the WebAssembly in the script, the page needs no permission to fetch anything.
    loader: { ".ttf": "file", ".wasm": "binary" },
  }),
]);
