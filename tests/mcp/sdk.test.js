// The official TypeScript clients drive `kairo mcp`: one with the handshake, and one on the revision without it.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Client as ModernClient } from "@modelcontextprotocol/client";
import { StdioClientTransport as ModernTransport } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { call, KAIRO, newProject, say, textOf, until } from "./support.js";

const TASK = "orchestrate_coding_task";

for (const revision of ["2025-11-25", "2026-07-28"]) {
  const isModern = revision === "2026-07-28";

  async function connect(t, project, { flags = [], onQuestion } = {}) {
    const options = {
      capabilities: onQuestion ? { elicitation: {} } : {},
      versionNegotiation: { mode: { pin: revision } },
    };
    const client = new (isModern ? ModernClient : Client)({ name: "test", version: "1" }, options);
    if (onQuestion) {
      const method = isModern ? "elicitation/create" : ElicitRequestSchema;
      client.setRequestHandler(method, ({ params }) => onQuestion(params));
    }
    const server = { command: KAIRO, args: ["mcp", "--dir", project.dir, ...flags], env: project.env };
    await client.connect(new (isModern ? ModernTransport : StdioClientTransport)(server));
    t.after(() => client.close());
    // The client checks later results against the schemas in this list.
    const { tools } = await client.listTools();
    async function use(name, args, options) {
      const request = { name, arguments: args };
      const result = await (isModern
        ? client.callTool(request, options)
        : client.callTool(request, undefined, options));
      return { ...result, text: textOf(result) };
    }
    const expecting = (isError) => async (name, args, options) => {
      const result = await use(name, args, options);
      assert.equal(result.isError, isError, result.text);
      return result.text;
    };
    return { tools, use, ok: expecting(false), fails: expecting(true) };
  }

  describe(revision, () => {
    test("every tool is listed with annotations, and works", async (t) => {
      const project = await newProject(t, { "a.py": "def add(a, b):\r\n    return a - b\r\n" });
      const { tools, ok } = await connect(t, project);
      assert.deepEqual(Object.fromEntries(tools.map((tool) => [tool.name, tool.annotations.readOnlyHint])), {
        read_file: true,
        write_file: false,
        edit_file: false,
        move_file: false,
        delete_file: false,
        list_directory: true,
        search_code: true,
        run_terminal_command: false,
        execute_python_code: false,
        [TASK]: false,
      });
      assert.match(
        await ok("edit_file", { file_path: "a.py", old_string: "a - b", new_string: "a + b" }),
        /\n\+ +return a \+ b/,
      );
      assert.equal(project.read("a.py"), "def add(a, b):\r\n    return a + b\r\n");
      assert.match(await ok("read_file", { path: "a.py", start_line: 2 }), /^2\t {4}return a \+ b/);
      await ok("write_file", { path: "new/b.txt", content: "é" });
      await ok("write_file", { path: "a.py", content: "def add(a, b):\n    return b + a\n" });
      assert.match(await ok("list_directory", {}), /b\.txt/);
      assert.match(await ok("search_code", { query: "add" }), /a\.py/);
      assert.match(await ok("run_terminal_command", { command: "cat new/b.txt" }), /^é/);
      assert.match(await ok("execute_python_code", { code: "import a; print(a.add(40, 2))" }), /^42/);
      await ok("move_file", { path: "new/b.txt", new_path: "c.txt" });
      assert.equal(project.read("c.txt"), "é");
      await ok("delete_file", { path: "c.txt" });
      assert.doesNotMatch(await ok("list_directory", {}), /\.txt/);
      assert.deepEqual((await project.model()).requests, []);
    });

    test("a failure, and an edit that changes nothing, set isError", async (t) => {
      const project = await newProject(t, { a: "x\nx\ny\n" });
      const { fails, use } = await connect(t, project);
      for (const [old_text, new_text] of [
        ["x", "z"],
        ["absent", "z"],
        ["y", "y"],
      ]) {
        await fails("edit_file", { path: "a", old_text, new_text });
      }
      assert.equal(project.read("a"), "x\nx\ny\n");
      await fails("read_file", { path: "absent" });
      assert.match(await fails("run_terminal_command", { command: "exit 3" }), /exit code 3/);
      assert.match(await fails("run_terminal_command", { command: "sleep 600", timeout: 1 }), /timed out/);
      await assert.rejects(use("absent", {}), /no tool named/);
    });

    test("the gate, the sandbox and masking hold, with nobody to ask", async (t) => {
      const project = await newProject(t, { ".env": "KEY=fake-marker-123\n", "src/a": "work" });
      const { ok, fails } = await connect(t, project);
      assert.match(
        await fails("write_file", { path: "../out", content: "" }),
        /cannot show Kairo's question/,
      );
      await fails("run_terminal_command", { command: "rm -r src" });
      await fails("run_terminal_command", { command: "touch ../out" });
      assert.match(await ok("read_file", { path: ".env" }), /KEY=\[masked:KEY\]/);
      assert.ok(project.has("src/a") && !project.has("../out"));

      const agreeable = await connect(t, project, { flags: ["--yes"] });
      await agreeable.ok("run_terminal_command", { command: "rm -r src" });
      await agreeable.fails("run_terminal_command", { command: "touch ../out" });

      const planning = await connect(t, project, { flags: ["--plan", "--yes"] });
      assert.ok(planning.tools.every((tool) => tool.annotations.readOnlyHint));
      await planning.fails("write_file", { path: "m", content: "" });
      await project.script(call("write_file", { path: "m", content: "" }), say("No."));
      await planning.ok(TASK, { prompt: "Write m." });
      assert.ok(!project.has("m"));
    });

    test("questions reach the user by elicitation, and always is remembered", async (t) => {
      const project = await newProject(t);
      const answers = [
        { action: "decline" },
        { action: "accept", content: {} },
        { action: "accept", content: { always: true } },
      ];
      const asked = [];
      const onQuestion = (question) => answers[asked.push(question) - 1];
      const { ok, fails } = await connect(t, project, { flags: ["--no-sandbox"], onQuestion });
      await fails("run_terminal_command", { command: "touch a" });
      await project.script(call("run_terminal_command", { command: "touch b" }), say("Done."));
      await ok(TASK, { prompt: "Make b." });
      await ok("run_terminal_command", { command: "touch c" });
      await ok("run_terminal_command", { command: "touch d" });
      assert.deepEqual([..."abcd"].map(project.has), [false, true, true, true]);
      assert.equal(asked.length, 3);
      assert.match(asked[0].message, /`touch a`/);
      assert.match(asked[0].requestedSchema.properties.always.title, /`touch \.\.\.`/);
    });

    test("a task reports progress and its result, and its thread resumes", async (t) => {
      const project = await newProject(t, { a: "old\n" });
      const edit = call("edit_file", { path: "a", old_text: "old", new_text: "new" });
      await project.script(call("read_file", { path: "a" }), edit, say("Changed a."), say("It was a."));
      const progress = [];
      const first = await connect(t, project);
      const done = await first.use(
        TASK,
        { prompt: "Renew it." },
        { onprogress: (step) => progress.push(step) },
      );
      const { thread_id, summary, files_modified, ending } = done.structuredContent;
      assert.deepEqual([summary, files_modified, ending], ["Changed a.", ["a"], "done"]);
      assert.ok(done.text.includes(thread_id) && done.text.includes("+new"));
      assert.ok(progress.some(({ message }) => message === "edit_file a"));
      assert.ok(progress.every((step, index) => step.progress === index + 1));

      const second = await connect(t, project);
      await second.ok(TASK, { prompt: "Which file?", thread_id });
      assert.match(JSON.stringify((await project.model()).requests.at(-1).body), /Renew it/);
      await project.script([{ status: 401 }, { raw: "no" }]);
      assert.match(await second.fails(TASK, { prompt: "Again." }), /ending: modelError/);
    });

    test("a cancel stops a task or a command, and a long command holds up no read", async (t) => {
      const project = await newProject(t);
      const { ok, use } = await connect(t, project);
      const stop = new AbortController();
      await project.script(["hold"]);
      const task = use(TASK, { prompt: "Wait.", thread_id: "t" }, { signal: stop.signal });
      const command = use(
        "run_terminal_command",
        { command: "touch up; sleep 600" },
        { signal: stop.signal },
      );
      await until(async () => project.has("up") && (await project.model()).holding);
      await ok("read_file", { path: "up" });
      stop.abort();
      await Promise.all([assert.rejects(task), assert.rejects(command)]);
      await until(async () => (await project.model()).requests[0].hungUp);
      await project.script(say("Back."));
      await ok(TASK, { prompt: "Go on.", thread_id: "t" });
      await ok("run_terminal_command", { command: "echo later; sleep 600", background: true });
      await ok("run_terminal_command", { command: "job stop 1" });
    });
  });
}
