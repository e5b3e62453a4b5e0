// A temp project with the real kairo and a scripted model; `cargo xtask test sdk` names both binaries.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kairo } from "@kairo/sdk/node";

export const say = (text) => [{ say: text }];
export const call = (name, args = {}) => [{ call: { name, arguments: args } }];

export async function setUp(t, { steps, config = "", ...options }) {
  const root = mkdtempSync(join(tmpdir(), "kairo-sdk-"));
  const [dir, home] = [join(root, "project"), join(root, "home")];
  for (const directory of [dir, home]) mkdirSync(directory);
  writeFileSync(join(home, "config.toml"), config);
  writeFileSync(join(root, "script.json"), JSON.stringify({ steps }));
  const model = spawn(process.env.KAIRO_SCRIPTED_MODEL, [join(root, "script.json")]);
  let kairo;
  t.after(async () => {
    await kairo?.close();
    model.kill();
    rmSync(root, { recursive: true });
  });
  const url = String((await once(model.stdout, "data"))[0]).trim();
  const env = {
    KAIRO_HOME: home,
    LLM_PROVIDER: "ollama",
    OLLAMA_BASE_URL: url,
    OLLAMA_MODEL: "",
    KAIRO_MODEL: "",
  };
  kairo = await Kairo.start({ dir, binary: process.env.KAIRO_BIN, env, ...options });
  const sent = async () => {
    const { requests } = await (await fetch(`${url}/control/state`)).json();
    return requests.map(({ body }) => body.messages.at(-1).content);
  };
  return { kairo, dir, sent };
}
