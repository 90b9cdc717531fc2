//! A log or snapshot that is long enough to be read ahead, on another thread.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::{TempDir, tempdir};
use zoolet::{CreateMode, DataDir, Server, StorageError, StorageOptions, Zxid};

use crate::damage::records;

const NODES: usize = 500;

fn data(number: usize) -> String {
    format!("{number:10000}")
}

/// With one record for each node, and no snapshot.
fn long_log() -> TempDir {
    let (folder, mut options) = (tempdir().unwrap(), StorageOptions::default());
    options.fsync = false;
    let server = Server::builder().data_dir(folder.path()).storage(options).start().unwrap();
    let client = server.connect().unwrap();
    for number in 0..NODES {
        client.create(&format!("/{number}"), data(number), CreateMode::Persistent).unwrap();
    }
    folder
}

fn files(folder: &Path, start: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let named = entries.filter(move |it| it.file_name().to_string_lossy().starts_with(start));
    named.map(|entry| entry.path())
}

/// The file and the bytes of the record with this zxid.
fn find_record(folder: &Path, zxid: Zxid) -> (PathBuf, Range<usize>) {
    let find = |path: PathBuf| {
        let found = records(&path, &fs::read(&path).unwrap()).into_iter().find(|it| it.1 == zxid);
        found.map(|(bytes, _)| (path, bytes))
    };
    files(folder, "log-").find_map(find).unwrap()
}

fn assert_has_nodes(folder: &Path, count: usize) {
    let contents = DataDir::new(folder).contents().unwrap();
    for number in 0..NODES {
        let found = contents.subtree(&format!("/{number}")).next().map(|node| node.data.to_vec());
        assert_eq!(found, (number < count).then(|| data(number).into_bytes()));
    }
}

fn damage(folder: &Path) -> (PathBuf, usize, String) {
    match DataDir::new(folder).contents().unwrap_err() {
        StorageError::Damaged { path, offset, problem } => (path, offset as usize, problem),
        other => panic!("{other}"),
    }
}

#[test]
fn a_long_log_is_read_whole_and_salvaged_up_to_its_damage() {
    let (folder, target) = (long_log(), tempdir().unwrap());
    assert_has_nodes(folder.path(), NODES);

    let (path, record) = find_record(folder.path(), 400);
    let mut bytes = fs::read(&path).unwrap();
    bytes[record.end - 1] ^= 1;
    fs::write(path, bytes).unwrap();
    assert_eq!(DataDir::new(folder.path()).salvage(target.path()).unwrap().kept_through, 399);
    // The first transaction opens the session.
    assert_has_nodes(target.path(), 398);
}

#[test]
fn a_wrong_record_with_a_right_checksum_is_named() {
    let folder = long_log();
    let (path, record) = find_record(folder.path(), 400);
    let sound = fs::read(&path).unwrap();
    let payload = record.start + 8..record.end;
    let name = sound.windows(4).position(|bytes| bytes == b"/398").unwrap();
    for (place, byte, problem) in [(name - 5, 0xEE, "decode"), (name + 1, b'1', "already exists")] {
        let mut bytes = sound.clone();
        bytes[place] = byte;
        // A CRC changes by the same bits whatever it starts from.
        let change =
            crc32fast::hash(&sound[payload.clone()]) ^ crc32fast::hash(&bytes[payload.clone()]);
        let checksum = bytes[record.start + 4..].iter_mut().zip(change.to_le_bytes());
        checksum.for_each(|(byte, change)| *byte ^= change);
        fs::write(&path, bytes).unwrap();
        let found = damage(folder.path());
        assert_eq!((&found.0, found.1), (&path, record.start));
        assert!(found.2.contains(problem), "{}", found.2);
    }
}

#[test]
fn a_long_snapshot_is_read_whole_or_refused_at_its_damage() {
    const FRAME_BYTES: usize = 140 << 10;
    let folder = tempdir().unwrap();
    DataDir::new(long_log().path()).salvage(folder.path()).unwrap();
    assert_has_nodes(folder.path(), NODES);

    let path = files(folder.path(), "snapshot-").next().unwrap();
    let mut bytes = fs::read(&path).unwrap();
    let place = bytes.len() * 9 / 10;
    bytes[place] ^= 1;
    fs::write(&path, bytes).unwrap();
    let (named, offset, _) = damage(folder.path());
    assert_eq!(named, path);
    assert!((place - FRAME_BYTES..=place).contains(&offset), "{offset}");
}
