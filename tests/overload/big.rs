//! Small versions of the cases in `benches/scale`.

use zoolet::testing::TestServer;
use zoolet::{CreateMode, EventType, StorageOptions};

use crate::support::wire::{Message, Request};
use crate::{eventually, listening, session};

fn snapshotting_every(transactions: u64) -> TestServer {
    let mut options = StorageOptions::default();
    options.snapshot_transactions = Some(transactions);
    TestServer::builder().configure(move |it| it.storage(options.clone())).start().unwrap()
}

#[test]
fn many_children_are_listed_in_order_after_a_restart() {
    let server = snapshotting_every(8_000);
    let mut random = fastrand::Rng::with_seed(1);
    let mut names = Vec::from_iter((0..10_000).map(|_| random.u64(..).to_string()));
    server.populate(names.iter().map(|name| (format!("/wide/{name}"), b""))).unwrap();
    let server = server.crash_and_restart().unwrap();
    names.sort();
    assert!(server.connect().unwrap().list_children("/wide").unwrap() == names);
}

#[test]
fn nodes_are_found_and_deleted_after_the_index_has_split() {
    let server = TestServer::new();
    let paths = Vec::from_iter((0..20_000).map(|number| format!("/wide/{number}")));
    server.populate(paths.iter().map(|path| (path, path))).unwrap();
    let zk = server.connect().unwrap();
    paths.iter().step_by(100).for_each(|path| zk.delete(path, None).unwrap());
    for (number, path) in paths.iter().enumerate() {
        assert_eq!(zk.get_data(path).is_ok_and(|(data, _)| data == *path), number % 100 != 0);
    }
}

#[test]
fn depth_costs_no_stack() {
    const DEPTH: usize = 2_000;
    let work = || {
        let server = snapshotting_every(DEPTH as u64);
        let client = server.connect().unwrap();
        for top in ["/a", "/b"] {
            client.mkdir(&top.repeat(DEPTH), CreateMode::Persistent).unwrap();
        }
        let server = server.restart().unwrap();
        let client = server.connect().unwrap();
        assert_eq!(client.count_descendants_number("/a"), Ok(DEPTH - 1));
        client.delete_all("/a").unwrap();
        assert_eq!(server.status().nodes, 4 + DEPTH);
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_session_with_megabytes_of_ephemerals_closes_and_the_server_starts_again() {
    let server = TestServer::new();
    let (client, prefix) = (server.connect().unwrap(), format!("/{}", "e".repeat(500)));
    for _ in 0..5_000 {
        client.create(&prefix, b"", CreateMode::EphemeralSequential).unwrap();
    }
    client.close().unwrap();
    assert_eq!(server.crash_and_restart().unwrap().print_tree(), "");
}

#[test]
fn one_change_reaches_a_watch_on_each_of_many_connections() {
    let server = listening(|_| {});
    let mut watchers = Vec::from_iter((0..100).map(|_| session(&server)));
    for watcher in &mut watchers {
        watcher.call(Request::GetData { path: "/", watch: true }).unwrap();
    }
    server.connect().unwrap().set_data("/", b"", None).unwrap();
    for watcher in &mut watchers {
        assert!(matches!(watcher.receive().unwrap(), Message::Event(event) if event.path == "/"));
    }
    eventually("the watches to be used up", || server.status().watches == 0);
}

#[test]
fn many_watches_fire_or_go_with_their_session() {
    let server = TestServer::new();
    let client = server.connect().unwrap();
    let watch = |number| client.check_and_watch_stat(&format!("/{number}")).unwrap().1;
    let mut watchers = Vec::from_iter((0..20_000).map(watch));
    client.create("/777", b"", CreateMode::Persistent).unwrap();
    assert_eq!(watchers.remove(777).changed().unwrap().event_type, EventType::NodeCreated);
    assert_eq!(server.status().watches, 19_999);
    client.close().unwrap();
    assert_eq!(server.status().watches, 0);
}
