//! The `kairo/*` requests of an editor plugin. Their params and responses are in `kairo_protocol::sidecar`.

mod composition;
mod setup;
mod threads;

pub use self::composition::*;
pub use self::setup::*;
pub use self::threads::*;
