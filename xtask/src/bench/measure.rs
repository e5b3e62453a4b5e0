//! Time and memory of a child process, and Markdown rows that report them.

use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// One run of a program. CPU time and memory include the children that it waited for, and are zero on Windows.
pub struct Measurement {
    pub started: Instant,
    pub wall: Duration,
    /// User and system time.
    pub cpu: Duration,
    /// The largest resident size of any one process. Linux never reports less than xtask's own.
    pub peak_mib: f64,
}

/// Runs `command` to completion, discarding its stdout, and fails unless it succeeds.
pub fn measure(command: &mut Command) -> Result<Measurement> {
    let mut stderr = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr.try_clone()?);
    let started = Instant::now();
    let (succeeded, measured) = wait_and_measure(command.spawn()?, started)?;
    let mut stderr_text = String::new();
    stderr.rewind()?;
    stderr.read_to_string(&mut stderr_text)?;
    ensure!(succeeded, "the measured command failed:\n{stderr_text}");
    Ok(measured)
}

/// Waits for `child`, and returns whether it succeeded and its resource usage.
#[cfg(unix)]
pub fn wait_and_measure(child: Child, started: Instant) -> Result<(bool, Measurement)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    let waited = unsafe { libc::wait4(child.id().try_into()?, &mut status, 0, &mut usage) };
    let wall = started.elapsed();
    ensure!(waited > 0, "wait4: {}", std::io::Error::last_os_error());

    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let units_per_mib = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };
    let cpu = duration(usage.ru_utime) + duration(usage.ru_stime);
    Ok((status == 0, Measurement { started, wall, cpu, peak_mib: usage.ru_maxrss as f64 / units_per_mib }))
}

#[cfg(not(unix))]
pub fn wait_and_measure(mut child: Child, started: Instant) -> Result<(bool, Measured)> {
    let succeeded = child.wait()?.success();
    Ok((succeeded, Measured { started, wall: started.elapsed(), cpu: Duration::ZERO, peak_mib: 0.0 }))
}

/// Calls `sample` once to warm caches, and then `runs` times.
pub fn collect_samples<T>(runs: usize, mut sample: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    sample()?;
    (0..runs).map(|_| sample()).collect()
}

pub fn print_header() {
    println!("| Measure | Best | Median |\n|---|--:|--:|");
}

pub fn print_times(label: &str, samples: impl IntoIterator<Item = Duration>) {
    print_row(label, "ms", samples.into_iter().map(|time| time.as_secs_f64() * 1000.0));
}

pub fn print_row(label: &str, unit: &str, samples: impl IntoIterator<Item = f64>) {
    let samples = Vec::from_iter(samples);
    let best = samples.iter().copied().fold(f64::INFINITY, f64::min);
    println!("| {label} | {best:.1} {unit} | {:.1} {unit} |", compute_median(samples));
}

pub fn compute_median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
