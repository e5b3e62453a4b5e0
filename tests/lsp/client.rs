//! A mock editor that applies edits, saves and reports changes like real editors, including their bugs.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use kairo_protocol::sidecar::*;
use kairo_protocol::{Event, EventKind, Op, Outcome, Prompt, Question};
use url::Url;

use super::connection::Connection;
use crate::support::*;

pub struct Editor<'a> {
    project: &'a Project,
    pub connection: Connection,
    pub capabilities: Value,
    encoding: String,
    /// Text and version, by URI.
    buffers: HashMap<String, (String, i64)>,
    /// Every request and notification from the server, in order.
    pub received: Vec<Value>,
    responses: HashMap<i64, Value>,
    last_id: i64,
    /// Text inserted at the start of the buffer just before the next `workspace/applyEdit` is handled.
    pub concurrent_input: Option<&'static str>,
    /// The `applied` value returned for a skipped edit. Neovim returns true.
    pub reports_skipped_edit_as: bool,
    pub ignores_edits: bool,
    /// The title of the action selected in response to `window/showMessageRequest`.
    pub dialog_choice: Option<&'static str>,
}

impl<'a> Editor<'a> {
    pub fn without_plugin(project: &'a Project) -> Self {
        Self::start(project, json!({}))
    }

    pub fn with_plugin(project: &'a Project) -> Self {
        Self::start(project, json!({"initializationOptions": {"plugin": true}}))
    }

    /// `params` overrides the minimal `initialize` parameters.
    pub fn start(project: &'a Project, params: Value) -> Self {
        let mut editor = Self {
            project,
            connection: Connection::start(project),
            capabilities: Value::Null,
            encoding: String::new(),
            buffers: HashMap::new(),
            received: Vec::new(),
            responses: HashMap::new(),
            last_id: 0,
            concurrent_input: None,
            reports_skipped_edit_as: false,
            ignores_edits: false,
            dialog_choice: None,
        };
        let capabilities = json!({"workspace": {"workspaceEdit": {"documentChanges": true}}});
        let mut initialize_params = json!({"capabilities": capabilities, "rootUri": editor.resolve_uri("")});
        initialize_params.as_object_mut().unwrap().extend(params.as_object().unwrap().clone());
        editor.capabilities = editor.call("initialize", initialize_params).unwrap()["capabilities"].take();
        editor.encoding = editor.capabilities["positionEncoding"].as_str().unwrap().to_owned();
        editor.notify("initialized", json!({}));
        editor
    }

    /// `name` is a project-relative path or a URI.
    pub fn resolve_uri(&self, name: &str) -> String {
        if name.starts_with("file:") || name.starts_with("untitled:") {
            return name.to_owned();
        }
        Url::from_file_path(self.project.resolve_path(name)).unwrap().into()
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.connection.send(json!({"method": method, "params": params}));
    }

    pub fn send_request(&mut self, method: &str, params: Value) -> i64 {
        self.last_id += 1;
        self.connection.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    #[track_caller]
    pub fn wait_for_response(&mut self, id: i64) -> Result<Value, Value> {
        let mut response = self.wait_for("a response", |editor| editor.responses.get(&id).cloned());
        response.get("error").cloned().map_or_else(|| Ok(response["result"].take()), Err)
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.send_request(method, params);
        self.wait_for_response(id)
    }

    /// Returns the error's `message` on failure.
    #[track_caller]
    pub fn request<M: Method>(&mut self, params: M::Params) -> Result<M::Response, String> {
        match self.call(M::NAME, json!(params)) {
            Ok(result) => Ok(serde_json::from_value(result).unwrap()),
            Err(error) => Err(error["message"].as_str().unwrap().to_owned()),
        }
    }

    #[track_caller]
    pub fn execute_command(&mut self, command: &str, arguments: Value) {
        self.call("workspace/executeCommand", json!({"command": command, "arguments": arguments})).unwrap();
    }

    /// Blocks until the server has read all previously sent messages.
    pub fn sync(&mut self) {
        self.call("kairo/nothing", json!({})).unwrap_err();
    }

    /// Handles server messages until `probe` returns `Some`.
    #[track_caller]
    pub fn wait_for<T>(&mut self, description: &str, probe: impl Fn(&Self) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(value) = probe(self) {
                return value;
            }
            assert!(
                start.elapsed() < WAIT_TIMEOUT,
                "timed out waiting for {description}\n{:#?}\n{}",
                self.buffers,
                json!(self.received)
            );
            match self.connection.receive(Duration::from_millis(20)) {
                Some(message) if message.get("method").is_some() => self.handle_message(message),
                Some(response) => drop(self.responses.insert(response["id"].as_i64().unwrap_or(-1), response)),
                None => {}
            }
        }
    }

