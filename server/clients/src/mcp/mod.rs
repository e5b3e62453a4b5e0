//! The Model Context Protocol client: the configured servers, their connections and what they offer.

mod config;
mod connection;
mod handler;
mod oauth;
mod schema;
mod server;

use rmcp::model::Implementation;

pub use self::config::{ConfigReader, FILE_NAME, ServerConfig, Transport};
pub use self::connection::Connection;
pub use self::handler::Confirmation;
pub use self::oauth::TokenFile;
pub use self::schema::normalize_schema;
pub use self::server::{Offerings, Server, ServerState};

/// The size limit in both directions. It fits the largest file that Kairo opens, after JSON escaping.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

pub fn get_implementation_info() -> Implementation {
    Implementation::new("kairo", env!("CARGO_PKG_VERSION")).with_title("Kairo")
}
