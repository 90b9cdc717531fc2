//! A real server whose disk can be made to hang.

use std::sync::{Arc, Mutex};

use zoolet::processor::{Request, RequestProcessor, SyncProcessor};
use zoolet::testing::SimDisk;
use zoolet::{DataDir, Fault, Server, ServerBuilder};

/// While it is locked, Sync makes no progress.
pub(crate) type Gate = Arc<Mutex<()>>;

struct Gated(SyncProcessor, Gate);

impl RequestProcessor for Gated {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        drop(self.1.lock());
        self.0.process(batch)
    }
}

pub(crate) fn with_gated_disk() -> (ServerBuilder, Gate) {
    let gate = Gate::default();
    let inner = gate.clone();
    let builder = Server::builder().data_dir(DataDir::new("/data").with_disk(SimDisk::new(0)));
    (builder.wrap_sync(|sync| Gated(sync, inner)).listen("127.0.0.1:0"), gate)
}
