//! Input size limits. Each is far above normal use; docs/safety.md lists them.

/// One user message. The limit exceeds any model's context window.
pub const MESSAGE_BYTES: usize = 8 << 20;
/// The images of one message, as Base64.
pub const IMAGE_BYTES: usize = 32 << 20;
/// The text and images of one request to a model.
pub const REQUEST_BYTES: usize = 64 << 20;
/// A command line or Python source. Linux rejects a longer argument.
pub const COMMAND_BYTES: usize = 120_000;
/// One file of a project's Kairo configuration.
pub const CONFIG_FILE_BYTES: u64 = 1 << 20;
/// The number of files in a project's Kairo configuration.
pub const CONFIG_FILES: usize = 1000;
