//! An HTTP server on loopback that runs as a child process until it is dropped.

use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::shell::interrupt;

const START_TIMEOUT: Duration = Duration::from_secs(300);

pub struct ServerProcess {
    /// Such as `http://127.0.0.1:4321`.
    pub url: String,
    child: Child,
}

impl ServerProcess {
    /// Returns once a request for `health_path` succeeds.
    pub fn start(command: &mut Command, address: SocketAddr, health_path: &str) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let child = child.with_context(|| format!("cannot run {program}"))?;
        let (mut server, start) = (Self { url: format!("http://{address}"), child }, Instant::now());
        while create_loopback_client().get(format!("{}{health_path}", server.url)).call().is_err() {
            ensure!(server.child.try_wait()?.is_none(), "{program} exited before it listened on {address}");
            ensure!(start.elapsed() < START_TIMEOUT, "{program} did not start within {START_TIMEOUT:?}");
            thread::sleep(Duration::from_millis(100));
        }
        Ok(server)
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        // An interrupt lets Ollama stop its model runners.
        let _ = interrupt(&mut self.child);
        let _ = self.child.wait();
    }
}

pub fn find_free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// A client that ignores the proxy variables.
pub fn create_loopback_client() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().new_agent()
}
