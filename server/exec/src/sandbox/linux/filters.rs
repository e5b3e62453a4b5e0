//! The last step before a command starts: applies Landlock rules and a seccomp filter, and drops capabilities.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::check_syscall_result;
use crate::sandbox::SandboxPolicy;

/// `CHOWN`, `DAC_OVERRIDE`, `FOWNER`, `SETGID`, `SETUID` and `NET_BIND_SERVICE`: builds that run as root expect them,
/// and none bypasses a mount or a rule.
const RETAINED_CAPABILITIES: [libc::c_ulong; 6] = [0, 1, 3, 6, 7, 10];
/// The keyring holds the user's keys, and `io_uring` can open sockets without passing through the filter.
const BLOCKED_SYSCALLS: [libc::c_long; 4] =
    [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup];
const SHARED_DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/shm"];

/// Without namespaces, commands share these with the user, and the supervisor keeps them from the user's entries.
pub(super) const SHARED_DIRECTORIES: [&str; 2] = ["/tmp", "/dev/pts"];

pub(super) struct Filters {
    /// `None` on a kernel without Landlock.
    rules: Option<OwnedFd>,
    syscall_filter: BpfProgram,
}

pub(super) fn has_landlock() -> bool {
    let rules = Ruleset::default().handle_access(AccessFs::WriteFile).and_then(Ruleset::create);
    rules.is_ok_and(|rules| Option::<OwnedFd>::from(rules).is_some())
}

impl Filters {
    /// Blocks what mounts cannot, if the kernel supports it: sockets that are created later, and abstract sockets.
    pub(super) fn with_namespaces(policy: &SandboxPolicy, sandbox_directory: &Path) -> io::Result<Self> {
        let rules = || -> Result<_, RulesetError> {
            // Any file system ruleset denies moves between directories, unless it grants `Refer`.
            let access = AccessFs::ResolveUnix | AccessFs::Refer;
            let mut rules = Ruleset::default().handle_access(access)?;
            if policy.network {
                rules = rules.scope(Scope::AbstractUnixSocket)?;
            }
            // A rule holds through a bind mount only if it is on the mounted directory itself.
            let own_directories = ["tmp", "run"].map(|name| sandbox_directory.join(name));
            let directories = policy.writable.iter().chain(&own_directories).filter(|path| path.is_dir());

            rules.create()?.add_rules(path_beneath_rules(directories, access))
        };
        // Landlock ABI 1 cannot allow such moves, and adds no protection here.
        let rules = rules().ok().and_then(Option::from);
        Ok(Self { rules, syscall_filter: build_syscall_filter(&[libc::AF_VSOCK], &[]).map_err(io::Error::other)? })
    }

    /// Builds the filters for a system without namespaces.
    pub(super) fn without_namespaces(policy: &SandboxPolicy, is_supervised: bool) -> io::Result<Self> {
        let rules = || -> Result<_, RulesetError> {
            let (all, mut readable, mut writable) = (AccessFs::from_all(ABI::V3), Vec::new(), Vec::new());
            let excluded = [&policy.private[..], &policy.covered, &["/dev".into(), "/tmp".into()]].concat();
            collect_allowed_paths(Path::new("/"), &excluded, &mut readable);
            readable.extend(["/dev/random", "/dev/urandom"].map(PathBuf::from));
            policy.readable.iter().for_each(|path| collect_allowed_paths(path, &policy.private, &mut readable));
            policy.writable.iter().for_each(|path| collect_allowed_paths(path, &policy.private, &mut writable));
            writable.extend(
                SHARED_DEVICES
                    .into_iter()
                    .chain(SHARED_DIRECTORIES.into_iter().filter(|_| is_supervised))
                    .map(PathBuf::from),
            );
            writable.extend_from_slice(&policy.scratch);
            Ruleset::default()
                .handle_access(all)?
                .scope(Scope::Signal)?
                .create()?
                .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
                .add_rules(path_beneath_rules(readable, AccessFs::from_read(ABI::V3)))?
                .add_rules(path_beneath_rules(writable, all & !(AccessFs::MakeBlock | AccessFs::MakeChar)))
        };
        let rules = Option::from(rules().map_err(io::Error::other)?).ok_or(io::ErrorKind::Unsupported)?;
        let families = [libc::AF_VSOCK, libc::AF_PACKET, libc::AF_UNIX, libc::AF_INET, libc::AF_INET6];
        let (blocked, gated) = families[..if policy.network { 3 } else { 5 }].split_at(2);
        let filter = if is_supervised {
            build_syscall_filter(blocked, gated)
        } else {
            build_syscall_filter(&[blocked, gated].concat(), &[])
        };
        Ok(Self { rules: Some(rules), syscall_filter: filter.map_err(io::Error::other)? })
    }

