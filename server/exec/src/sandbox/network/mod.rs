//! A command's only way out: connections that Kairo makes for it, once a gate has allowed their destination.

mod proxy;
mod relay;

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::net::TcpStream;

pub(super) use self::proxy::{open_tunnel, serve_proxy};
pub(super) use self::relay::spawn_relay;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Host { name: String, port: u16 },
    Socket(PathBuf),
}

/// Decides whether a command may connect. It may take as long as the user does.
pub type ConnectionCheck = Arc<dyn Fn(Destination) -> BoxFuture<'static, bool> + Send + Sync>;

impl Destination {
    pub(super) fn from_host(name: &str, port: u16) -> Self {
        Self::Host { name: name.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase(), port }
    }

    pub(super) fn from_address(address: SocketAddr) -> Self {
        Self::from_host(&address.ip().to_canonical().to_string(), address.port())
    }

    /// `pattern` is a host, with an optional leading `*.` and an optional port.
    pub fn matches(&self, pattern: &str) -> bool {
        let Self::Host { name, port } = self else { return self.to_string() == pattern };
        let pattern = pattern.trim();
        let pattern =
            pattern.split_once("://").map_or(pattern, |(_, rest)| rest).trim_end_matches('/').to_ascii_lowercase();
        let host = pattern.strip_suffix(&format!(":{port}")).unwrap_or(&pattern).trim_matches(['[', ']']);
        host == name
            || is_local_name(host) && is_local_name(name)
            || host.strip_prefix('*').is_some_and(|suffix| suffix.starts_with('.') && name.ends_with(suffix))
    }
}

/// What one answer covers: a remote host on any port, or one port of the user's machine.
impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host { name, port } if is_local_name(name) => write!(formatter, "localhost:{port}"),
            Self::Host { name, .. } => formatter.write_str(name),
            Self::Socket(path) => path.display().fmt(formatter),
        }
    }
}

fn is_local_name(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost") || name.parse().is_ok_and(is_local_address)
}

pub(super) fn is_local_address(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || address.is_unspecified()
}

/// Holds the check of the sandbox's latest command, which then also decides for its background jobs.
#[derive(Default)]
pub(super) struct Gate(Mutex<Option<ConnectionCheck>>);

impl Gate {
    pub fn set_check(&self, check: ConnectionCheck) {
        *self.0.lock() = Some(check);
    }

    pub async fn ensure_allowed(&self, destination: &Destination) -> io::Result<()> {
        let check = self.0.lock().clone();
        match check {
            Some(check) if check(destination.clone()).await => Ok(()),
            _ => Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                format!("Kairo's sandbox does not allow {destination}"),
            )),
        }
    }

    /// Connects without a proxy. A name is resolved only once it is allowed, since a lookup carries data too.
    async fn connect_directly(&self, name: &str, port: u16) -> io::Result<TcpStream> {
        let name = if name.ends_with(".localhost") { "localhost" } else { name };
        let addresses: Vec<_> = tokio::net::lookup_host((name, port)).await?.collect();
        // An allowed name must not open every port of the user's machine.
        if !is_local_name(name)
            && ![80, 443].contains(&port)
            && addresses.iter().any(|address| is_local_address(address.ip()))
        {
            self.ensure_allowed(&Destination::from_host("localhost", port)).await?;
        }
        TcpStream::connect(&addresses[..]).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_host_and_no_lookalike() {
        for (pattern, name, port, expected) in [
            ("pypi.org", "PyPI.org.", 443, true),
            ("https://pypi.org/", "pypi.org", 443, true),
            ("pypi.org", "notpypi.org", 443, false),
            ("*.example.com", "a.b.example.com", 80, true),
            ("*.example.com", "badexample.com", 80, false),
            ("localhost:5432", "127.0.0.1", 5432, true),
            ("127.0.0.1:5432", "[::1]", 5432, true),
            ("localhost:5432", "127.0.0.1", 6379, false),
        ] {
            assert_eq!(Destination::from_host(name, port).matches(pattern), expected, "{pattern} {name}:{port}");
        }
    }
}
