// The Node.js process in which Kairo runs modules, each in a worker thread whose entry point is also this file.
//
// A line on stdin or stdout is `NUMBER VERB TEXT`. Kairo's verbs are open, message and close; the host's are
// message and ended.

import { pathToFileURL } from "node:url";
import { parentPort, Worker, workerData } from "node:worker_threads";
import { MAX_MESSAGE_BYTES, serveWorker } from "./index.js";
import { readLines } from "./lines.js";

const MAX_HEAP_MEGABYTES = 1024;

function startWorker(workerId: string, { module, env }: { module: string; env: NodeJS.ProcessEnv }): Worker {
  const worker = new Worker(new URL(import.meta.url), {
    workerData: module,
    env: { ...process.env, ...env },
    stdout: true,
    resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MEGABYTES },
  });
  const writeLine = (verb: string, text: string): void => {
    const line = `${workerId} ${verb} ${text.replaceAll("\n", " ")}\n`;
    // A line over `MAX_MESSAGE_BYTES` would terminate the host, and the other workers with it.
    if (Buffer.byteLength(line) < MAX_MESSAGE_BYTES) process.stdout.write(line);
    else writeLine("ended", `sent a message of over ${MAX_MESSAGE_BYTES >> 20} MiB`);
  };
  worker.stdout.pipe(process.stderr, { end: false });
  worker.on("message", (message) => writeLine("message", String(message)));
  worker.on("error", (error) => writeLine("ended", `crashed: ${error}`));
  worker.on("exit", (code) => writeLine("ended", `exited with code ${code}`));
  return worker;
}

async function runHost(): Promise<void> {
  const workers = new Map<string, Worker>();
  for await (const line of readLines(process.stdin)) {
    const [workerId = "", verb = ""] = line.split(" ", 2);
    const text = line.slice(workerId.length + verb.length + 2);
    if (verb === "open") workers.set(workerId, startWorker(workerId, JSON.parse(text)));
    else if (verb === "message") workers.get(workerId)?.postMessage(text);
    else {
      void workers.get(workerId)?.terminate();
      workers.delete(workerId);
    }
  }
  process.exit();
}

if (parentPort) {
  const { default: extension } = await import(pathToFileURL(workerData).href);
  if (!extension) throw new Error("its module has no default export");
  serveWorker(extension, parentPort);
} else {
  await runHost();
}
