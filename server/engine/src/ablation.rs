//! Lets `cargo xtask eval --disable NAME` measure the effect of one mechanism. Release builds ignore it.

pub(crate) fn is_disabled(mechanism: &str) -> bool {
    cfg!(debug_assertions)
        && std::env::var("KAIRO_EVAL_DISABLE").is_ok_and(|names| names.split(',').any(|name| name == mechanism))
}
