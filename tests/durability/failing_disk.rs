//! A disk that fills up or fails.

use std::io::ErrorKind;
use std::time::Duration;

use zoolet::testing::{SimDisk, TestServer};
use zoolet::{CreateMode, DataDir, Error, Health, Server, StorageOptions};

use crate::ledger::{Setup, audit, write};

#[test]
fn a_fresh_server_fills_a_2_mib_disk_and_starts_whole_once_there_is_room() {
    let disk = SimDisk::new(0);
    disk.set_capacity(Some(2 << 20));
    let builder = || Server::builder().data_dir(DataDir::new("/data").with_disk(disk.clone()));
    let server = builder().start().unwrap();
    let (client, mut acknowledged) = (server.connect().unwrap(), 0);
    let error = loop {
        match client.create("/node-", [7; 10_000], CreateMode::PersistentSequential) {
            Ok(_) => acknowledged += 1,
            Err(error) => break error,
        }
    };
    assert!(acknowledged > 5, "{error}");
    let Error::ServerFailed(cause) = &error else { panic!("{error}") };
    assert!(cause.to_string().contains(&ErrorKind::StorageFull.to_string()), "{cause}");
    assert_eq!(server.health(), Health::Failed(cause.clone()));
    assert_eq!(client.set_data("/", b"", None), Err(error.clone()));
    assert_eq!(client.list_children("/").unwrap().len(), 1 + acknowledged);
    drop(server);

    // With or without room to start in, trying does no harm.
    drop(builder().start());
    disk.set_capacity(Some(4 << 20));
    let server = builder().start().unwrap();
    assert_eq!(server.connect().unwrap().list_children("/").unwrap().len(), 1 + acknowledged);
}

#[test]
fn a_failed_fsync_is_not_tried_again() {
    let disk = SimDisk::new(0);
    let server = Setup::PLAIN.start(disk.clone(), 0).unwrap();
    let client = server.connect().unwrap();
    disk.fail(1, 1, ErrorKind::Other);
    let error = write(&client, 1).unwrap_err();
    assert!(error.to_string().contains("cannot sync"), "{error}");
    let calls = disk.calls();
    assert_eq!(write(&client, 1), Err(error));
    assert_eq!(audit(&server), Ok(0));
    drop(server);
    assert_eq!(disk.calls(), calls);
}

#[test]
fn a_failed_snapshot_is_reported_and_tried_again() {
    let mut options = StorageOptions::default();
    options.snapshot_transactions = Some(20);
    let server =
        TestServer::builder().configure(move |it| it.storage(options.clone())).start().unwrap();
    let (client, disk) = (server.connect().unwrap(), server.disk());
    let set = || client.set_data("/", b"", None).unwrap();
    let has_snapshot = || disk.files().keys().any(|it| it.to_string_lossy().contains("snapshot"));
    // The log has room in its segment, and nothing else has.
    disk.set_capacity(Some(0));
    while set().version < 30 {}
    let Health::Degraded(cause) = server.health() else { panic!("{:?}", server.health()) };
    assert!(cause.to_string().contains("snapshot") && !has_snapshot(), "{cause}");

    disk.set_capacity(None);
    server.advance(Duration::from_secs(1));
    set();
    assert!(server.health() == Health::Ok && has_snapshot());
    let server = server.crash_and_restart().unwrap();
    assert_eq!(server.connect().unwrap().get_data("/").unwrap().1.version, 31);
}
