//! The cases about what nodes hold, and the rules on them.

use std::iter;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::site::{Site, VALUE};
use crate::clients::{call, close_all};
use crate::load::{self, Outbox};
use crate::support::wire::{Request, SEQUENTIAL};
use crate::workload::{Keys, SEED, Workload, write_in_multis};

const CONNECTIONS: usize = 16;
const WINDOW: usize = 32;
const NO_AUTH: i32 = -102;
const QUOTA_EXCEEDED: i32 = -125;

/// Nine pipelined reads to each write, by the user whom the ACL names last.
pub(super) fn digest_acl(site: &mut Site<'_>, entries: usize) -> Result<f64> {
    const LOGIN: Request<'_> = Request::Auth { scheme: "digest", credentials: b"user:password" };
    let (path, mut owner) = site.new_node(VALUE)?;
    let others = Vec::from_iter((1..entries).map(|user| format!("user-{user}:{user:027}=")));
    let ids = Vec::from_iter(others.iter().map(|id| ("digest", &**id)).chain([("auth", "")]));
    call(&mut owner, LOGIN)?;
    call(&mut owner, Request::SetAcl { path: &path, ids: &ids })?;
    let mut stranger = site.connect()?;
    ensure!(stranger.call(Request::get(&path))?.error == NO_AUTH, "the ACL lets anyone read");
    close_all([owner, stranger])?;

    site.median(|length| {
        let mut sent = [0_usize; CONNECTIONS];
        let script = load::timed(length, |client, outbox| {
            outbox.push(match sent[client] {
                0 => LOGIN,
                count if count % 10 == 0 => Request::set(&path, VALUE),
                _ => Request::get(&path),
            });
            sent[client] += 1;
        });
        Ok(load::run(&[site.address()], CONNECTIONS, WINDOW, script)?.per_second)
    })
}

/// Paths below `root`, and the nodes and data that make them and give each a hard quota.
pub(super) fn quota_nodes(root: &str, count: usize) -> (Vec<String>, Vec<(String, String)>) {
    let paths = Vec::from_iter((0..count).map(|index| format!("{root}/tenant-{index}")));
    let limits = format!("count=-1,bytes=-1=;byteHardLimit={};countHardLimit=10", VALUE.len());
    let mut nodes = vec![(format!("/zookeeper/quota{root}"), String::new())];
    for path in &paths {
        nodes.extend([
            (path.clone(), String::new()),
            (format!("/zookeeper/quota{path}"), String::new()),
            (format!("/zookeeper/quota{path}/zookeeper_limits"), limits.clone()),
            (format!("/zookeeper/quota{path}/zookeeper_stats"), "count=0,bytes=0".into()),
        ]);
    }
    (paths, nodes)
}

/// Pipelined writes of changing length, each to one of many nodes with a hard quota.
pub(super) fn quotas(site: &mut Site<'_>, count: usize) -> Result<f64> {
    let (root, mut client) = site.new_node(b"")?;
    let (paths, nodes) = quota_nodes(&root, count);
    let creates = nodes.iter().map(|(path, data)| Request::create(path, data.as_bytes()));
    write_in_multis(&[site.address()], creates)?;

    let mut random = Rng::with_seed(SEED);
    let writes = site.median(|length| {
        let script = load::timed(length, |_, outbox| {
            // ZooKeeper adds a pipelined write's growth to a stale total, so it needs some slack.
            let data = &VALUE[..random.usize(..VALUE.len() / 2)];
            outbox.push(Request::set(&paths[random.usize(..count)], data));
        });
        Ok(load::run(&[site.address()], CONNECTIONS, WINDOW, script)?.per_second)
    })?;
    let refusal = client.call(Request::set(&paths[0], &VALUE.repeat(2)))?.error;
    ensure!(refusal == QUOTA_EXCEEDED, "a write past the quota gave error {refusal}");
    close_all([client])?;
    Ok(writes)
}

/// Pipelined multis, each of which writes to `parts` nodes.
pub(super) fn multis(site: &mut Site<'_>, parts: usize) -> Result<f64> {
    let (root, mut client) = site.new_node(b"")?;
    let paths = Vec::from_iter((0..parts).map(|index| format!("{root}/{index}")));
    write_in_multis(&[site.address()], paths.iter().map(|path| Request::create(path, b"")))?;
    let writes = Vec::from_iter(paths.iter().map(|path| Request::set(path, VALUE)));
    let push = |_, outbox: &mut Outbox| outbox.push(Request::Multi(&writes));
    let mut sent = 0;
    let multis = site.median(|length| {
        let round = load::run(&[site.address()], 4, 4, load::timed(length, push))?;
        sent += round.requests;
        Ok(round.per_second)
    })?;
    let version = call(&mut client, Request::get(&paths[parts - 1]))?.stat().version;
    ensure!(version as usize == sent, "{sent} multis left version {version}");
    close_all([client])?;
    Ok(multis * parts as f64)
}

pub(super) fn large_reads(site: &mut Site<'_>, bytes: usize) -> Result<f64> {
    large_values(site, bytes, Workload::Get)
}

pub(super) fn large_writes(site: &mut Site<'_>, bytes: usize) -> Result<f64> {
    large_values(site, bytes, Workload::Set)
}

fn large_values(site: &mut Site<'_>, bytes: usize, workload: Workload) -> Result<f64> {
    let (keys, servers) = (Keys::under(site.unused_path(), 16, bytes), [site.address()]);
    keys.create_on(&servers)?;
    site.median(|length| Ok(workload.run(&servers, &keys, (4, 4), length)?.per_second))
}

/// Pipelined creates in a folder that starts with so many children.
pub(super) fn sequential(site: &mut Site<'_>, siblings: usize) -> Result<f64> {
    let (folder, mut client) = site.new_node(b"")?;
    let create = Request::Create { path: &format!("{folder}/item-"), data: b"", flags: SEQUENTIAL };
    write_in_multis(&[site.address()], iter::repeat_n(create, siblings))?;
    let mut made = siblings;
    let creates = site.median(|length| {
        let script = load::timed(length, |_, outbox| outbox.push(create));
        let round = load::run(&[site.address()], CONNECTIONS, WINDOW, script)?;
        made += round.requests;
        Ok(round.per_second)
    })?;
    let next = call(&mut client, create)?.path();
    ensure!(next == format!("{folder}/item-{made:010}"), "{next} follows {made} creates");
    close_all([client])?;
    Ok(creates)
}

pub(super) fn through_observer(site: &mut Site<'_>, in_flight: usize) -> Result<f64> {
    let mode = site.ensemble.servers.last().and_then(|server| server.mode());
    ensure!(mode.as_deref() == Some("observer"), "the last member's mode is {mode:?}");
    let shape = (in_flight.div_ceil(WINDOW), in_flight.min(WINDOW));
    site.median(|length| {
        Ok(Workload::Set.run(&[site.address()], &site.keys, shape, length)?.per_second)
    })
}
