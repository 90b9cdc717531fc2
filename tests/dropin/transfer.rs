//! Import and export. The interop tests do the same with ZooKeeper itself.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;
use zoolet::migrate::{Export, Import, Transfer, TransferError};
use zoolet::{Acls, CreateMode, Server, StorageError};

use crate::support::wire::{Connection, PATIENCE, Session};
use crate::zookeeper_files::*;
use crate::{ANY_PORT, TestResult, assert_says};

const EMPTY: &[Node] = &[("", 0, 0, OPEN, PERSISTENT)];

struct Dirs(TempDir);

impl Dirs {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let dirs = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(dirs.path("zk/version-2")).unwrap();
        for (name, content) in files {
            fs::write(dirs.path("zk/version-2").join(name), content).unwrap();
        }
        dirs
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Also checks that a failure leaves nothing.
    fn import(&self) -> Result<Transfer, TransferError> {
        let result = Import::new(self.path("zk")).run(self.path("ours"));
        assert_eq!(result.is_ok(), self.path("ours").exists());
        result
    }

    fn serve(&self) -> Server {
        Server::builder().data_dir(self.path("ours")).listen(ANY_PORT).start().unwrap()
    }
}

fn padded(log: &[u8]) -> Vec<u8> {
    [log, &[0; 300]].concat()
}

#[test]
fn every_kind_of_transaction_carries_over() -> TestResult {
    let dirs = Dirs::with(&[("snapshot.0", &snapshot(EMPTY).0), ("log.1", &log(1, &history()))]);
    fs::write(dirs.path("zk/myid"), "3\n")?;
    let imported = dirs.import()?;
    assert_eq!((imported.zxid, imported.nodes, imported.ttl_nodes), (9, 8, 1));
    assert_eq!(fs::read_to_string(dirs.path("ours/myid"))?, "3\n");

    let server = dirs.serve();
    let zk = server.connect()?;
    let (data, stat) = zk.get_data("/a")?;
    assert_eq!(data, "set");
    assert_eq!((stat.czxid, stat.mzxid, stat.pzxid, stat.version, stat.cversion), (2, 7, 7, 1, 3));
    assert_eq!(zk.get_data("/a/e")?.1.ephemeral_owner, SESSION);
    assert!(zk.get_data("/ttl")?.0.is_null());
    assert_eq!(zk.get_acl("/ttl")?.0, Acls::anyone_read());
    assert_eq!(zk.check_stat("/never")?, None);
    assert_eq!(zk.create("/a/s", "", CreateMode::PersistentSequential)?.1.into_i64(), 2);
    Ok(())
}

#[test]
fn a_fuzzy_snapshot_gives_the_same_tree_as_the_log_alone() -> TestResult {
    let txns = [
        create("/a", false, 1),
        create("/gone", false, 2),
        create("/gone/child", false, 1),
        delete("/gone/child"),
        delete("/gone"),
        set("/a", "first", 1),
        delete("/a"),
        create("/a", false, 3),
        create("/a/b", false, 1),
        (7, Jute::default().buffer("/a/b").world(1).int(1)),
    ];
    // Begun at 2, it missed `/gone` and saw the second `/a`, with an ACL that its table lacks.
    let late = [("", 2, 2, OPEN, PERSISTENT), ("/a", 8, 1, OPEN, PERSISTENT), ("/a/b", 9, 0, 7, 0)];
    let views = [("snapshot.0", EMPTY), ("snapshot.2", &late)].map(|(name, nodes)| {
        let dirs = Dirs::with(&[(name, &snapshot(nodes).0), ("log.1", &log(1, &txns))]);
        assert_eq!(dirs.import().unwrap().nodes, 6);
        let server = dirs.serve();
        let zk = server.connect().unwrap();
        let root = zk.get_data("/").unwrap().1;
        let nodes = ["/a", "/a/b"].map(|path| (zk.get_data(path), zk.get_acl(path)));
        format!("{:?} {nodes:?}", (root.cversion, root.pzxid))
    });
    assert_eq!(views[0], views[1]);
    Ok(())
}

