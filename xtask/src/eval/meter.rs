//! A proxy between a solver and the model server. It enforces one budget for every solver, and records each
//! generation with the server's own token counts.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use anyhow::Result;
use scripted_model::{Connection, Request};
use serde_json::{Value, json};

use super::transcript::Generation;
use crate::rigs::server_process::create_loopback_client;

#[derive(Clone, Copy, Hash, clap::Args)]
pub struct Budget {
    /// The tokens that the model may generate for one task
    #[arg(long, default_value_t = 1_200)]
    pub max_generated_tokens: u64,
    /// The model requests that one task may make
    #[arg(long, default_value_t = 12)]
    pub max_requests: usize,
}

pub struct Meter {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    upstream_url: String,
    budget: Budget,
    /// Locked for the whole of a generation, so that the budget is exact and the transcript is complete.
    task: Mutex<TaskState>,
}

#[derive(Default)]
struct TaskState {
    id: String,
    generations: Vec<Generation>,
    /// Generations of an earlier run, by the text of their request.
    reusable: HashMap<String, Generation>,
}

impl Meter {
    pub fn start(upstream_url: &str, budget: Budget) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let shared = Arc::new(Shared { upstream_url: upstream_url.to_owned(), budget, task: Mutex::default() });
        let meter = Self { url: format!("http://{}", listener.local_addr()?), shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve_connection(stream));
            }
        });
        Ok(meter)
    }

    /// Resets the budget. A request that is identical to one in `reusable` gets that reply again.
    pub fn begin_task(&self, id: &str, reusable: Vec<Generation>) {
        let reusable = reusable.into_iter().map(|generation| (generation.request.to_string(), generation));
        *self.shared.lock_task() =
            TaskState { id: id.to_owned(), generations: Vec::new(), reusable: reusable.collect() };
    }

    pub fn take_generations(&self) -> Vec<Generation> {
        std::mem::take(&mut self.shared.lock_task().generations)
    }
}

impl Shared {
    fn lock_task(&self) -> MutexGuard<'_, TaskState> {
        self.task.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn serve_connection(&self, stream: TcpStream) -> Result<()> {
        let mut connection = Connection::new(stream)?;
        loop {
            let request = connection.read_request()?;
            match request.path.ends_with("/chat/completions") || request.path == "/api/chat" {
                true => self.generate(request, &mut connection)?,
                false => self.forward(&request, &mut connection, &mut Generation::default())?,
            }
        }
    }

    fn generate(&self, mut request: Request, connection: &mut Connection) -> Result<()> {
        let mut task = self.lock_task();
        let spent: u64 = task.generations.iter().map(|generation| generation.count_tokens().generated).sum();
        let remaining = self.budget.max_generated_tokens.saturating_sub(spent);
        if remaining == 0 || task.generations.len() >= self.budget.max_requests {
            let error =
                json!({"error": {"message": "the evaluation budget is exhausted", "type": "invalid_request_error"}});
            let refusal = Generation { status: 400, response: error.to_string(), ..Generation::default() };
            return replay(&refusal, connection);
        }
        let mut hasher = DefaultHasher::new();
        (&task.id, task.generations.len()).hash(&mut hasher);
        limit_request(&mut request, remaining, hasher.finish() % (1 << 31));

        let mut generation = Generation { request: request.body.clone(), ..Generation::default() };
        let result = match task.reusable.remove(&request.body.to_string()) {
            Some(earlier) => {
                generation = earlier;
                replay(&generation, connection)
            }
            None => self.forward(&request, connection, &mut generation),
        };
        task.generations.push(generation);
        result
    }

    /// An error drops the upstream connection, which stops the generation.
    fn forward(&self, request: &Request, connection: &mut Connection, record: &mut Generation) -> Result<()> {
        let (client, url) = (create_loopback_client(), format!("{}{}", self.upstream_url, request.path));
        let response = if request.method == "GET" {
            client.get(url).config().http_status_as_error(false).build().call()?
        } else {
            let post = client.post(url).config().http_status_as_error(false).build();
            post.content_type("application/json").send(request.body.to_string())?
        };
        record.status = response.status().as_u16();
        record.content_type = response.body().mime_type().unwrap_or_default().to_owned();
        write_head(record, connection)?;
        let (mut reader, mut line) = (BufReader::new(response.into_body().into_reader()), String::new());
        while reader.read_line(&mut line)? > 0 {
            record.response.push_str(&line);
            connection.check_open()?;
            connection.write_chunk(std::mem::take(&mut line).as_bytes())?;
        }
        Ok(connection.write_chunk(&[])?)
    }
}

/// The seed makes a run repeatable, so that two runs differ only where their requests do.
fn limit_request(request: &mut Request, remaining_tokens: u64, seed: u64) {
    let body = &mut request.body;
    let clamp = |limit: &mut Value| {
        *limit = limit.as_u64().map_or(remaining_tokens, |limit| limit.min(remaining_tokens)).into()
    };
    if request.path == "/api/chat" {
        clamp(&mut body["options"]["num_predict"]);
        body["options"]["seed"] = seed.into();
        return;
    }
    if let Some(limit) = body.as_object_mut().and_then(|fields| fields.remove("max_completion_tokens")) {
        body["max_tokens"] = limit;
    }
    clamp(&mut body["max_tokens"]);
    body["seed"] = seed.into();
    if body["stream"] == true {
        // A reply that the solver cuts short is still counted.
        body["timings_per_token"] = true.into();
        body["stream_options"] = json!({"include_usage": true});
    }
}

fn replay(generation: &Generation, connection: &mut Connection) -> Result<()> {
    write_head(generation, connection)?;
    connection.write_chunk(generation.response.as_bytes())?;
    Ok(connection.write_chunk(&[])?)
}

fn write_head(generation: &Generation, connection: &mut Connection) -> Result<()> {
    let headers = BTreeMap::from([("Content-Type".to_owned(), generation.content_type.clone())]);
    Ok(connection.write_head(generation.status, &headers)?)
}
