//! Adapts extensions in other processes to [`crate::pipeline::Extension`].

mod session;
mod stages;
mod stream;
mod tool;

use std::sync::Arc;

use kairo_clients::extension::Connector;
use kairo_config::ExtensionSettings;

/// Nothing is started until the first turn.
pub struct RemoteExtensions {
    /// Names and settings, in execution order.
    extensions: Vec<(String, Arc<ExtensionSettings>)>,
    connector: Connector,
    attempts: session::ConnectionAttempts,
}

impl RemoteExtensions {
    pub fn new(extensions: impl IntoIterator<Item = (String, ExtensionSettings)>) -> Self {
        let enabled = extensions.into_iter().filter(|(_, settings)| settings.enabled);
        let mut extensions: Vec<_> = enabled.map(|(name, settings)| (name, Arc::new(settings))).collect();
        extensions.sort_by_key(|(_, settings)| settings.order);
        Self { extensions, connector: Connector::default(), attempts: Default::default() }
    }
}
