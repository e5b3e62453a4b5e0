//! Stores the embedding vectors of a project's files. The caller sends the embedding requests.

mod summaries;

use std::collections::{BTreeMap, HashSet};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

pub use self::summaries::MAX_SUMMARY_BYTES;
use self::summaries::build_summaries;
use crate::{Passage, Scope, SimilarFile, Snapshot};

const FORMAT_DIRECTORY: &str = "vectors-v1";
const MAX_NEAREST_FILES: usize = 30;

pub struct VectorStore {
    path: PathBuf,
    files: BTreeMap<String, FileEmbedding>,
    is_saved: bool,
}

#[derive(Serialize, Deserialize)]
struct FileEmbedding {
    stamp: [u8; 8],
    pieces: Vec<SummaryEmbedding>,
}

#[derive(Serialize, Deserialize)]
struct SummaryEmbedding {
    /// The hash of the summary text, so that an edit elsewhere in the file needs no new request.
    hash: u64,
    lines: (u32, u32),
    /// Quantized; multiplying by `scale` normalizes it.
    vector: Vec<i8>,
    scale: f32,
}

/// A file whose `texts` still need vectors.
pub struct PendingFile {
    name: String,
    file: FileEmbedding,
    pub texts: Vec<String>,
}

impl VectorStore {
    /// Returns an empty store if the file is corrupt.
    pub fn load(project_state: &Path, model: &str) -> Self {
        let path = project_state.join(FORMAT_DIRECTORY).join(format!("{:08x}", crc32fast::hash(model.as_bytes())));
        let bytes = fs::read(&path).unwrap_or_default();
        let intact =
            bytes.split_last_chunk().filter(|(body, checksum)| crc32fast::hash(body).to_le_bytes() == **checksum);
        let files = intact.and_then(|(body, _)| postcard::from_bytes(body).ok()).unwrap_or_default();
        Self { path, files, is_saved: true }
    }

    /// If two processes save, the last write wins, and the other's files are embedded again.
    pub fn save(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.is_saved, true) {
            return Ok(());
        }
        let mut bytes = postcard::to_allocvec(&self.files).map_err(io::Error::other)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let temporary_path = self.path.with_extension(std::process::id().to_string());
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&temporary_path, bytes)?;
        fs::rename(temporary_path, &self.path)
    }

    /// Returns the files without current vectors of length `dimensions`, source first. Removes entries of deleted
    /// files.
    pub fn find_missing_files(&mut self, snapshot: &Snapshot, dimensions: usize) -> Vec<String> {
        let indexed =
            || snapshot.parts.iter().flat_map(|part| part.iter_files()).filter(|(.., file)| file.term_count > 0);
        let names: HashSet<&str> = indexed().map(|(_, name, _)| name).collect();
        self.files.retain(|name, file| {
            names.contains(name.as_str()) && file.pieces.iter().all(|embedding| embedding.vector.len() == dimensions)
        });
        // An unsaved buffer has a zero stamp.
        let is_current = |name, stamp| stamp != [0; 8] && self.files.get(name).is_some_and(|file| file.stamp == stamp);
        let missing = indexed().filter(|(_, name, file)| !is_current(*name, file.stamp));
        let mut missing: Vec<_> = missing.map(|(_, name, file)| (file.kind, name)).collect();
        missing.sort_unstable();
        missing.into_iter().map(|(_, name)| name.to_owned()).collect()
    }

    pub fn prepare_file(&self, snapshot: &Snapshot, name: &str, text: &str) -> PendingFile {
        let existing = self.files.get(name).map_or(&[][..], |file| &file.pieces);
        let (mut embeddings, mut texts) = (Vec::new(), Vec::new());
        for summary in build_summaries(name, text) {
            let hash = FxBuildHasher.hash_one(&summary.text);
            let cached = existing.iter().find(|embedding| embedding.hash == hash);
            let (vector, scale) =
                cached.map(|embedding| (embedding.vector.clone(), embedding.scale)).unwrap_or_default();
            embeddings.push(SummaryEmbedding { hash, lines: (summary.start_line, summary.end_line), vector, scale });
            texts.extend(cached.is_none().then_some(summary.text));
        }
        let stamp = snapshot.find_file(name).map(|(_, file)| file.stamp).unwrap_or_default();
        PendingFile { name: name.to_owned(), file: FileEmbedding { stamp, pieces: embeddings }, texts }
    }

    /// `vectors` has one entry for each text of `pending_files`, in order.
    pub fn insert(&mut self, mut pending_files: Vec<PendingFile>, vectors: Vec<Vec<f32>>) {
        let embeddings = pending_files.iter_mut().flat_map(|pending_file| &mut pending_file.file.pieces);
        for (embedding, vector) in embeddings.filter(|embedding| embedding.vector.is_empty()).zip(vectors) {
            (embedding.vector, embedding.scale) = quantize_vector(&vector);
        }
        self.is_saved &= pending_files.iter().all(|pending_file| pending_file.file.stamp == [0; 8]);
        self.files.extend(pending_files.into_iter().map(|pending_file| (pending_file.name, pending_file.file)));
    }

    /// Returns the files in `scope` with the highest cosine similarity to `query`.
    pub fn find_nearest(&self, query: &[f32], scope: &Scope) -> Vec<SimilarFile> {
        let (query, scale) = quantize_vector(query);
        let cosine = |embedding: &SummaryEmbedding| {
            let products =
                embedding.vector.iter().zip(&query).map(|(left, right)| i32::from(*left) * i32::from(*right));
            products.sum::<i32>() as f32 * embedding.scale * scale
        };
        let mut scored = Vec::new();
        for (name, file) in self.files.iter().filter(|(name, _)| scope.contains(name)) {
            let embeddings = file.pieces.iter().map(|embedding| (cosine(embedding), name, embedding.lines));
            scored.extend(embeddings.max_by(|first, second| first.0.total_cmp(&second.0)));
        }
        scored.sort_by(|first, second| second.0.total_cmp(&first.0));
        // The similarity of unrelated texts varies by model, so only the margin over `baseline` is used.
        let baseline = scored.get(MAX_NEAREST_FILES.min(scored.len().div_ceil(2))).map_or(0.0, |(cosine, ..)| *cosine);
        let similar = |(cosine, name, (start_line, end_line)): (f32, &String, _)| SimilarFile {
            path: name.clone(),
            passage: Passage { start_line, end_line, name: None },
            margin: cosine - baseline,
        };
        scored.into_iter().take_while(|(cosine, ..)| *cosine > baseline).map(similar).collect()
    }
}

/// Returns `vector` as `i8` values, and the factor that scales them to unit length.
fn quantize_vector(vector: &[f32]) -> (Vec<i8>, f32) {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, number| largest.max(number.abs()));
    let bytes: Vec<i8> = vector.iter().map(|number| (number / largest * 127.0).round() as i8).collect();
    let length = bytes.iter().map(|byte| f32::from(*byte).powi(2)).sum::<f32>().sqrt();
    (bytes, 1.0 / length.max(1.0))
}
