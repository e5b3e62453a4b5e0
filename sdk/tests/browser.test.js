import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";

const initializeRequest = {
  jsonrpc: "2.0",
  id: "1",
  method: "initialize",
  params: { protocolVersions: [1], kairoVersion: "0" },
};
const files = {
  "/": `<script>
    const worker = new Worker("/worker.js", { type: "module" });
    worker.onmessage = ({ data }) => fetch("/answer", { method: "POST", body: data });
    worker.postMessage(JSON.stringify(${JSON.stringify(initializeRequest)}));
  </script>`,
  "/worker.js": `import { serveWorker } from "/sdk.js";
    serveWorker({ name: "in-browser", version: "1", enrichInput() {} }, self);`,
  "/sdk.js": readFileSync(new URL("../dist/index.js", import.meta.url)),
};

test("the worker transport runs in a browser's Worker", { timeout: 120_000 }, async (t) => {
  const server = createServer(async (request, response) => {
    if (request.url === "/answer") server.emit("answer", await json(request));
    response.writeHead(200, { "content-type": request.url === "/" ? "text/html" : "text/javascript" });
    response.end(files[request.url]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const profile = mkdtempSync(join(tmpdir(), "kairo-browser-"));
  const flags = [
    "--headless",
    "--no-sandbox",
    "--disable-background-networking",
    `--user-data-dir=${profile}`,
  ];
  const page = `http://127.0.0.1:${server.address().port}/`;
  const browser = spawn(process.env.KAIRO_RIG_CHROMIUM, [...flags, "--remote-debugging-port=0", page], {
    stdio: "ignore",
  });
  t.after(async () => {
    if (browser.kill()) await once(browser, "exit");
    server.close().closeAllConnections();
    rmSync(profile, { recursive: true, maxRetries: 10 });
  });
  const [{ result }] = await once(server, "answer");
  assert.deepEqual([result.name, result.stages], ["in-browser", ["enrichInput"]]);
});
