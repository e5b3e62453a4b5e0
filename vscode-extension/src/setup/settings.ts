// The configuration sent to the sidecar: editor settings, the keys in its secret storage, and workspace trust.

import * as vscode from "vscode";
import type { ClientSettings } from "../generated/protocol";

type SettingName = "provider" | "ollamaUrl" | "openaiUrl" | "model" | "completionModel";

export interface Provider extends vscode.QuickPickItem {
  id: string;
  /** Each has a setting of its own, so that one provider's key never goes to another's address. */
  address?: { setting: SettingName; defaultUrl: string };
}

export const PROVIDERS: Provider[] = [
  {
    id: "ollama",
    label: "Ollama",
    description: "Local models",
    address: { setting: "ollamaUrl", defaultUrl: "http://localhost:11434" },
  },
  {
    id: "openai",
    label: "OpenAI-compatible",
    description: "llama.cpp, LM Studio, vLLM, OpenAI",
    address: { setting: "openaiUrl", defaultUrl: "http://localhost:8080/v1" },
  },
  { id: "anthropic", label: "Anthropic" },
  { id: "gemini", label: "Gemini" },
  { id: "groq", label: "Groq" },
  { id: "openrouter", label: "OpenRouter" },
];

/** All of these have machine scope, so a workspace's own settings cannot point Kairo at another server. */
export function getSetting(name: SettingName): string | null {
  return vscode.workspace.getConfiguration("kairo").get<string>(name)?.trim() || null;
}

export async function saveSetting(name: SettingName, value: string | undefined): Promise<void> {
  await vscode.workspace.getConfiguration("kairo").update(name, value, vscode.ConfigurationTarget.Global);
}

export function getSecretName(provider: string): string {
  return `apiKey.${provider}`;
}

export async function getClientSettings(secrets: vscode.SecretStorage): Promise<ClientSettings> {
  const apiKeys: Record<string, string> = {};
  await Promise.all(
    PROVIDERS.map(async ({ id }) => {
      const key = await secrets.get(getSecretName(id));
      if (key) apiKeys[id] = key;
    }),
  );
  // Null values fall back to config.toml.
  const settings = {
    provider: getSetting("provider"),
    model: getSetting("model"),
    roles: { completion: getSetting("completionModel") },
    ollama: { base_url: getSetting("ollamaUrl") },
    openai: { base_url: getSetting("openaiUrl") },
  };
  return { apiKeys, settings, restricted: !vscode.workspace.isTrusted };
}
