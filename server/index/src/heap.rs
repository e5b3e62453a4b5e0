//! Limits the free memory that the allocator retains in a long-lived process.

/// Call after processing a whole project. The glibc allocator would otherwise retain the freed memory.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` affects only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// For a mostly idle process. The glibc allocator would otherwise retain megabytes of free memory per thread.
pub fn pin_trim_threshold() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only sets `M_TRIM_THRESHOLD` to its initial value, which disables its dynamic adjustment.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 10);
    }
}
