//! A command's mount layout: a read-only system, a private `/dev`, `/run` and `/tmp`, and the mounts of its policy.

use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::mounts::{Access, Mounts, format_overlay_options, mount_overlay, to_c_path};
use super::private_network::DNS_ADDRESS;
use crate::sandbox::sandbox_policy::{is_within, remove_nested_paths};
use crate::sandbox::{Cache, SandboxPolicy};

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Creates what `build_mounts` needs in `sandbox_directory`.
pub(super) fn prepare_directory(sandbox_directory: &Path) -> io::Result<()> {
    let placeholders = sandbox_directory.join("placeholders");
    [sandbox_directory.join("run"), placeholders.join("directory")].iter().try_for_each(fs::create_dir_all)?;
    fs::write(placeholders.join("empty"), "")?;
    fs::write(placeholders.join("resolv.conf"), format!("nameserver {DNS_ADDRESS}\n"))?;
    fs::File::options().write(true).create_new(true).mode(0o000).open(placeholders.join("unreadable")).map(drop)
}

fn get_cache_mount_point(sandbox_directory: &Path, index: usize) -> PathBuf {
    sandbox_directory.join(format!("cache-{index}"))
}

/// Returns a function that mounts each shared cache's overlay, once for all of the sandbox's commands.
pub(super) fn build_cache_mounter(
    sandbox_directory: &Path,
    caches: &[Cache],
) -> io::Result<impl Fn() -> io::Result<()> + use<>> {
    let mut overlays = Vec::new();
    for (index, Cache { path, layer, .. }) in caches.iter().enumerate().filter(|(_, cache)| cache.is_shared) {
        let target = get_cache_mount_point(sandbox_directory, index);
        [&target, &layer.work].into_iter().try_for_each(fs::create_dir)?;
        // Without `volatile`, unmounting syncs the whole disk.
        overlays.push((
            [path, &layer.upper, &target].map(|path| to_c_path(path)),
            format_overlay_options(layer, ",volatile"),
        ));
    }
    Ok(move || {
        for ([lower, upper, target], options) in &overlays {
            // Some file systems cannot hold an upper layer. The project then has a cache that starts empty.
            mount_overlay(lower, target, options).or_else(|_| rustix::mount::mount_bind(&**upper, &**target))?;
        }
        Ok(())
    })
}

pub(super) fn build_mounts(policy: &SandboxPolicy, sandbox_directory: &Path, caches: &[Cache]) -> io::Result<Mounts> {
    let mut mounts = Mounts::new(&policy.root);
    policy.project_layer.iter().for_each(|layer| mounts.add_overlay(&policy.root, layer));
    // A mount over `/` itself has no effect, so a workspace at `/` is bound one top-level directory at a time.
    let mut writable = policy.writable.clone();
    if writable == [Path::new("/")] {
        let is_data = |path: &PathBuf| {
            !["/dev", "/proc", "/sys", "/run"].iter().any(|system_path| path == Path::new(system_path))
        };
        writable = fs::read_dir("/")?.flatten().map(|entry| entry.path()).filter(is_data).collect();
    }
    add_devices(&mut mounts);
    // The sockets of Docker, D-Bus and the user's agents are in these.
    mounts.bind(&sandbox_directory.join("run"), Path::new("/run"), Access::Write);
    for temp in ["/tmp", "/var/tmp"].map(Path::new).into_iter().filter(|temp| !temp.is_symlink()) {
        mounts.bind(&sandbox_directory.join("tmp"), temp, Access::Write);
    }
    policy.covered.iter().for_each(|directory| mounts.add_file_system(c"tmpfs", directory, c"mode=755"));
    let mut binds: Vec<_> = writable.iter().map(|path| (path.clone(), path.clone(), Access::Write)).collect();
    let is_replaced =
        |path: &&PathBuf| is_within(path, &policy.covered) || ["/run", "/tmp"].iter().any(|top| path.starts_with(top));
    let readable = policy.readable.iter().filter(is_replaced);
    binds.extend(readable.filter_map(|path| Some((path.canonicalize().ok()?, path.clone(), Access::Read))));
    for (index, cache) in caches.iter().enumerate().filter(|(_, cache)| !is_within(&cache.path, &writable)) {
        // An unused cache within another needs no mount of its own.
        let is_nested = caches.iter().any(|outer| cache.path.starts_with(&outer.path) && outer.path != cache.path);
        let source =
            if cache.is_shared { get_cache_mount_point(sandbox_directory, index) } else { cache.layer.upper.clone() };
        binds.extend((cache.is_shared || !is_nested).then(|| (source, cache.path.clone(), Access::Write)));
    }
    if let Ok(path) = fs::canonicalize("/etc/resolv.conf") {
        let source = if policy.network { path.clone() } else { sandbox_directory.join("placeholders/resolv.conf") };
        binds.push((source, path, Access::Read));
    }
    binds.sort_by(|left, right| left.1.cmp(&right.1));
    binds.iter().for_each(|(source, target, access)| mounts.create_and_bind(source, target, *access));
    let is_own_mount = |directory: &&PathBuf| !is_within(directory, &writable);
    policy.covered.iter().filter(is_own_mount).for_each(|directory| mounts.seal(directory));
    // A mount point cannot be renamed or removed.
    policy
        .git
        .directories
        .iter()
        .filter(|path| is_within(path, &writable))
        .for_each(|path| mounts.bind(path, path, Access::Write));
    let is_writable = |path: &&PathBuf| writable.iter().any(|directory| path.starts_with(directory));
    for path in policy.read_only.iter().filter(is_writable) {
        mounts.bind(path, path, Access::Read);
    }
    add_placeholders(&mut mounts, policy, sandbox_directory);
    Ok(mounts)
}

