//! Tests of the scripted model: failure on a missing step, holds, and detection of client disconnects.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

fn send_post(model: &ScriptedModel, path: &str, body: Value) -> TcpStream {
    let mut stream = TcpStream::connect(model.get_url().trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let body = body.to_string();
    write!(stream, "POST {path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream
}

fn send_chat_request(model: &ScriptedModel) -> TcpStream {
    send_post(model, "/api/chat", json!({"model": "scripted", "messages": [{"role": "user", "content": "hi"}]}))
}

/// Reads the raw response, including the chunk size lines.
fn read_response(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"\r\n0\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        bytes.extend(byte);
    }
    String::from_utf8(bytes).unwrap()
}

#[test]
#[should_panic(expected = "no step for request 2, which ends: hi")]
fn a_request_with_no_step_fails_the_test() {
    let model = ScriptedModel::start([say("One.")]);
    read_response(send_chat_request(&model));
    read_response(send_chat_request(&model));
}

#[test]
#[should_panic(expected = "a computed step panicked")]
fn an_assertion_in_a_computed_step_fails_the_test() {
    let model = ScriptedModel::start([computed(|request| say(request.get_tool_names()[0]))]);
    read_response(send_chat_request(&model));
}

#[test]
fn a_hold_ends_on_disconnect_or_release() {
    let model = ScriptedModel::start([hold(), say("Half ").hold().say("more")]);
    let abandoned = send_chat_request(&model);
    model.wait_for_hold();
    drop(abandoned);
    model.wait_for_disconnect();

    let held = send_chat_request(&model);
    model.wait_for_hold();
    model.release_hold();
    assert!(read_response(held).contains("more"));
    assert_eq!(model.get_requests().iter().map(|request| request.hung_up).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_script_loaded_as_json_can_be_sent_byte_by_byte() {
    let model = ScriptedModel::start([]);
    let script = json!({"facts": {"byteByByte": true}, "steps": [[{"status": 503}, {"raw": "ab"}]]});
    read_response(send_post(&model, "/control/script", script));
    let text = read_response(send_chat_request(&model));
    assert!(text.starts_with("HTTP/1.1 503") && text.ends_with("1\r\na\r\n1\r\nb\r\n0\r\n\r\n"), "{text}");
}
