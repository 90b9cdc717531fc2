//! Three voters under full load for a long time: does the leader stay, and memory stay flat?

use std::fs;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::Options;
use crate::clients::{call, in_parallel};
use crate::report::{mebibytes, millis, print_header};
use crate::support::process::{Ensemble, Product, ServerProcess};
use crate::support::wire::{Connection, Request};
use crate::workload::{Keys, Workload};

const DEFAULT_KEYS: usize = 100_000;
const LARGE_VALUE_BYTES: usize = 1_000_000;
/// The load comes in rounds of at most this length, since a round keeps every latency.
const LONGEST_ROUND: Duration = Duration::from_secs(30);

struct Load<'a> {
    name: &'static str,
    workload: Workload,
    keys: &'a Keys,
    shape: (usize, usize),
}

impl Load<'_> {
    /// Returns the number of requests and the longest wait. Ends early once any load has failed.
    fn sustain(
        &self,
        servers: &[SocketAddr],
        length: Duration,
        has_failed: &AtomicBool,
    ) -> Result<(usize, Duration)> {
        let (start, mut requests, mut longest) = (Instant::now(), 0, Duration::ZERO);
        while let Some(left) = length.checked_sub(start.elapsed())
            && !has_failed.load(Ordering::Relaxed)
        {
            let round = self.workload.run(servers, self.keys, self.shape, left.min(LONGEST_ROUND));
            has_failed.fetch_or(round.is_err(), Ordering::Relaxed);
            let round = round.with_context(|| format!("the load `{}` failed", self.name))?;
            (requests, longest) = (requests + round.requests, longest.max(round.longest));
        }
        Ok((requests, longest))
    }
}

/// What a member has done since it started.
struct Reading {
    role: String,
    role_changes: usize,
    warnings: usize,
    newest_snapshot: u64,
    rss_mib: f64,
}

impl Reading {
    fn take(server: &mut ServerProcess) -> Result<Self> {
        let log = server.output()?;
        let role_changes = log.matches("the member's role has changed").count();
        ensure!(role_changes > 0, "the log does not tell of roles; is RUST_LOG set?\n{log}");
        let mut newest_snapshot = 0;
        for entry in fs::read_dir(server.data_dir())? {
            if let Some(number) = entry?.file_name().to_string_lossy().strip_prefix("snapshot-") {
                newest_snapshot = newest_snapshot.max(number.parse()?);
            }
        }
        Ok(Self {
            role: server.mode().unwrap_or_else(|| "none".into()),
            role_changes,
            warnings: log.matches(" WARN ").count() + log.matches(" ERROR ").count(),
            newest_snapshot,
            rss_mib: mebibytes(server.rss_bytes().with_context(|| format!("it died:\n{log}"))?),
        })
    }
}

fn synced_node_count(server: &ServerProcess) -> Result<usize> {
    let (mut connection, _) = Connection::with_session(server.address())?;
    call(&mut connection, Request::Sync)?;
    call(&mut connection, Request::Close)?;
    server.node_count().context("a member does not serve")
}

fn print_members(before: &[Reading], after: &[Reading]) {
    print_header(&[
        "member's role, start and end",
        "changes of role",
        "warnings",
        "snapshots",
        "RSS at start (MiB)",
        "RSS at end (MiB)",
    ]);
    for (start, end) in before.iter().zip(after) {
        let roles = format!("{}, {}", start.role, end.role);
        let changes = end.role_changes - start.role_changes;
        let warnings = end.warnings - start.warnings;
        let snapshots = end.newest_snapshot - start.newest_snapshot;
        let memory = format!("{:.1} | {:.1}", start.rss_mib, end.rss_mib);
        println!("| {roles} | {changes} | {warnings} | {snapshots} | {memory} |");
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut ensemble = Ensemble::start(Product::Zoolet, 3, 0, &[])?;
    let servers = ensemble.addresses();
    let small = options.keys(DEFAULT_KEYS, None);
    let large = Keys::under("/large".into(), 16, LARGE_VALUE_BYTES);
    [&small, &large].iter().try_for_each(|keys| keys.create_on(&servers))?;
    let loads = [
        Load { name: "90% reads", workload: Workload::Mixed, keys: &small, shape: (15, 32) },
        Load { name: "1 MB writes", workload: Workload::Set, keys: &large, shape: (3, 1) },
        Load { name: "create and delete", workload: Workload::Churn, keys: &small, shape: (6, 32) },
    ];

    let nodes = synced_node_count(&ensemble.servers[0])?;
    let mut read = || ensemble.servers.iter_mut().map(Reading::take).collect::<Result<Vec<_>>>();
    let before = read()?;
    let (has_failed, start) = (AtomicBool::new(false), Instant::now());
    let totals = in_parallel(loads.len(), |index| {
        loads[index].sustain(&servers, options.seconds(), &has_failed)
    });
    let seconds = start.elapsed().as_secs_f64();
    // This table may explain a failure, so it comes first.
    print_members(&before, &read()?);

    let totals = totals?;
    println!();
    print_header(&[&format!("load, for {seconds:.0} s"), "ops/s", "longest wait (ms)"]);
    for (load, (requests, longest)) in loads.iter().zip(totals) {
        println!("| {} | {:.0} | {:.1} |", load.name, requests as f64 / seconds, millis(longest));
    }
    for server in &ensemble.servers {
        let left = synced_node_count(server)?;
        ensure!(left == nodes, "a member has {left} nodes in place of {nodes}");
    }
    Ok(())
}
