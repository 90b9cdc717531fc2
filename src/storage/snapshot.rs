//! A snapshot: the exact state at one zxid, as numbered frames of sessions and then of nodes.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashMap;

use super::codec::{Decoded, Decoder, Encoder, Undecodable};
use super::directory::{Directory, Name};
use super::error::During;
use super::frame::{FrameReader, Magic, write_frame, write_opening};
use super::segment::RecordAt;
use super::{Result, StorageError};
use crate::host::{DiskFile, try_for_each_ahead};
use crate::model::{Acls, SessionId, SessionTerms};
use crate::tree::{Frozen, Node, Restore, Tree};

const MAGIC: Magic = b"ZLT-SNAP";
/// Writers wait while one frame is encoded.
const FRAME_BYTES: usize = 128 << 10;
const SESSIONS_PER_FRAME: usize = 2048;
/// One great flush at the end would hold up the log's.
const UNSYNCED_BYTES: u64 = 2 << 20;

#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) tree: Tree,
    /// What the cluster needs to know besides. It starts with the index of the last record applied.
    pub(crate) note: Vec<u8>,
}

impl Snapshot {
    /// Whether the record is of no use beside this: it was applied, or is from a discarded history.
    pub(super) fn covers(&self, record: &RecordAt) -> bool {
        self.note.first_chunk().is_some_and(|&last| record.index <= u64::from_le_bytes(last))
    }
}

/// Writes the snapshot durably, unless `cancelled` is set first.
pub(crate) fn write(
    file: &dyn DiskFile,
    path: &Path,
    state: Frozen,
    note: &[u8],
    cancelled: &AtomicBool,
) -> Result<()> {
    let (mut frames, mut bytes) = (Frames::new(state, note), Vec::new());
    let (mut written, mut synced) = (0, 0);
    while frames.next(&mut bytes).during("write", path)? {
        if cancelled.load(Ordering::Relaxed) {
            let stopping = io::Error::new(io::ErrorKind::Interrupted, "the server is stopping");
            return Err(stopping).during("write", path);
        }
        file.write_at(written, &bytes).during("write", path)?;
        written += bytes.len() as u64;
        bytes.clear();
        if written - synced >= UNSYNCED_BYTES {
            synced = written;
            file.sync().during("write", path)?;
        }
    }
    drop(frames);
    file.sync().during("write", path)
}

/// Encodes a snapshot piece by piece.
pub(crate) struct Frames {
    state: Frozen,
    /// The opening and the sessions, until they have been given out.
    head: Vec<u8>,
    frame: u32,
    nodes: usize,
    acl_numbers: HashMap<Acls, u32>,
}

impl Frames {
    pub(crate) fn new(state: Frozen, note: &[u8]) -> Self {
        let (mut head, mut frame) = (Vec::new(), 0);
        write_opening(&mut head, MAGIC, |out| {
            out.i64(state.zxid)
                .u64(state.sessions.len() as u64)
                .u64(state.node_count as u64)
                .bytes(note);
        });
        for sessions in state.sessions.chunks(SESSIONS_PER_FRAME) {
            frame += 1;
            write_frame(&mut head, frame, |out| {
                sessions.iter().fold(out, |out, (id, terms)| out.i64(id.0).terms(terms));
            });
        }
        Self { state, head, frame, nodes: 0, acl_numbers: HashMap::new() }
    }

    /// Appends the next piece. Returns false if there was none.
    pub(crate) fn next(&mut self, bytes: &mut Vec<u8>) -> io::Result<bool> {
        if self.nodes >= self.state.node_count {
            return Ok(false);
        }
        bytes.extend(std::mem::take(&mut self.head));
        self.frame += 1;
        let full = bytes.len() + FRAME_BYTES;
        let has_more = write_frame(bytes, self.frame, |out| {
            self.state.next_nodes(|node| {
                self.nodes += 1;
                encode_node(out, node, &mut self.acl_numbers);
                out.0.len() < full
            })
        });
        if !has_more && self.nodes < self.state.node_count {
            return Err(io::Error::other("the tree was replaced meanwhile"));
        }
        Ok(true)
    }
}

