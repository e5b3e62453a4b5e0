//! Sends `tracing` output to stderr, since stdout is reserved for the answer or the protocol.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::terminal::LogWriter;

/// `KAIRO_LOG` takes a level or a list such as `kairo_models=trace,hyper=debug`, and overrides `verbose`.
pub fn init_logging(verbose: bool) {
    let default_filter = Targets::new().with_target("kairo", if verbose { Level::DEBUG } else { Level::WARN });
    let configured = std::env::var("KAIRO_LOG").ok().filter(|text| !text.is_empty());
    let filter = configured.and_then(|text| text.parse().ok()).unwrap_or(default_filter);
    let output = tracing_subscriber::fmt::layer().with_writer(|| LogWriter).log_internal_errors(false);
    tracing_subscriber::registry().with(output).with(filter).init();
}
