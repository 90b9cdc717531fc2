//! The nodes that a benchmark works on, and the requests that it sends.

use std::array;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use crate::load::{self, Measurement, Outbox, Script};
use crate::support::wire::Request;

pub(crate) const DEFAULT_VALUE_BYTES: usize = 100;
const KEYS_PER_PARENT: usize = 100;
const WRITES_PER_MULTI: usize = 5;
const FILL_WINDOW: usize = 512;
const WRITES_PER_FILL: usize = 100;
pub(crate) const SEED: u64 = 1;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Workload {
    Get,
    /// Lists parents of [`KEYS_PER_PARENT`] children.
    Children,
    /// Nine reads to each write.
    Mixed,
    Set,
    /// Creates a node and deletes it, each counting as one operation.
    Churn,
    /// [`WRITES_PER_MULTI`] writes, counting as one operation.
    Multi,
}

impl Workload {
    /// One round, in which each connection keeps `window` requests in flight.
    pub(crate) fn run(
        self,
        servers: &[SocketAddr],
        keys: &Keys,
        (connections, window): (usize, usize),
        length: Duration,
    ) -> Result<Measurement> {
        load::run(servers, connections, window, Round::new(self, keys, connections, length))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum PathShape {
    /// 3 levels and 35 bytes, with numbered names.
    Short,
    /// 23 levels and 235 bytes.
    Deep,
    /// 3 levels, with random names of 40 bytes.
    Random,
}

/// A subtree of equally large nodes.
pub(crate) struct Keys {
    /// The last is `root`.
    ancestors: Vec<String>,
    root: String,
    parents: Vec<String>,
    paths: Vec<String>,
    value: Vec<u8>,
}

impl Keys {
    pub(crate) fn new(count: usize, value_bytes: usize, shape: PathShape) -> Self {
        Self::shaped(format!("/values-{value_bytes}"), count, value_bytes, shape)
    }

    pub(crate) fn under(root: String, count: usize, value_bytes: usize) -> Self {
        Self::shaped(root, count, value_bytes, PathShape::Short)
    }

    fn shaped(top: String, count: usize, value_bytes: usize, shape: PathShape) -> Self {
        let levels = if shape == PathShape::Deep { 20 } else { 0 };
        let ancestors =
            Vec::from_iter((0..=levels).map(|it| top.clone() + &"/subfolder".repeat(it)));
        let (root, mut random) = (ancestors[levels].clone(), Rng::with_seed(SEED));
        let parents: Vec<_> = (0..count.div_ceil(KEYS_PER_PARENT))
            .map(|index| format!("{root}/p{index:06}"))
            .collect();
        let path = |key| match (&parents[key / KEYS_PER_PARENT], shape) {
            (parent, PathShape::Random) => format!("{parent}/_c_{:032x}-lock", random.u128(..)),
            (parent, _) => format!("{parent}/key-{key:011}"),
        };
        let paths = (0..count).map(path).collect();
        let mut value = vec![0; value_bytes];
        Rng::with_seed(SEED).fill(&mut value);
        Self { ancestors, root, parents, paths, value }
    }

    pub(crate) fn create_on(&self, servers: &[SocketAddr]) -> Result<()> {
        let ancestors = self.ancestors.iter().chain(&self.parents).map(|path| (path, 0));
        let nodes = ancestors.chain(self.paths.iter().map(|path| (path, self.value.len())));
        load::run(servers, 1, FILL_WINDOW, Fill { nodes, random: Rng::with_seed(SEED) }).map(drop)
    }

    /// Much faster than [`Self::create_on`], for small values.
    pub(crate) fn create_in_multis(&self, servers: &[SocketAddr]) -> Result<()> {
        let paths = self.ancestors.iter().chain(&self.parents).chain(&self.paths);
        write_in_multis(servers, paths.map(|path| Request::create(path, &self.value)))
    }
}

/// Applies small writes in order, many to a request.
pub(crate) fn write_in_multis<'a>(
    servers: &[SocketAddr],
    mut writes: impl Iterator<Item = Request<'a>>,
) -> Result<()> {
    let script = |_: usize, _: Instant, outbox: &mut Outbox| {
        let batch = Vec::from_iter(writes.by_ref().take(WRITES_PER_FILL));
        if !batch.is_empty() {
            outbox.push(Request::Multi(&batch));
        }
    };
    load::run(servers, 1, 16, script).map(drop)
}

/// Loads the servers with each kind of request in turn, so that ZooKeeper's JIT settles.
pub(crate) fn warm_up(servers: &[SocketAddr], keys: &Keys, length: Duration) -> Result<()> {
    let workloads = [Workload::Churn, Workload::Multi, Workload::Children, Workload::Mixed];
    let length = length / workloads.len() as u32;
    workloads.iter().try_for_each(|it| it.run(servers, keys, (16, 32), length).map(drop))
}

/// Creates nodes of the given paths and sizes.
struct Fill<I> {
    nodes: I,
    random: Rng,
}

impl<'a, I: Iterator<Item = (&'a String, usize)>> Script for Fill<I> {
    fn next(&mut self, _client: usize, _now: Instant, outbox: &mut Outbox) {
        if let Some((path, size)) = self.nodes.next() {
            // Distinct values, so that a server gains nothing by sharing or compressing them.
            let mut value = vec![0; size];
            self.random.fill(&mut value);
            outbox.push(Request::create(path, &value));
        }
    }
}

/// One workload on uniformly random keys, for a fixed time from its first request.
struct Round<'a> {
    workload: Workload,
    keys: &'a Keys,
    length: Duration,
    end: Option<Instant>,
    random: Rng,
    /// For each client, the node that its churn has created and not yet deleted.
    churned: Vec<Option<String>>,
}

impl<'a> Round<'a> {
    fn new(workload: Workload, keys: &'a Keys, clients: usize, length: Duration) -> Self {
        let (random, churned) = (Rng::with_seed(SEED), vec![None; clients]);
        Self { workload, keys, length, end: None, random, churned }
    }

    fn pick(&mut self, paths: &'a [String]) -> &'a str {
        &paths[self.random.usize(..paths.len())]
    }
}

impl Script for Round<'_> {
    fn next(&mut self, client: usize, now: Instant, outbox: &mut Outbox) {
        // This comes before the deadline's check, so that a round leaves no node behind.
        if let Some(path) = self.churned[client].take() {
            return outbox.push(Request::delete(&path));
        }
        if now >= *self.end.get_or_insert_with(|| now + self.length) {
            return;
        }
        let Keys { root, parents, paths, value, .. } = self.keys;
        match self.workload {
            Workload::Mixed if self.random.u8(..10) == 0 => {
                outbox.push(Request::set(self.pick(paths), value));
            }
            Workload::Get | Workload::Mixed => outbox.push(Request::get(self.pick(paths))),
            Workload::Set => outbox.push(Request::set(self.pick(paths), value)),
            Workload::Children => {
                outbox.push(Request::GetChildren { path: self.pick(parents), watch: false });
            }
            Workload::Multi => {
                let writes: [_; WRITES_PER_MULTI] =
                    array::from_fn(|_| Request::set(self.pick(paths), value));
                outbox.push(Request::Multi(&writes));
            }
            Workload::Churn => {
                let path = format!("{root}/churn-{client}-{:x}", self.random.u32(..));
                outbox.push(Request::create(&path, value));
                self.churned[client] = Some(path);
            }
        }
    }
}
