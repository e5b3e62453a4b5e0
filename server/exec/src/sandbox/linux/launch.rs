//! Starts a command in a new PID namespace, so that its descendants cannot outlive it or see the user's processes.
//!
//! All of this runs between fork and exec: it must not allocate or take a lock.

use std::io;

use rustix::process::{DumpableBehavior, Signal, set_dumpable_behavior, set_parent_process_death_signal};

use super::check_syscall_result;

/// Forks twice, and returns only in the grandchild.
///
/// The caller stays outside the namespace, as the process that Kairo waits for. Its child is the namespace's init
/// process: it runs `set_up` and reaps orphans, and when it exits the kernel kills the remaining processes.
pub(super) fn fork_under_init_process(set_up: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // Both waiting parents hold a copy of Kairo's memory, which the command must not read.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    block_signals(true);
    fork_and_forward_exit_code()?;
    set_parent_process_death_signal(Some(Signal::KILL))?;
    set_up()?;
    fork_and_forward_exit_code()?;
    block_signals(false);
    Ok(())
}

/// Returns in the child. The parent waits for it, and exits with its exit code, or 128 plus its signal number.
fn fork_and_forward_exit_code() -> io::Result<()> {
    // SAFETY: this process has one thread, and both parent and child make only system calls afterwards.
    let child = check_syscall_result(unsafe { libc::fork() })?;
    if child == 0 {
        return Ok(());
    }
    let mut status = 0;
    // SAFETY: nothing here uses a descriptor again, and `status` outlives each call.
    unsafe {
        // Close all descriptors: Kairo detects the command's start and its exit by pipes closing.
        libc::syscall(libc::SYS_close_range, 0, libc::c_uint::MAX, 0);
        while check_syscall_result(libc::wait(&mut status)).is_ok_and(|reaped_pid| reaped_pid != child) {}
        libc::_exit(if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) })
    }
}

/// SIGTERM is sent to the whole process group, and only the command should handle it.
fn block_signals(block: bool) {
    // SAFETY: zero is a valid, empty set, and the set outlives the calls.
    unsafe {
        let mut signals: libc::sigset_t = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        libc::sigprocmask(if block { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK }, &signals, std::ptr::null_mut());
    }
}