#[test]
fn compressed_snapshots_are_read_and_cut_ones_are_not() -> TestResult {
    let plain = snapshot(&[EMPTY[0], ("/a", 0, 0, OPEN, PERSISTENT)]).0;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&plain)?;
    let block = |out: Jute, part| out.buffer(snap::raw::Encoder::new().compress_vec(part).unwrap());
    let snappy = plain.chunks(50).fold(Jute::default().raw(b"\x82SNAPPY\0").int(1).int(1), block);
    let forms = [("", plain.clone()), (".gz", gzip.finish()?), (".snappy", snappy.0)];
    for (suffix, bytes) in forms {
        let (name, log) = (format!("snapshot.5{suffix}"), log(6, &[]));
        let import = |bytes| Dirs::with(&[(&name, bytes), ("log.6", &log)]).import();
        assert_eq!(import(&bytes)?.nodes, 5);
        for length in 0..bytes.len() {
            assert_says(import(&bytes[..length]).unwrap_err(), &[&name, "damaged"]);
        }
    }
    Ok(())
}

#[test]
fn no_damaged_byte_loses_a_write_unnoticed() {
    let (state, whole) = (snapshot(EMPTY).0, log(1, &history()[..4]));
    // The header's last field is unused, and a last entry that lacks its end is a torn one.
    for place in (0..8).chain(16..whole.len() - 1) {
        let mut bytes = padded(&whole);
        bytes[place] ^= 1;
        let result = Dirs::with(&[("snapshot.0", &state), ("log.1", &bytes)]).import();
        assert_says(result.expect_err(&format!("byte {place}")), &["log.1", "damaged"]);
    }
    for place in 0..state.len() {
        let mut bytes = state.clone();
        bytes[place] ^= 1;
        let result = Dirs::with(&[("snapshot.4", &bytes), ("log.5", &log(5, &[]))]).import();
        assert_says(result.unwrap_err(), &["snapshot.4", "damaged"]);
    }
}

#[test]
fn a_torn_entry_is_dropped_and_a_cut_file_is_refused() {
    let (state, txns) = (snapshot(EMPTY).0, history());
    let (before, whole) = (log(1, &txns[..1]), log(1, &txns[..2]));
    let import = |bytes: &[u8]| Dirs::with(&[("snapshot.0", &state), ("log.1", bytes)]).import();
    for length in (before.len() + 9..whole.len()).step_by(7) {
        assert_eq!(import(&padded(&whole[..length])).unwrap().zxid, 1);
        assert_says(import(&whole[..length]).unwrap_err(), &["cut off"]);
    }
}

#[test]
fn a_gap_is_refused_and_a_new_epoch_is_not() -> TestResult {
    let (state, txns) = (snapshot(EMPTY).0, history());
    let import = |name, zxid| {
        let (first, second) = (log(1, &txns[..2]), log(zxid, &txns[2..3]));
        let files = [("snapshot.0", &*state), ("log.1", &first), (name, &second)];
        Dirs::with(&[&files[..], &[("currentEpoch", b"3")]].concat()).import()
    };
    assert!(matches!(import("log.4", 4), Err(TransferError::Gap { after: 2, reached: 4 })));
    assert!(matches!(import("log.200000002", 0x2_0000_0002), Err(TransferError::Gap { .. })));
    assert_eq!(import("log.300000001", 0x3_0000_0001)?.zxid, 0x3_0000_0001);
    // Clients of an epoch with no write yet have seen its first zxid.
    assert_eq!(import("log.3", 3)?.zxid, 0x3_0000_0000);

    let ahead = snapshot(&[EMPTY[0], ("/a", 9, 0, OPEN, PERSISTENT)]).0;
    let result = Dirs::with(&[("snapshot.2", &ahead), ("log.1", &log(1, &txns[..2]))]).import();
    assert!(matches!(result, Err(TransferError::Gap { after: 2, reached: 9 })));
    Ok(())
}

