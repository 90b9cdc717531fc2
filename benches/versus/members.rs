//! How zoolet's throughput changes with the number of voters and observers.

use anyhow::Result;

use crate::Options;
use crate::report::print_header;
use crate::support::process::{Ensemble, Product};
use crate::throughput::DEFAULT_KEYS;
use crate::workload::Workload;

const VOTERS_AND_OBSERVERS: [(usize, usize); 6] = [(1, 0), (3, 0), (5, 0), (7, 0), (3, 2), (3, 6)];
const PIPELINED: (usize, usize) = (16, 32);

pub(crate) fn measure(options: &Options) -> Result<()> {
    let keys = options.keys(DEFAULT_KEYS, None);
    print_header(&[
        "voters + observers",
        "pipelined writes/s",
        "one client's writes/s, at the leader",
        "at a follower or observer",
        "pipelined reads/s",
    ]);
    for (voters, observers) in VOTERS_AND_OBSERVERS {
        // Otherwise a single voter would run standalone.
        let settings = [("standaloneEnabled", "false")];
        let ensemble = Ensemble::start(Product::Zoolet, voters, observers, &settings)?;
        let mut all = ensemble.addresses();
        all.swap(0, ensemble.leader()?);
        keys.create_on(&all)?;
        let rate = |workload: Workload, servers, shape| {
            let round = |length| Ok(workload.run(servers, &keys, shape, length)?.per_second);
            options.median(round).map(|rate| format!("{rate:.0}"))
        };
        let cells = [
            rate(Workload::Set, &all[..], PIPELINED)?,
            rate(Workload::Set, &all[..1], (1, 1))?,
            match all.len() {
                1 => String::new(),
                members => rate(Workload::Set, &all[members - 1..], (1, 1))?,
            },
            rate(Workload::Get, &all[..], PIPELINED)?,
        ];
        println!("| {voters} + {observers} | {} |", cells.join(" | "));
    }
    Ok(())
}
