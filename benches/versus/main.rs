//! Measures zoolet beside Apache ZooKeeper: both on loopback, from one zoo.cfg, with fsync on.
//!
//! `cargo bench --features cli --bench versus -- --help` lists the modes and flags.

mod failover;
mod footprint;
mod import;
mod load;
mod report;
#[path = "../../tests/support/mod.rs"]
pub mod support;
mod throughput;
mod workload;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};

use support::process::Product;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Mode {
    /// Throughput and latency of one server.
    Standalone,
    /// Throughput and latency of three voters, with the clients spread over them.
    Ensemble,
    /// Start time, memory and restart time.
    Footprint,
    /// The longest pause in writes when the leader of three voters is lost.
    Failover,
    /// An import of ZooKeeper's files, beside its own restart on them.
    Import,
}

/// Measures zoolet beside Apache ZooKeeper and prints a Markdown table of medians.
#[derive(Debug, Parser)]
struct Options {
    #[arg(default_value = "standalone")]
    mode: Mode,
    /// Rows of `standalone` or `ensemble` to run [default: all]
    #[arg(value_name = "ROW", value_parser = PossibleValuesParser::new(throughput::row_names()))]
    rows: Vec<String>,
    /// Nodes in the tree [default: 1000, or 1000000 for `footprint` and `import`]
    #[arg(long)]
    keys: Option<NonZeroUsize>,
    /// Bytes in each node [default: 100, or what the row's name says]
    #[arg(long)]
    value_bytes: Option<usize>,
    /// Length of each round of a row
    #[arg(long, default_value = "2", value_parser = parse_seconds)]
    seconds: Duration,
    /// Measurements behind each figure; the sides take turns
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// Seconds of load for each ZooKeeper process before any row, so that its JIT has settled
    #[arg(long, default_value = "30", value_parser = parse_seconds)]
    warm_up: Duration,
    /// Put ZooKeeper on both sides, to see how much of a ratio is noise
    #[arg(long)]
    control: bool,
    /// Cargo passes this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    fn products(&self) -> [Product; 2] {
        [Product::ZooKeeper, if self.control { Product::ZooKeeper } else { Product::Zoolet }]
    }

    /// Measures the two sides in turn, so that a drift in the machine's speed hits both.
    fn alternate<T>(&self, mut measure: impl FnMut(usize) -> Result<T>) -> Result<[Vec<T>; 2]> {
        let mut results = [Vec::new(), Vec::new()];
        for _ in 0..self.rounds.get() {
            for (side, rounds) in results.iter_mut().enumerate() {
                rounds.push(measure(side)?);
            }
        }
        Ok(results)
    }
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let has_rows = matches!(options.mode, Mode::Standalone | Mode::Ensemble);
    ensure!(has_rows || options.rows.is_empty(), "only `standalone` and `ensemble` take rows");
    match options.mode {
        Mode::Standalone => throughput::compare(&options, 1),
        Mode::Ensemble => throughput::compare(&options, 3),
        Mode::Footprint => footprint::compare(&options),
        Mode::Failover => failover::compare(&options),
        Mode::Import => import::compare(&options),
    }
}
