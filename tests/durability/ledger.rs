//! A workload whose whole state follows from the number of writes that took effect.

use std::collections::BTreeMap;

use zoolet::host::Disk;
use zoolet::testing::TestServer;
use zoolet::{Client, CreateMode, DataDir, StartError, StorageOptions};

/// Entries older than this are deleted.
const WINDOW: usize = 3;

/// Sizes at which a few dozen writes roll, snapshot, purge and recycle several times.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    pub(crate) logs: &'static str,
    pub(crate) fsync: bool,
}

impl Setup {
    pub(crate) const PLAIN: Self = Self { logs: "/data", fsync: true };
    pub(crate) const SPLIT: Self = Self { logs: "/logs", fsync: true };

    pub(crate) fn dir(self, disk: impl Disk) -> DataDir {
        DataDir::new("/data").with_log_dir(self.logs).with_disk(disk)
    }

    pub(crate) fn start(self, disk: impl Disk, seed: u64) -> Result<TestServer, StartError> {
        let (dir, mut options) = (self.dir(disk), StorageOptions::default());
        (options.fsync, options.segment_bytes) = (self.fsync, 2048);
        options.snapshot_transactions = Some(12);
        let builder = TestServer::builder().seed(seed);
        builder.configure(move |it| it.data_dir(dir.clone()).storage(options.clone())).start()
    }
}

/// Up to two sectors.
fn entry(number: usize) -> (String, String) {
    (format!("/entry-{number}"), "x".repeat(1 + number * 397 % 900))
}

/// Write number `number`, from 1: a multi, so that half of it would show.
pub(crate) fn write(client: &Client, number: usize) -> zoolet::Result<()> {
    let (mut multi, (path, data)) = (client.new_multi_writer(), entry(number));
    multi.add_set_data("/", number.to_string(), Some(number as i32 - 1))?;
    multi.add_create(&path, data, CreateMode::Persistent)?;
    if number > WINDOW {
        multi.add_delete(&entry(number - WINDOW).0, None)?;
    }
    multi.commit().map(drop)
}

/// How many writes the server has, if its state is exactly what that many leave.
pub(crate) fn audit(server: &TestServer) -> Result<usize, String> {
    let listing = server.print_tree();
    let number = |line: &str| line.strip_prefix("/entry-")?.split(' ').next()?.parse().ok();
    let count: usize = listing.lines().filter_map(number).max().unwrap_or(0);
    let entries = BTreeMap::from_iter((count.saturating_sub(WINDOW) + 1..=count).map(entry));
    let expected = entries.iter().map(|(path, data)| format!("{path} = {data}"));
    let has_entries = listing.lines().filter(|line| line.starts_with("/entry-")).eq(expected);
    // A server on a failing disk may not get as far as a session.
    let root = server.connect().and_then(|client| client.get_data("/"));
    if has_entries && root.ok().is_none_or(|(_, stat)| stat.version as usize == count) {
        Ok(count)
    } else {
        Err(format!("write {count} is half applied:\n{listing}"))
    }
}

/// What a restarted server may have.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ledger {
    /// Acknowledged, or served after a restart.
    pub(crate) certain: usize,
    pub(crate) attempted: usize,
}

impl Ledger {
    /// Checks the server's state, then writes until `count` more are done or one fails.
    pub(crate) fn resume(&mut self, server: &TestServer, count: usize) -> Result<(), String> {
        let found = audit(server)?;
        if !(self.certain..=self.attempted).contains(&found) {
            return Err(format!("it has {found} writes, against {self:?}"));
        }
        *self = Self { certain: found, attempted: found };
        let Ok(client) = server.connect() else { return Ok(()) };
        for number in found + 1..=found + count {
            self.attempted = number;
            if write(&client, number).is_err() {
                break;
            }
            self.certain = number;
        }
        Ok(())
    }
}
