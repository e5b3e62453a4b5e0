//! The HTTP client for a server that the user configured.

use url::{Host, Url};

pub(crate) fn install_tls_provider() {
    #[expect(deprecated, reason = "the model providers use ring, and a second library would only add size")]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only if it is installed already.
    let _ = provider.install_default();
}

pub(crate) fn build_http_client(url: &Url) -> reqwest::Result<reqwest::Client> {
    install_tls_provider();
    // A redirect could send the headers to a host that the user did not configure.
    let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if is_loopback { builder.no_proxy().pool_max_idle_per_host(0) } else { builder }.build()
}
