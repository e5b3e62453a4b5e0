// Choosing a model, a provider and a key, and trusting a project, in VS Code's own dialogs.

import * as vscode from "vscode";
import { confirm, escapeMarkup } from "../notify";
import type { Sidecar } from "../sidecar";
import { getSecretName, getSetting, PROVIDERS, type Provider, saveSetting } from "./settings";
import type { Setup } from "./setup";

type Choice = vscode.QuickPickItem & { choose?(): Thenable<unknown> };

const SEPARATOR: Choice = { label: "", kind: vscode.QuickPickItemKind.Separator };

function createCommandChoice(label: string, command: string): Choice {
  return { label, alwaysShow: true, choose: () => vscode.commands.executeCommand(command) };
}

async function showChoices(title: string, choices: Choice[] | Promise<Choice[]>): Promise<void> {
  await (await vscode.window.showQuickPick(choices, { title }))?.choose?.();
}

async function listModelChoices(setup: Setup, name: "model" | "completionModel"): Promise<Choice[]> {
  const status = await setup.check();
  const current = status[name];
  const promptForName = async (download: boolean): Promise<void> => {
    const model = (await vscode.window.showInputBox({ prompt: "The model's name" }))?.trim();
    if (model && (!download || (await setup.pull(model)))) await saveSetting(name, model);
  };
  const listed = status.models.toSorted((a, b) => Number(b === current) - Number(a === current));
  return [
    ...listed.map((model) => ({
      label: escapeMarkup(model),
      description: model === current ? "current" : "",
      choose: () => saveSetting(name, model),
    })),
    SEPARATOR,
    { label: "$(edit) Type a Name…", alwaysShow: true, choose: () => promptForName(false) },
    ...(status.provider === "ollama"
      ? [
          {
            label: "$(cloud-download) Download a Model…",
            alwaysShow: true,
            choose: () => promptForName(true),
          },
        ]
      : []),
    {
      label: name === "model" ? "$(discard) Use the Default" : "$(circle-slash) Turn Off",
      choose: () => saveSetting(name, undefined),
    },
    createCommandChoice("$(server) Choose Provider…", "kairo.chooseProvider"),
  ];
}

export function chooseModel(setup: Setup): Promise<void> {
  return showChoices("Kairo: Model", listModelChoices(setup, "model"));
}

export function chooseCompletionModel(setup: Setup): Promise<void> {
  return showChoices(
    "Kairo: Fill-in-the-Middle Model for Inline Completion",
    listModelChoices(setup, "completionModel"),
  );
}

export async function chooseProvider(setup: Setup, secrets: vscode.SecretStorage): Promise<void> {
  const provider = await vscode.window.showQuickPick(PROVIDERS, { title: "Kairo: Provider" });
  if (!provider) return;
  const isProviderChanged = provider.id !== setup.state.status?.provider;
  const { address } = provider;
  if (address) {
    const url = await vscode.window.showInputBox({
      title: `Kairo: ${provider.label}`,
      prompt: "The server's address",
      value: getSetting(address.setting) ?? address.defaultUrl,
      ignoreFocusOut: true,
      validateInput: (text) =>
        /^\s*https?:\/\/\S/.test(text) ? undefined : "Start it with http:// or https://",
    });
    if (url === undefined) return;
    await saveSetting(address.setting, url.trim());
  }
  // Clear the previous provider's models, so that completion never moves to a cloud provider implicitly.
  if (isProviderChanged)
    await Promise.all([saveSetting("model", undefined), saveSetting("completionModel", undefined)]);
  await saveSetting("provider", provider.id);
  await setup.configure();
  if ((await setup.check()).problem?.kind === "key") {
    await askForKey(provider, secrets);
    await setup.configure();
  }
  const { problem, models } = await setup.check();
  if (problem && models.length > 0) await chooseModel(setup);
}

export async function setKey(setup: Setup, secrets: vscode.SecretStorage): Promise<void> {
  const current = setup.state.status?.provider;
  const providers = PROVIDERS.toSorted((a, b) => Number(b.id === current) - Number(a.id === current));
  const provider = await vscode.window.showQuickPick(providers, { title: "Kairo: API Key" });
  if (provider) await askForKey(provider, secrets);
}

async function askForKey(provider: Provider, secrets: vscode.SecretStorage): Promise<void> {
  const key = await vscode.window.showInputBox({
    title: `Kairo: ${provider.label} API Key`,
    prompt: "It is kept in VS Code's secret storage. Leave it empty to remove the stored key.",
    password: true,
    ignoreFocusOut: true,
  });
  if (key === undefined) return;
  const name = getSecretName(provider.id);
  await (key.trim() ? secrets.store(name, key.trim()) : secrets.delete(name));
}

export async function trustProject(setup: Setup, sidecar: Sidecar): Promise<void> {
  const { folder } = setup;
  const { untrusted } = await setup.check();
  if (!untrusted)
    return void vscode.window.showInformationMessage("Nothing in this project awaits your trust.");
  if (!(await confirm("Trust this project's Kairo configuration?", untrusted.text, "Trust"))) return;
  await sidecar.request("kairo/trustProject", { folder, digest: untrusted.digest });
  await setup.check();
}

export async function openConfig(setup: Setup): Promise<void> {
  const uri = vscode.Uri.parse((await setup.check()).configFile);
  const edit = new vscode.WorkspaceEdit();
  edit.createFile(uri, { ignoreIfExists: true });
  await vscode.workspace.applyEdit(edit);
  await vscode.window.showTextDocument(uri);
}

export function showMenu(): Promise<void> {
  return showChoices("Kairo", [
    createCommandChoice("$(comment-discussion) Open Chat", "kairo.openChat"),
    createCommandChoice("$(chip) Choose Model…", "kairo.chooseModel"),
    createCommandChoice("$(code) Choose Completion Model…", "kairo.chooseCompletionModel"),
    createCommandChoice("$(server) Choose Provider…", "kairo.chooseProvider"),
    createCommandChoice("$(key) Set API Key…", "kairo.setKey"),
    SEPARATOR,
    createCommandChoice("$(settings-gear) Open config.toml", "kairo.openConfig"),
    createCommandChoice("$(output) Show Log", "kairo.showLog"),
    createCommandChoice("$(debug-restart) Restart", "kairo.restart"),
  ]);
}