    /// Safe between fork and exec.
    pub(super) fn apply(&self) -> io::Result<()> {
        for capability in (0..64).filter(|capability| !RETAINED_CAPABILITIES.contains(capability)) {
            // SAFETY: no pointer is passed. It fails for an unknown capability, and for an unprivileged user.
            unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) };
        }
        rustix::thread::set_no_new_privs(true)?;
        if let Some(rules) = &self.rules {
            // SAFETY: no pointer is passed.
            check_syscall_result(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) })?;
        }
        seccompiler::apply_filter(&self.syscall_filter).map_err(|_| io::Error::last_os_error())
    }
}

/// Landlock has only allow rules, so excluding a path requires a rule for each sibling of it and of its ancestors.
fn collect_allowed_paths(path: &Path, excluded: &[PathBuf], allowed: &mut Vec<PathBuf>) {
    if excluded.iter().any(|excluded| excluded == path) || path.is_symlink() {
        return;
    }
    if !excluded.iter().any(|excluded| excluded.starts_with(path)) {
        return allowed.push(path.to_owned());
    }
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        collect_allowed_paths(&entry.path(), excluded, allowed);
    }
}

/// A socket of `gated_families` can reach a peer only through `connect`, which the supervisor sees.
fn build_syscall_filter(
    blocked_families: &[libc::c_int],
    gated_families: &[libc::c_int],
) -> Result<BpfProgram, seccompiler::BackendError> {
    const TYPE_MASK: u64 = 0xf;
    let compare = |index, operation, value: libc::c_int| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, operation, value as u64)
    };
    let mut blocked: BTreeMap<i64, Vec<SeccompRule>> = BLOCKED_SYSCALLS.map(|call| (call, Vec::new())).into();
    for family in blocked_families {
        blocked.entry(libc::SYS_socket).or_default().push(SeccompRule::new(vec![compare(
            0,
            SeccompCmpOp::Eq,
            *family,
        )?])?);
    }
    for (family, kind) in
        gated_families.iter().flat_map(|family| [(*family, libc::SOCK_DGRAM), (*family, libc::SOCK_RAW)])
    {
        let conditions =
            vec![compare(0, SeccompCmpOp::Eq, family)?, compare(1, SeccompCmpOp::MaskedEq(TYPE_MASK), kind)?];
        blocked.entry(libc::SYS_socket).or_default().push(SeccompRule::new(conditions)?);
    }
    for (call, flags_index) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        .into_iter()
        .filter(|_| gated_families.contains(&libc::AF_INET))
    {
        let opens_connection =
            compare(flags_index, SeccompCmpOp::MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)?;
        blocked.insert(call, vec![SeccompRule::new(vec![opens_connection])?]);
    }
    if cfg!(target_arch = "x86_64") {
        // The x32 ABI exposes the same system calls under other numbers.
        blocked.extend(blocked.clone().into_iter().map(|(call, rules)| (call | 0x4000_0000, rules)));
    }
    let denied = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(blocked, SeccompAction::Allow, denied, env::consts::ARCH.try_into()?)?.try_into()
}
