//! Measures zoolet beside Apache ZooKeeper: both on loopback, from one zoo.cfg, with fsync on.
//!
//! `cargo bench --features cli --bench versus -- --help` lists the modes and flags.

mod bare;
mod clients;
mod failover;
mod footprint;
mod hooks;
mod import;
mod load;
mod members;
mod report;
mod soak;
#[path = "../../tests/support/mod.rs"]
pub mod support;
mod throughput;
mod wide;
mod workload;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};

use support::process::Product;
use workload::{DEFAULT_VALUE_BYTES, Keys, PathShape};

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
    /// An import of ZooKeeper's files and an export back, beside its own restart on them.
    Import,
    /// Watches, sessions, ACLs, TLS, catch-up and more, each at a small and a large size.
    Wide,
    /// zoolet alone: throughput by the number of voters and observers.
    Members,
    /// zoolet alone: throughput with a hook at each end of the chain, and without.
    Hooks,
    /// zoolet alone: three voters under full load for `--seconds`. Any error reply fails it.
    Soak,
}

/// Measures zoolet beside Apache ZooKeeper and prints a Markdown table of medians.
#[derive(Debug, Parser)]
struct Options {
    #[arg(default_value = "standalone")]
    mode: Mode,
    /// Rows of `standalone`, `ensemble` or `hooks`, or cases of `wide`, to run [default: all]
    #[arg(value_name = "ROW", value_parser = PossibleValuesParser::new(throughput::row_names().chain(wide::case_names())))]
    rows: Vec<String>,
    /// Nodes in the tree [default: 1000; 100000 for `soak`; 1000000 for `footprint` and `import`]
    #[arg(long)]
    keys: Option<NonZeroUsize>,
    /// Bytes in each node [default: 100, or what the row's name says]
    #[arg(long)]
    value_bytes: Option<usize>,
    /// What the paths of those nodes look like
    #[arg(long, default_value = "short")]
    paths: PathShape,
    /// Length of each round of a row [default: 2; 0.5 for `wide` and `members`; 60 for `soak`]
    #[arg(long, value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Measurements behind each figure
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// Seconds of load for each ZooKeeper process before any row, so that its JIT has settled
    /// [default: 30; 10 for `wide`, which also warms up each row]
    #[arg(long, value_parser = parse_seconds)]
    warm_up: Option<Duration>,
    /// Divide the sizes of `wide` by this
    #[arg(long, default_value = "1")]
    shrink: NonZeroUsize,
    /// What the subject is compared with. The same on both sides shows how much is noise.
    #[arg(long, default_value = "zookeeper", value_parser = parse_product)]
    reference: Product,
    /// zookeeper, zoolet, or bare: a server with no tree, which shows what this machine allows
    #[arg(long, default_value = "zoolet", value_parser = parse_product)]
    subject: Product,
    /// Be the bare server, with this zoo.cfg.
    #[arg(long, hide = true)]
    serve_bare: Option<PathBuf>,
    /// Cargo passes this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    fn seconds(&self) -> Duration {
        self.seconds.unwrap_or(match self.mode {
            Mode::Wide | Mode::Members => Duration::from_millis(500),
            Mode::Soak => Duration::from_secs(60),
            _ => Duration::from_secs(2),
        })
    }

    fn warm_up(&self) -> Duration {
        self.warm_up.unwrap_or(Duration::from_secs(if self.mode == Mode::Wide { 10 } else { 30 }))
    }

    /// As the flags have them, or else as given.
    fn keys(&self, count: usize, value_bytes: Option<usize>) -> Keys {
        let value_bytes = self.value_bytes.or(value_bytes).unwrap_or(DEFAULT_VALUE_BYTES);
        Keys::new(self.keys.map_or(count, NonZeroUsize::get), value_bytes, self.paths)
    }

    fn has_chosen(&self, row: &str) -> bool {
        self.can_run(row) && (self.rows.is_empty() || self.rows.iter().any(|name| name == row))
    }

    fn can_run(&self, row: &str) -> bool {
        !self.has_bare_side() || bare::ROWS.contains(&row)
    }

    fn has_bare_side(&self) -> bool {
        self.products().contains(&Product::Bare)
    }

    /// The median of the rounds of one figure.
    fn median(&self, mut measure: impl FnMut(Duration) -> Result<f64>) -> Result<f64> {
        let rounds = (0..self.rounds.get()).map(|_| measure(self.seconds()));
        rounds.collect::<Result<_>>().map(report::median)
    }

    fn products(&self) -> [Product; 2] {
        [self.reference, self.subject]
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

fn parse_product(name: &str) -> Result<Product> {
    let mut products = [Product::ZooKeeper, Product::Zoolet, Product::Bare].into_iter();
    let named = products.find(|product| product.to_string().eq_ignore_ascii_case(name));
    named.context("it must be zookeeper, zoolet or bare")
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(config) = &options.serve_bare {
        return bare::serve(config);
    }
    let mut known = match options.mode {
        Mode::Standalone | Mode::Ensemble | Mode::Hooks => throughput::row_names().collect(),
        Mode::Wide => wide::case_names().collect(),
        _ => Vec::new(),
    };
    known.retain(|row| options.can_run(row));
    ensure!(
        !known.is_empty() || !options.has_bare_side(),
        "the bare server cannot run in this mode"
    );
    for row in &options.rows {
        ensure!(known.contains(&&**row), "this mode has no row `{row}`; it has {known:?}");
    }
    match options.mode {
        Mode::Standalone => throughput::compare(&options, 1),
        Mode::Ensemble => throughput::compare(&options, 3),
        Mode::Footprint => footprint::compare(&options),
        Mode::Failover => failover::compare(&options),
        Mode::Import => import::compare(&options),
        Mode::Wide => wide::compare(&options),
        Mode::Members => members::measure(&options),
        Mode::Hooks => hooks::measure(&options),
        Mode::Soak => soak::run(&options),
    }
}
