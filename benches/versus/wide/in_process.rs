//! The same cases, by in-process calls on a durable server.

use std::collections::VecDeque;
use std::iter;
use std::time::Instant;

use anyhow::{Result, ensure};
use fastrand::Rng;
use zoolet::CreateMode::{Persistent, PersistentSequential};
use zoolet::{
    Acl, Acls, AddWatchMode, AuthId, Client, Cluster, Error, Member, Pending, Permission, Server,
};

use super::nodes::quota_nodes;
use super::site::{VALUE, VOTERS};
use crate::Options;
use crate::clients::steps_per_second;
use crate::support::process::unused_address;
use crate::support::wire::PATIENCE;
use crate::workload::SEED;

const IN_FLIGHT: usize = 512;

pub(super) type Measure = fn(&Local<'_>, usize) -> Result<f64>;

/// A new server, with a session.
pub(super) struct Local<'a> {
    options: &'a Options,
    zk: Client,
    server: Server,
    home: tempfile::TempDir,
}

impl<'a> Local<'a> {
    pub(super) fn start(options: &'a Options) -> Result<Self> {
        let home = tempfile::tempdir()?;
        let builder = Server::builder().data_dir(home.path().join("alone"));
        let server = builder.enforce_quotas(true).start()?;
        Ok(Self { options, zk: server.connect()?, server, home })
    }

    fn steps<C: Send>(
        &self,
        clients: &mut [C],
        step: impl Fn(&mut C) -> Result<()> + Sync,
    ) -> Result<f64> {
        self.options.median(|length| steps_per_second(clients, length, &step))
    }

    fn calls<T>(&self, in_flight: usize, mut call: impl FnMut() -> Pending<T>) -> Result<f64> {
        self.options.median(|length| {
            let start = Instant::now();
            let calls = iter::from_fn(|| (start.elapsed() < length).then(&mut call));
            Ok(finish(in_flight, calls)? as f64 / start.elapsed().as_secs_f64())
        })
    }
}

/// Waits for each call once so many later ones are under way, and counts them.
fn finish<T>(in_flight: usize, calls: impl Iterator<Item = Pending<T>>) -> Result<usize> {
    let (mut pending, mut count) = (VecDeque::new(), 0);
    for call in calls {
        pending.push_back(call);
        count += 1;
        if pending.len() == in_flight {
            pending.pop_front().map(Pending::wait).transpose()?;
        }
    }
    pending.into_iter().try_for_each(|call| call.wait().map(drop))?;
    Ok(count)
}

pub(super) fn fan_out(local: &Local<'_>, sessions: usize) -> Result<f64> {
    let clients = (0..sessions).map(|_| local.server.connect()).collect::<Result<Vec<_>, _>>()?;
    let watchers = clients.iter().map(|client| client.watch("/", AddWatchMode::Persistent));
    let writes = local.steps(&mut [watchers.collect::<Result<Vec<_>, _>>()?], |watchers| {
        local.zk.set_data("/", VALUE, None)?;
        Ok(watchers.iter_mut().try_for_each(|watcher| watcher.changed().map(drop))?)
    })?;
    Ok(writes * sessions as f64)
}

pub(super) fn recursive_watch(local: &Local<'_>, depth: usize) -> Result<f64> {
    const BATCH: usize = 200;
    let (zk, bottom) = (&local.zk, "/n".repeat(depth));
    zk.mkdir(&bottom, Persistent)?;
    let batches =
        local.steps(&mut [zk.watch("/n", AddWatchMode::PersistentRecursive)?], |watcher| {
            finish(BATCH, (0..BATCH).map(|_| zk.pipeline().set_data(&bottom, VALUE, None)))?;
            Ok((0..BATCH).try_for_each(|_| watcher.changed().map(drop))?)
        })?;
    Ok(batches * BATCH as f64)
}

pub(super) fn open_and_close(local: &Local<'_>, clients: usize) -> Result<f64> {
    local.steps(&mut vec![(); clients], |()| Ok(local.server.connect()?.close()?))
}

