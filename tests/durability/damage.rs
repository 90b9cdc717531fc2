//! Damages each file in each way, and holds a start, `verify` and `salvage` to their word.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use zoolet::testing::SimDisk;
use zoolet::{CreateMode, DataDir, StartError, StorageError, Zxid};

use crate::ledger::{Setup, audit, write};

const SETUP: Setup = Setup::PLAIN;
const SEGMENT_HEADER_BYTES: usize = 44;

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// A directory as a killed server leaves it. Its first transaction opens the session.
fn written(writes: usize) -> Files {
    let disk = SimDisk::new(0);
    let server = SETUP.start(disk.clone(), 0).unwrap();
    let client = server.connect().unwrap();
    (1..=writes).for_each(|number| write(&client, number).unwrap());
    disk.files()
}

fn is_named(path: &Path, start: &str) -> bool {
    path.file_name().unwrap().to_string_lossy().starts_with(start)
}

fn number_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// Each record's bytes and zxid, by the format in docs/durability.md.
pub(crate) fn records(path: &Path, bytes: &[u8]) -> Vec<(Range<usize>, Zxid)> {
    let (mut records, mut start) = (Vec::new(), SEGMENT_HEADER_BYTES);
    while is_named(path, "log-")
        && let Some(length) = number_at(bytes, start).map(u32::from_le_bytes)
        && let Some(zxid) = number_at(bytes, start + 16).map(Zxid::from_le_bytes)
        && zxid > 0
        && records.last().is_none_or(|&(_, previous)| zxid == previous + 1)
    {
        records.push((start..start + 8 + length as usize, zxid));
        start += 8 + length as usize;
    }
    records
}

fn newest_snapshot(files: &Files) -> Option<(&PathBuf, Zxid)> {
    let (path, bytes) = files.iter().rfind(|(path, _)| is_named(path, "snapshot-"))?;
    Some((path, Zxid::from_le_bytes(number_at(bytes, 20)?)))
}

/// Returns whether a server started.
fn check(sound: &Files, writes: usize, path: &Path, damaged: Option<Vec<u8>>, how: &str) -> bool {
    let (mut files, case, last) = (sound.clone(), format!("{path:?} {how}"), writes as Zxid + 1);
    files.remove(path);
    files.extend(damaged.clone().map(|bytes| (path.into(), bytes)));
    let disk = SimDisk::with_files(0, files.clone());

    let covered = newest_snapshot(sound).map_or(0, |(_, zxid)| zxid);
    let is_gone = |bytes: &Range<usize>| {
        damaged.as_ref().and_then(|it| it.get(bytes.clone())) != sound[path].get(bytes.clone())
    };
    let mut gone = records(path, &sound[path]).into_iter().filter(|(bytes, _)| is_gone(bytes));
    let kept = gone.find(|&(_, zxid)| zxid > covered).map_or(last, |(_, zxid)| zxid - 1);
    let target = SimDisk::new(0);
    let salvage = SETUP.dir(disk.clone()).salvage(SETUP.dir(target.clone())).expect(&case);
    let lost = (kept < last).then_some(kept + 1..=last);
    assert_eq!((salvage.kept_through, salvage.lost), (kept, lost), "{case}");
    assert_eq!(salvage.is_certain, !is_named(path, "seal"), "{case}");
    let salvaged = SETUP.start(target, 1).expect(&case);
    assert_eq!(audit(&salvaged), Ok((kept as usize).saturating_sub(1)), "{case}");

    let verification = SETUP.dir(disk.clone()).verify().expect(&case);
    assert!(disk.files() == files, "{case}");
    let problems = Vec::from_iter(verification.problems.iter().map(ToString::to_string));
    let name = path.file_name().unwrap().to_str().unwrap();
    assert!(problems.iter().all(|it| it.contains(name)), "{case}: {problems:?}");
    assert!(is_named(path, "log-") || !problems.is_empty(), "{case}");
    match SETUP.start(disk.clone(), 1) {
        Ok(server) => {
            assert_eq!(verification.opens_with.map(|(zxid, _)| zxid), Some(last), "{case}");
            assert_eq!(audit(&server), Ok(writes), "{case}");
            true
        }
        Err(error) => {
            let message = error.to_string();
            assert!(message.contains(name) && message.contains("salvage"), "{case}: {message}");
            assert!(damaged.is_none() || message.contains("at byte"), "{case}: {message}");
            assert!(problems.contains(&message) && verification.opens_with.is_none(), "{case}");
            assert!(disk.files() == files, "{case}");
            false
        }
    }
}

