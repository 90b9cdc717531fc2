//! Each limit lets through what is at it, and names itself to what is past it.

use std::fmt::Debug;

use zoolet::{Acl, Acls, AuthId, CreateMode, Error, Permission};

use crate::support::process::{Product, ServerProcess};
use crate::support::wire::{Connection, Request};
use crate::{MEGABYTE, address, eventually, listening, session};

const BAD_ARGUMENTS: i32 = -8;

#[track_caller]
fn assert_past<T: Debug>(name: &str, result: zoolet::Result<T>) {
    match result {
        Err(Error::LimitExceeded { limit, actual, allowed }) => {
            assert_eq!(limit, name);
            assert!(actual > allowed);
        }
        other => panic!("{name}: {other:?}"),
    }
}

#[test]
fn request_and_path_sizes() {
    let server = listening(|it| (it.request_bytes, it.path_bytes) = (1000, 10));
    let client = server.connect().unwrap();
    client.set_data("/", [0; 999], None).unwrap();
    assert_past("request_bytes", client.set_data("/", [0; 1000], None));
    client.create("/123456789", b"", CreateMode::Persistent).unwrap();
    assert_past("path_bytes", client.create("/1234567890", b"", CreateMode::Persistent));

    let mut remote = session(&server);
    assert_eq!(remote.call(Request::create("/1234567890", b"")).unwrap().error, BAD_ARGUMENTS);
    // A reply may be larger than any request.
    assert!(remote.call(Request::get("/")).unwrap().body.len() > 1000);
    remote.send_raw(&1001_u32.to_be_bytes()).unwrap();
    assert!(remote.is_closed().unwrap());
}

#[test]
fn operations_in_a_multi() {
    let server = listening(|it| it.multi_operations = 3);
    let client = server.connect().unwrap();
    let commit = |count| {
        let mut multi = client.new_multi_writer();
        (0..count).for_each(|_| multi.add_set_data("/", b"", None).unwrap());
        multi.commit()
    };
    commit(3).unwrap();
    assert_past("multi_operations", commit(4));
    let reply = session(&server).call(Request::Multi(&[Request::set("/", b""); 4])).unwrap();
    assert_eq!((reply.error, client.get_data("/").unwrap().1.version), (BAD_ARGUMENTS, 3));
}

#[test]
fn invariant_7_a_multi_read_cannot_multiply_a_large_node() {
    let server = listening(|_| {});
    server.populate([("/big", vec![7; MEGABYTE])]).unwrap();
    let client = server.connect().unwrap();
    let read = |count| {
        let mut multi = client.new_multi_reader();
        (0..count).for_each(|_| multi.add_get_data("/big").unwrap());
        multi.commit().map(|results| results.len())
    };
    assert_eq!(read(60), Ok(60));
    assert_past("multi_read_bytes", read(5000));
}

#[test]
fn acl_entries_and_identities() {
    let server = listening(|it| (it.acl_entries, it.identity_bytes) = (3, 100));
    let client = server.connect().unwrap();
    let create = |path, count| {
        let entry = |host| Acl::new(Permission::ALL, AuthId::new("ip", format!("10.0.0.{host}")));
        let acls = Acls::new(Vec::from_iter((0..count).map(entry)));
        client.create(path, b"", CreateMode::Persistent.with_acls(acls))
    };
    create("/three", 3).unwrap();
    assert_past("acl_entries", create("/four", 4));
    client.auth("digest", "user:secret").unwrap();
    assert_past("identity_bytes", client.auth("digest", "u".repeat(100) + ":secret"));
}

#[test]
fn watches() {
    let server = listening(|it| it.watches = 2);
    let client = server.connect().unwrap();
    let mut held = Vec::from_iter(["/a", "/b"].map(|it| client.check_and_watch_stat(it).unwrap()));
    assert_past("watches", client.check_and_watch_stat("/c"));
    held.pop();
    client.check_and_watch_stat("/c").unwrap();

    let mut remote = session(&server);
    let mut watch = |path| remote.call(Request::AddWatch { path, recursive: true }).unwrap().error;
    assert_eq!(["/a", "/b", "/a", "/c"].map(&mut watch), [0, 0, 0, BAD_ARGUMENTS]);
}

#[test]
fn connections_from_one_address() {
    let server = listening(|it| it.connections_per_address = 2);
    let (first, _second) = (session(&server), session(&server));
    assert!(Connection::open(address(&server)).unwrap().is_closed().unwrap());
    drop(first);
    eventually("the place to be free", || server.status().connections == 1);
    session(&server);
}

#[test]
fn the_log_names_the_client_and_the_limit() {
    let server = ServerProcess::standalone(Product::Zoolet, &[]).unwrap();
    let mut remote = Connection::with_session(server.address()).unwrap().0;
    let client = remote.socket().local_addr().unwrap().to_string();
    let path = "/".repeat(600_000);
    assert_eq!(remote.call(Request::get(&path)).unwrap().error, BAD_ARGUMENTS);
    remote.send_raw(&(1_u32 << 20).to_be_bytes()).unwrap();
    assert!(remote.is_closed().unwrap());
    let log = server.output().unwrap();
    for limit in ["path_bytes", "request_bytes"] {
        assert!(log.lines().any(|line| line.contains(limit) && line.contains(&client)), "{log}");
    }
}
