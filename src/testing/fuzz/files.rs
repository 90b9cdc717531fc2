//! Files with good checksums and any content are refused, or give a server that works.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use crate::host::Random;
use crate::model::{Acls, CreateMode, Result};
use crate::server::Health;
use crate::storage::{DataDir, forge};
use crate::testing::{SeededRandom, SimDisk, TestServer};

const MANIFEST: &str = "/data/manifest";
const SEGMENT: &str = "/data/log-0000000001";
const SNAPSHOT: &str = "/data/snapshot-0000000001";

fn dir(disk: &SimDisk) -> DataDir {
    DataDir::new("/data").with_disk(disk.clone())
}

pub(super) fn log(input: &[u8]) -> bool {
    static FRESH: LazyLock<Vec<u8>> =
        LazyLock::new(|| TestServer::new().disk().files()[Path::new(MANIFEST)].clone());
    // A store's id is the first number that its server draws.
    let store = <dyn Random>::u64(&SeededRandom::new(0)).expect("a seed cannot fail");
    let files = [(MANIFEST, FRESH.clone()), (SEGMENT, forge::segment(store, 1, input))];
    let disk = SimDisk::with_files(0, files.map(|(path, bytes)| (PathBuf::from(path), bytes)));
    let opens_with = dir(&disk).verify().expect("the disk is sound").opens_with;
    let copy = SimDisk::new(0);
    if dir(&disk).salvage(dir(&copy)).is_ok() {
        assert!(dir(&copy).verify().is_ok_and(|it| it.problems.is_empty()));
    }
    let server = TestServer::builder().seed(1).disk(disk).start();
    assert_eq!(server.is_ok(), opens_with.is_some(), "{server:?}");
    let (Ok(server), Some((zxid, _))) = (server, opens_with) else { return false };
    exercise(server);
    zxid > 0
}

pub(super) fn snapshot(input: &[u8]) -> bool {
    let (files, target) = ([(SNAPSHOT.into(), forge::snapshot(input))], SimDisk::new(0));
    // Salvage needs no manifest, and writes out again what it has read.
    let salvage = dir(&SimDisk::with_files(0, files)).salvage(dir(&target));
    let is_read = salvage.expect("there is no log to go wrong").kept_through != 0;
    if is_read {
        exercise(TestServer::builder().seed(1).disk(target).start().expect("it was just written"));
    }
    is_read
}

/// Expires, reaps, changes and deletes what it can, then reads its own log back.
fn exercise(server: TestServer) {
    server.advance(Duration::from_secs(600));
    let client = server.connect_as_super().expect("a healthy server opens sessions");
    let mut paths = vec![String::new()];
    while let Some(path) = paths.pop() {
        let children = client.list_children(&path).unwrap_or_default();
        paths.extend(children.iter().filter(|it| !it.is_empty()).map(|it| format!("{path}/{it}")));
        // Any of these may be refused.
        let _ = client.set_data(&path, "countHardLimit=2", None);
        let _ = client.create(&format!("{path}/new"), b"", CreateMode::EphemeralSequential);
    }
    for name in client.list_children("/").unwrap_or_default().iter().take(1) {
        let _ = client.delete(&format!("/{name}"), None);
    }
    client.close().expect("a healthy server closes sessions");
    assert_eq!(server.health(), Health::Ok);
    let before = server.print_tree();
    assert_eq!(server.restart().expect("it wrote the rest itself").print_tree(), before);
}

/// Leaves every kind of transaction in the log and every kind of node in the tree.
fn varied() -> Result<TestServer> {
    let server = TestServer::new();
    let quota = |name| (format!("/zookeeper/quota/a/zookeeper_{name}"), "countHardLimit=9");
    server.populate([("/a/b".into(), "data"), quota("limits"), quota("stats")])?;
    let client = server.connect()?;
    client.auth("digest", "user:secret")?;
    client.create("/a/e", b"", CreateMode::Ephemeral.with_acls(Acls::creator_all()))?;
    client.create("/t", b"", CreateMode::Persistent.with_ttl(Duration::from_secs(9)))?;
    let mut multi = client.new_multi_writer();
    multi.add_create("/c", b"", CreateMode::Container)?;
    multi.add_set_data("/a", b"new", None)?;
    multi.add_delete("/a/b", None)?;
    multi.commit()?;
    client.set_acl("/t", Acls::anyone_read(), None)?;
    // Cut off, it keeps its session when it is dropped.
    server.disconnect(&client);
    Ok(server)
}

pub(super) fn logs() -> Vec<Vec<u8>> {
    let files = varied().expect("the calls are valid").disk().files();
    vec![forge::records_of(&files[Path::new(SEGMENT)]).into()]
}

pub(super) fn snapshots() -> Vec<Vec<u8>> {
    let (source, target) = (varied().expect("the calls are valid").disk().crash(), SimDisk::new(0));
    dir(&source).salvage(dir(&target)).expect("the disk is sound");
    vec![target.files()[Path::new(SNAPSHOT)].clone()]
}
