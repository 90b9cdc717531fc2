//! The big cases at their size and a tenth of it, overload, expiry and stalls. Linux only.
//!
//! `cargo bench --features cli --bench scale -- [CASE...]`. `stalls` runs only when it is named.

mod big;
mod meter;
mod overload;
mod stalls;
#[path = "../../tests/support/mod.rs"]
pub mod support;

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Holds the size, in a process that is to run one big case.
const SIZE: &str = "ZOOLET_SCALE_SIZE";

type BigCase = (&'static str, usize, fn(usize) -> Result<()>);
type Report = (&'static str, fn() -> Result<()>);

const BIG: [BigCase; 6] = [
    ("floor", 1_000_000, big::floor),
    ("children", 1_000_000, big::children),
    ("depth", 10_000, big::depth),
    ("ephemerals", 100_000, big::ephemerals),
    ("connections", 10_000, big::connections),
    ("watches", 1_000_000, big::watches),
];
const REPORTS: [Report; 3] =
    [("overload", overload::crowds), ("expiry", overload::expiry), ("stalls", stalls::run)];

fn main() -> Result<()> {
    let names = Vec::from_iter(env::args().skip(1).filter(|it| it != "--bench"));
    let known = Vec::from_iter(BIG.map(|it| it.0).into_iter().chain(REPORTS.map(|it| it.0)));
    ensure!(names.iter().all(|name| known.contains(&&**name)), "the cases are {known:?}");
    let is_chosen =
        |name| names.iter().any(|it| it == name) || names.is_empty() && name != "stalls";
    let big = Vec::from_iter(BIG.into_iter().filter(|case| is_chosen(case.0)));
    if let Ok(size) = env::var(SIZE) {
        return big.iter().try_for_each(|case| case.2(size.parse()?));
    }
    if !big.is_empty() {
        println!("| Case | Step | A tenth, ms | Full, ms | Ratio | A tenth, MiB | Full, MiB |");
        println!("|---|---|---:|---:|---:|---:|---:|");
    }
    for (name, size, _) in big {
        for (small, full) in steps(name, size / 10)?.into_iter().zip(steps(name, size)?) {
            let ((step, tenth_ms, tenth_mib), (_, ms, mib)) = (small, full);
            let times = format!("{tenth_ms:.1} | {ms:.1} | {:.1}", ms / tenth_ms);
            println!("| {size} {name} | {step} | {times} | {tenth_mib:.1} | {mib:.1} |");
        }
    }
    REPORTS.into_iter().filter(|report| is_chosen(report.0)).try_for_each(|report| report.1())
}

/// Runs a case in a new process, whose memory is the case's alone.
fn steps(case: &str, size: usize) -> Result<Vec<(String, f64, f64)>> {
    let mut command = Command::new(env::current_exe()?);
    let output = command.arg(case).env(SIZE, size.to_string()).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{case} failed at size {size}");
    let parse = |line: &str| {
        let [step, ms, mib] = *Vec::from_iter(line.split('\t')) else { return None };
        Some((step.into(), ms.parse().ok()?, mib.parse().ok()?))
    };
    String::from_utf8(output.stdout)?.lines().map(parse).collect::<Option<_>>().context("bad row")
}
