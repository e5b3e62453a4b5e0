// A client of the scripted model server. tests/scripted-model, at the top of the repository, has the format.

import { expect } from "@playwright/test";

export type Step = (object | string)[];

export const say = (text: string): Step => [{ say: text }];
export const call = (name: string, args: object): Step => [{ call: { name, arguments: args } }];
export const read = (path: string): Step => call("read_file", { path });
export const run = (command: string): Step => call("run_terminal_command", { command });
export const edit = (path: string, old_text: string, new_text: string): Step =>
  call("edit_file", { path, old_text, new_text });
export const sayCodeBlock = (code: string, language = "python"): Step =>
  say(`\`\`\`${language}\n${code}\n\`\`\``);

interface Request {
  path: string;
  headers: Record<string, string>;
  body: {
    model: string;
    messages?: { role: string; content: string; images?: string[] }[];
    prompt?: string;
    suffix?: string;
    options?: { num_ctx?: number };
  };
}

export class Model {
  constructor(readonly url: string) {}

  /** Replaces the script, and clears the recorded requests. */
  async loadScript(steps: Step[], rest: { facts?: object; otherwise?: Step } = {}): Promise<void> {
    const body = JSON.stringify({ steps, ...rest });
    const response = await fetch(`${this.url}/control/script`, { method: "POST", body });
    expect(response.status, await response.text()).toBe(200);
  }

  async releaseHold(): Promise<void> {
    await fetch(`${this.url}/control/release`, { method: "POST" });
  }

  async getState(): Promise<{ requests: Request[]; faults: string[]; holding: number }> {
    return (await fetch(`${this.url}/control/state`)).json();
  }

  async getRequests(): Promise<Request[]> {
    return (await this.getState()).requests;
  }

  /** Waits until `count` replies are held, which is 0 once the client has disconnected. */
  async waitForHolds(count = 1): Promise<void> {
    await expect.poll(async () => (await this.getState()).holding).toBe(count);
  }

  /** The last message of a request; a negative index counts from the end. */
  async getLastMessage(index = -1): Promise<string> {
    return (await this.getRequests()).at(index)?.body.messages?.at(-1)?.content ?? "";
  }

  /** All the messages of a request. */
  async getConversation(index = -1): Promise<string> {
    const messages = (await this.getRequests()).at(index)?.body.messages ?? [];
    return messages.map((message) => message.content).join("\n");
  }
}