    #[track_caller]
    pub fn wait_for_text(&mut self, name: &str, text: &str) {
        self.wait_for(text, |editor| (editor.get_text(name) == text).then_some(()));
    }

    /// Removes the matching message from `received`, so that a second call waits for a new one.
    #[track_caller]
    pub fn wait_for_message(&mut self, expected: &str) -> String {
        let is_match = |message: &Value| {
            message["method"] == "window/showMessage"
                && message["params"]["message"].as_str().unwrap().contains(expected)
        };
        let index = self.wait_for(expected, |editor| editor.received.iter().position(is_match));
        self.received.remove(index)["params"]["message"].as_str().unwrap().to_owned()
    }

    pub fn get_received_params(&self, method: &str) -> Vec<Value> {
        let messages = self.received.iter().filter(|message| message["method"] == method);
        messages.map(|message| message["params"].clone()).collect()
    }

    fn handle_message(&mut self, message: Value) {
        let params = &message["params"];
        let result = match message["method"].as_str().unwrap() {
            "workspace/applyEdit" => {
                // An edit without a version applies to the current text.
                let unversioned = params["edit"]["changes"].as_object().and_then(|changes| changes.iter().next());
                let change = match unversioned {
                    Some((uri, edits)) => {
                        json!({"textDocument": {"uri": uri, "version": self.buffers[uri].1}, "edits": edits})
                    }
                    None => params["edit"]["documentChanges"][0].clone(),
                };
                json!({"applied": self.apply_edit(&change)})
            }
            "kairo/saveBuffers" => {
                params["uris"].as_array().unwrap().iter().for_each(|uri| self.save(uri.as_str().unwrap()));
                Value::Null
            }
            "window/showDocument" => {
                self.open(params["uri"].as_str().unwrap());
                json!({"success": true})
            }
            "window/showMessageRequest" => json!(self.dialog_choice.map(|title| json!({"title": title}))),
            _ => Value::Null,
        };
        if let Some(id) = message.get("id") {
            self.connection.send(json!({"id": id, "result": result}));
        }
        self.received.push(message);
    }

    fn apply_edit(&mut self, change: &Value) -> bool {
        let uri = change["textDocument"]["uri"].as_str().unwrap();
        if let Some(typed) = self.concurrent_input.take() {
            self.replace_text(uri, 0..0, typed);
        }
        if self.ignores_edits || change["textDocument"]["version"] != self.buffers[uri].1 {
            return self.reports_skipped_edit_as;
        }
        for edit in change["edits"].as_array().unwrap().iter().rev() {
            let text = self.get_text(uri);
            let offset = |endpoint: &str| {
                let mut offsets = (0..=text.len()).filter(|byte_offset| text.is_char_boundary(*byte_offset));
                offsets
                    .find(|byte_offset| self.offset_to_position(&text, *byte_offset) == edit["range"][endpoint])
                    .expect("a valid position")
            };
            self.replace_text(uri, offset("start")..offset("end"), edit["newText"].as_str().unwrap());
        }
        true
    }

    pub fn open(&mut self, name: &str) {
        let text = self.project.read(Url::parse(&self.resolve_uri(name)).unwrap().to_file_path().unwrap());
        self.open_with(name, &text);
    }

    pub fn open_with(&mut self, name: &str, text: &str) {
        let uri = self.resolve_uri(name);
        if !self.buffers.contains_key(&uri) {
            self.buffers.insert(uri.clone(), (text.to_owned(), 1));
            let document = json!({"uri": uri, "languageId": "python", "version": 1, "text": text});
            self.notify("textDocument/didOpen", json!({"textDocument": document}));
        }
    }

    pub fn get_text(&self, name: &str) -> String {
        self.buffers[&self.resolve_uri(name)].0.clone()
    }

    pub fn replace_text(&mut self, name: &str, bytes: Range<usize>, text: &str) {
        let (uri, range) = (self.resolve_uri(name), self.bytes_to_range(name, bytes.clone()));
        let (buffer, version) = self.buffers.get_mut(&uri).unwrap();
        buffer.replace_range(bytes, text);
        *version += 1;
        let document = json!({"uri": uri, "version": version});
        let changes = json!([{"range": range, "text": text}]);
        self.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": changes}));
    }

