//! What moving to zoolet and back costs, beside a restart of ZooKeeper on the same files.

use std::fs;
use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use zoolet::migrate::{Export, Import};

use crate::Options;
use crate::footprint::DEFAULT_KEYS;
use crate::report::{median, millis, print_cost, print_cost_header};
use crate::support::process::{Product, ServerProcess};
use crate::workload::{DEFAULT_VALUE_BYTES, Keys};

/// The milliseconds of ZooKeeper's restart, of the import, and of the export.
fn measure(keys: &Keys) -> Result<[f64; 3]> {
    let mut server = ServerProcess::standalone(Product::ZooKeeper, &[])?;
    keys.create_on(&[server.address()])?;
    server.kill()?;

    // The import goes first, since a restart writes a new snapshot.
    let (target, started) = (TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?, Instant::now());
    let imported = Import::new(server.data_dir()).run(target.path())?;
    let (import, started) = (started.elapsed(), Instant::now());
    server.restart()?;
    let restart = started.elapsed();
    // ZooKeeper counts the root twice.
    let is_whole = server.node_count() == Some(imported.nodes + 1);
    ensure!(is_whole && imported.is_digest_verified, "the import differs: {imported:?}");

    server.kill()?;
    fs::remove_dir_all(server.data_dir())?;
    let started = Instant::now();
    Export::new(target.path()).run(server.data_dir())?;
    let export = started.elapsed();
    server.restart()?;
    let served = server.node_count();
    ensure!(served == Some(imported.nodes + 1), "the export gave ZooKeeper {served:?} nodes");
    Ok([restart, import, export].map(millis))
}

pub(crate) fn compare(options: &Options) -> Result<()> {
    let count = options.keys.map_or(DEFAULT_KEYS, NonZeroUsize::get);
    let value_bytes = options.value_bytes.unwrap_or(DEFAULT_VALUE_BYTES);
    let keys = Keys::new(count, value_bytes, options.paths);
    let rounds = (0..options.rounds.get()).map(|_| measure(&keys)).collect::<Result<Vec<_>>>()?;
    let [restart, import, export] =
        [0, 1, 2].map(|step| median(rounds.iter().map(|round| round[step]).collect()));
    let title = format!("{count} nodes of {value_bytes} bytes");
    print_cost_header(&title, [Product::ZooKeeper, Product::Zoolet]);
    print_cost("restart, or import (ms)", [restart, import]);
    print_cost("restart, or export (ms)", [restart, export]);
    Ok(())
}
