//! The JSON behind the page and `zoolet status`.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use super::summary::{Member, health_name, members, named_stages, why_unready};
use super::visitor::Visitor;
use crate::model::{Error, Operation, Reply, Result, SessionId, WatchKinds, path};
use crate::processor::{Histogram, StageStatus};
use crate::server::{Gauges, Health};

const CHILDREN_PER_PAGE: usize = 100;
/// A page ends early once it has passed over this many children that are not to be shown.
const HIDDEN_PER_PAGE: usize = 10_000;
const SHOWN_DATA_BYTES: usize = 64 << 10;
const SESSIONS_PER_PAGE: usize = 50;
const PATHS_PER_SESSION: usize = 50;

pub(super) fn status(gauges: &Gauges) -> Value {
    let status = gauges.status();
    let fault = match &status.health {
        Health::Ok => None,
        Health::Degraded(fault) | Health::Failed(fault) => Some(fault.to_string()),
    };
    let member = |member: Member| {
        json!({
            "id": member.id,
            "address": member.address,
            "is_voter": member.is_voter,
            "is_leader": member.is_leader,
            "lag": member.lag,
        })
    };
    let stage = |(name, stage): (String, &StageStatus)| {
        json!({
            "name": name,
            "is_threaded": stage.is_threaded,
            "is_handed_back": stage.is_handed_back,
            "queued_batches": stage.queued_batches,
            "requests": stage.requests,
            "latency": histogram(&stage.latency),
        })
    };
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "id": gauges.chain.engine.settings.server_id,
        "health": health_name(&status.health),
        "fault": fault,
        "role": status.role.to_string(),
        "is_ready": why_unready(&status.health, status.role).is_none(),
        "uptime_seconds": status.uptime.as_secs_f64(),
        "zxid": status.zxid,
        "nodes": status.nodes,
        "data_bytes": status.data_bytes,
        "ephemerals": status.ephemerals,
        "sessions": status.sessions,
        "watches": status.watches,
        "connections": status.connections,
        "packets_received": gauges.traffic().received,
        "queued_bytes": status.queued_bytes,
        "fsync": histogram(&status.fsync),
        "stages": Value::from_iter(named_stages(&status).into_iter().map(stage)),
        "members": Value::from_iter(members(gauges, &status).into_iter().map(member)),
    })
}

/// `buckets` has the count for each upper bound in microseconds.
fn histogram(histogram: &Histogram) -> Value {
    let used = histogram.buckets().filter(|&(_, count)| count > 0);
    let buckets = used.map(|(bound, count)| (bound.as_micros().to_string(), count));
    json!({
        "count": histogram.count(),
        "p50_micros": histogram.quantile(0.5).as_micros(),
        "p99_micros": histogram.quantile(0.99).as_micros(),
        "buckets": Value::from_iter(buckets),
    })
}

/// A node, and a page of its children whose names sort after `after`.
pub(super) fn node(gauges: &Gauges, path: &str, after: &str) -> Result<Value> {
    path::validate(path)?;
    let (visitor, path) = (Visitor::new(gauges)?, Arc::<str>::from(path));
    let (Reply::Data(data, stat), Reply::Acls(acls, _)) = (
        visitor.read_one(Operation::GetData { path: path.clone(), watch: false })?,
        visitor.read_one(Operation::GetAcl { path: path.clone() })?,
    ) else {
        return Err(Error::MarshallingError);
    };
    let lifetime = gauges.chain.engine.tree.read().get(&path).map(|it| it.lifetime().to_string());
    let mut node = children(&visitor, &path, after)?;
    node.extend([
        ("path".into(), json!(*path)),
        ("lifetime".into(), json!(lifetime)),
        (
            "data_base64".into(),
            BASE64_STANDARD.encode(&data[..data.len().min(SHOWN_DATA_BYTES)]).into(),
        ),
        ("stat".into(), Value::from_iter(stat.fields())),
        ("acl".into(), Value::from_iter(acls.without_hashes().iter().map(ToString::to_string))),
    ]);
    Ok(node.into())
}

