//! The server, and the handle through which a test controls it.

use std::ffi::OsString;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use std::{env, io};

use crate::http::Connection;
use crate::play::send_step;
use crate::state::{SharedState, State};
use crate::{Facts, Request, Script, Step, control, http_error};

/// The timeout of every wait in a test. It is long because it only detects hangs.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// The environment variables that programs need in order to start.
const INHERITED_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "USERPROFILE",
    "SYSTEMROOT",
    "COMSPEC",
    "PATHEXT",
    "TEMP",
    "TMP",
];

/// Removes every inherited variable except those that programs need in order to start.
pub fn clear_user_variables(command: &mut Command) {
    let is_set = |name: &OsString| command.get_envs().any(|(set, _)| set == name);
    let is_needed = |name: &OsString| INHERITED_VARIABLES.iter().any(|needed| name.eq_ignore_ascii_case(needed));
    let removed: Vec<_> =
        env::vars_os().map(|(name, _)| name).filter(|name| !is_set(name) && !is_needed(name)).collect();
    for name in removed {
        command.env_remove(name);
    }
}

/// The API through which Kairo is told to reach the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelApi {
    Ollama,
    OpenAi,
}

impl ModelApi {
    pub const BOTH: [Self; 2] = [Self::Ollama, Self::OpenAi];
}

/// Dropping it stops the server, and panics if a request came for which the script had no step.
pub struct ScriptedModel {
    address: SocketAddr,
    shared: Arc<SharedState>,
}

impl ScriptedModel {
    /// Listens on a free loopback port.
    pub fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let model = Self { address: listener.local_addr().expect("a bound address"), shared: Arc::default() };
        model.append_steps(steps);
        let shared = model.shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.lock().stopped) {
                let shared = shared.clone();
                thread::spawn(move || serve_connection(stream, &shared));
            }
        });
        model
    }

    /// Such as `http://127.0.0.1:4321`. OpenAI's routes are under `/v1`.
    pub fn get_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The variables that point Kairo at this server. Both base URLs are set, so that no default is ever used.
    pub fn get_env_variables(&self, api: ModelApi) -> Vec<(&'static str, String)> {
        let provider = match api {
            ModelApi::Ollama => "ollama",
            ModelApi::OpenAi => "openai",
        };
        let mut env = vec![
            ("LLM_PROVIDER", provider.to_owned()),
            ("OLLAMA_BASE_URL", self.get_url()),
            ("OPENAI_BASE_URL", format!("{}/v1", self.get_url())),
        ];
        if let Some(model) = self.shared.lock().facts.models.first() {
            env.extend([("OLLAMA_MODEL", model.clone()), ("OPENAI_MODEL", model.clone())]);
        }
        env
    }

    /// Points `command` at this server and `kairo_home`, and removes the user's settings and keys from its environment.
    pub fn isolate_command(&self, command: &mut Command, api: ModelApi, kairo_home: &Path) {
        clear_user_variables(command);
        command.env("KAIRO_HOME", kairo_home).envs(self.get_env_variables(api));
    }

    /// Adds steps to the end of the script.
    pub fn append_steps(&self, steps: impl IntoIterator<Item = Step>) {
        self.shared.update(|state| state.steps.extend(steps));
    }

    /// Answers every request after the last step.
    pub fn set_default_step(&self, step: Step) {
        self.shared.update(|state| state.otherwise = Some(step));
    }

    /// Replaces the script and the facts, and clears the recorded requests.
    pub fn load_script(&self, script: Script) {
        self.shared.update(|state| state.load_script(script));
    }

    /// Responds to every request for `path` with `step`. Takes precedence over the script and the facts.
    pub fn set_route(&self, path: &str, step: Step) {
        self.shared.update(|state| state.routes.insert(path.to_owned(), step));
    }

    pub fn update_facts(&self, change: impl FnOnce(&mut Facts)) {
        self.shared.update(|state| change(&mut state.facts));
    }

    /// Releases the current hold, or the next one.
    pub fn release_hold(&self) {
        self.shared.update(|state| state.pending_releases += 1);
    }

    /// The generation requests, oldest first.
    pub fn get_requests(&self) -> Vec<Request> {
        self.shared.lock().iter_generation_requests().cloned().collect()
    }

    /// Every request, including metadata requests.
    pub fn get_all_requests(&self) -> Vec<Request> {
        self.shared.lock().requests.clone()
    }

    pub fn count_remaining_steps(&self) -> usize {
        self.shared.lock().steps.len()
    }

    /// Waits for at least `count` generation requests.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) -> Vec<Request> {
        self.wait_for(&format!("{count} requests"), |state| state.iter_generation_requests().count() >= count);
        self.get_requests()
    }

    #[track_caller]
    pub fn wait_for_hold(&self) {
        self.wait_for("a reply to reach its hold", |state| state.hold_count > state.pending_releases);
    }

    #[track_caller]
    pub fn wait_for_disconnect(&self) {
        self.wait_for("the client to hang up", |state| state.iter_generation_requests().any(|request| request.hung_up));
    }

    #[track_caller]
    fn wait_for(&self, description: &str, ready: impl Fn(&State) -> bool) {
        let state = self.shared.wait_until(WAIT_TIMEOUT, |state| ready(state) || !state.errors.is_empty());
        let faults = state.unwrap_or_else(|| panic!("timed out waiting for {description}")).errors.join("\n");
        assert!(faults.is_empty(), "while waiting for {description}: {faults}");
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        let faults = self.shared.update(|state| {
            state.stopped = true;
            state.errors.join("\n")
        });
        // Unblocks the accept loop, so that it checks `stopped`.
        let _ = TcpStream::connect(self.address);
        assert!(faults.is_empty() || thread::panicking(), "{faults}");
    }
}

fn serve_connection(stream: TcpStream, shared: &SharedState) -> io::Result<()> {
    let mut connection = Connection::new(stream)?;
    loop {
        let request = connection.read_request()?;
        let step = shared.update(|state| match request.get_route().strip_prefix("/control/") {
            Some(route) => control::handle_request(route, &request, state),
            None => state.handle_request(&request),
        });
        let parts = panic::catch_unwind(AssertUnwindSafe(|| step.resolve(&request))).unwrap_or_else(|_| {
            shared.update(|state| state.errors.push("a computed step panicked".into()));
            http_error(400, "a computed step panicked").resolve(&request)
        });
        let result = send_step(&parts, &request, &mut connection, shared);
        if result.is_err() {
            shared.update(|state| mark_hung_up(state, &request));
        }
        if !result? {
            return Ok(());
        }
    }
}

fn mark_hung_up(state: &mut State, request: &Request) {
    let is_same = |recorded: &&mut Request| recorded.received == request.received && recorded.body == request.body;
    if let Some(recorded) = state.requests.iter_mut().find(is_same) {
        recorded.hung_up = true;
    }
}
