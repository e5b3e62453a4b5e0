//! The HTTP proxy that commands are pointed at. It goes through the user's own proxy, if they have one.

use std::io;
use std::sync::{Arc, LazyLock};

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{Destination, Gate, is_local_name, spawn_relay};

const MAX_HEAD_BYTES: usize = 64 * 1024;
const MAX_HEADERS: usize = 200;
const HOP_HEADERS: [&str; 3] = ["connection", "proxy-connection", "proxy-authorization"];

static UPSTREAM_PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

pub(in crate::sandbox) async fn serve_proxy(listener: TcpListener, gate: Arc<Gate>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let gate = gate.clone();
        tokio::spawn(async move {
            match forward_request(&mut client, &gate).await {
                Ok(server) => spawn_relay(client.into_std()?, server.into_std()?),
                Err(error) => {
                    // Clients retry a 502, but not a 403.
                    let status = if error.kind() == io::ErrorKind::PermissionDenied {
                        "403 Forbidden"
                    } else {
                        "502 Bad Gateway"
                    };
                    let body = format!("{error}\n");
                    let head =
                        format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
                    client.write_all((head + &body).as_bytes()).await
                }
            }
        });
    }
}

/// Returns the connection that the rest of the client's bytes belong to.
async fn forward_request(client: &mut TcpStream, gate: &Gate) -> io::Result<TcpStream> {
    let (head, mut headers) = (read_head(client).await?, [httparse::EMPTY_HEADER; MAX_HEADERS]);
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    let (method, uri) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
    let uri: Uri = uri.parse().map_err(io::Error::other)?;
    let host = uri.host().ok_or_else(|| io::Error::other("the request names no host"))?.trim_matches(['[', ']']);
    let port = uri.port_u16().unwrap_or(80);
    if method == "CONNECT" {
        let server = open_tunnel(gate, host, port).await?;
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
        return Ok(server);
    }
    gate.ensure_allowed(&Destination::from_host(host, port)).await?;
    let upstream = UPSTREAM_PROXIES.intercept(&uri).filter(|_| !is_local_name(host));
    let (mut server, target) = match &upstream {
        Some(proxy) => (connect_to_proxy(proxy).await?, uri.to_string()),
        None => (
            gate.connect_directly(host, port).await?,
            uri.path_and_query().map_or("/", |path| path.as_str()).to_owned(),
        ),
    };
    // The client's next request could be for another host, so each one gets a connection of its own.
    let mut forwarded =
        format!("{method} {target} HTTP/1.{}\r\nConnection: close\r\n", request.version.unwrap_or(1)).into_bytes();
    for header in
        request.headers.iter().filter(|header| !HOP_HEADERS.iter().any(|name| header.name.eq_ignore_ascii_case(name)))
    {
        forwarded.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    forwarded.extend(format_authorization(upstream.as_ref()).bytes().chain(*b"\r\n"));
    server.write_all(&forwarded).await?;
    Ok(server)
}

/// A connection to `host`, if the gate allows it.
pub(in crate::sandbox) async fn open_tunnel(gate: &Gate, host: &str, port: u16) -> io::Result<TcpStream> {
    gate.ensure_allowed(&Destination::from_host(host, port)).await?;
    let uri = format!("https://{host}:{port}").parse().ok().filter(|_| !is_local_name(host));
    let Some(proxy) = uri.and_then(|uri| UPSTREAM_PROXIES.intercept(&uri)) else {
        return gate.connect_directly(host, port).await;
    };
    let (mut server, authorization) = (connect_to_proxy(&proxy).await?, format_authorization(Some(&proxy)));
    server
        .write_all(format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{authorization}\r\n").as_bytes())
        .await?;
    let response = String::from_utf8_lossy(&read_head(&mut server).await?).into_owned();
    match response.split(' ').nth(1) {
        Some("200") => Ok(server),
        _ => Err(io::Error::other(format!("your proxy answered {}", response.lines().next().unwrap_or_default()))),
    }
}

async fn connect_to_proxy(proxy: &Intercept) -> io::Result<TcpStream> {
    let host = proxy.uri().host().filter(|_| proxy.uri().scheme_str() == Some("http"));
    let host = host.ok_or_else(|| io::Error::other("only an http:// proxy can be used from the sandbox"))?;
    TcpStream::connect((host.trim_matches(['[', ']']), proxy.uri().port_u16().unwrap_or(80))).await
}

fn format_authorization(proxy: Option<&Intercept>) -> String {
    let value = proxy.and_then(|proxy| proxy.basic_auth()?.to_str().ok());
    value.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default()
}

/// Reads through the blank line and no further, so that the relay gets the rest.
async fn read_head(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let (mut head, mut buffer) = (Vec::new(), [0; 4096]);
    while !head.ends_with(b"\r\n\r\n") {
        let (available, known) = (stream.peek(&mut buffer).await?, head.len());
        if available == 0 || known > MAX_HEAD_BYTES {
            return Err(io::Error::other("the HTTP head is incomplete or too long"));
        }
        head.extend(&buffer[..available]);
        head.truncate(head.windows(4).position(|bytes| bytes == b"\r\n\r\n").map_or(head.len(), |start| start + 4));
        stream.read_exact(&mut buffer[..head.len() - known]).await?;
    }
    Ok(head)
}