/// ACLs are numbered from 1 as they come, and spelled out the first time. 0 is the open one.
fn encode_node(out: &mut Encoder, node: &Node, acl_numbers: &mut HashMap<Acls, u32>) {
    if node.acls().is_open() {
        out.u32(0);
    } else if let Some(&number) = acl_numbers.get(node.acls()) {
        out.u32(number);
    } else {
        let number = acl_numbers.len() as u32 + 1;
        acl_numbers.insert(node.acls().clone(), number);
        out.u32(number).acls(node.acls());
    }
    out.joined(node.path.parts()).data(&node.data).lifetime(node.lifetime());
    out.i64(node.czxid).i64(node.ctime).i64(node.mzxid).i64(node.mtime).i64(node.pzxid());
    out.u32(node.version as u32).u32(node.aversion() as u32).u32(node.created() as u32);
}

fn decode_node<'a>(
    input: &mut Decoder<'a>,
    known_acls: &mut Vec<Acls>,
) -> Decoded<(&'a str, Node)> {
    let number = input.u32()? as usize;
    if number == known_acls.len() {
        known_acls.push(input.acls()?);
    }
    let acls = known_acls.get(number).ok_or(Undecodable)?.clone();
    let (path, data, lifetime) = (input.text()?, input.data()?, input.lifetime()?);
    let mut node = Node::new(data, acls, lifetime, input.i64()?, input.i64()?);
    (node.mzxid, node.mtime) = (input.i64()?, input.i64()?);
    let pzxid = input.i64()?;
    node.version = input.u32()? as i32;
    node.set_aversion(input.u32()? as i32);
    node.set_child_history(input.u32()? as i32, pzxid);
    Ok((path, node))
}

/// What one frame holds.
#[derive(Default)]
struct Part {
    offset: u64,
    sessions: Vec<(SessionId, SessionTerms)>,
    /// Each with its place in `paths`.
    nodes: Vec<(Range<usize>, Node)>,
    paths: String,
}

struct Parts {
    reader: FrameReader,
    frame: u32,
    sessions_left: u64,
    nodes_left: u64,
    known_acls: Vec<Acls>,
}

impl Iterator for Parts {
    type Item = Result<Part>;

    fn next(&mut self) -> Option<Result<Part>> {
        if self.nodes_left == 0 {
            return None;
        }
        self.frame += 1;
        let mut part = Part { offset: self.reader.end, ..Part::default() };
        let decoded = self.reader.expect(self.frame, |input| {
            while !input.0.is_empty() {
                if self.sessions_left > 0 {
                    self.sessions_left -= 1;
                    part.sessions.push((SessionId(input.i64()?), input.terms()?));
                    continue;
                }
                self.nodes_left = self.nodes_left.checked_sub(1).ok_or(Undecodable)?;
                let ((path, node), start) =
                    (decode_node(input, &mut self.known_acls)?, part.paths.len());
                part.paths.push_str(path);
                part.nodes.push((start..part.paths.len(), node));
            }
            Ok(part)
        });
        Some(decoded.inspect_err(|_| self.nodes_left = 0))
    }
}

pub(super) fn read_stored(directory: &Directory, number: u64) -> Result<Snapshot> {
    let name = Name::Snapshot(number);
    read(directory.open(name, false)?, &directory.path(name), directory.inline)
}

pub(crate) fn read(file: Box<dyn DiskFile>, path: &Path, inline: bool) -> Result<Snapshot> {
    let mut reader = FrameReader::new(file, path, 0)?;
    let (zxid, sessions_left, nodes_left, note) = reader.opening(MAGIC, |input| {
        Ok((input.i64()?, input.u64()?, input.u64()?, input.bytes()?.to_vec()))
    })?;
    let (mut restore, known_acls) = (Restore::new(zxid), vec![Acls::anyone_all()]);
    let mut parts = Parts { reader, frame: 0, sessions_left, nodes_left, known_acls };
    try_for_each_ahead("read", inline, &mut parts, |part| {
        let Part { offset, sessions, nodes, paths } = part?;
        sessions.into_iter().for_each(|(id, terms)| restore.add_session(id, terms));
        restore.add_nodes(&paths, nodes).map_err(|error| StorageError::damaged(path, offset, error))
    })?;
    Ok(Snapshot { tree: restore.finish().map_err(|error| parts.reader.damaged(error))?, note })
}
