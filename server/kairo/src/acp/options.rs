//! The session options that apply to the next prompt: the mode and the model.

use agent_client_protocol::v1::schema::{
    SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelectOption as Choice, SessionMode,
    SessionModeState,
};
use kairo_protocol::Mode;

use super::{Result, make_invalid_params_error};

pub const MODE: &str = "mode";
pub const MODEL: &str = "model";
/// The option value that selects the model from the settings.
pub const DEFAULT_MODEL: &str = "default";

/// Each mode with its id, name and description.
const MODES: [(Mode, &str, &str, &str); 3] = [
    (Mode::Agent, "agent", "Agent", "Edits files and runs commands"),
    (Mode::Review, "review", "Review edits", "Asks before each edit"),
    (Mode::Plan, "plan", "Plan", "Only reads"),
];

#[derive(Default)]
pub struct SessionOptions {
    pub mode: Mode,
    pub model: Option<String>,
    /// The server's model names; empty until they are loaded.
    pub models: Vec<String>,
}

impl SessionOptions {
    pub fn set_mode(&mut self, id: &str) -> Result<()> {
        let Some((mode, ..)) = MODES.into_iter().find(|(_, mode_id, ..)| *mode_id == id) else {
            return Err(make_invalid_params_error(format!("there is no mode {id}; use agent, review or plan")));
        };
        self.mode = mode;
        Ok(())
    }

    pub fn mode_id(&self) -> &'static str {
        MODES.iter().find(|(mode, ..)| *mode == self.mode).map_or("agent", |(_, id, ..)| id)
    }

    /// For editors that support session modes but not config options.
    pub fn to_mode_state(&self) -> SessionModeState {
        let modes = MODES.map(|(_, id, name, description)| SessionMode::new(id, name).description(description));
        SessionModeState::new(self.mode_id(), modes.into())
    }

    pub fn to_config_options(&self) -> Vec<SessionConfigOption> {
        let modes = MODES.map(|(_, id, name, description)| Choice::new(id, name).description(description));
        let unlisted = self.model.iter().filter(|model| !self.models.contains(model));
        let names = self.models.iter().chain(unlisted).map(|name| Choice::new(name.clone(), name));
        let models: Vec<_> = [Choice::new(DEFAULT_MODEL, "Default model")].into_iter().chain(names).collect();
        let model = self.model.as_deref().unwrap_or(DEFAULT_MODEL).to_owned();
        vec![
            SessionConfigOption::select(MODE, "Mode", self.mode_id(), Vec::from(modes)).category(Category::Mode),
            SessionConfigOption::select(MODEL, "Model", model, models).category(Category::Model),
        ]
    }
}
