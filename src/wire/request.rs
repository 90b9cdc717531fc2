//! Decodes requests.

use std::sync::Arc;
use std::time::Duration;

use super::Input;
use super::opcode::*;
use crate::model::{
    CreateMode, CreateOptions, Data, Error, MembersChange, Operation, Result, WatchKinds, WatchList,
};

pub(crate) enum Message {
    Call(Operation, Shape),
    /// A read that cannot be parsed. The connection stays open.
    Refused(Error),
    Auth {
        scheme: String,
        credentials: Data,
    },
    Sasl(Data),
    Unknown,
}

/// What the form of a reply depends on, besides its content.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Plain,
    /// The later form of create or getChildren.
    WithStat,
    AddWatch,
    /// The type of each result.
    Multi(Vec<i32>),
}

pub(crate) fn decode(opcode: i32, input: &mut Input) -> Message {
    let malformed = |error| (Operation::Malformed(Box::new(error)), Shape::Plain);
    let call = match opcode {
        AUTH => return auth(input).unwrap_or(Message::Unknown),
        SASL => return input.data().map_or(Message::Unknown, Message::Sasl),
        // ZooKeeper refuses these in their turn, with a zxid.
        CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL | DELETE | SET_DATA | SET_ACL | MULTI
        | RECONFIG => Ok(write(opcode, input).unwrap_or_else(malformed)),
        _ => read(opcode, input),
    };
    match call {
        Ok((operation, shape)) => Message::Call(operation, shape),
        Err(Error::Unimplemented) => Message::Unknown,
        Err(error) => Message::Refused(error),
    }
}

/// The paths of the plain reads that these frames start with, for a look ahead.
pub(crate) fn leading_reads(frames: &[u8]) -> impl Iterator<Item = &str> {
    let mut frames = Input(frames);
    std::iter::from_fn(move || {
        let mut frame = Input(frames.buffer().ok()??);
        let (_xid, opcode) = (frame.int().ok()?, frame.int().ok()?);
        let is_read = matches!(opcode, EXISTS | GET_DATA | GET_CHILDREN | GET_CHILDREN2);
        str::from_utf8(frame.buffer().ok()?.filter(|_| is_read)?).ok()
    })
}

fn auth(input: &mut Input) -> Result<Message> {
    input.int()?;
    Ok(Message::Auth { scheme: input.text()?.into(), credentials: input.data()? })
}

fn path(input: &mut Input) -> Result<Arc<str>> {
    input.nullable_text()?.map(Arc::from).ok_or(Error::MarshallingError)
}

fn version(input: &mut Input) -> Result<Option<i32>> {
    input.int().map(|version| (version != -1).then_some(version))
}

fn write(opcode: i32, input: &mut Input) -> Result<(Operation, Shape)> {
    Ok(match opcode {
        MULTI => {
            let mut types = Vec::new();
            let parts = parts(input, |opcode, input| {
                let (part, result_type) = part(opcode, input, true)?;
                types.push(result_type);
                Ok(part)
            })?;
            (Operation::Multi(parts), Shape::Multi(types))
        }
        SET_ACL => {
            let (path, acls) = (input.text()?.into(), input.acls()?);
            (Operation::SetAcl { path, acls, version: version(input)? }, Shape::Plain)
        }
        RECONFIG => (reconfig(input)?, Shape::Plain),
        CREATE => (part(opcode, input, false)?.0, Shape::Plain),
        _ => (part(opcode, input, false)?.0, Shape::WithStat),
    })
}

fn reconfig(input: &mut Input) -> Result<Operation> {
    let mut list = || -> Result<Vec<String>> {
        let text = input.text()?;
        Ok(text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(String::from)
            .collect())
    };
    let (joining, leaving, members) = (list()?, list()?, list()?);
    let leaving = leaving.iter().map(|id| id.parse().map_err(|_| Error::MarshallingError));
    let change = match members.is_empty() {
        true => MembersChange::Amend { joining, leaving: leaving.collect::<Result<_>>()? },
        false => MembersChange::Replace(members),
    };
    let version = Some(input.long()?).filter(|&version| version != -1);
    Ok(Operation::Reconfig { change: Box::new(change), version })
}

fn parts(
    input: &mut Input,
    mut part: impl FnMut(i32, &mut Input) -> Result<Operation>,
) -> Result<Vec<Operation>> {
    let mut parts = Vec::new();
    while let (opcode, false, _error) = (input.int()?, input.bool()?, input.int()?) {
        parts.push(part(opcode, input)?);
    }
    Ok(parts)
}

/// A write that a multi can hold, and the type of its result there.
fn part(opcode: i32, input: &mut Input, in_multi: bool) -> Result<(Operation, i32)> {
    let operation = match opcode {
        CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL => return create(opcode, input, in_multi),
        DELETE => Operation::Delete { path: path(input)?, version: version(input)? },
        SET_DATA => Operation::SetData {
            path: input.text()?.into(),
            data: input.data()?,
            version: version(input)?,
        },
        CHECK => Operation::Check { path: input.text()?.into(), version: version(input)? },
        _ => return Err(Error::MarshallingError),
    };
    Ok((operation, opcode))
}

