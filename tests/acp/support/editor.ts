// A mock editor built on the official client library. It starts Kairo with the arguments in editors/zed.

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import zed from "../../../editors/zed/settings.json";
import type { Project } from "./project";

type Update<Kind> = Extract<acp.SessionUpdate, { sessionUpdate: Kind }>;

export const FILE_ACCESS = { fs: { readTextFile: true, writeTextFile: true } };

export class Editor {
  readonly kairo: ChildProcessWithoutNullStreams;
  readonly agent: acp.ClientContext;
  sessionId = "";
  updates: acp.SessionUpdate[] = [];
  readonly questions: acp.RequestPermissionRequest[] = [];
  /** The ids of the options to choose. With none left, a question stays open until Kairo withdraws it. */
  answers: string[] = [];
  /** Open files, by absolute path. */
  readonly buffers = new Map<string, string>();
  readonly writtenPaths: string[] = [];
  /** Like Zed, updates the buffer and then saves it. */
  write = (path: string, content: string) => {
    this.buffers.set(path, content);
    writeFileSync(path, content);
  };

  constructor(readonly project: Project) {
    this.kairo = project.spawn(zed.agent_servers.Kairo.args);
    const output = Readable.toWeb(this.kairo.stdout) as ReadableStream<Uint8Array>;
    this.agent = acp
      .client({ name: "test-editor" })
      .onNotification("session/update", ({ params }) => {
        this.updates.push(params.update);
      })
      .onRequest("session/request_permission", async ({ params, signal }) => {
        this.questions.push(params);
        const optionId = this.answers.shift();
        if (optionId) return { outcome: { outcome: "selected", optionId } };
        await new Promise((resolve) => signal.addEventListener("abort", resolve));
        return { outcome: { outcome: "cancelled" } };
      })
      .onRequest("fs/read_text_file", ({ params: { path } }) => ({
        content: this.buffers.get(path) ?? readFileSync(path, "utf8"),
      }))
      .onRequest("fs/write_text_file", ({ params: { path, content } }) => {
        this.writtenPaths.push(path);
        this.write(path, content);
        return {};
      })
      .connect(acp.ndJsonStream(Writable.toWeb(this.kairo.stdin), output)).agent;
  }

  static async open(project: Project, clientCapabilities: acp.ClientCapabilities = {}, session = {}) {
    const editor = new Editor(project);
    await editor.agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
    const opened = await editor.agent.request("session/new", {
      cwd: project.dir,
      mcpServers: [],
      ...session,
    });
    editor.sessionId = opened.sessionId;
    return editor;
  }

  /** Sends a message, and returns the turn's stop reason. */
  async prompt(...blocks: (string | acp.ContentBlock)[]): Promise<string> {
    const prompt = blocks.map((text) => (typeof text === "string" ? { type: "text" as const, text } : text));
    return (await this.agent.request("session/prompt", { sessionId: this.sessionId, prompt })).stopReason;
  }

  cancel = () => this.agent.notify("session/cancel", { sessionId: this.sessionId });
  setMode = (modeId: string) => this.agent.request("session/set_mode", { sessionId: this.sessionId, modeId });

  getUpdates<Kind extends acp.SessionUpdate["sessionUpdate"]>(kind: Kind): Update<Kind>[] {
    return this.updates.filter((update): update is Update<Kind> => update.sessionUpdate === kind);
  }

  getText(
    kind: `${"agent_message" | "agent_thought" | "user_message"}_chunk` = "agent_message_chunk",
  ): string {
    return this.getUpdates(kind)
      .map(({ content }) => (content.type === "text" ? content.text : `<${content.type}>`))
      .join("");
  }

  /** Returns each tool call with its updates applied. */
  getToolCalls(): acp.ToolCall[] {
    const getToolCallUpdates = (id: string) =>
      this.getUpdates("tool_call_update").filter((update) => update.toolCallId === id);
    return this.getUpdates("tool_call").map((call) =>
      Object.assign({}, call, ...getToolCallUpdates(call.toolCallId)),
    );
  }
}
