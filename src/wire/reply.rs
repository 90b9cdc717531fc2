//! Encodes replies and events.

use super::opcode::{CREATE2, ERROR, GET_CHILDREN, GET_DATA};
use super::{EVENT_XID, Output, Shape};
use crate::model::{Error, EventType, Names, Reply, Result, Stat, WatchedEvent, Zxid};

const NO_NODE: i32 = -101;
/// For the parts of a multi that come after the one that failed.
const RUNTIME_INCONSISTENCY: i32 = -2;
const SYNC_CONNECTED: i32 = 3;

fn code(error: &Error) -> i32 {
    match error {
        Error::ServerFailed(_) | Error::WouldDeadlock | Error::Lagged { .. } => -1,
        Error::ConnectionLoss | Error::ServerStopped => -4,
        Error::MarshallingError => -5,
        Error::Unimplemented => -6,
        Error::Timeout => -7,
        Error::BadArguments { .. } | Error::LimitExceeded { .. } => -8,
        Error::NewConfigNoQuorum => -13,
        Error::NoNode { .. } => NO_NODE,
        Error::NoAuth { .. } => -102,
        Error::BadVersion { .. } | Error::BadConfigVersion { .. } => -103,
        Error::NoChildrenForEphemerals { .. } => -108,
        Error::NodeExists { .. } => -110,
        Error::NotEmpty { .. } => -111,
        Error::SessionExpired | Error::SessionClosed => -112,
        Error::InvalidAcl { .. } => -114,
        Error::AuthFailed { .. } => -115,
        Error::SessionMoved => -118,
        Error::NotReadOnly => -119,
        Error::NoWatcher { .. } => -121,
        Error::ReconfigDisabled => -123,
        Error::AuthRequired => -124,
        Error::QuotaExceeded { .. } => -125,
        Error::Throttled => -127,
        Error::Multi { cause, .. } => code(cause),
    }
}

impl Output {
    pub(crate) fn event(&mut self, event: &WatchedEvent) {
        let event_type = match event.event_type {
            EventType::NodeCreated => 1,
            EventType::NodeDeleted => 2,
            EventType::NodeDataChanged => 3,
            EventType::NodeChildrenChanged => 4,
        };
        self.frame(|out| {
            out.int(EVENT_XID).long(event.zxid).int(0);
            out.int(event_type).int(SYNC_CONNECTED).buffer(&event.path);
        });
    }

    /// A step of SASL, which has a token even when it fails.
    pub(crate) fn sasl(&mut self, xid: i32, result: &Result<Option<Vec<u8>>>) {
        self.frame(|out| {
            out.int(xid).long(0).int(result.as_ref().map_or_else(code, |_| 0));
            match result {
                Ok(Some(token)) => out.buffer(token),
                _ => out.int(-1),
            };
        });
    }

    pub(crate) fn reply(&mut self, xid: i32, zxid: Zxid, shape: &Shape, result: &Result<Reply>) {
        self.frame(|out| {
            out.int(xid).long(zxid);
            match (result, shape) {
                (Ok(Reply::Absent), _) => out.int(NO_NODE),
                (Ok(reply), _) => out.int(0).body(reply, shape),
                (Err(Error::Multi { index, cause }), Shape::Multi(types)) => {
                    let codes = (0..types.len()).map(|place| match place.cmp(index) {
                        std::cmp::Ordering::Less => 0,
                        std::cmp::Ordering::Equal => code(cause),
                        std::cmp::Ordering::Greater => RUNTIME_INCONSISTENCY,
                    });
                    codes.fold(out.int(0), Self::failed_part).end_of_parts()
                }
                (Err(error), _) => out.int(code(error)),
            };
        });
    }

    fn body(&mut self, reply: &Reply, shape: &Shape) -> &mut Self {
        match (reply, shape) {
            (Reply::Done, Shape::AddWatch) => self.int(0),
            (Reply::Data(data, stat), _) => self.data(data).stat(stat),
            (Reply::Stat(stat), _) => self.stat(stat),
            (Reply::Created(path, stat), Shape::WithStat) => self.buffer(&**path).stat(stat),
            (Reply::Created(path, _) | Reply::Synced(path), _) => self.buffer(&**path),
            (Reply::Children(names, stat), Shape::WithStat) => self.names(names).stat(stat),
            (Reply::Children(names, _), _) => self.names(names),
            (Reply::Paths(paths), _) => self.names(paths),
            (Reply::Acls(acls, stat), _) => self.acls(acls).stat(stat),
            (Reply::Count(count), _) => self.int(*count as i32),
            (Reply::Users(users), _) => {
                users.iter().fold(self.int(users.len() as i32), |out, it| {
                    out.buffer(&it.scheme).buffer(&it.user)
                })
            }
            (Reply::Multi(replies), Shape::Multi(types)) => replies
                .iter()
                .zip(types)
                .fold(self, |out, (reply, &kind)| out.part(kind, reply))
                .end_of_parts(),
            (Reply::MultiRead(results), _) => {
                results.iter().fold(self, Self::read_part).end_of_parts()
            }
            (Reply::Done | Reply::Absent | Reply::Multi(_) | Reply::Session(..), _) => self,
        }
    }

    fn read_part(&mut self, result: &Result<Reply>) -> &mut Self {
        match result {
            Ok(reply @ Reply::Data(..)) => self.part(GET_DATA, reply),
            Ok(reply) => self.part(GET_CHILDREN, reply),
            Err(error) => self.failed_part(code(error)),
        }
    }

    fn part(&mut self, kind: i32, reply: &Reply) -> &mut Self {
        let shape = if kind == CREATE2 { Shape::WithStat } else { Shape::Plain };
        self.int(kind).bool(false).int(0).body(reply, &shape)
    }

    fn failed_part(&mut self, code: i32) -> &mut Self {
        self.int(ERROR).bool(false).int(code).int(code)
    }

    fn end_of_parts(&mut self) -> &mut Self {
        self.int(ERROR).bool(true).int(-1)
    }

    fn names(&mut self, names: &Names) -> &mut Self {
        self.int(names.len() as i32).raw(names.with_lengths())
    }

    fn stat(&mut self, stat: &Stat) -> &mut Self {
        self.long(stat.czxid).long(stat.mzxid).long(stat.ctime).long(stat.mtime);
        self.int(stat.version).int(stat.cversion).int(stat.aversion).long(stat.ephemeral_owner);
        self.int(stat.data_length).int(stat.num_children).long(stat.pzxid)
    }
}
