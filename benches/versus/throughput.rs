//! Operations per second and tail latency, one row for each shape of load.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;

use crate::Options;
use crate::load::Measurement;
use crate::report::{medians, print_header};
use crate::support::process::{Ensemble, Product, ServerProcess};
use crate::workload::{self, Keys, Workload};

pub(crate) const DEFAULT_KEYS: usize = 1000;

pub(crate) struct Row {
    pub(crate) name: &'static str,
    workload: Workload,
    connections: usize,
    /// Requests that each connection keeps in flight.
    window: usize,
    /// If it is not the usual size.
    pub(crate) value_bytes: Option<usize>,
}

impl Row {
    pub(crate) fn run(
        &self,
        servers: &[SocketAddr],
        keys: &Keys,
        length: Duration,
    ) -> Result<Measurement> {
        self.workload.run(servers, keys, (self.connections, self.window), length)
    }
}

const fn row(name: &'static str, workload: Workload, connections: usize, window: usize) -> Row {
    Row { name, workload, connections, window, value_bytes: None }
}

pub(crate) static ROWS: [Row; 11] = [
    row("get-pipelined", Workload::Get, 16, 32),
    row("get-64-clients", Workload::Get, 64, 1),
    row("get-1-client", Workload::Get, 1, 1),
    row("children", Workload::Children, 16, 8),
    row("mixed", Workload::Mixed, 16, 32),
    row("set-pipelined", Workload::Set, 16, 32),
    row("set-64-clients", Workload::Set, 64, 1),
    row("set-1-client", Workload::Set, 1, 1),
    Row { value_bytes: Some(16 * 1024), ..row("set-16k", Workload::Set, 8, 8) },
    row("churn", Workload::Churn, 16, 32),
    row("multi", Workload::Multi, 16, 32),
];

pub(crate) fn row_names() -> impl Iterator<Item = &'static str> {
    ROWS.iter().map(|row| row.name)
}

/// The servers of one product, and the keys that they hold, by size of value.
struct Side<'a> {
    options: &'a Options,
    servers: Vec<ServerProcess>,
    keys: BTreeMap<Option<usize>, Keys>,
}

impl<'a> Side<'a> {
    fn start(options: &'a Options, product: Product, voters: usize) -> Result<Self> {
        let servers = match voters {
            1 => vec![ServerProcess::standalone(product, &[])?],
            _ => Ensemble::start(product, voters, 0, &[])?.servers,
        };
        let mut side = Self { options, servers, keys: BTreeMap::new() };
        if product == Product::ZooKeeper && !options.warm_up().is_zero() {
            eprintln!("warming up {product}");
            let (addresses, length) = (side.addresses(), options.warm_up() * voters as u32);
            workload::warm_up(&addresses, side.keys(None)?, length)?;
        }
        Ok(side)
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        self.servers.iter().map(ServerProcess::address).collect()
    }

    /// Creates them at first use.
    fn keys(&mut self, value_bytes: Option<usize>) -> Result<&Keys> {
        let value_bytes = self.options.value_bytes.or(value_bytes);
        if !self.keys.contains_key(&value_bytes) {
            let keys = self.options.keys(DEFAULT_KEYS, value_bytes);
            keys.create_on(&self.addresses())?;
            self.keys.insert(value_bytes, keys);
        }
        Ok(&self.keys[&value_bytes])
    }

    fn measure(&mut self, row: &Row, length: Duration) -> Result<Measurement> {
        row.run(&self.addresses(), self.keys(row.value_bytes)?, length)
    }
}

pub(crate) fn compare(options: &Options, voters: usize) -> Result<()> {
    let [reference, subject] = options.products();
    let mut sides =
        [Side::start(options, reference, voters)?, Side::start(options, subject, voters)?];
    print_header(&[
        "row",
        &format!("{reference} ops/s"),
        &format!("{subject} ops/s"),
        "ratio",
        &format!("{reference} p99 µs"),
        &format!("{subject} p99 µs"),
    ]);
    for row in ROWS.iter().filter(|row| options.has_chosen(row.name)) {
        let rounds = options.alternate(|side| sides[side].measure(row, options.seconds()))?;
        let [their_rate, our_rate] = medians(&rounds, |round| round.per_second);
        let [their_p99, our_p99] = medians(&rounds, |round| round.p99.as_secs_f64() * 1e6);
        let (name, ratio) = (row.name, our_rate / their_rate);
        println!(
            "| {name} | {their_rate:.0} | {our_rate:.0} | {ratio:.2}x | {their_p99:.0} | {our_p99:.0} |"
        );
    }
    Ok(())
}
