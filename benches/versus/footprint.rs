//! What a standalone server costs to start and to hold a large tree.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::Options;
use crate::report::{mebibytes, medians, millis, print_cost, print_cost_header};
use crate::support::process::{Product, ServerProcess};
use crate::workload::{DEFAULT_VALUE_BYTES, Keys};

pub(crate) const DEFAULT_KEYS: usize = 1_000_000;

struct Footprint {
    start: Duration,
    idle_bytes: u64,
    filled_bytes: u64,
    restart: Duration,
}

fn measure(product: Product, keys: &Keys) -> Result<Footprint> {
    let launched = Instant::now();
    let mut server = ServerProcess::standalone(product, &[])?;
    let start = launched.elapsed();
    let idle_bytes = server.rss_bytes()?;

    keys.create_on(&[server.address()])?;
    let filled_bytes = server.rss_bytes()?;
    let before = server.node_count();

    server.kill()?;
    let launched = Instant::now();
    server.restart()?;
    let restart = launched.elapsed();
    let after = server.node_count();
    ensure!(before.is_some() && after == before, "{product} had {before:?} nodes, then {after:?}");
    Ok(Footprint { start, idle_bytes, filled_bytes, restart })
}

pub(crate) fn compare(options: &Options) -> Result<()> {
    let count = options.keys.map_or(DEFAULT_KEYS, NonZeroUsize::get);
    let value_bytes = options.value_bytes.unwrap_or(DEFAULT_VALUE_BYTES);
    let keys = Keys::new(count, value_bytes, options.paths);
    let rounds = options.alternate(|side| measure(options.products()[side], &keys))?;

    print_cost_header(&format!("{count} nodes of {value_bytes} bytes"), options.products());
    print_cost("start, empty (ms)", medians(&rounds, |round| millis(round.start)));
    print_cost("RSS, empty (MiB)", medians(&rounds, |round| mebibytes(round.idle_bytes)));
    print_cost("RSS, filled (MiB)", medians(&rounds, |round| mebibytes(round.filled_bytes)));
    print_cost("restart after kill -9 (ms)", medians(&rounds, |round| millis(round.restart)));
    Ok(())
}
