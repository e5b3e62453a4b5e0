//! WebAssembly bindings for the VS Code webview, so that TypeScript implements neither diffs nor the event reducer.

use kairo_protocol::transcript::Transcript;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen::prelude::wasm_bindgen;

/// The [`kairo_text::diff_view::Hunk`]s of a unified diff, as JSON.
#[cfg_attr(target_arch = "wasm32", wasm_bindgen)]
pub fn hunks(unified: &str) -> String {
    serde_json::to_string(&kairo_text::diff_view::parse_hunks(unified)).expect("hunks are plain data")
}

#[cfg_attr(target_arch = "wasm32", wasm_bindgen)]
#[derive(Default)]
pub struct TranscriptReducer(Transcript);

#[cfg_attr(target_arch = "wasm32", wasm_bindgen)]
impl TranscriptReducer {
    pub fn create() -> Self {
        Self::default()
    }

    /// Skips an event that does not parse, such as one from a newer Kairo.
    pub fn apply_event(&mut self, json: &str) {
        if let Ok(event) = serde_json::from_str(json) {
            self.0.apply_event(&event);
        }
    }

    /// The [`kairo_protocol::transcript::Patch`] since the last call, as JSON.
    pub fn take_patch(&mut self) -> String {
        serde_json::to_string(&self.0.take_patch()).expect("a patch is plain data")
    }
}
