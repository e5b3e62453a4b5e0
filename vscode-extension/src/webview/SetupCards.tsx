// A card for each setup problem, with the actions that resolve it.

import type { ComponentChildren, VNode } from "preact";
import type { SetupState, ViewCommand } from "../bridge";
import type { PullProgressParams, SetupProblem, SetupProblemKind } from "../generated/protocol";
import { Button, Icon, Sentence } from "./controls";
import { act } from "./host";

const TITLES: Record<SetupProblemKind, string> = {
  settings: "The settings have a mistake",
  unreachable: "The model server does not answer",
  key: "An API key is needed",
  missingModel: "Kairo needs a model",
  other: "The model cannot be used",
};

export function SetupCards({ setup }: { setup: SetupState }): VNode {
  const { sidecar, status, pull, folder, restricted } = setup;
  if (folder === undefined) {
    return (
      <Card icon="folder" title="No folder is open" text="Kairo works on the files of a project.">
        <Command primary id="workbench.action.files.openFolder" label="Open Folder" />
      </Card>
    );
  }
  if (sidecar === "stopped") {
    return (
      <Card
        icon="error"
        title="Kairo is not running"
        text="Your chats are saved. The log says what happened."
      >
        <Command primary id="kairo.restart" label="Restart" />
        <Command id="kairo.showLog" label="Show Log" />
      </Card>
    );
  }
  return (
    <>
      {pull ? <Pull {...pull} /> : status?.problem && <Problem {...status.problem} models={status.models} />}
      {restricted && (
        <Card icon="shield" title="Restricted Mode" text="Kairo only reads until you trust this workspace.">
          <Command id="workbench.trust.manage" label="Manage Trust" />
        </Card>
      )}
      {!restricted && status?.untrusted && (
        <Card icon="shield" title="This project configures Kairo" text="That is ignored until you trust it.">
          <Command id="kairo.trustProject" label="Review…" />
        </Card>
      )}
    </>
  );
}

function Problem({ kind, message, pull, models }: SetupProblem & { models: string[] }): VNode {
  return (
    <Card icon={kind === "missingModel" ? "cloud-download" : "warning"} title={TITLES[kind]} text={message}>
      {pull && (
        <Button primary onClick={() => act("pull", pull)}>
          Download {pull}
        </Button>
      )}
      {kind === "key" && <Command primary id="kairo.setKey" label="Set API Key" />}
      {kind === "settings" && <Command primary id="kairo.openConfig" label="Open config.toml" />}
      {(kind === "missingModel" || models.length > 0) && (
        <Command id="kairo.chooseModel" label="Choose Model" />
      )}
      <Command id="kairo.chooseProvider" label="Choose Provider" />
      <Button onClick={() => act("checkSetup")}>Check Again</Button>
    </Card>
  );
}

function Pull({ model, status, fraction }: PullProgressParams): VNode {
  const text = fraction === null ? status : `${Math.floor(fraction * 100)}% · ${status}`;
  return (
    <Card icon="cloud-download" title={`Downloading ${model}`} text={text}>
      <progress aria-label={`Download of ${model}`} value={fraction ?? 0} />
      <Button onClick={() => act("cancelPull")}>Cancel</Button>
    </Card>
  );
}

function Command({ id, label, primary }: { id: ViewCommand; label: string; primary?: boolean }): VNode {
  return (
    <Button primary={primary} onClick={() => act("run", id)}>
      {label}
    </Button>
  );
}

function Card(props: { icon: string; title: string; text: string; children: ComponentChildren }): VNode {
  return (
    <section class="card setup" aria-label={props.title}>
      <div class="card-title">
        <Icon name={props.icon} tone={props.icon} />
        <span>{props.title}</span>
      </div>
      <p class="muted">
        <Sentence text={props.text} />
      </p>
      <div class="buttons">{props.children}</div>
    </section>
  );
}
