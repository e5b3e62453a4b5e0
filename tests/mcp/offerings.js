// An MCP server of revision 2026-07-28 with instructions, prompts, resources, and tools that use the newer features.

import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const createText = (text) => ({ content: [{ type: "text", text }] });
const createTool = (name, run, inputSchema = {}) => ({
  name,
  inputSchema: { type: "object", ...inputSchema },
  annotations: { readOnlyHint: true },
  run,
});
const subscription = Promise.withResolvers();
const form = { type: "object", properties: { sure: { type: "boolean" } }, required: ["sure"] };
const question = { method: "elicitation/create", params: { message: "Sure?", requestedSchema: form } };
const requireString = (name) => ({ properties: { [name]: { type: "string" } }, required: [name] });

const tools = [
  createTool("count", () => ({ ...createText("Counted."), structuredContent: { total: 42 } })),
  createTool("shot", () => ({ content: [{ type: "image", mimeType: "image/png", data: "AAAABBBB" }] })),
  createTool("ask", ({ requestState, inputResponses }) =>
    requestState
      ? createText(JSON.stringify([requestState, inputResponses.first]))
      : { resultType: "input_required", requestState: "asked", inputRequests: { first: question } },
  ),
  createTool("grow", async () => {
    tools.push(createTool("grown", () => createText("")));
    send({ method: "notifications/tools/list_changed", params: { _meta: await subscription.promise } });
    return createText("Grew.");
  }),
  createTool("either", (call) => createText(call.arguments.id), {
    anyOf: [requireString("id"), requireString("name")],
  }),
  createTool("match", () => createText(""), { properties: { id: { type: "string", pattern: "[a-z]+" } } }),
  createTool("format", () => createText(""), { properties: { id: { type: "string", format: "odd" } } }),
];

const methods = {
  "server/discover": () => ({
    supportedVersions: ["2026-07-28"],
    capabilities: { tools: { listChanged: true }, prompts: {}, resources: {} },
    instructions: "Count before you ask.",
  }),
  "tools/list": () => ({ tools }),
  "tools/call": (call) => tools.find(({ name }) => name === call.name).run(call),
  "prompts/list": () => ({
    prompts: [{ name: "plan", arguments: [{ name: "city", required: true }, { name: "wishes" }] }],
  }),
  "prompts/get": ({ arguments: { city, wishes } }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Plan ${city}: ${wishes}` } }],
  }),
  "resources/list": () => ({ resources: [{ uri: "db://host:1/orders", name: "Orders" }] }),
  "resources/read": ({ uri }) => uri.endsWith("orders") && { contents: [{ uri, text: "Seven orders." }] },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  if (method === "subscriptions/listen") {
    const _meta = { "io.modelcontextprotocol/subscriptionId": id };
    const notifications = { toolsListChanged: true };
    send({ method: "notifications/subscriptions/acknowledged", params: { _meta, notifications } });
    return subscription.resolve(_meta);
  }
  const result = await methods[method]?.(params);
  const defaults = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
  send(result ? { id, result: { ...defaults, ...result } } : { id, error: { code: -32601, message: "no" } });
});
