//! `scripted-model [SCRIPT.json]` prints its address on one line, and serves until it is killed.
//!
//! A script looks like this, and `POST /control/script` takes the same:
//!
//! ```json
//! {
//!   "facts": {"window": 8192},
//!   "steps": [
//!     [{"think": "Hm."}, {"call": {"name": "read_file", "arguments": {"path": "a.py"}}}],
//!     [{"say": "Half "}, "hold", {"say": "and the rest."}]
//!   ]
//! }
//! ```

use std::error::Error;
use std::io::Write;
use std::{env, fs, io, thread};

use scripted_model::ScriptedModel;

fn main() -> Result<(), Box<dyn Error>> {
    let model = ScriptedModel::start([]);
    if let Some(path) = env::args_os().nth(1) {
        model.load_script(serde_json::from_slice(&fs::read(path)?)?);
    }
    writeln!(io::stdout(), "{}", model.get_url())?;
    loop {
        thread::park();
    }
}
