//! ZooKeeper's `/commands`, under its names and in its shapes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use ureq_proto::http::StatusCode;
use ureq_proto::http::uri::Authority;

use super::routes::Answer;
use super::summary::members;
use super::visitor::Visitor;
use crate::model::{Error, Result, Role, SessionId};
use crate::server::environment::environment_facts;
use crate::server::facts::{ConnectionFacts, Fact, Facts, WatchSummary, abbreviate, znode_count};
use crate::server::{Gauges, ZOOKEEPER_VERSION};

/// The most paths in one answer.
const LISTED_PATHS: usize = 100_000;

type Run = fn(&Gauges) -> Result<Value>;

/// Each command's name, its short name, and what it does.
const COMMANDS: &[(&str, &str, Run)] = &[
    ("configuration", "conf", configuration),
    ("connections", "cons", |gauges| Ok(connections(gauges, true))),
    ("dirs", "dirs", dirs),
    ("dump", "dump", dump),
    ("environment", "envi", |_| Ok(object(environment_facts(), str::to_owned))),
    ("is_read_only", "isro", |gauges| Ok(json!({ "read_only": gauges.is_read_only() }))),
    ("leader", "lead", leader),
    ("monitor", "mntr", |gauges| Ok(object(gauges.monitor_facts(), str::to_owned))),
    ("ruok", "ruok", |_| Ok(json!({}))),
    ("server_stats", "srvr", server_stats),
    ("stats", "stat", |gauges| Ok(merge(server_stats(gauges)?, connections(gauges, false)))),
    ("voting_view", "voting_view", voting_view),
    ("watch_summary", "wchs", watch_summary),
    ("watches", "wchc", watches),
    ("watches_by_path", "wchp", watches_by_path),
];

pub(super) fn list() -> Answer {
    let names = Vec::from_iter(COMMANDS.iter().map(|(name, ..)| name));
    Answer::json(StatusCode::OK, &json!({ "commands": names }))
}

pub(super) fn run(gauges: &Gauges, asked: &str) -> Answer {
    let fail =
        |status, error: &str| Answer::json(status, &json!({ "command": asked, "error": error }));
    let Some(&(name, short, run)) = COMMANDS.iter().find(|it| it.0 == asked || it.1 == asked)
    else {
        return fail(StatusCode::NOT_FOUND, &format!("Unknown command: {asked}"));
    };
    if !gauges.is_serving() && !matches!(short, "ruok" | "envi") {
        let error = "This ZooKeeper instance is not currently serving requests";
        return fail(StatusCode::SERVICE_UNAVAILABLE, error);
    }
    match run(gauges) {
        Ok(fields) => {
            Answer::json(StatusCode::OK, &merge(fields, json!({ "command": name, "error": null })))
        }
        Err(error) => fail(StatusCode::SERVICE_UNAVAILABLE, &error.to_string()),
    }
}

fn merge(mut first: Value, mut second: Value) -> Value {
    if let Some((first, second)) = first.as_object_mut().zip(second.as_object_mut()) {
        first.append(second);
    }
    first
}

fn object(facts: Facts, rename: impl Fn(&str) -> String) -> Value {
    Value::from_iter(facts.into_iter().map(|(name, fact)| match fact {
        Fact::Whole(number) => (rename(name), json!(number)),
        Fact::Decimal(number) => (rename(name), json!(number)),
        Fact::Text(text) => (rename(name), json!(text)),
    }))
}

fn configuration(gauges: &Gauges) -> Result<Value> {
    Ok(object(gauges.config_facts(), heck::ToSnakeCase::to_snake_case))
}

fn dirs(gauges: &Gauges) -> Result<Value> {
    let [data, logs] = gauges.folders();
    Ok(json!({ "datadir_size": data.bytes, "logdir_size": logs.bytes }))
}

fn server_stats(gauges: &Gauges) -> Result<Value> {
    let (status, traffic, [data, logs]) = (gauges.status(), gauges.traffic(), gauges.folders());
    Ok(json!({
        "version": ZOOKEEPER_VERSION,
        "read_only": gauges.is_read_only(),
        "server_stats": {
            "packets_sent": traffic.sent,
            "packets_received": traffic.received,
            "data_dir_size": data.bytes,
            "log_dir_size": logs.bytes,
            "server_state": status.role.to_string(),
            "last_processed_zxid": status.zxid,
            "outstanding_requests": gauges.outstanding(),
            "avg_latency": traffic.mean_latency_millis(),
            "max_latency": traffic.most_latency.as_millis(),
            "min_latency": traffic.least_latency.unwrap_or_default().as_millis(),
            "num_alive_client_connections": status.connections,
            "uptime": status.uptime.as_millis(),
        },
        "node_count": znode_count(status.nodes),
    }))
}

