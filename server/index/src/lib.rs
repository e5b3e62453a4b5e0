//! Indexes, parses and searches a project's code.
//!
//! Invariant: this crate does not depend on models or threads, and writes nothing inside a project.

pub mod embedding;
mod excerpt;
mod files;

pub mod grep;
pub mod heap;
pub mod language;
pub mod merge;
pub mod outline;
pub mod paths;
mod persistent_index;
pub mod placeholder;
mod rank;
mod scope;
pub mod secrets;
pub mod statement;
pub mod syntax;
mod terms;
pub mod walk;

pub use excerpt::{Excerpt, ExcerptBuilder};
pub use files::IndexFilter;
pub use persistent_index::Index;
pub use persistent_index::snapshot::Snapshot;
pub use rank::{Hit, Passage, Query, SimilarFile};
pub use scope::{Glob, Scope};
