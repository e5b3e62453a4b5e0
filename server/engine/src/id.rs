//! Identifiers for threads, calls and questions.

/// Returns 12 hex digits of a random UUID, short enough to type.
pub(crate) fn generate_short_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..12].to_owned()
}
