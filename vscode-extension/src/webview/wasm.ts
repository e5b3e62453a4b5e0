// Kairo's own diff code and event reducer, compiled to WebAssembly.

import { initSync } from "../../wasm/kairo_wasm";
import bytes from "../../wasm/kairo_wasm_bg.wasm";

initSync({ module: bytes });

export { hunks, TranscriptReducer } from "../../wasm/kairo_wasm";
