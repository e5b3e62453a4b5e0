//! Decides the connections of commands that share the machine's network interfaces, as they do without namespaces.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::net::SocketAddrAny;
use tokio::runtime::Handle;

use super::sockets::has_host_listener;
use crate::sandbox::network::{Destination, Gate, is_local_address};

pub(super) struct SharedNetwork {
    gate: Arc<Gate>,
    runtime: Handle,
    /// What the proxy and the sandbox's commands have listened on.
    own_addresses: Mutex<Vec<SocketAddrAny>>,
    new_ports: Mutex<Vec<u16>>,
}

impl SharedNetwork {
    pub(super) fn new(gate: Arc<Gate>) -> Self {
        Self { gate, runtime: Handle::current(), own_addresses: Mutex::default(), new_ports: Mutex::default() }
    }

    pub(super) fn bind_proxy(&self) -> io::Result<TcpListener> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        self.own_addresses.lock().push(listener.local_addr()?.into());
        Ok(listener)
    }

    pub(super) fn record_listener(&self, address: SocketAddrAny) {
        self.new_ports.lock().extend(get_port(&address));
        self.own_addresses.lock().push(address);
    }

    pub(super) fn take_new_ports(&self) -> Vec<(u16, u16)> {
        let ports = std::mem::take(&mut *self.new_ports.lock());
        ports.into_iter().filter(|port| has_host_listener(*port)).map(|port| (port, port)).collect()
    }

    pub(super) fn is_own(&self, address: &SocketAddrAny) -> bool {
        self.own_addresses.lock().contains(address)
    }

    /// It blocks while the user is asked.
    pub(super) fn check_address(&self, address: SocketAddr) -> io::Result<()> {
        let is_own = self.own_addresses.lock().iter().any(|own| get_port(own) == Some(address.port()));
        if is_local_address(address.ip()) && (is_own || !has_host_listener(address.port())) {
            return Ok(());
        }
        self.check_destination(&Destination::from_address(address))
    }

    pub(super) fn check_destination(&self, destination: &Destination) -> io::Result<()> {
        self.runtime.block_on(self.gate.ensure_allowed(destination))
    }
}

fn get_port(address: &SocketAddrAny) -> Option<u16> {
    SocketAddr::try_from(address.clone()).ok().map(|address| address.port())
}
