//! Connects a sandbox's own network namespace to the outside, for any program and protocol over TCP.
//!
//! Its DNS server gives each name an address of its own. When a command connects to one that is allowed, Kairo listens
//! there just in time and relays the connection. Nothing else leaves the namespace.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fs, io};

use parking_lot::Mutex;
use rustix::net::{AddressFamily, SocketType, sockopt};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, ResourceRecord, TYPE};
use tokio::net::{TcpListener, TcpSocket, UdpSocket, UnixListener, UnixStream};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::check_syscall_result;
use super::namespaces::Namespaces;
use super::sockets::{has_host_listener, list_listeners};
use crate::sandbox::network::{Destination, Gate, is_local_address, open_tunnel, spawn_relay};

pub(super) const DNS_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 53);
/// The range that is reserved for benchmarks, and so routed nowhere.
const FIRST_NAMED_ADDRESS: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const MAX_NAMES: usize = 60_000;
/// A relay then frees its port for the command's own servers.
const RELAY_IDLE_TIME: Duration = Duration::from_secs(1);
const SOCKET_POOL_SIZE: usize = 4;
/// The C library tries these for every lookup of a user or a host.
const NAME_SERVICES: [&str; 7] = ["nscd", "systemd", "avahi-daemon", "nslcd", "samba", "dbus", "user"];

pub(super) struct PrivateNetwork {
    namespaces: Arc<Namespaces>,
    directory: PathBuf,
    gate: Arc<Gate>,
    runtime: Handle,
    this: Weak<Self>,
    /// By their addresses' offsets from `FIRST_NAMED_ADDRESS`.
    names: Arc<Mutex<Vec<String>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tasks: JoinSet<()>,
    spare_sockets: Vec<OwnedFd>,
    /// When a command last asked for each address that Kairo listens on.
    relays: HashMap<SocketAddr, Instant>,
    assigned_addresses: Vec<Ipv4Addr>,
    /// By the port in the sandbox. Dropping the set closes the port on the user's loopback.
    published: HashMap<u16, JoinSet<()>>,
    new_ports: Vec<(u16, u16)>,
}

impl PrivateNetwork {
    pub(super) fn start(namespaces: Arc<Namespaces>, directory: &Path, gate: Arc<Gate>) -> io::Result<Arc<Self>> {
        let mut sockets = namespaces.create_sockets(AddressFamily::INET, &[SocketType::STREAM, SocketType::DGRAM])?;
        let (dns_socket, names) = (sockets.remove(1), Arc::<Mutex<Vec<String>>>::default());
        rustix::net::bind(&dns_socket, &SocketAddr::new(DNS_ADDRESS.into(), 53))?;
        let mut state = State { spare_sockets: sockets, ..State::default() };
        state.tasks.spawn(serve_dns(UdpSocket::from_std(dns_socket.into())?, names.clone()));
        let (directory, runtime, state) = (directory.to_owned(), Handle::current(), Mutex::new(state));
        Ok(Arc::new_cyclic(|this| Self { namespaces, directory, gate, runtime, this: this.clone(), names, state }))
    }

    pub(super) fn bind_proxy(&self) -> io::Result<std::net::TcpListener> {
        self.listen(&mut self.state.lock(), (Ipv4Addr::LOCALHOST, 0).into())
    }

    fn take_socket(&self, state: &mut State, address: SocketAddr) -> io::Result<OwnedFd> {
        if address.is_ipv6() {
            return Ok(self.namespaces.create_sockets(AddressFamily::INET6, &[SocketType::STREAM])?.remove(0));
        }
        if state.spare_sockets.is_empty() {
            state.spare_sockets =
                self.namespaces.create_sockets(AddressFamily::INET, &[SocketType::STREAM; SOCKET_POOL_SIZE])?;
        }
        Ok(state.spare_sockets.remove(0))
    }