#[test]
fn an_unfinished_snapshot_is_passed_over_only_if_the_log_covers_it() -> TestResult {
    let (state, log) = (snapshot(EMPTY).0, log(1, &history()));
    let import = |name| {
        Dirs::with(&[("snapshot.0", &state), (name, &state[..30]), ("log.1", &log)]).import()
    };
    assert_eq!(import("snapshot.9")?.zxid, 9);
    assert_says(import("snapshot.a").unwrap_err(), &["snapshot.a", "damaged"]);
    Ok(())
}

#[test]
fn a_wrong_digest_is_refused_unless_it_is_waived() -> TestResult {
    let (kind, body) = create("/a", false, 1);
    let log = log(1, &[(kind, body.int(2).long(1234))]);
    let dirs = Dirs::with(&[("snapshot.0", &snapshot(EMPTY).0), ("log.1", &log)]);
    assert!(matches!(dirs.import(), Err(TransferError::Digest { recorded: 1234, .. })));
    let waived = Import::new(dirs.path("zk")).with_digest_check(false).run(dirs.path("ours"))?;
    assert!(!waived.is_digest_verified);
    Ok(())
}

#[test]
fn logs_that_are_elsewhere_are_asked_for() -> TestResult {
    let dirs = Dirs::with(&[("snapshot.0", &snapshot(EMPTY).0)]);
    assert_says(dirs.import().unwrap_err(), &["--from-logs"]);
    let import = |logs| Import::new(dirs.path("zk")).with_log_dir(logs).run(dirs.path("ours"));
    assert_says(import(dirs.path("typo")).unwrap_err(), &["typo"]);
    assert!(matches!(import(dirs.path("")), Err(TransferError::NoLogs { .. })));
    let logs = Dirs::with(&[("log.1", &log(1, &history()))]);
    assert_eq!(import(logs.path("zk"))?.zxid, 9);
    Ok(())
}

#[test]
fn nothing_is_overwritten_and_nothing_is_served_unconverted() -> TestResult {
    let dirs = Dirs::with(&[("log.1", &log(1, &history()))]);
    dirs.import()?;
    let is_refused = |it| matches!(it, Err(TransferError::Storage(StorageError::NotEmpty { .. })));
    assert!(is_refused(Import::new(dirs.path("zk")).run(dirs.path("ours"))));
    assert!(is_refused(Export::new(dirs.path("ours")).run(dirs.path("zk"))));
    let error = Server::builder().data_dir(dirs.path("zk")).start().unwrap_err();
    assert_says(error, &["zoolet import --from"]);
    let _server = dirs.serve();
    assert_says(Export::new(dirs.path("ours")).run(dirs.path("out")).unwrap_err(), &["in use"]);
    Ok(())
}

#[test]
fn sessions_resume_and_an_export_comes_back_the_same() -> TestResult {
    let dirs = Dirs::with(&[("log.1", &log(1, &history()))]);
    dirs.import()?;
    let server = dirs.serve();
    // From `new Random(SESSION ^ 0xB3415C00L).nextBytes`.
    let password = 0x2b48f697ca44a46a2df232b6bc02327e_u128.to_be_bytes().to_vec();
    let session = Session { id: SESSION, password, timeout: PATIENCE };
    let mut client = Connection::open(server.local_addr().unwrap())?;
    assert_eq!(client.handshake(&session, 9)?.id, SESSION);
    Connection::with_session(server.local_addr().unwrap())?;
    drop(server);

    let mut steps = Vec::new();
    let export = Export::new(dirs.path("ours")).with_progress(|it| steps.push((it.done, it.total)));
    let exported = export.run(dirs.path("out"))?;
    assert_eq!((exported.sessions, exported.resumable_sessions), (2, 1));
    assert_eq!(steps.last(), Some(&(8, 8)));
    assert!(Import::new(dirs.path("out")).run(dirs.path("again"))?.is_digest_verified);
    Export::new(dirs.path("again")).run(dirs.path("out-again"))?;
    let read = |dir| fs::read(dirs.path(dir).join("version-2/snapshot.b"));
    assert_eq!(read("out")?, read("out-again")?);
    Ok(())
}
