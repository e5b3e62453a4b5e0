//! OpenAI's embeddings route.

use serde::Deserialize;
use serde_json::json;

use crate::server::Server;
use crate::server::failure::Failure;

#[derive(Deserialize)]
struct EmbeddingsResponse {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

pub async fn embed_texts(server: &Server, model: &str, texts: Vec<String>) -> Result<Vec<Vec<f32>>, Failure> {
    let response = server.post("embeddings", &json!({"model": model, "input": texts}), model).await?;
    let EmbeddingsResponse { mut data } =
        response.json().await.map_err(|error| Failure::from_transport_error(server, &error))?;
    data.sort_by_key(|entry| entry.index);
    Ok(data.into_iter().map(|entry| entry.embedding).collect())
}