    fn listen(&self, state: &mut State, address: SocketAddr) -> io::Result<std::net::TcpListener> {
        let socket = self.take_socket(state, address)?;
        if let IpAddr::V4(host) = address.ip()
            && !is_local_address(address.ip())
            && !state.assigned_addresses.contains(&host)
        {
            assign_address(&socket, state.assigned_addresses.len(), host)?;
            state.assigned_addresses.push(host);
        }
        sockopt::set_socket_reuseaddr(&socket, true)?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, libc::SOMAXCONN)?;
        Ok(socket.into())
    }

    /// Called before a command connects to `address`. It blocks while the user is asked.
    pub(super) fn prepare_connection(&self, address: SocketAddr) -> io::Result<()> {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        let is_relayed = self.state.lock().relays.get_mut(&address).map(|time| *time = Instant::now()).is_some();
        let is_own = || {
            let is_relay = |own: &SocketAddr| self.state.lock().relays.contains_key(own);
            list_listeners(&self.namespaces.tcp_tables).iter().any(|own| own.port() == address.port() && !is_relay(own))
        };
        // Only IPv4 addresses are assigned, so a program falls back to those.
        let stays_inside = if is_local_address(address.ip()) {
            !has_host_listener(address.port()) || is_own()
        } else {
            address.is_ipv6()
        };
        if is_relayed || stays_inside {
            return Ok(());
        }
        let name = match address.ip() {
            IpAddr::V4(host) => {
                self.names.lock().get(host.to_bits().wrapping_sub(FIRST_NAMED_ADDRESS) as usize).cloned()
            }
            // A server may listen on either loopback address, and a client may try only one.
            IpAddr::V6(_) => Some("localhost".to_owned()),
        };
        let name = name.unwrap_or_else(|| address.ip().to_string());
        self.runtime.block_on(self.gate.ensure_allowed(&Destination::from_host(&name, address.port())))?;
        let (_runtime, state) = (self.runtime.enter(), &mut *self.state.lock());
        if !state.relays.contains_key(&address) {
            let listener = TcpListener::from_std(self.listen(state, address)?)?;
            state.relays.insert(address, Instant::now());
            while state.tasks.try_join_next().is_some() {}
            state.tasks.spawn(relay_outward(listener, (name, address), self.gate.clone(), self.this.clone()));
        }
        Ok(())
    }

    /// Called before a command connects to a Unix socket that the sandbox does not have.
    pub(super) fn prepare_socket_connection(&self, path: &Path) -> io::Result<()> {
        let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|file| file.file_type().is_socket());
        let Some(path) = dunce::canonicalize(path).ok().filter(is_socket) else { return Ok(()) };

        // A command can change what lies below these two, so only a path without links is safe to create.
        let copy = self.directory.join(path.strip_prefix("/").unwrap_or(&path));
        if !path.starts_with("/run") && !path.starts_with("/tmp")
            || is_name_service(&path)
            || copy.ancestors().any(Path::is_symlink)
        {
            return Ok(());
        }
        let (gate, destination) = (self.gate.clone(), Destination::Socket(path.clone()));
        self.runtime.block_on(gate.ensure_allowed(&destination))?;
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        let _runtime = self.runtime.enter();
        let listener = UnixListener::bind(&copy)?;
        self.state.lock().tasks.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let relay = async {
                    gate.ensure_allowed(&destination).await?;
                    spawn_relay(client.into_std()?, UnixStream::connect(&path).await?.into_std()?)
                };
                let _ = relay.await;
            }
        });
        Ok(())
    }

    pub(super) fn publish_ports(&self, proxy_port: u16) {
        let (_runtime, state) = (self.runtime.enter(), &mut *self.state.lock());
        let mut listeners = list_listeners(&self.namespaces.tcp_tables);
        listeners.retain(|address| address.port() != proxy_port && !state.relays.contains_key(address));
        state.published.retain(|port, _| listeners.iter().any(|address| address.port() == *port));
        state.new_ports.retain(|(port, _)| state.published.contains_key(port));
        for mut address in listeners {
            if state.published.contains_key(&address.port()) {
                continue;
            }
            let bind = |port| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port));
            let listener =
                bind(if has_host_listener(address.port()) { 0 } else { address.port() }).or_else(|_| bind(0));
            let Ok(listener) = listener
                .and_then(|listener| listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener)))
            else {
                continue;
            };
            if address.ip().is_unspecified() {
                address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
            }
            state.new_ports.extend(listener.local_addr().map(|outer| (address.port(), outer.port())));
            state.published.entry(address.port()).or_default().spawn(relay_inward(
                listener,
                address,
                self.this.clone(),
            ));
        }
    }

    pub(super) fn take_new_ports(&self) -> Vec<(u16, u16)> {
        std::mem::take(&mut self.state.lock().new_ports)
    }
}

