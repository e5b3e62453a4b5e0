//! The state directory: data that persists between runs, shared by every Kairo process of one user.
//!
//! Invariant: this crate does not depend on models or tools, and writes nothing inside a project.

mod activity;
mod approvals;
mod changes;
mod database;
mod directory;
mod error;
mod lock;
mod memory;
mod private_files;
mod threads;
mod trust;

mod versioned_json;

pub use activity::{ActivityGuard, ActivityLock};
pub use approvals::{Approvals, CommandRule, Grant};
pub use changes::{BaselineEntry, CaptureRecord, Cause, Change, ChangeStore, ContentId, Version};
pub use database::open_database;
pub use directory::StateDirectory;
pub use error::{Result, StoreError};
pub use lock::Lock;
pub use memory::{Addition, Fact, Memory, get_local_date, sanitize_topic_name, to_single_line, truncate_with_ellipsis};
pub use private_files::create_private_directory;
pub use threads::{Context, Record, ThreadStore};
pub use trust::{PROTECTED_CONFIG_PATHS, ProjectTrust};
pub use versioned_json::VersionedJsonFile;
