//! Time, memory and scratch directories.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::TempDir;

pub(crate) fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

pub(crate) fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// The most that this process has had resident since the last call.
pub(crate) fn take_peak_bytes() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    fs::write("/proc/self/clear_refs", "5")?;
    Ok(peak.context("no VmHWM")?.trim().parse::<u64>()? << 10)
}

pub(crate) fn report(step: &str, time: Duration, bytes: u64) {
    println!("{step}\t{}\t{}", millis(time), mebibytes(bytes));
}

/// Reports how long `work` takes, and the process's peak memory meanwhile.
pub(crate) fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    take_peak_bytes()?;
    let start = Instant::now();
    let result = work()?;
    report(name, start.elapsed(), take_peak_bytes()?);
    Ok(result)
}

/// The system's temporary directory may be in memory, where fsync costs nothing.
pub(crate) fn scratch() -> Result<TempDir> {
    Ok(TempDir::with_prefix_in("scale-", env!("CARGO_TARGET_TMPDIR"))?)
}
