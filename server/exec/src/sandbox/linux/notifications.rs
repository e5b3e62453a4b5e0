//! Pauses a command's system calls with seccomp user notification, until a thread in Kairo has answered.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, io, thread};

use rustix::event::{PollFd, PollFlags, poll};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::check_syscall_result;
use super::sockets::{receive_descriptor, send_descriptor};
use super::system_calls::{WRITE_FLAGS, list_file_calls};

pub(super) enum Verdict {
    /// The kernel runs the call.
    Continue,
    /// The call returns 0, or fails with this error number.
    Return(i32),
}

/// The flags that install a filter. `None` if the kernel or an outer sandbox does not allow a listener.
static FLAGS: LazyLock<Option<libc::c_ulong>> = LazyLock::new(|| {
    let forbids_memory_access = fs::read("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope == b"3\n");
    let program = build_filter(false).ok().filter(|_| !forbids_memory_access)?;
    // A filter binds only the thread that installs it.
    let try_flags = move || {
        rustix::thread::set_no_new_privs(true).ok()?;
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let candidates = [listener | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, listener];
        candidates.into_iter().find(|flags| install_filter(&program, *flags).is_ok())
    };
    thread::spawn(try_flags).join().ok()?
});

pub(super) fn is_available() -> bool {
    FLAGS.is_some()
}

/// `command` must set `no_new_privs` in an earlier `pre_exec` hook.
pub(super) fn attach(
    command: &mut Command,
    includes_reads: bool,
    decide: impl Fn(&libc::seccomp_notif) -> Verdict + Send + 'static,
) -> io::Result<()> {
    let (program, flags) =
        (build_filter(includes_reads).map_err(io::Error::other)?, FLAGS.ok_or(io::ErrorKind::Unsupported)?);
    let (receiver, sender) = UnixStream::pair()?;
    // SAFETY: the hook only makes system calls, with buffers on the stack.
    unsafe { command.pre_exec(move || send_descriptor(&sender, install_filter(&program, flags)?.as_fd())) };
    let supervise = move || receive_descriptor(&receiver).map(|listener| serve_notifications(&listener, decide));
    thread::Builder::new().name("supervisor".into()).spawn(supervise).map(drop)
}

fn build_filter(includes_reads: bool) -> Result<BpfProgram, seccompiler::BackendError> {
    let mut rules = BTreeMap::from([(libc::SYS_connect, Vec::new()), (libc::SYS_listen, Vec::new())]);
    for (number, flags_index) in list_file_calls() {
        let conditions = rules.entry(number).or_default();
        for (index, flag) in flags_index
            .iter()
            .filter(|_| !includes_reads)
            .flat_map(|index| WRITE_FLAGS.map(|flag| (*index, flag as u64)))
        {
            conditions.push(SeccompRule::new(vec![SeccompCondition::new(
                index,
                SeccompCmpArgLen::Dword,
                SeccompCmpOp::MaskedEq(flag),
                flag,
            )?])?);
        }
    }
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), env::consts::ARCH.try_into()?)?;
    let mut program = BpfProgram::try_from(filter)?;
    // seccompiler has no action for user notification, so `Trace` stands in for it.
    for instruction in program.iter_mut().filter(|instruction| instruction.k == libc::SECCOMP_RET_TRACE) {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

fn install_filter(program: &BpfProgram, flags: libc::c_ulong) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    // SAFETY: seccompiler's instructions have the layout of `sock_filter`, and the kernel copies them.
    let listener = check_syscall_result(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })?;
    // SAFETY: the call has returned a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// Returns when the command's last process has ended.
fn serve_notifications(listener: &OwnedFd, decide: impl Fn(&libc::seccomp_notif) -> Verdict) {
    // SAFETY: no pointer is passed. The flag keeps both sides on one CPU, on kernels that know it.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1_u64) };
    let mut descriptors = [PollFd::new(listener, PollFlags::IN)];
    while rustix::io::retry_on_intr(|| poll(&mut descriptors, None)).is_ok()
        && descriptors[0].revents().contains(PollFlags::IN)
    {
        // SAFETY: the structure is plain numbers, and the kernel requires it to be zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`. It fails if the caller was interrupted meanwhile.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } != 0 {
            continue;
        }
        let (error, flags) = match decide(&call) {
            Verdict::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Verdict::Return(error) => (-error, 0),
        };
        let response = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller is gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }
}