fn children(visitor: &Visitor<'_>, parent: &Arc<str>, after: &str) -> Result<Map<String, Value>> {
    let (mut shown, mut hidden, mut next) = (Vec::new(), 0, Some(Arc::<str>::from(after)));
    while let Some(after) =
        next.take_if(|_| shown.len() < CHILDREN_PER_PAGE && hidden < HIDDEN_PER_PAGE)
    {
        let wanted = CHILDREN_PER_PAGE - shown.len();
        // One more tells whether this is the end.
        let list = Operation::GetChildrenPage { path: parent.clone(), after, limit: wanted + 1 };
        let Reply::Children(names, _) = visitor.read_one(list)? else {
            return Err(Error::MarshallingError);
        };
        let get = |name| Operation::GetData { path: path::join(parent, name).into(), watch: false };
        let results = visitor.read(names.iter().take(wanted).map(get).collect())?;
        for (name, result) in names.iter().zip(results) {
            match result {
                Ok(Reply::Data(_, stat)) => shown.push(json!({
                    "name": name,
                    "children": stat.num_children,
                    "data_bytes": stat.data_length,
                    "is_ephemeral": stat.ephemeral_owner != 0,
                })),
                Err(Error::NoNode { .. }) => {}
                _ => hidden += 1,
            }
        }
        next = names.iter().nth(wanted - 1).filter(|_| names.len() > wanted).map(Arc::from);
    }
    Ok(Map::from_iter([
        ("children".into(), shown.into()),
        ("hidden_children".into(), hidden.into()),
        ("next".into(), next.as_deref().into()),
    ]))
}

/// A page of the sessions whose ids come after `after`.
pub(super) fn sessions(gauges: &Gauges, after: &str) -> Result<Value> {
    let parse = |digits| u64::from_str_radix(digits, 16).map(|id| SessionId(id as i64));
    let after = (!after.is_empty()).then(|| parse(after.trim_start_matches("0x"))).transpose();
    let after = after.map_err(|_| Error::bad_arguments("after", "it is not a session id"))?;
    let (visitor, tree) = (Visitor::new(gauges)?, gauges.chain.engine.tree.read());
    let total = tree.sessions().len();
    let mut later = tree.sessions().map(|(id, _)| id).skip_while(|&id| Some(id) <= after);
    let page = Vec::from_iter(later.by_ref().take(SESSIONS_PER_PAGE));
    let next = later.next().and(page.last()).map(ToString::to_string);
    drop(later);
    drop(tree);
    let sessions = page.into_iter().filter_map(|id| session(gauges, &visitor, id).transpose());
    Ok(json!({ "total": total, "sessions": sessions.collect::<Result<Value>>()?, "next": next }))
}

/// `None` if it has just ended.
fn session(gauges: &Gauges, visitor: &Visitor<'_>, id: SessionId) -> Result<Option<Value>> {
    let engine = &gauges.chain.engine;
    let tree = engine.tree.read();
    let Some(&terms) = tree.session(id) else { return Ok(None) };
    let ephemeral_count = tree.ephemerals(id).count();
    let ephemerals =
        Vec::from_iter(tree.ephemerals(id).take(PATHS_PER_SESSION).map(|node| node.path.text()));
    drop(tree);
    let attachment = engine.leases.lock().attachment(id).cloned();
    let (watch_count, watches) = attachment
        .as_ref()
        .map(|it| engine.watches.lock().sample(it.key, PATHS_PER_SESSION))
        .unwrap_or_default();

    let paths =
        ephemerals.iter().map(|path| &**path).chain(watches.iter().map(|(path, _)| &**path));
    let listable = visitor.listable(paths)?;
    let watch = |(path, kinds): &(Arc<str>, WatchKinds)| {
        let kinds = Value::from_iter(kinds.iter_names().map(|(name, _)| name.to_lowercase()));
        listable.contains(&**path).then(|| json!({ "path": **path, "kinds": kinds }))
    };
    Ok(Some(json!({
        "id": id.to_string(),
        "timeout_millis": terms.timeout.as_millis(),
        "is_in_process": terms.home.is_some(),
        "is_connected_here": attachment.as_ref().is_some_and(|it| it.is_connected()),
        "client": attachment.and_then(|it| it.peer),
        "ephemeral_count": ephemeral_count,
        "ephemerals": Vec::from_iter(ephemerals.iter().filter(|path| listable.contains(&***path))),
        "watch_count": watch_count,
        "watches": Value::from_iter(watches.iter().filter_map(watch)),
    })))
}