fn add_devices(mounts: &mut Mounts) {
    mounts.add_file_system(c"tmpfs", Path::new("/dev"), c"mode=755");
    for device in DEVICES.map(Path::new) {
        mounts.create_and_bind(device, device, Access::Device);
    }
    mounts.add_file_system(c"tmpfs", Path::new("/dev/shm"), c"mode=1777");
    mounts.add_file_system(c"devpts", Path::new("/dev/pts"), c"newinstance,ptmxmode=0666,mode=620");
    mounts.add_symlink(c"/dev/ptmx", c"pts/ptmx");
    mounts.add_symlink(c"/dev/fd", c"/proc/self/fd");
    mounts.add_symlink(c"/dev/stdin", c"/proc/self/fd/0");
    mounts.add_symlink(c"/dev/stdout", c"/proc/self/fd/1");
    mounts.add_symlink(c"/dev/stderr", c"/proc/self/fd/2");
}

fn add_placeholders(mounts: &mut Mounts, policy: &SandboxPolicy, sandbox_directory: &Path) {
    let placeholders = sandbox_directory.join("placeholders");
    let [empty_directory, empty_file, unreadable_file] =
        ["directory", "empty", "unreadable"].map(|name| placeholders.join(name));
    for path in policy.hidden.iter().filter(|path| !policy.hidden_in_git.contains(path)) {
        mounts.bind(if path.is_dir() { &empty_directory } else { &unreadable_file }, path, Access::Read);
    }
    for path in policy.private.iter().chain(&list_host_sockets(policy)) {
        mounts.bind(if path.is_dir() { &empty_directory } else { &empty_file }, path, Access::Read);
    }
    // Hide the placeholder directory, which is visible if the workspace contains `/tmp`.
    mounts.bind(&empty_directory, &placeholders, Access::Read);
}

/// Returns the host's Unix sockets. A read-only mount does not prevent `connect`, so each is mounted over.
fn list_host_sockets(policy: &SandboxPolicy) -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let listening = table.lines().filter_map(|row| Some(PathBuf::from(&row[row.find(" /")? + 1..])));
    let listening = listening
        .filter(|path| !path.starts_with("/run") && !path.starts_with("/tmp") && !path.starts_with(&policy.root));
    let configured = ["SSH_AUTH_SOCK", "DOCKER_HOST"].into_iter().filter_map(|name| env::var(name).ok());
    let configured = configured.map(|address| PathBuf::from(address.trim_start_matches("unix://")));
    let paths = remove_nested_paths(listening.chain(configured).collect());
    let canonical_paths = paths.into_iter().filter_map(|path| path.canonicalize().ok());
    canonical_paths.filter(|path| path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket())).collect()
}