pub(super) fn is_name_service(socket: &Path) -> bool {
    socket.starts_with("/var/lib/sss")
        || NAME_SERVICES.iter().any(|service| socket.starts_with(Path::new("/run").join(service)))
}

async fn relay_outward(
    listener: TcpListener,
    (name, address): (String, SocketAddr),
    gate: Arc<Gate>,
    network: Weak<PrivateNetwork>,
) {
    loop {
        if let Ok(Ok((client, _))) = tokio::time::timeout(RELAY_IDLE_TIME, listener.accept()).await {
            let (gate, name) = (gate.clone(), name.clone());
            tokio::spawn(async move {
                spawn_relay(client.into_std()?, open_tunnel(&gate, &name, address.port()).await?.into_std()?)
            });
            continue;
        }
        let Some(network) = network.upgrade() else { return };
        let mut state = network.state.lock();
        if state.relays.get(&address).is_none_or(|time| time.elapsed() >= RELAY_IDLE_TIME) {
            drop(listener);
            state.relays.remove(&address);
            return;
        }
    }
}

async fn relay_inward(listener: TcpListener, address: SocketAddr, network: Weak<PrivateNetwork>) {
    while let Ok((client, _)) = listener.accept().await {
        let Some(network) = network.upgrade() else { return };
        tokio::spawn(async move {
            let socket = network.take_socket(&mut network.state.lock(), address)?;
            let server = TcpSocket::from_std_stream(socket.into()).connect(address).await?;
            spawn_relay(client.into_std()?, server.into_std()?)
        });
    }
}

/// No query leaves the machine.
async fn serve_dns(socket: UdpSocket, names: Arc<Mutex<Vec<String>>>) {
    let mut buffer = [0; 1500];
    while let Ok((length, client)) = socket.recv_from(&mut buffer).await {
        let Ok(query) = Packet::parse(&buffer[..length]) else { continue };
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        for question in query.questions.iter().filter(|question| question.qtype == TYPE::A.into()) {
            let (name, names) = (question.qname.to_string().to_ascii_lowercase(), &mut *names.lock());
            let index = names.iter().position(|known| *known == name).unwrap_or(names.len());
            let is_valid = name.chars().all(|character| character.is_ascii_alphanumeric() || ".-_".contains(character));
            if index < MAX_NAMES && is_valid {
                names.extend((index == names.len()).then_some(name));
                let address = Ipv4Addr::from_bits(FIRST_NAMED_ADDRESS + index as u32);
                reply.answers.push(ResourceRecord::new(
                    question.qname.clone(),
                    CLASS::IN,
                    60,
                    RData::A(address.into()),
                ));
            }
        }
        reply.questions = query.questions;
        let _ = socket.send_to(&reply.build_bytes_vec().unwrap_or_default(), client).await;
    }
}

/// Adds `address` alone to the loopback interface of the namespace that `socket` is in.
fn assign_address(socket: &OwnedFd, index: usize, address: Ipv4Addr) -> io::Result<()> {
    // SAFETY: `ifreq` is plain data, for which all zeros is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request
        .ifr_name
        .iter_mut()
        .zip(format!("lo:{index}").bytes())
        .for_each(|(target, byte)| *target = byte as libc::c_char);
    for (operation, value) in [(libc::SIOCSIFADDR, address), (libc::SIOCSIFNETMASK, Ipv4Addr::BROADCAST)] {
        let mut sa_data = [0; 14];
        sa_data[2..6].copy_from_slice(&value.octets().map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_addr = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data };
        // SAFETY: these requests read one `ifreq`, which outlives the call.
        check_syscall_result(unsafe { libc::ioctl(socket.as_raw_fd(), operation as _, &request) })?;
    }
    Ok(())
}
