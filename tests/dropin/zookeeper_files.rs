//! Writes ZooKeeper's snapshots and logs by hand. The fuzz targets start from them too.

pub(crate) const SESSION: i64 = 0x0100_0000_7685_0002;
pub(crate) const PERSISTENT: i64 = 0;
pub(crate) const OPEN: i64 = -1;
pub(crate) const JAAS: &str = r#"/* é */ Server { a.B required user_a="x\"y" b=c; }; // end"#;

#[derive(Clone, Default)]
pub(crate) struct Jute(pub(crate) Vec<u8>);

impl Jute {
    pub(crate) fn raw(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend(bytes.as_ref());
        self
    }

    pub(crate) fn int(self, value: i32) -> Self {
        self.raw(value.to_be_bytes())
    }

    pub(crate) fn long(self, value: i64) -> Self {
        self.raw(value.to_be_bytes())
    }

    pub(crate) fn buffer(self, bytes: impl AsRef<[u8]>) -> Self {
        self.int(bytes.as_ref().len() as i32).raw(bytes)
    }

    pub(crate) fn world(self, permission: i32) -> Self {
        self.int(1).int(permission).buffer("world").buffer("anyone")
    }

    pub(crate) fn seal(self) -> Self {
        let checksum = adler2::adler32_slice(&self.0);
        self.long(checksum.into()).buffer("/")
    }
}

/// Its path, the zxid of all that happened to it, its children ever made, its ACL's key, its owner.
pub(crate) type Node = (&'static str, i64, i32, i64, i64);

/// With one session, and none of the built-in nodes but those given.
pub(crate) fn snapshot(nodes: &[Node]) -> Jute {
    let start = Jute::default().raw("ZKSN").int(2).long(-1).int(1).long(SESSION).int(30_000);
    let add = |out: Jute, &(path, zxid, created, acl, owner): &Node| {
        let out = out.buffer(path).buffer("old").long(acl).long(zxid).long(zxid).long(0).long(0);
        out.int(0).int(created).int(0).long(owner).long(zxid)
    };
    nodes.iter().fold(start.int(0), add).buffer("/").seal()
}

/// A small tree, without the checksum that its fuzz target adds.
pub(crate) fn unsealed_snapshot() -> Vec<u8> {
    let (root, container) = (("", 0, 2, OPEN, PERSISTENT), ("/a", 1, 1, OPEN, i64::MIN));
    let sealed = snapshot(&[root, container, ("/a/e", 2, 0, OPEN, SESSION)]).0;
    sealed[..sealed.len() - 13].into()
}

/// A transaction's type and body.
pub(crate) type Txn = (i32, Jute);

pub(crate) fn create(path: &str, is_ephemeral: bool, created: i32) -> Txn {
    let node = Jute::default().buffer(path).buffer("new").world(31);
    (1, node.raw([u8::from(is_ephemeral)]).int(created))
}

pub(crate) fn delete(path: &str) -> Txn {
    (2, Jute::default().buffer(path))
}

pub(crate) fn set(path: &str, data: &str, version: i32) -> Txn {
    (5, Jute::default().buffer(path).buffer(data).int(version))
}

pub(crate) fn multi(parts: &[Txn]) -> Txn {
    let start = Jute::default().int(parts.len() as i32);
    (14, parts.iter().fold(start, |out, (kind, body)| out.int(*kind).buffer(&body.0)))
}

/// Without the zeros that follow a real one.
pub(crate) fn log(first_zxid: i64, txns: &[Txn]) -> Vec<u8> {
    let add = |out: Jute, (zxid, (kind, body)): (i64, &Txn)| {
        let entry = Jute::default().long(SESSION).int(0).long(zxid).long(1 << 50).int(*kind);
        let entry = entry.raw(&body.0).0;
        out.long(adler2::adler32_slice(&entry).into()).buffer(entry).raw([0x42])
    };
    (first_zxid..).zip(txns).fold(Jute::default().raw("ZKLG").int(2).long(0), add).0
}

/// One of nearly every type, from an empty tree on.
pub(crate) fn history() -> Vec<Txn> {
    let node = |path| Jute::default().buffer(path).int(-1).world(31);
    vec![
        (-10, Jute::default().int(30_000)),
        create("/a", false, 1),
        create("/a/e", true, 1),
        (19, node("/box").int(2)),
        (21, node("/ttl").int(3).long(1000)),
        (7, Jute::default().buffer("/ttl").world(1).int(1)),
        multi(&[create("/a/x", false, 2), delete("/a/x"), set("/a", "set", 1)]),
        multi(&[create("/never", false, 4), (-1, Jute::default().int(-101))]),
        (-1, Jute::default().int(-110)),
    ]
}
