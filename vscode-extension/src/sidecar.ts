// Starts `kairo lsp`, keeps it running, and calls its `kairo/*` methods with their generated types.

import * as vscode from "vscode";
import { ExecuteCommandRequest, LanguageClient, State } from "vscode-languageclient/node";
import type { SidecarState } from "./bridge";
import type {
  EditorNotifications,
  EditorRequests,
  InitializationOptions,
  SidecarNotifications,
  SidecarRequests,
} from "./generated/protocol";
import { getClientSettings } from "./setup/settings";

const STATES: Record<State, SidecarState> = {
  [State.Starting]: "starting",
  [State.Running]: "running",
  [State.Stopped]: "stopped",
  [State.StartFailed]: "stopped",
};

class Client extends LanguageClient {
  // The extension registers the `kairo.*` commands itself, so that they exist while the sidecar is down.
  override registerFeature(feature: Parameters<LanguageClient["registerFeature"]>[0]): void {
    const method = "registrationType" in feature ? feature.registrationType.method : undefined;
    if (method !== ExecuteCommandRequest.method) super.registerFeature(feature);
  }
}

export class Sidecar {
  state: SidecarState = "starting";
  private readonly changed = new vscode.EventEmitter<SidecarState>();
  readonly onState = this.changed.event;
  private client: Client | undefined;
  private starting: Promise<void> = Promise.resolve();
  /** Each registers a handler, with every client that is made. */
  private readonly handlers: ((client: Client) => void)[] = [];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  /** Starts or restarts the sidecar. After a crash, the client restarts it automatically, up to five times in a row. */
  start(): Promise<void> {
    this.starting = this.starting.then(async () => {
      await this.stop();
      this.setState("starting");
      try {
        await (await this.connect()).start();
      } catch (error) {
        this.log.error(`Kairo did not start: ${error}`);
        this.setState("stopped");
      }
    });
    return this.starting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch(() => {});
  }

  async request<M extends keyof SidecarRequests>(
    method: M,
    params: SidecarRequests[M][0],
    token?: vscode.CancellationToken,
  ): Promise<SidecarRequests[M][1]> {
    const client = await this.getRunningClient();
    return token ? client.sendRequest(method, params, token) : client.sendRequest(method, params);
  }

  async execute(command: string, argument: unknown): Promise<void> {
    await (await this.getRunningClient()).sendRequest(ExecuteCommandRequest.type, {
      command,
      arguments: [argument],
    });
  }

  /** Notifications sent while the sidecar is not running are dropped. */
  notify<M extends keyof SidecarNotifications>(method: M, params: SidecarNotifications[M][0]): void {
    if (this.state === "running") this.client?.sendNotification(method, params).catch(() => {});
  }

  /** Handlers must be added before `start`. */
  onNotification<M extends keyof EditorNotifications>(
    method: M,
    handler: (params: EditorNotifications[M][0]) => void,
  ): void {
    this.handlers.push((client) => client.onNotification(method, handler));
  }

  onRequest<M extends keyof EditorRequests>(
    method: M,
    handler: (params: EditorRequests[M][0]) => Promise<EditorRequests[M][1]>,
  ): void {
    this.handlers.push((client) => client.onRequest<unknown, never>(method, handler));
  }

  private async getRunningClient(): Promise<Client> {
    await this.starting;
    if (this.client && this.state !== "stopped") return this.client;
    throw new Error('Kairo is not running. Run "Kairo: Restart", or look at "Kairo: Show Log".');
  }

  private async connect(): Promise<Client> {
    const bundled = this.context.asAbsolutePath(process.platform === "win32" ? "bin/kairo.exe" : "bin/kairo");
    const command = vscode.workspace.getConfiguration("kairo").get<string>("path") || bundled;
    this.log.info(`Starting ${command} lsp`);
    const settings = await getClientSettings(this.context.secrets);
    const client = new Client(
      "kairo",
      "Kairo",
      // By default it would start in the workspace, where a `kairo.path` without a directory could find a program.
      { command, args: ["lsp"], options: { cwd: this.context.extensionPath } },
      {
        documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
        outputChannel: this.log,
        initializationOptions: { plugin: true, ...settings } satisfies InitializationOptions,
      },
    );
    for (const register of this.handlers) register(client);
    client.onDidChangeState(({ newState }) => client === this.client && this.setState(STATES[newState]));
    this.client = client;
    return client;
  }

  private setState(state: SidecarState): void {
    if (state === this.state) return;
    this.state = state;
    this.changed.fire(state);
  }
}