fn create(opcode: i32, input: &mut Input, in_multi: bool) -> Result<(Operation, i32)> {
    let (path, data) = (input.nullable_text()?, input.data()?);
    let has_null_acls = input.0.starts_with(&[0xff; 4]);
    let (acls, flags) = (input.acls()?, input.int()?);
    let millis = if opcode == CREATE_TTL { input.long()? } else { -1 };
    let (has_ttl, has_ttl_flags) = (millis >= 0, matches!(flags, 5 | 6));
    if in_multi
        && (has_null_acls || !(0..=6).contains(&flags) || has_ttl_flags && opcode != CREATE_TTL)
    {
        return Err(Error::MarshallingError);
    }
    let refused = |reason| {
        // The reply has no use for the path, which would take memory that no budget counts.
        let error = Error::bad_arguments("", reason);
        Ok((Operation::Malformed(Box::new(error)), CREATE))
    };
    let mode = match flags {
        ..0 | 7.. => return refused("unknown create flags"),
        _ if has_ttl != has_ttl_flags => return refused("a TTL and the flags for one go together"),
        // Outside a multi ZooKeeper goes by the opcode, and inside by the flags.
        2 | 3 if opcode == CREATE_CONTAINER && !in_multi => CreateMode::ContainerSequential,
        _ if opcode == CREATE_CONTAINER && !in_multi => CreateMode::Container,
        4 if in_multi => CreateMode::Container,
        0 | 4 | 5 => CreateMode::Persistent,
        1 => CreateMode::Ephemeral,
        2 | 6 => CreateMode::PersistentSequential,
        3 => CreateMode::EphemeralSequential,
    };
    let options =
        CreateOptions { mode, acls, ttl: has_ttl.then(|| Duration::from_millis(millis as u64)) };
    let path = path.ok_or(Error::MarshallingError)?.into();
    let result_type = if opcode == CREATE && flags < 4 { CREATE } else { CREATE2 };
    Ok((Operation::Create { path, data, options }, result_type))
}

fn read(opcode: i32, input: &mut Input) -> Result<(Operation, Shape)> {
    let operation = match opcode {
        GET_DATA => Operation::GetData { path: path(input)?, watch: input.bool()? },
        EXISTS => Operation::Exists { path: path(input)?, watch: input.bool()? },
        GET_CHILDREN | GET_CHILDREN2 => {
            Operation::GetChildren { path: path(input)?, watch: input.bool()? }
        }
        GET_ACL => Operation::GetAcl { path: path(input)? },
        GET_ALL_CHILDREN_NUMBER => Operation::CountDescendants { path: path(input)? },
        GET_EPHEMERALS => Operation::GetEphemerals { prefix: input.text()?.into() },
        MULTI_READ => Operation::MultiRead(parts(input, unwatched_read)?),
        SYNC => Operation::Sync { path: path(input)? },
        PING => Operation::Ping,
        WHO_AM_I => Operation::WhoAmI,
        CLOSE_SESSION => Operation::CloseSession,
        ADD_WATCH => match (path(input)?, input.int()?) {
            (path, mode @ (0 | 1)) => Operation::AddWatch { path, recursive: mode == 1 },
            _ => return Err(Error::MarshallingError),
        },
        CHECK_WATCHES => {
            Operation::CheckWatches { path: path(input)?, kinds: watcher_type(input)? }
        }
        REMOVE_WATCHES => {
            Operation::RemoveWatches { path: path(input)?, kinds: watcher_type(input)? }
        }
        SET_WATCHES => set_watches(input, 3)?,
        SET_WATCHES2 => set_watches(input, 5)?,
        _ => return Err(Error::Unimplemented),
    };
    let shape = match opcode {
        GET_CHILDREN2 => Shape::WithStat,
        ADD_WATCH => Shape::AddWatch,
        _ => Shape::Plain,
    };
    Ok((operation, shape))
}

fn unwatched_read(opcode: i32, input: &mut Input) -> Result<Operation> {
    match (opcode, path(input)?, input.bool()?) {
        (GET_DATA, path, _) => Ok(Operation::GetData { path, watch: false }),
        (GET_CHILDREN, path, _) => Ok(Operation::GetChildren { path, watch: false }),
        _ => Err(Error::MarshallingError),
    }
}

fn watcher_type(input: &mut Input) -> Result<WatchKinds> {
    Ok(match input.int()? {
        1 => WatchKinds::CHILDREN,
        2 => WatchKinds::DATA | WatchKinds::EXIST,
        3 => WatchKinds::all(),
        4 => WatchKinds::PERSISTENT,
        5 => WatchKinds::RECURSIVE,
        _ => return Err(Error::MarshallingError),
    })
}

fn set_watches(input: &mut Input, lists: usize) -> Result<Operation> {
    let (seen, mut watches) = (input.long()?, WatchList::new());
    // The kinds are declared in the order of the lists.
    for kind in WatchKinds::all().iter().take(lists) {
        watches.extend(input.list(|input| Ok((input.text()?.into(), kind)))?);
    }
    Ok(Operation::SetWatches { seen, watches })
}