    pub fn type_after(&mut self, name: &str, anchor: &str, text: &str) {
        let byte_offset = self.get_text(name).rfind(anchor).unwrap() + anchor.len();
        self.replace_text(name, byte_offset..byte_offset, text);
    }

    pub fn save(&mut self, name: &str) {
        let uri = self.resolve_uri(name);
        self.project.write(Url::parse(&uri).unwrap().to_file_path().unwrap(), self.get_text(name));
        self.notify("textDocument/didSave", json!({"textDocument": {"uri": uri}}));
    }

    pub fn offset_to_position(&self, text: &str, offset: usize) -> Value {
        let line = text[..offset].rsplit('\n').next().unwrap();
        let character = match self.encoding.as_str() {
            "utf-8" => line.len(),
            "utf-16" => line.encode_utf16().count(),
            _ => line.chars().count(),
        };
        json!({"line": text[..offset].matches('\n').count(), "character": character})
    }

    fn bytes_to_range(&self, name: &str, bytes: Range<usize>) -> Value {
        let text = self.get_text(name);
        json!({"start": self.offset_to_position(&text, bytes.start), "end": self.offset_to_position(&text, bytes.end)})
    }

    /// Returns `{uri, range}` of the last occurrence of `text`.
    pub fn select_text(&self, name: &str, text: &str) -> Value {
        let start = self.get_text(name).rfind(text).unwrap();
        json!({"uri": self.resolve_uri(name), "range": self.bytes_to_range(name, start..start + text.len())})
    }

    pub fn request_code_actions(&mut self, name: &str, selected: &str, context: Value) -> Vec<Value> {
        let range = self.select_text(name, selected)["range"].take();
        let params = json!({"textDocument": {"uri": self.resolve_uri(name)}, "range": range, "context": context});
        serde_json::from_value(self.call("textDocument/codeAction", params).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn run_action(&mut self, name: &str, selected: &str, title: &str) {
        let actions = self.request_code_actions(name, selected, json!({"diagnostics": []}));
        let action = actions.iter().find(|action| action["title"].as_str().unwrap().starts_with(title));
        let command = &action.unwrap_or_else(|| panic!("no {title} in {actions:#?}"))["command"];
        self.execute_command(command["command"].as_str().unwrap(), command["arguments"].clone());
    }
}

/// Plugin operations (`kairo/*` methods).
impl Editor<'_> {
    pub fn open_thread(&mut self, thread: Option<&str>) -> String {
        let params = OpenThreadParams { thread: thread.map(str::to_owned), ..Default::default() };
        self.request::<method::OpenThread>(params).unwrap().thread
    }

    pub fn submit(&mut self, thread: &str, op: Op) -> Result<(), String> {
        self.request::<method::Submit>(SubmitParams { folder: None, thread: thread.to_owned(), op })
    }

    /// Starts a task in a new thread.
    pub fn start_task(&mut self, text: &str) -> String {
        let thread = self.open_thread(None);
        self.submit(&thread, Op::Prompt(Prompt::new(text))).unwrap();
        thread
    }

    /// Returns the events of `thread`. A `history` notification replaces all earlier events.
    pub fn collect_events(&self, thread: &str) -> Vec<Event> {
        let mut events = Vec::new();
        for params in self.get_received_params("kairo/event").into_iter().filter(|params| params["thread"] == thread) {
            let params: EventParams = serde_json::from_value(params).unwrap();
            if params.history {
                events.clear();
            }
            events.extend(params.events);
        }
        events
    }

    #[cfg(unix)]
    #[track_caller]
    pub fn wait_for_question(&mut self, thread: &str) -> (String, Question) {
        self.wait_for("a question", |editor| match editor.collect_events(thread).pop()?.kind {
            EventKind::Asked { id, question } => Some((id, question)),
            _ => None,
        })
    }

    /// Waits for the outcome of turn number `turn` (1-based) of `thread`.
    #[track_caller]
    pub fn wait_for_outcome(&mut self, thread: &str, turn: usize) -> Outcome {
        let outcome = |event: Event| {
            if let EventKind::Finished { outcome } = event.kind { Some(outcome) } else { None }
        };
        self.wait_for("the end of the turn", |editor| {
            editor.collect_events(thread).into_iter().filter_map(outcome).nth(turn - 1)
        })
    }
}
