//! Property tests of framing and tool call assembly, and encoding tests for requests that no task produces.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use kairo_protocol::message::{Image, Message, ToolCall};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio_util::bytes::Bytes;

use super::*;
use crate::model::{Chunk, Reply};
use crate::model_info::{ASSUMED_CAPABILITIES, ServerKind};

fn split_into_frames(bytes: &[u8], chunk_size: usize, framing: Framing) -> Vec<Result<Frame, String>> {
    let chunks: Vec<_> = bytes.chunks(chunk_size).map(|chunk| Ok(Bytes::copy_from_slice(chunk))).collect();
    framing::split_frames(stream::iter(chunks), framing).collect().now_or_never().unwrap()
}

/// How a server identifies the deltas of its tool calls.
#[derive(Clone, Copy, Debug)]
struct DeltaStyle {
    index: Option<bool>,
    has_ids: bool,
    repeats: bool,
}

fn assemble_streamed_calls(contents: &[String], chunk_size: usize, style: DeltaStyle) -> Vec<ToolCall> {
    let mut accumulator = ReplyAccumulator::default();
    for (number, content) in contents.iter().enumerate() {
        let arguments: Vec<char> = json!({"content": content}).to_string().chars().collect();
        for (position, part) in arguments.chunks(chunk_size).enumerate() {
            let is_labelled = position == 0 || style.repeats;
            let call = json!({
                "index": style.index.map(|counts| if counts { number } else { 0 }),
                "id": if is_labelled && style.has_ids { format!("id{number}") } else { String::new() },
                "function": {"name": is_labelled.then_some("write_file"), "arguments": String::from_iter(part)},
            });
            chat_reply::decode_frame(&json!({"choices": [{"delta": {"tool_calls": [call]}}]}), &mut accumulator)
                .unwrap();
        }
    }
    accumulator.close();
    let mut reply = Reply::default();
    accumulator.finish("", None).unwrap().into_iter().for_each(|chunk| reply.push(chunk));
    reply.message.tool_calls
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn frames_are_independent_of_chunk_boundaries(
        texts in prop::collection::vec(".{0,12}", 0..5),
        chunk_size in 1..9_usize,
        line_ending in "\r?\n",
    ) {
        let expected: Vec<_> = texts.iter().map(|text| Ok(Frame::Data(json!(text)))).collect();
        let lines: Vec<_> = texts.iter().map(|text| json!(text).to_string()).collect();
        prop_assert_eq!(&split_into_frames(lines.join(&line_ending).as_bytes(), chunk_size, Framing::Lines), &expected);
        let events: Vec<_> = lines.iter().map(|line| format!(": ping{line_ending}data: {line}")).collect();
        prop_assert_eq!(&split_into_frames(events.join(&line_ending.repeat(2)).as_bytes(), chunk_size, Framing::Events), &expected);
    }

    #[test]
    fn calls_are_assembled_in_any_delta_style(
        contents in prop::collection::vec(r#"[a{}"\\é]{0,8}"#, 1..4),
        chunk_size in 1..30_usize,
        (index, has_ids, repeats) in any::<(Option<bool>, bool, bool)>(),
    ) {
        let calls = assemble_streamed_calls(&contents, chunk_size, DeltaStyle { index, has_ids, repeats });
        let arguments: Vec<_> = calls.iter().map(|call| call.arguments.clone()).collect();
        let expected: Vec<_> = contents.iter().map(|content| json!({"content": content}).to_string()).collect();
        prop_assert_eq!(arguments, expected);
        prop_assert!(calls.iter().all(|call| call.name == "write_file" && !call.id.is_empty()));
    }
}

#[test]
fn a_call_truncated_before_its_arguments_has_empty_arguments() {
    let mut accumulator = ReplyAccumulator::default();
    let call = json!({"index": 0, "id": "a", "function": {"name": "list_directory", "arguments": ""}});
    let frame = json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "length"}]});
    chat_reply::decode_frame(&frame, &mut accumulator).unwrap();
    assert!(matches!(&accumulator.finish("", None).unwrap()[0], Chunk::ToolCall(call) if call.arguments.is_empty()));
}

fn encode_body(dialect: Dialect, messages: &[Message]) -> Value {
    let info = ModelInfo::new("m", dialect, ASSUMED_CAPABILITIES);
    let messages = messages.iter().cloned().map(Arc::new).collect();
    encode_request(&info, &Request { messages, ..Request::default() }, &SimplifiedContent::default()).unwrap().body
}

const OLLAMA: Dialect = Dialect::Ollama { num_ctx: 8192 };
const CHAT: Dialect = Dialect::Chat(ServerKind::Unknown);
const ANTHROPIC: Dialect = Dialect::Anthropic { max_tokens: 100, thinks_adaptively: true, no_thinking_type: None };

#[test]
fn images_are_encoded_for_each_dialect() {
    let images = vec![Image { media_type: "image/png".into(), base64: "AAAA".into() }];
    let messages = [Message { images, ..Message::user("What is this?") }];
    for (dialect, pointer, expected) in [
        (OLLAMA, "/messages/0/images/0", "AAAA"),
        (CHAT, "/messages/0/content/1/image_url/url", "data:image/png;base64,AAAA"),
        (Dialect::Responses, "/input/0/content/1/image_url", "data:image/png;base64,AAAA"),
        (ANTHROPIC, "/messages/0/content/0/source/data", "AAAA"),
    ] {
        assert_eq!(encode_body(dialect, &messages).pointer(pointer), Some(&json!(expected)), "{dialect:?}");
    }
}

#[test]
fn malformed_arguments_in_the_history_are_encoded_as_an_empty_object() {
    let call = ToolCall { id: "a.0".into(), name: "f".into(), arguments: "{\"path\": \"a".into(), opaque: None };
    let messages = [Message::user("Go."), Message { tool_calls: vec![call], ..Message::assistant("") }];
    for (dialect, pointer, expected) in [
        (OLLAMA, "/messages/1/tool_calls/0/function/arguments", json!({})),
        (CHAT, "/messages/1/tool_calls/0/function/arguments", json!("{}")),
        (Dialect::Responses, "/input/1/arguments", json!("{}")),
        (ANTHROPIC, "/messages/1/content/0", json!({"type": "tool_use", "id": "a_0", "name": "f", "input": {}})),
    ] {
        assert_eq!(encode_body(dialect, &messages).pointer(pointer), Some(&expected), "{dialect:?}");
    }
}

#[test]
fn one_providers_opaque_fields_are_never_sent_to_another() {
    let opaque = Some(json!({"compatible": {"reasoning_content": "private"}}));
    let messages = [Message { opaque, ..Message::assistant("Hello.") }];
    assert!(encode_body(CHAT, &messages).to_string().contains("private"));
    for dialect in [OLLAMA, Dialect::Chat(ServerKind::Groq), Dialect::Responses, ANTHROPIC] {
        assert!(!encode_body(dialect, &messages).to_string().contains("private"), "{dialect:?}");
    }
}
