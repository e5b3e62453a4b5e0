//! Passes descriptors between processes, and lists listening TCP sockets.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketFlags, SocketType,
};

const LISTEN_STATE: &str = "0A";

/// Safe between fork and exec.
pub(super) fn send_descriptor(socket: &UnixStream, descriptor: BorrowedFd) -> io::Result<()> {
    let (descriptors, mut space) = ([descriptor], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    Ok(rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()).map(drop)?)
}

/// `None` if the other end closed first.
pub(super) fn receive_descriptor(socket: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let receive =
        || rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC);
    rustix::io::retry_on_intr(receive).ok()?;
    let RecvAncillaryMessage::ScmRights(mut descriptors) = control.drain().next()? else { return None };
    descriptors.next()
}

/// `tables` are open `/proc/PID/net/tcp` and `tcp6` files.
pub(super) fn list_listeners(tables: &[File]) -> Vec<SocketAddr> {
    let mut listeners = Vec::new();
    for table in tables {
        let (mut bytes, mut buffer) = (Vec::new(), [0; 4096]);
        while let Ok(count @ 1..) = table.read_at(&mut buffer, bytes.len() as u64) {
            bytes.extend(&buffer[..count]);
        }
        listeners.extend(String::from_utf8_lossy(&bytes).lines().filter_map(parse_listener));
    }
    listeners
}

fn parse_listener(row: &str) -> Option<SocketAddr> {
    let [_, address, _, LISTEN_STATE, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (host, port) = address.split_once(':')?;
    // The kernel prints each 32-bit word of the address as a native number.
    let words =
        (0..host.len() / 8).filter_map(|index| u32::from_str_radix(host.get(index * 8..index * 8 + 8)?, 16).ok());
    let bytes: Vec<u8> = words.flat_map(u32::to_ne_bytes).collect();
    let host = <[u8; 4]>::try_from(&bytes[..])
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(host.ok()?, u16::from_str_radix(port, 16).ok()?))
}

/// Whether a process on the user's machine listens on `port`.
pub(super) fn has_host_listener(port: u16) -> bool {
    // Reading the tables takes milliseconds, and a port that can be bound has no listener.
    let is_free = |family, host: IpAddr| {
        let socket = rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None);
        socket.iter().all(|socket| rustix::net::bind(socket, &SocketAddr::new(host, port)).is_ok())
    };
    if is_free(AddressFamily::INET, [0_u8; 4].into()) && is_free(AddressFamily::INET6, [0_u8; 16].into()) {
        return false;
    }
    let tables: Vec<_> = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open).collect();
    list_listeners(&tables).iter().any(|address| address.port() == port)
}
