//! What a hook at each end of the chain costs network clients. The servers are in this process.

use anyhow::{Context, Result};
use zoolet::processor::{Request, RequestProcessor};
use zoolet::{Fault, Server};

use crate::Options;
use crate::report::{medians, print_header};
use crate::throughput::{DEFAULT_KEYS, ROWS};

struct Idle;

impl RequestProcessor for Idle {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        std::hint::black_box(batch);
        Ok(())
    }
}

pub(crate) fn measure(options: &Options) -> Result<()> {
    let (home, mut limits) = (tempfile::tempdir()?, zoolet::Limits::default());
    limits.connections_per_address = 0;
    let builder = |name: &str| {
        let builder = Server::builder().data_dir(home.path().join(name));
        builder.limits(limits.clone()).listen("127.0.0.1:0")
    };
    let servers =
        [builder("plain").start()?, builder("hooked").front_hook(Idle).commit_hook(Idle).start()?];
    let (keys, mut addresses) = (options.keys(DEFAULT_KEYS, None), Vec::new());
    for server in &servers {
        let address = [server.local_addr().context("the server does not listen")?];
        keys.create_on(&address)?;
        addresses.push(address);
    }
    print_header(&["row", "no hooks, ops/s", "two hooks, ops/s", "ratio"]);
    for row in ROWS.iter().filter(|row| row.value_bytes.is_none() && options.has_chosen(row.name)) {
        let rounds =
            options.alternate(|side| row.run(&addresses[side], &keys, options.seconds()))?;
        let [plain, hooked] = medians(&rounds, |round| round.per_second);
        println!("| {} | {plain:.0} | {hooked:.0} | {:.2} |", row.name, hooked / plain);
    }
    Ok(())
}
