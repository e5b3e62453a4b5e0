//! Lenient accessors for untyped JSON: a value of an unexpected type is treated as absent.

use serde_json::Value;

/// Returns `value` if it is a non-empty string.
pub fn get_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Returns `value` if it is a positive integer that fits `u32`.
pub fn get_count(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok().filter(|&count| count > 0)
}

pub fn get_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
