//! Starts Ollama if it is installed but not running.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};

use crate::model::{ModelError, ModelErrorKind};
use crate::server::Server;

const START_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `request`. If the server is unreachable and has the default base URL, starts Ollama and retries once.
pub async fn run_with_autostart<T, ResponseFuture>(
    server: &Server,
    request: impl Fn() -> ResponseFuture,
) -> Result<T, ModelError>
where
    ResponseFuture: Future<Output = Result<T, ModelError>>,
{
    match request().await {
        Err(error) if error.kind == ModelErrorKind::Unreachable && server.is_default() => {
            let Ok(program) = which::which_global("ollama") else { return Err(error) };
            start_server(&program, server).await?;
            request().await
        }
        result => result,
    }
}

async fn start_server(program: &Path, server: &Server) -> Result<(), ModelError> {
    let create_error = |cause: String| {
        let message = format!("could not start {server}: {cause}; run `ollama serve` to see why");
        ModelError::new(ModelErrorKind::Unreachable, message)
    };
    tracing::info!(program = %program.display(), "starting Ollama");
    let mut child = spawn_server(program).map_err(|error| create_error(error.to_string()))?;
    let listening = async {
        loop {
            // The child also exits immediately if another process has just started a server; the probe then succeeds.
            let exit_status = child.try_wait().ok().flatten();
            match (server.probe("api/version").await, exit_status) {
                (Ok(_), _) => return Ok(()),
                (Err(_), Some(status)) => return Err(create_error(format!("it ended with {status}"))),
                (Err(_), None) => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    };
    let outcome = tokio::time::timeout(START_TIMEOUT, listening).await;
    outcome.unwrap_or_else(|_| Err(create_error("timed out waiting for api/version".to_owned())))
}

/// The server is detached from Kairo and its Ctrl-C, so that the model stays loaded for the next task.
fn spawn_server(program: &Path) -> std::io::Result<Child> {
    let mut command = Command::new(program);
    command.arg("serve").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if let Some(home) = std::env::home_dir().filter(|home| home.is_dir()) {
        command.current_dir(home);
    }
    #[cfg(unix)]
    command.process_group(0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
    }
    command.spawn()
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use kairo_config::{Provider, ProviderSettings};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpSocket;

    use super::*;

    /// Returns a bound socket that refuses connections until `listen`, and a stub `ollama` program.
    fn create_stopped_server(directory: &Path, script: &str) -> (TcpSocket, Server, std::path::PathBuf) {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let base_url = Some(socket.local_addr().unwrap().to_string());
        let server = Server::new(Provider::Ollama, &ProviderSettings { base_url, ..Default::default() }).unwrap();
        let program = directory.join("ollama");
        std::fs::write(&program, format!("#!/bin/sh\ncd '{}'\n{script}\n", directory.display())).unwrap();
        std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
        (socket, server, program)
    }

    #[tokio::test]
    async fn start_waits_for_the_server_or_reports_its_exit_status() {
        let directory = tempfile::tempdir().unwrap();
        let (_socket, server, program) = create_stopped_server(directory.path(), "exit 3");
        let error = start_server(&program, &server).await.unwrap_err();
        assert!(error.message.contains("exit status: 3") && error.message.contains("ollama serve"), "{error}");

        let marker = directory.path().join("serve");
        let (socket, server, program) =
            create_stopped_server(directory.path(), "touch \"$1\"; while [ -e \"$1\" ]; do sleep 0.1; done");
        let respond_once_started = async {
            while !marker.exists() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            let (mut connection, _) = socket.listen(1).unwrap().accept().await.unwrap();
            assert!(connection.read(&mut [0; 1024]).await.unwrap() > 0);
            connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}").await.unwrap();
        };
        let (outcome, ()) = tokio::join!(start_server(&program, &server), respond_once_started);
        assert_eq!(outcome, Ok(()));
    }
}
