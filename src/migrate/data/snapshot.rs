//! Reads and writes ZooKeeper's snapshots.

use std::io;

use adler2::Adler32;
use hashbrown::HashMap;

use super::Result;
use super::draft::Draft;
use super::format::{self, DIGEST_VERSION, EXPORTED, OPEN_ACL, SNAPSHOT_MAGIC, VERSION};
use super::source::Source;
use crate::model::{self, Acls, SessionId, Zxid, path};
use crate::tree::{Node, Tree};
use crate::wire::{Input, Output};

/// It stands where a path would, after the nodes and after each checksum.
const END: &str = "/";
const SEAL_BYTES: usize = 13;
const DIGEST_BYTES: usize = 20 + SEAL_BYTES;
const LAST_ZXID_BYTES: usize = 8 + SEAL_BYTES;

/// `zxid` is the one in the file's name.
pub(super) fn read(source: &mut Source<'_>, zxid: Zxid) -> Result<Draft> {
    let (magic, version, mark) = source.take(|it| Ok((it.int()?, it.int()?, it.long()?)))?;
    if (magic, version) != (SNAPSHOT_MAGIC, VERSION) {
        return Err(source.damaged_at(0, "it does not start as a snapshot does"));
    }
    let mut draft = Draft::default();
    (draft.zxid, draft.is_exported) = (zxid, mark == EXPORTED);
    for _ in 0..source.take(|it| it.int())? {
        let (id, timeout) = source.take(|it| Ok((it.long()?, it.int()?)))?;
        draft.sessions.insert(SessionId(id), timeout);
    }
    let mut table = HashMap::from([(OPEN_ACL, Acls::anyone_all())]);
    for _ in 0..source.take(|it| it.int())? {
        table.extend([source.take(|it| Ok((it.long()?, it.acls()?)))?]);
    }
    while let Some((path, node, has_acls)) = source.take(|input| read_node(input, &table))? {
        let lacking = (!has_acls).then(|| path.clone());
        draft.insert(path, node);
        draft.lacking_acls.extend(lacking);
    }
    check_seal(source)?;

    // Each of these sections came with some release, and can be switched off.
    if source.left(DIGEST_BYTES)? == DIGEST_BYTES {
        let (zxid, version, digest) = source.take(|it| Ok((it.long()?, it.int()?, it.long()?)))?;
        draft.digest = (zxid != 0 && version == DIGEST_VERSION).then_some((zxid, digest));
        check_seal(source)?;
    }
    if source.left(LAST_ZXID_BYTES)? > 0 {
        source.take(|it| it.long())?;
        check_seal(source)?;
    }
    if source.left(1)? > 0 { Err(source.damaged("it goes on after its end")) } else { Ok(draft) }
}

fn check_seal(source: &mut Source<'_>) -> Result<()> {
    let (offset, checksum) = (source.offset(), source.checksum());
    if source.take(|it| Ok((it.long()?, it.text()? == END)))? != (checksum, true) {
        return Err(source.damaged_at(offset, "what comes before fails its checksum"));
    }
    Ok(())
}

/// A path, its node and whether its ACL is in the table, or `None` after the last.
fn read_node(
    input: &mut Input<'_>,
    table: &HashMap<i64, Acls>,
) -> model::Result<Option<(Box<str>, Node, bool)>> {
    let path = input.text()?;
    if path == END {
        return Ok(None);
    }
    let (data, acls) = (input.data()?, table.get(&input.long()?));
    let (czxid, mzxid, ctime, mtime) = (input.long()?, input.long()?, input.long()?, input.long()?);
    let (version, created, aversion) = (input.int()?, input.int()?, input.int()?);
    let (lifetime, pzxid) = (format::lifetime(input.long()?), input.long()?);
    let path = if path.is_empty() { path::ROOT } else { &path };
    let mut node = Node::new(data, acls.cloned().unwrap_or_default(), lifetime, czxid, ctime);
    (node.mzxid, node.mtime, node.version) = (mzxid, mtime, version);
    node.set_aversion(aversion);
    node.set_child_history(created, pzxid);
    Ok(Some((path.into(), node, acls.is_some())))
}

/// Hands `sink` the file a piece at a time, each with the number of nodes written so far.
pub(super) fn write(
    tree: &Tree,
    sink: impl FnMut(&[u8], usize) -> io::Result<()>,
) -> io::Result<()> {
    let nodes = || tree.get(path::ROOT).into_iter().flat_map(|root| tree.subtree(root));
    let mut writer = Writer { out: Output::default(), checksum: Adler32::new(), nodes: 0, sink };
    writer.out.int(SNAPSHOT_MAGIC).int(VERSION).long(EXPORTED).int(tree.sessions().len() as i32);
    for (SessionId(id), terms) in tree.sessions() {
        writer.out.long(id).int(terms.timeout.as_millis().try_into().unwrap_or(i32::MAX));
    }
    let (mut keys, mut table) = (HashMap::new(), Vec::new());
    for node in nodes().filter(|node| !node.acls().is_open()) {
        keys.entry(node.acls()).or_insert_with(|| {
            table.push(node.acls());
            table.len() as i64
        });
    }
    writer.out.int(table.len() as i32);
    for (key, acls) in (1..).zip(table) {
        writer.out.long(key).acls(acls);
    }
    let mut digest = 0_i64;
    for node in nodes() {
        let path = node.path.text();
        writer.node(&path, node, keys.get(node.acls()).copied().unwrap_or(OPEN_ACL))?;
        digest = digest.wrapping_add(format::digest(&path, node));
    }
    writer.out.buffer(END);
    writer.seal()?;
    writer.out.long(tree.zxid()).int(DIGEST_VERSION).long(digest);
    writer.seal()?;
    writer.flush()
}

struct Writer<Sink> {
    out: Output,
    checksum: Adler32,
    nodes: usize,
    sink: Sink,
}

impl<Sink: FnMut(&[u8], usize) -> io::Result<()>> Writer<Sink> {
    fn node(&mut self, path: &str, node: &Node, acl_key: i64) -> io::Result<()> {
        let out = self.out.buffer(format::stored_path(path));
        if path == path::CONFIG {
            // It names the cluster that is being left.
            out.buffer([]);
        } else {
            out.data(&node.data);
        }
        out.long(acl_key).long(node.czxid).long(node.mzxid).long(node.ctime).long(node.mtime);
        out.int(node.version).int(node.created()).int(node.aversion());
        out.long(format::owner(node.lifetime())).long(node.pzxid());
        self.nodes += 1;
        if self.out.len() >= 1 << 20 { self.flush() } else { Ok(()) }
    }

    fn seal(&mut self) -> io::Result<()> {
        self.flush()?;
        self.out.long(self.checksum.checksum().into()).buffer(END);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let bytes = self.out.take_bytes();
        self.checksum.write_slice(&bytes);
        (self.sink)(&bytes, self.nodes)
    }
}
