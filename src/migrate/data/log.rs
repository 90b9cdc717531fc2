//! Replays ZooKeeper's transaction logs.

use adler2::{Adler32, adler32_slice};

use super::draft::Draft;
use super::format::{DIGEST_VERSION, LOG_MAGIC, TTL_MILLIS, VERSION};
use super::source::Source;
use super::{Result, TransferError};
use crate::model::{self, Error, Lifetime, SessionId, Zxid};
use crate::tree::Node;
use crate::wire::{Input, opcode};

const END_OF_ENTRY: u8 = 0x42;
const CREATE_SESSION: i32 = -10;
const REAP: i32 = 20;

/// Applies the entries that `draft` lacks.
///
/// A crash leaves part of an entry and then zeros. Anything else in the last log may hide
/// acknowledged writes, and is an error. In an earlier log the zxids that follow will tell.
pub(super) fn replay(source: &mut Source<'_>, draft: &mut Draft, is_last: bool) -> Result<()> {
    if source.left(1)? == 0 {
        return Ok(());
    }
    match source.take(|it| Ok((it.int()?, it.int()?, it.long()?)))? {
        (LOG_MAGIC, VERSION, _) => {}
        (0, 0, 0) if source.rest_is_blank()? => return Ok(()),
        _ => return Err(source.damaged_at(0, "it does not start as a log does")),
    }
    while source.left(1)? > 0 {
        let offset = source.offset();
        let entry = source.try_take(|input| {
            let (checksum, payload) = (input.long()?, input.buffer()?.unwrap_or_default());
            let &end = input.0.split_off_first().ok_or(Error::MarshallingError)?;
            Ok((checksum, payload.to_vec(), end))
        })?;
        let is_torn = match entry {
            Some((checksum, payload, END_OF_ENTRY)) if !payload.is_empty() => {
                if checksum != i64::from(adler32_slice(&payload)) {
                    return Err(source.damaged_at(offset, "the entry fails its checksum"));
                }
                apply_entry(&payload, draft).map_err(|problem| match problem {
                    Problem::Gap(reached) => TransferError::Gap { after: draft.zxid, reached },
                    Problem::Unknown => source.damaged_at(offset, "the entry cannot be understood"),
                })?;
                continue;
            }
            Some((checksum, payload, end)) => {
                end == 0
                    && !starts_with_whole_entry(&payload, checksum)
                    && source.rest_is_blank()?
            }
            None => source.rest_is_blank()?,
        };
        if is_last && !is_torn {
            let problem = "the entry is cut off. Import another member's directory, or cut a \
                           copy of this file there to give up all that follows";
            return Err(source.damaged_at(offset, problem));
        }
        break;
    }
    Ok(())
}

/// Tells an entry whose length is damaged, and that has swallowed later ones, from a torn one.
fn starts_with_whole_entry(bytes: &[u8], checksum: i64) -> bool {
    let mut sum = Adler32::new();
    bytes.split_inclusive(|&byte| byte == END_OF_ENTRY).any(|part| {
        let Some((&END_OF_ENTRY, before)) = part.split_last() else { return false };
        sum.write_slice(before);
        let matches = i64::from(sum.checksum()) == checksum;
        sum.write_slice(&[END_OF_ENTRY]);
        matches
    })
}

pub(super) enum Problem {
    Gap(Zxid),
    Unknown,
}

impl From<Error> for Problem {
    fn from(_: Error) -> Self {
        Self::Unknown
    }
}

struct Header {
    session: SessionId,
    zxid: Zxid,
    time: i64,
}

/// Each leader counts afresh, under a higher epoch in the upper half.
fn follows(zxid: Zxid, last: Zxid) -> bool {
    zxid - 1 == last || zxid >> 32 > last >> 32 && zxid as u32 <= 1
}

pub(super) fn apply_entry(payload: &[u8], draft: &mut Draft) -> Result<(), Problem> {
    let mut input = Input(payload);
    let (session, _xid) = (SessionId(input.long()?), input.int()?);
    let header = Header { session, zxid: input.long()?, time: input.long()? };
    if header.zxid <= draft.zxid {
        return Ok(());
    }
    if !follows(header.zxid, draft.zxid) {
        return Err(Problem::Gap(header.zxid));
    }
    let has_effect = match input.int()? {
        opcode::ERROR => false,
        opcode::MULTI => apply_multi(&header, &mut input, draft)?,
        kind => apply(kind, &header, &mut input, draft).map(|()| true)?,
    };
    draft.zxid = header.zxid;
    // The snapshot's own digest stays until the log has passed it.
    if has_effect && draft.digest.is_none_or(|(zxid, _)| zxid < header.zxid) {
        let digest = input.int().ok().filter(|&it| it == DIGEST_VERSION).and(input.long().ok());
        draft.digest = digest.map(|digest| (header.zxid, digest));
    }
    Ok(())
}

/// The parts before a failed one are logged as if they had succeeded.
fn apply_multi(header: &Header, input: &mut Input<'_>, draft: &mut Draft) -> model::Result<bool> {
    let parts = input.list(|it| Ok((it.int()?, it.buffer()?.unwrap_or_default())))?;
    let has_failed = parts.iter().any(|&(kind, _)| kind == opcode::ERROR);
    for (kind, body) in parts.into_iter().filter(|_| !has_failed) {
        apply(kind, header, &mut Input(body), draft)?;
    }
    Ok(!has_failed)
}

fn apply(
    kind: i32,
    header: &Header,
    input: &mut Input<'_>,
    draft: &mut Draft,
) -> model::Result<()> {
    let &Header { session, zxid, time } = header;
    match kind {
        CREATE_SESSION => drop(draft.sessions.insert(session, input.int()?)),
        opcode::CLOSE_SESSION => {
            // Old logs do not list the ephemerals.
            if !input.0.is_empty() {
                input.list(Input::text)?.iter().for_each(|path| draft.delete(path, zxid));
            }
            draft.close_session(session, zxid);
        }
        opcode::CREATE | opcode::CREATE2 | opcode::CREATE_CONTAINER | opcode::CREATE_TTL => {
            let (path, data, acls) = (input.text()?, input.data()?, input.acls()?);
            let is_ephemeral = matches!(kind, opcode::CREATE | opcode::CREATE2) && input.bool()?;
            let created = input.int().ok().filter(|&count| count != -1);
            let lifetime = match kind {
                opcode::CREATE_CONTAINER => Lifetime::Container,
                opcode::CREATE_TTL => Lifetime::Ttl(input.long()? & TTL_MILLIS),
                _ if is_ephemeral => Lifetime::Ephemeral(session),
                _ => Lifetime::Persistent,
            };
            draft.create(&path, Node::new(data, acls, lifetime, zxid, time), created);
        }
        opcode::DELETE | REAP => draft.delete(&input.text()?, zxid),
        opcode::SET_DATA | opcode::RECONFIG => {
            draft.set_data(&input.text()?, input.data()?, input.int()?, zxid, time);
        }
        opcode::SET_ACL => draft.set_acls(&input.text()?, input.acls()?, input.int()?),
        opcode::CHECK => drop((input.text()?, input.int()?)),
        _ => return Err(Error::Unimplemented),
    }
    Ok(())
}
