//! `kill -9` on the binary, with the real disk and real background threads.

use std::sync::mpsc;
use std::thread;

use zoolet::DataDir;

use crate::support::process::{Product, ServerProcess};
use crate::support::wire::{Connection, Request};

const ROUNDS: usize = 12;
const IN_FLIGHT: usize = 64;
const PAIRS: [[&str; 2]; 3] = [["/a1", "/a2"], ["/b1", "/b2"], ["/c1", "/c2"]];

/// Sets both nodes in each multi until the server dies. Returns how many were acknowledged and
/// sent.
fn load(mut connection: Connection, pair: [&str; 2], progress: mpsc::Sender<()>) -> (i32, i32) {
    let parts = pair.map(|path| Request::set(path, &[7; 200]));
    let (mut acknowledged, mut sent) = (0, 0);
    loop {
        let more = if sent == 0 { IN_FLIGHT } else { 1 };
        sent += more as i32;
        let sending = connection.send(&vec![Request::Multi(&parts); more]);
        let Ok(reply) = sending.and_then(|()| connection.reply()) else {
            return (acknowledged, sent);
        };
        assert!(reply.multi_applied());
        acknowledged += 1;
        progress.send(()).unwrap();
    }
}

#[test]
fn invariant_1_holds_through_kill_9_under_pipelined_load() {
    let settings = [("snapCount", "200"), ("preAllocSize", "64")];
    let mut server = ServerProcess::standalone(Product::Zoolet, &settings).unwrap();
    let (address, mut random) = (server.address(), fastrand::Rng::with_seed(9));
    let connect = || Connection::with_session(address).unwrap().0;
    for path in PAIRS.as_flattened() {
        connect().call(Request::create(path, b"")).unwrap().path();
    }
    let mut versions = [0; PAIRS.len()];
    for _ in 0..ROUNDS {
        let (progress, acknowledgements) = mpsc::channel();
        let loads = PAIRS.map(|pair| {
            let (connection, progress) = (connect(), progress.clone());
            thread::spawn(move || load(connection, pair, progress))
        });
        drop(progress);
        (0..random.usize(1..2_000)).for_each(|_| acknowledgements.recv().unwrap());
        server.kill().unwrap();
        let counts = loads.map(|load| load.join().unwrap());
        let problems = DataDir::new(server.data_dir()).verify().unwrap().problems;
        assert!(problems.is_empty(), "{problems:?}");

        server.restart().unwrap();
        let mut reader = connect();
        for ((pair, (acknowledged, sent)), version) in PAIRS.iter().zip(counts).zip(&mut versions) {
            let found = pair.map(|path| reader.call(Request::get(path)).unwrap().stat().version);
            assert_eq!(found[0], found[1], "a multi is half applied");
            assert!((acknowledged..=sent).contains(&(found[0] - *version)));
            *version = found[0];
        }
    }
    assert!(!server.output().unwrap().contains("failed"), "{}", server.output().unwrap());
    let files = std::fs::read_dir(server.data_dir()).unwrap().map(|it| it.unwrap().file_name());
    assert!(files.filter(|name| name.to_string_lossy().starts_with("snapshot-")).count() >= 2);
}