fn connections(gauges: &Gauges, in_full: bool) -> Value {
    let describe = |connection: ConnectionFacts| {
        let ConnectionFacts { peer, outstanding, traffic, session, .. } = connection;
        let brief = json!({
            "remote_socket_address": peer,
            "outstanding_requests": outstanding,
            "packets_received": traffic.received,
            "packets_sent": traffic.sent,
        });
        let Some((id, timeout)) = session.filter(|_| in_full) else { return brief };
        let last = traffic.last;
        let rest = json!({
            "session_id": id.0,
            "last_operation": last.map_or("NA".into(), |it| abbreviate(it.operation)),
            "established": connection.established_millis,
            "session_timeout": timeout.as_millis(),
            "last_cxid": last.map_or(0, |it| it.xid.max(0)),
            "last_zxid": last.map_or(-1, |it| it.zxid),
            "last_response_time": last.map_or(Duration::ZERO, |it| it.time).as_millis(),
            "last_latency": last.map_or(Duration::ZERO, |it| it.latency).as_millis(),
            "min_latency": traffic.least_latency.unwrap_or_default().as_millis(),
            "avg_latency": traffic.mean_latency_millis() as u64,
            "max_latency": traffic.most_latency.as_millis(),
        });
        merge(brief, rest)
    };
    let (secure, plain) = gauges.connection_facts().into_iter().partition(|it| it.is_secure);
    let list = |connections: Vec<_>| Value::from_iter(connections.into_iter().map(describe));
    json!({ "connections": list(plain), "secure_connections": list(secure) })
}

fn leader(gauges: &Gauges) -> Result<Value> {
    let leader = members(gauges, &gauges.status()).into_iter().find(|member| member.is_leader);
    let leader = leader.ok_or(Error::NotReadOnly)?;
    let address = leader.address.parse::<Authority>().ok();
    Ok(json!({
        "is_leader": leader.id == gauges.chain.engine.settings.server_id,
        "leader_id": leader.id,
        "leader_ip": address.as_ref().map_or("", |it| it.host().trim_matches(['[', ']'])),
    }))
}

fn voting_view(gauges: &Gauges) -> Result<Value> {
    let status = gauges.status();
    let mut voters = members(gauges, &status);
    voters.retain(|member| member.is_voter && status.role != Role::Standalone);
    let voters = voters.into_iter().map(|member| {
        let view = json!({ "server_addresses": [member.address], "learner_type": "participant" });
        (member.id.to_string(), view)
    });
    Ok(json!({ "current_config": Value::from_iter(voters) }))
}

fn watch_summary(gauges: &Gauges) -> Result<Value> {
    let WatchSummary { sessions, paths, watches } = gauges.watch_summary();
    Ok(json!({ "num_connections": sessions, "num_paths": paths, "num_total_watches": watches }))
}

fn dump(gauges: &Gauges) -> Result<Value> {
    let owned = gauges
        .session_facts()
        .into_iter()
        .flat_map(|session| session.ephemerals.into_iter().map(move |path| (session.id, path)));
    grouped(gauges, "session_id_to_ephemeral_paths", &Vec::from_iter(owned), by_session)
}

fn watches(gauges: &Gauges) -> Result<Value> {
    grouped(gauges, "session_id_to_watched_paths", &gauges.data_watches(), by_session)
}

fn watches_by_path(gauges: &Gauges) -> Result<Value> {
    let by_path = |id: SessionId, path: &str| (path.into(), id.0.into());
    grouped(gauges, "path_to_session_ids", &gauges.data_watches(), by_path)
}

fn by_session(id: SessionId, path: &str) -> (String, Value) {
    (id.0.to_string(), path.into())
}

/// The pairs whose paths may be shown, as lists under the keys that `entry` gives them.
fn grouped(
    gauges: &Gauges,
    field: &str,
    pairs: &[(SessionId, impl AsRef<str>)],
    entry: impl Fn(SessionId, &str) -> (String, Value),
) -> Result<Value> {
    let first = pairs.iter().take(LISTED_PATHS).map(|(id, path)| (*id, path.as_ref()));
    let listable = Visitor::new(gauges)?.listable(first.clone().map(|(_, path)| path))?;
    let (mut groups, mut omitted) = (BTreeMap::<_, Vec<_>>::new(), pairs.len());
    for (id, path) in first.filter(|(_, path)| listable.contains(path)) {
        let (key, value) = entry(id, path);
        groups.entry(key).or_default().push(value);
        omitted -= 1;
    }
    Ok(json!({ field: groups, "omitted_paths": omitted }))
}
