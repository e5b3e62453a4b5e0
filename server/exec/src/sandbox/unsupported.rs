//! A system on which Kairo has no sandbox, such as Windows.

use std::io;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use super::{Cache, Enforcement, Gate, Supervision};

pub(super) enum Confinement {}

impl Confinement {
    pub(super) fn new() -> io::Result<Self> {
        Err(io::Error::other("Kairo has no sandbox on this system; on Windows, run it in WSL 2 to get one"))
    }

    pub(super) fn start(&mut self, _directory: &Path, _caches: &[Cache], _gate: Arc<Gate>) -> io::Result<TcpListener> {
        match *self {}
    }

    pub(super) fn enforcement(&self) -> Enforcement {
        match *self {}
    }

    pub(super) fn is_supervised(&self) -> bool {
        match *self {}
    }

    pub(super) fn publish_ports(&self, _proxy_port: u16) {}

    pub(super) fn take_new_ports(&self) -> Vec<(u16, u16)> {
        match *self {}
    }

    pub(super) fn build_command(&self, _: &Path, _: Supervision, _: &Path, _: &[Cache]) -> io::Result<Command> {
        match *self {}
    }
}
