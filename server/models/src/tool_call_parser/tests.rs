use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;
use crate::model::{Reply, StopReason};

fn build_context() -> ToolCallParserContext {
    let tool = |name: &str, properties| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: json!({"type": "object", "properties": properties}),
    };
    let tools = [tool("read_file", json!({"path": {}})), tool("write_file", json!({"path": {}, "content": {}}))];
    ToolCallParserContext { tools: tools.into(), messages: Vec::new() }
}

fn parse_chunks(chunks: impl IntoIterator<Item = Chunk>, context: ToolCallParserContext) -> Message {
    let (mut parser, mut reply) = (ToolCallParser::new(context), Reply::default());
    for chunk in chunks.into_iter().chain([Chunk::Done(StopReason::Finished)]) {
        parser.push(chunk).into_iter().for_each(|chunk| reply.push(chunk));
    }
    reply.message
}

/// Also asserts that every split of `text` into chunks gives the same result.
fn parse_with_all_splits(text: &str) -> Message {
    let whole = parse_chunks([Chunk::Text(text.into())], build_context());
    assert_eq!(
        parse_chunks(text.chars().map(|character| Chunk::Text(character.into())), build_context()),
        whole,
        "{text}"
    );
    for (offset, _) in text.char_indices() {
        let halves = [Chunk::Text(text[..offset].into()), Chunk::Text(text[offset..].into())];
        assert_eq!(parse_chunks(halves, build_context()), whole, "split at {offset}: {text}");
    }
    whole
}

fn format_calls(message: &Message) -> Vec<String> {
    message.tool_calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}

const READ: &str = r#"read_file {"path":"a.rs"}"#;
const JSON: &str = r#"{"name":"read_file","arguments":{"path":"a.rs"}}"#;

#[test]
fn every_format_parses_alone_after_a_sentence_and_repeated() {
    for sample in include_str!("shapes.txt").split("\n--\n").map(str::trim_end) {
        let alone = parse_with_all_splits(sample);
        assert_eq!((format_calls(&alone), alone.text.as_str()), (vec![READ.to_owned()], ""), "{sample}");
        for (prefix, separator) in [
            ("I'll read it.", "\n\n"),
            ("The bug looks like a typo.", " "),
            ("Reading the file you mentioned:", "\n"),
            ("例如，我先读取文件：", "\n"),
        ] {
            let prefixed = parse_with_all_splits(&format!("{prefix}{separator}{sample}\n"));
            assert_eq!((format_calls(&prefixed), prefixed.text.as_str()), (vec![READ.to_owned()], prefix), "{sample}");
        }
        let twice = parse_with_all_splits(&format!("{sample}\n{sample}"));
        assert_eq!((format_calls(&twice), twice.text.as_str()), (vec![READ.to_owned(); 2], ""), "{sample}");
    }
}

