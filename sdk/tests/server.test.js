import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { ExtensionServer } from "@kairo/sdk";
import { serveHttp } from "@kairo/sdk/node";

const base = { name: "test", version: "1" };
const meta = { traceparent: "t", threadId: "t", turn: 1, mode: "agent", root: "/", options: {} };

async function collectResponses(extension, method, params) {
  const sent = [];
  const message = params ? JSON.stringify({ jsonrpc: "2.0", id: "1", method, params }) : method;
  await new ExtensionServer({ ...base, ...extension }).receive(message, (text) =>
    sent.push(JSON.parse(text)),
  );
  return sent;
}

test("the handshake names the stages that have a handler", async () => {
  const initializeParams = { protocolVersions: [1, 2], kairoVersion: "0" };
  const [{ result }] = await collectResponses({ refineTurn() {} }, "initialize", initializeParams);
  assert.deepEqual(result, { protocolVersion: 1, ...base, stages: ["refineTurn"] });
  assert.throws(() => new ExtensionServer({ ...base, enrichInptu() {} }), /no "enrichInptu"/);
});

test("params and results that violate the schema are rejected", async () => {
  const extension = {
    enrichInput: () => ({ context: ["fine", 3] }),
    configModel: () => ({ maxTokens: -1 }),
    tools: [{ name: "t", description: "", effect: "harmless", run() {} }],
  };
  for (const [method, params, code, message] of [
    ["{", undefined, -32700, /not JSON/],
    ["null", undefined, -32600, /no method/],
    ["toString", { meta }, -32601, /no method toString/],
    ["enrichInput", { meta }, -32602, /params.text is missing/],
    ["enrichInput", { text: "", meta: { ...meta, turn: 1.5 } }, -32602, /params.meta.turn/],
    ["enrichInput", { text: "", meta }, -32603, /result.context.1 must be of type string/],
    ["configModel", { worker: "", model: "", meta }, -32603, /at least 0/],
    ["callTool", { name: "other", arguments: {}, meta }, -32602, /no tool other/],
    ["initialize", { protocolVersions: [2], kairoVersion: "" }, -32602, /only protocol version 1/],
    ["initialize", { protocolVersions: [1], kairoVersion: "" }, -32603, /effect must be one of read/],
  ]) {
    const [{ error }] = await collectResponses(extension, method, params);
    assert.equal(error.code, code, method);
    assert.match(error.message, message);
  }
});

test("the validator supports every keyword of the generated schema", () => {
  const checked =
    "$ref type enum const minimum anyOf oneOf items prefixItems properties required additionalProperties";
  const annotations = "$schema $defs title description format minItems maxItems";
  const checkKeywords = (schema) => {
    for (const keyword of Object.keys(schema))
      assert.ok(`${checked} ${annotations}`.split(" ").includes(keyword), keyword);
    const groups = [schema.$defs, schema.properties, schema.anyOf, schema.oneOf, schema.prefixItems];
    const parts = [
      ...groups.flatMap((group) => Object.values(group ?? {})),
      schema.items,
      schema.additionalProperties,
    ];
    for (const part of parts.filter(Boolean)) checkKeywords(part);
  };
  checkKeywords(JSON.parse(readFileSync(new URL("../src/generated/schema.json", import.meta.url))));
});

test("progress is throttled below Kairo's flood limit", async () => {
  const run = (_, { progress }) => {
    for (let count = 0; count < 5000; count++) progress("more");
  };
  const params = { name: "t", arguments: {}, meta };
  const sent = await collectResponses({ tools: [{ name: "t", description: "", run }] }, "callTool", params);
  assert.ok(sent.length > 1 && sent.length < 1000 && sent.at(-1).result);
});

test("the HTTP service rejects requests without its token", async (t) => {
  await assert.rejects(serveHttp(base, {}), /needs a token/);
  const service = await serveHttp(base, { token: "right" });
  t.after(() => service.close());
  const fetchStatus = async (method, token) =>
    (await fetch(service.url, { method, headers: { authorization: `Bearer ${token}` } })).status;
  assert.deepEqual(
    [
      await fetchStatus("POST", "wrong"),
      await fetchStatus("GET", "right"),
      await fetchStatus("POST", "right"),
    ],
    [401, 405, 200],
  );
});