/// Every field of the opening and of each record's header, and each record's and file's last byte.
fn offsets(path: &Path, bytes: &[u8]) -> Vec<usize> {
    let records = records(path, bytes).into_iter();
    let in_records =
        records.flat_map(|(it, _)| [it.start, it.start + 4, it.start + 16, it.end - 1]);
    let opening = (0..SEGMENT_HEADER_BYTES).step_by(4);
    opening.chain(in_records).chain([bytes.len() / 2, bytes.len() - 1]).collect()
}

fn damage_each_file(writes: usize) {
    let sound = written(writes);
    for (path, bytes) in &sound {
        let mut started = vec![check(&sound, writes, path, None, "removed")];
        for offset in offsets(path, bytes) {
            let (mut flipped, cut) = (bytes.clone(), bytes[..offset].to_vec());
            flipped[offset] ^= 1 << (offset % 7);
            started.push(check(&sound, writes, path, Some(flipped), &format!("flip {offset}")));
            started.push(check(&sound, writes, path, Some(cut), &format!("cut {offset}")));
        }
        if is_named(path, "snapshot-") || is_named(path, "seal") {
            assert!(started.iter().all(|&it| it), "{path:?} can be done without");
        }
    }
}

#[test]
fn invariant_1_holds_for_damage_to_a_log_with_no_snapshot() {
    assert!(newest_snapshot(&written(5)).is_none());
    damage_each_file(5);
}

#[test]
fn invariant_1_holds_for_damage_beside_one_snapshot() {
    assert!(newest_snapshot(&written(13)).is_some());
    damage_each_file(13);
}

#[test]
fn invariant_1_holds_for_damage_among_recycled_segments() {
    damage_each_file(47);
}

#[test]
fn a_server_that_fell_back_to_an_older_snapshot_mends_its_directory() {
    let mut files = written(30);
    let newest = newest_snapshot(&files).unwrap().0.clone();
    files.get_mut(&newest).unwrap()[100] ^= 1;
    let disk = SimDisk::with_files(0, files);
    assert_eq!(audit(&SETUP.start(disk.clone(), 1).unwrap()), Ok(30));
    assert_eq!(disk.files().keys().filter(|it| is_named(it, "snapshot-")).count(), 2);
    assert!(SETUP.dir(disk).verify().unwrap().problems.is_empty());
}

#[test]
fn a_forgotten_log_directory_is_noticed() {
    let disk = SimDisk::new(0);
    drop(Setup::SPLIT.start(disk.clone(), 0).unwrap());
    let error = SETUP.start(disk, 1).unwrap_err();
    assert!(matches!(error, StartError::Storage(StorageError::Missing { .. })), "{error}");
}

#[test]
fn the_tools_keep_off_a_running_server_and_a_target_with_data() {
    let disk = SimDisk::with_files(0, written(5));
    let (dir, other) = (SETUP.dir(disk.clone()), DataDir::new("/new").with_disk(disk.clone()));
    let server = SETUP.start(disk, 1).unwrap();
    assert!(matches!(dir.verify(), Err(StorageError::Locked { .. })));
    assert!(matches!(dir.salvage(other.clone()), Err(StorageError::Locked { .. })));
    drop(server);
    assert!(matches!(other.verify(), Err(StorageError::NoData { .. })));
    assert_eq!(dir.salvage(other.clone()).unwrap().lost, None);
    assert!(matches!(dir.salvage(other), Err(StorageError::NotEmpty { .. })));
}

#[test]
fn a_salvage_that_loses_writes_ends_the_sessions_and_repeats_no_zxid() {
    let disk = SimDisk::new(0);
    let server = SETUP.start(disk.clone(), 0).unwrap();
    let client = server.connect().unwrap();
    client.create("/lock", "", CreateMode::Ephemeral).unwrap();
    let (lost, _) = client.create("/lost", [0xFF; 16], CreateMode::Persistent).unwrap();
    let mut files = disk.files();
    let log = files.get_mut(Path::new("/data/log-0000000001")).unwrap();
    let place = log.windows(16).position(|bytes| bytes == [0xFF; 16]).unwrap();
    log[place + 8] = 0;

    let target = SETUP.dir(SimDisk::new(0));
    let salvage = SETUP.dir(SimDisk::with_files(0, files)).salvage(target.clone()).unwrap();
    assert_eq!(salvage.lost, Some(lost.czxid..=lost.czxid));
    let contents = target.contents().unwrap();
    assert!(contents.zxid() > lost.czxid);
    assert_eq!(contents.subtree("/lock").count(), 0);
}