#[test]
fn argument_content_is_preserved_verbatim() {
    let content = "fn a() {\n    say(\"<think>, </parameter> `x` 😀\");\n}\n";
    let quoted = json!(content);
    for sample in [
        format!(r#"<tool_call>{{"name":"write_file","arguments":{{"path":"a","content":{quoted}}}}}</tool_call>"#),
        format!(r#"{{"name":"write_file","arguments":{{"path":"a","content":"{}"}}}}"#, content.replace('"', "\\\"")),
        format!(
            "<function=write_file>\n<parameter=path>\na\n</parameter>\n<parameter=content>\n{content}\n</parameter>\n</function>"
        ),
        format!("[write_file('a', content='''{content}''')]"),
        format!("<|tool_call>call:write_file{{path:<|\"|>a<|\"|>,content:<|\"|>{content}<|\"|>}}<tool_call|>"),
        format!("call:write_file{{path:a,content:{content}}}"),
        format!(
            "<tool_call>write_file\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n<arg_key>content</arg_key>\n<arg_value>{content}</arg_value>\n</tool_call>"
        ),
    ] {
        assert_eq!(
            format_calls(&parse_with_all_splits(&sample)),
            [format!("write_file {}", json!({"path": "a", "content": content}))],
            "{sample}"
        );
    }
}

#[test]
fn examples_and_similar_syntax_remain_text() {
    for text in [
        format!("Write `<tool_call>{JSON}</tool_call>` to read."),
        format!("The wire has <tool_call>{JSON}</tool_call> and the server parses it."),
        format!("Zum Beispiel:\n\n<tool_call>{JSON}</tool_call>\n\nDer Server liest das."),
        format!("A call looks like this:\n```xml\n<tool_call>{JSON}</tool_call>\n```"),
        format!("The model sends {JSON}"),
        "It returns a Vec<ToolCall>".to_owned(),
        "Wrap it in <tool_call> and </tool_call> tags.".to_owned(),
        "To see it, call read_file(path='a.rs')".to_owned(),
        "```python\nread_file(path=name)\n```".to_owned(),
        format!("Tool calls are JSON:\n```json\n{JSON}\n```\nThe name picks the tool."),
        format!("Hermes format\n```\n<tool_call>{JSON}</tool_call>\n```"),
        format!("> {JSON}"),
        format!("```js\nconst call = {JSON};\n```"),
        format!("```\nsend({JSON})\n```"),
        r#"{"name":"my-app"}"#.to_owned(),
        r#"{"name":"my-app","arguments":{}}"#.to_owned(),
        r#"{"name":"read_file","parameters":{"type":"object","properties":{}}}"#.to_owned(),
        "Use the <tool_call> tag, [see](x), a[0], {braces}, call: me, x < y and the </think> tag.\n".to_owned(),
        "It ends with [".to_owned(),
        "It ends with {\"a".to_owned(),
    ] {
        let message = parse_with_all_splits(&text);
        assert_eq!((format_calls(&message), &message.text), (Vec::new(), &text));
    }
}

#[test]
fn xml_in_an_element_is_content_if_it_is_balanced() {
    let content = "<function name=\"f\">\n<parameter name=\"x\">1</parameter>\n<path>b</path>\n</function>\n<param>";
    for sample in [
        format!(
            "<function=write_file><parameter=path>a</parameter><parameter=content>{content}</parameter></function>"
        ),
        format!(
            r#"<invoke name="write_file"><parameter name="path">a</parameter><parameter name="content">{content}</parameter></invoke>"#
        ),
    ] {
        let expected = format!("write_file {}", json!({"path": "a", "content": content}));
        assert_eq!(format_calls(&parse_with_all_splits(&sample)), [expected]);
    }
}

#[test]
fn calls_between_sentences_run_if_one_ends_the_reply() {
    let text = format!("First:\n<tool_call>{JSON}</tool_call>\nThen:\n<tool_call>{JSON}</tool_call>");
    assert_eq!(format_calls(&parse_with_all_splits(&text)), [READ; 2]);
    let text = format!("I will read it.\n<tool_call>{JSON}</tool_call>\nThen I will fix it.");
    assert_eq!(format_calls(&parse_with_all_splits(&text)), [READ]);
}

#[test]
fn prose_is_emitted_before_the_reply_ends() {
    let text = "One, two: see (a) and \"b\" in 文件。";
    assert_eq!(ToolCallParser::new(build_context()).push(Chunk::Text(text.into())), [Chunk::Text(text.into())]);
}

#[test]
fn a_call_copied_from_a_tool_result_is_not_extracted() {
    let text = format!("<tool_call>{JSON}</tool_call>");
    let result = Arc::new(Message::tool_result(&ToolCall::default(), format!("1 {text}\n"), false));
    let message =
        parse_chunks([Chunk::Text(text.clone())], ToolCallParserContext { messages: vec![result], ..build_context() });
    assert_eq!((format_calls(&message), message.text), (Vec::new(), text));
}

#[test]
fn a_malformed_call_is_reported_and_never_repaired() {
    for text in [
        "<function=write_file><parameter=path> a.rs <parameter=content> fn",
        "<function=write_file><parameter=path>a</parameter><parameter=content>fn</parameter>",
        r#"<tool_call>{"name":"write_file","arguments":{"path":"a","content":"fn ma"#,
        r#"{"name":"write_file","arguments":{"path":"a","content":"fn main() {}""#,
        r#"<tool_call>{"name":"write_file","arguments":{"path":"a","content":"say("x")"}}</tool_call>"#,
        "[write_file(path='a', content=open('b').read())]",
        "call:write_file{path:a,content:} else {x}}",
    ] {
        let message = parse_with_all_splits(text);
        let [call] = &message.tool_calls[..] else { panic!("{text}: {message:?}") };
        assert_eq!((call.name.as_str(), message.text.as_str()), ("write_file", ""), "{text}");
        assert_eq!(parse_lenient_json(&call.arguments), None, "{text}");
    }
}

#[test]
fn a_call_sent_natively_and_as_text_is_deduplicated() {
    let native =
        ToolCall { id: "1".into(), name: "read_file".into(), arguments: r#"{"path": "a.rs"}"#.into(), opaque: None };
    let message = parse_chunks([Chunk::Text(JSON.into()), Chunk::ToolCall(native.clone())], build_context());
    assert_eq!(message.tool_calls, [native]);
}

#[test]
fn thinking_is_separated_and_calls_inside_it_do_not_run() {
    let reasoning = format!("try <tool_call>{JSON}</tool_call>");
    for (text, thinking, answer) in [
        ("<think>hm</think>Done", "hm", "Done"),
        ("hm</think>\n\nDone", "hm", "Done"),
        ("<seed:think>hm</seed:think>Done", "hm", "Done"),
        ("hm</mm:think>Done", "hm", "Done"),
        ("<think:opensource>hm</think:opensource>Done", "hm", "Done"),
        ("<ifm|think>hm</ifm|think>Done", "hm", "Done"),
        ("[THINK]hm[/THINK]Done", "hm", "Done"),
        ("◁think▷hm◁/think▷Done", "hm", "Done"),
        ("<|channel>thoughthm<channel|>Done", "hm", "Done"),
        ("<|inner_prefix|>hm<|inner_suffix|>Done", "hm", "Done"),
        ("<|START_THINKING|>hm<|END_THINKING|><|START_TEXT|>Done<|END_TEXT|>", "hm", "Done"),
        ("hm<|close|>think<|sep|><|open|>response<|sep|>Done<|close|>response<|sep|>", "hm", "Done"),
        ("<|content_thinking|>hm<|end_message|><|message_model|><|content_text|>Done<|end_message|>", "hm", "Done"),
        (" to=self<|message|>hm<|eom|><|start|>assistant to=user<|message|>Done<|eot|>", "hm", "Done"),
        (
            "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Done<|return|>",
            "hm",
            "Done",
        ),
        ("```\n<think>a</think>\n```", "", "```\n<think>a</think>\n```"),
        (&format!("<think>{reasoning}"), &reasoning, ""),
        (&format!("{reasoning}</think>No."), &reasoning, "No."),
    ] {
        let message = parse_with_all_splits(text);
        assert_eq!((message.thinking.as_str(), message.text.as_str()), (thinking, answer), "{text}");
        assert!(message.tool_calls.is_empty(), "{text}");
    }
}

#[test]
fn no_mutation_of_one_tag_or_bracket_writes_markup_or_becomes_an_answer() {
    let mut failures = Vec::new();
    for mutant in scripted_model::generate_call_mutants(include_str!("shapes.txt")) {
        for prefix in ["", "Writing both files:\n"] {
            let message = parse_chunks([Chunk::Text(format!("{prefix}{mutant}"))], build_context());
            let arguments = message.tool_calls.iter().filter_map(|call| parse_lenient_json(&call.arguments));
            let mut writes = arguments
                .filter_map(|call| Some((call["path"].as_str()?.to_owned(), call["content"].as_str()?.to_owned())));
            let is_expected =
                |(path, content): (String, String)| scripted_model::MUTANT_FILES.contains(&(&path, &content));
            if message.tool_calls.is_empty() || !writes.all(is_expected) {
                failures.push(format!("{prefix:?} {mutant:?} => {:?}", format_calls(&message)));
            }
        }
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

fn generate_json_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        "[\"'\\\\\n\u{1}a]*".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((".{0,4}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn lenient_json_agrees_with_strict_json_and_completes_nothing(value in generate_json_value(), truncation_index in any::<prop::sample::Index>()) {
        let value = json!({"a": value});
        let text = value.to_string();
        prop_assert_eq!(parse_lenient_json(&text), Some(value));
        prop_assert_eq!(parse_lenient_json(&text[..text.floor_char_boundary(truncation_index.index(text.len()))]), None);
    }

    #[test]
    fn parsing_any_markup_is_independent_of_chunk_boundaries(
        pieces in prop::collection::vec(prop::sample::select(vec![
            JSON, "<tool_call>", "</tool_call>", "<function=read_file>", "</function>", "<parameter=path>", "</parameter>",
            "```", "json", "`", "\n", " ", "é", "I'll go.", "<think>", "</think>", "[", "]", "{", "}", "\"", "read_file", "(", ")",
            "call:", "path:",
            "<|channel|>", "<|message|>", "to=", "<arg_key>", "[ARGS]", "\"name\":", ">>>", ":", "<|end|>", ",",
        ]), 0..10)
    ) {
        parse_with_all_splits(&pieces.concat());
    }
}