pub(super) fn digest_acl(local: &Local<'_>, entries: usize) -> Result<f64> {
    let zk = &local.zk;
    let others = (1..entries).map(|user| AuthId::new("digest", format!("user-{user}:{user:027}=")));
    let acls = others.chain([AuthId::authed()]).map(|who| Acl::new(Permission::ALL, who));
    zk.auth("digest", "user:password")?;
    zk.set_acl("/", Acls::new(Vec::from_iter(acls)), None)?;
    ensure!(matches!(local.server.connect()?.get_data("/"), Err(Error::NoAuth { .. })));
    let rounds = local.calls(IN_FLIGHT / 10, || {
        (0..8).for_each(|_| drop(zk.pipeline().get_data("/")));
        drop(zk.pipeline().set_data("/", VALUE, None));
        zk.pipeline().get_data("/")
    })?;
    Ok(10.0 * rounds)
}

pub(super) fn quotas(local: &Local<'_>, count: usize) -> Result<f64> {
    let (zk, mut random) = (&local.zk, Rng::with_seed(SEED));
    let (paths, nodes) = quota_nodes("/tenants", count);
    zk.create("/tenants", b"", Persistent)?;
    finish(IN_FLIGHT, nodes.iter().map(|(it, data)| zk.pipeline().create(it, data, Persistent)))?;
    let refusal = zk.set_data(&paths[0], VALUE.repeat(2), None);
    ensure!(matches!(refusal, Err(Error::QuotaExceeded { .. })));
    local.calls(IN_FLIGHT, || {
        let data = &VALUE[..random.usize(..VALUE.len() / 2)];
        zk.pipeline().set_data(&paths[random.usize(..count)], data, None)
    })
}

pub(super) fn multis(local: &Local<'_>, parts: usize) -> Result<f64> {
    let (zk, paths) = (&local.zk, Vec::from_iter((0..parts).map(|index| format!("/{index}"))));
    finish(IN_FLIGHT, paths.iter().map(|path| zk.pipeline().create(path, b"", Persistent)))?;
    let multis = local.calls(16, || {
        let mut multi = zk.new_multi_writer();
        let added = paths.iter().try_for_each(|path| multi.add_set_data(path, VALUE, None));
        added.expect("the paths are valid");
        multi.submit()
    })?;
    Ok(multis * parts as f64)
}

pub(super) fn large_reads(local: &Local<'_>, bytes: usize) -> Result<f64> {
    local.zk.set_data("/", vec![b'v'; bytes], None)?;
    local.calls(16, || local.zk.pipeline().get_data("/"))
}

pub(super) fn large_writes(local: &Local<'_>, bytes: usize) -> Result<f64> {
    let value = vec![b'v'; bytes];
    local.calls(16, || local.zk.pipeline().set_data("/", &value, None))
}

pub(super) fn sequential(local: &Local<'_>, siblings: usize) -> Result<f64> {
    let create = || local.zk.pipeline().create("/item-", b"", PersistentSequential);
    finish(IN_FLIGHT, iter::repeat_with(create).take(siblings))?;
    local.calls(IN_FLIGHT, create)
}

/// All the members are in this process.
pub(super) fn through_observer(local: &Local<'_>, in_flight: usize) -> Result<f64> {
    let voters = (1..=VOTERS as u64).map(|id| Member::voter(id, unused_address().to_string()));
    let observer = Member::observer(VOTERS as u64 + 1, unused_address().to_string());
    let members = Vec::from_iter(voters.chain([observer]));
    let start = |member: &Member| {
        let builder = Server::builder().data_dir(local.home.path().join(member.id().to_string()));
        builder.cluster(Cluster::new(member.id(), members.clone())).start()
    };
    let servers = members.iter().map(start).collect::<Result<Vec<_>, _>>()?;
    servers[VOTERS].wait_until_serving(PATIENCE)?;
    let zk = servers[VOTERS].connect()?;
    local.calls(in_flight, || zk.pipeline().set_data("/", VALUE, None))
}
