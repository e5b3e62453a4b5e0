// Hunks and changed words come from Kairo's own diff code, compiled to WebAssembly.

import { useMemo } from "preact/hooks";
import type { Hunk } from "../../generated/protocol";
import { hunks } from "../wasm";

export function useHunks(unified: string): Hunk[] {
  return useMemo(() => (unified === "" ? [] : (JSON.parse(hunks(unified)) as Hunk[])), [unified]);
}
