//! Every kind of caller at once, on the default threads, where any of them may run Final.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_lite::future::block_on;
use zoolet::processor::{self, RequestProcessor};
use zoolet::testing::SimDisk;
use zoolet::{Client, CreateMode, DataDir, Fault, Pending, Server, ServerBuilder, Stat};

use crate::session;
use crate::support::wire::{Connection, PATIENCE, Request};

const WINDOW: i32 = 40;

fn durable(disk: &SimDisk) -> Server {
    let dir = DataDir::new("/data").with_disk(disk.clone());
    let threads = 2.try_into().unwrap();
    Server::builder().data_dir(dir).listen("127.0.0.1:0").io_threads(threads).start().unwrap()
}

fn version_in_process(zk: &Client, path: &str, wait: Wait) -> Option<i32> {
    let calls = Vec::from_iter((0..WINDOW).map(|_| zk.pipeline().set_data(path, "", None)));
    let read = zk.pipeline().get_data(path);
    let version = calls.into_iter().map(wait).last()?.ok()?.version;
    assert_eq!(block_on(read).ok()?.1.version, version);
    Some(version)
}

fn version_over_the_network(connection: &mut Connection, path: &str) -> Option<i32> {
    connection.send(&[Request::set(path, b""); WINDOW as usize]).ok()?;
    connection.send(&[Request::get(path)]).ok()?;
    (0..WINDOW).try_for_each(|_| connection.reply().ok().map(drop))?;
    Some(connection.reply().ok()?.stat().version)
}

type Wait = fn(Pending<Stat>) -> zoolet::Result<Stat>;

fn impatiently(mut call: Pending<Stat>) -> zoolet::Result<Stat> {
    while !call.is_ready() {
        match call.wait_timeout(Duration::from_micros(20)) {
            Err(zoolet::Error::Timeout) => {}
            result => return result,
        }
    }
    call.wait()
}

#[test]
fn invariant_3_each_caller_is_answered_in_order_until_the_server_stops() {
    type Round = Box<dyn FnMut(&str) -> Option<i32> + Send>;
    let disk = SimDisk::new(0);
    let server = durable(&disk);
    let mut rounds = Vec::<Round>::new();
    for wait in [Pending::wait, block_on, impatiently] as [Wait; 3] {
        let (zk, mut connection) = (server.connect().unwrap(), session(&server));
        rounds.push(Box::new(move |path| version_in_process(&zk, path, wait)));
        rounds.push(Box::new(move |path| version_over_the_network(&mut connection, path)));
    }
    let zk = server.connect().unwrap();
    rounds.push(Box::new(move |path| {
        (0..WINDOW).try_fold(0, |_, _| Some(zk.set_data(path, "", None).ok()?.version))
    }));

    let (sender, warmed_up) = mpsc::channel();
    let callers = Vec::from_iter(rounds.into_iter().enumerate().map(|(number, mut round)| {
        let (path, sender) = (format!("/{number}"), sender.clone());
        server.connect().unwrap().create(&path, "", CreateMode::Persistent).unwrap();
        thread::spawn(move || {
            let mut acknowledged = 0;
            while let Some(version) = round(&path) {
                acknowledged += WINDOW;
                assert_eq!(version, acknowledged);
                if version == 10 * WINDOW {
                    sender.send(()).unwrap();
                }
            }
            (path, acknowledged)
        })
    }));
    callers.iter().for_each(|_| warmed_up.recv_timeout(PATIENCE).unwrap());
    drop(server);

    let server = durable(&disk);
    for (path, acknowledged) in callers.into_iter().map(|caller| caller.join().unwrap()) {
        let stored = server.connect().unwrap().get_data(&path).unwrap().1.version;
        assert!((acknowledged..=acknowledged + WINDOW).contains(&stored));
    }
}

#[test]
fn pipelined_writes_take_effect_though_their_caller_never_comes_back() {
    let server = durable(&SimDisk::new(0));
    let (writer, reader) = (server.connect().unwrap(), server.connect().unwrap());
    for round in 0..50 {
        let path = format!("/{round}");
        let (_, mut watcher) = reader.check_and_watch_stat(&path).unwrap();
        (0..4 * round).for_each(|_| drop(writer.pipeline().set_data("/", "", None)));
        drop(writer.pipeline().create(&path, "", CreateMode::Persistent));
        assert_eq!(watcher.changed_timeout(PATIENCE).unwrap().path, path);
    }
}

#[test]
fn a_thread_that_runs_a_users_processor_is_never_left_to_run_final() {
    struct Idle;
    impl RequestProcessor for Idle {
        fn process(&mut self, _: &mut Vec<processor::Request>) -> Result<(), Fault> {
            Ok(())
        }
    }
    let hands_back = |wire: fn(ServerBuilder) -> ServerBuilder| {
        let builder = Server::builder().data_dir(DataDir::new("/data").with_disk(SimDisk::new(0)));
        wire(builder).start().unwrap().status().stages.iter().any(|stage| stage.is_handed_back)
    };
    assert!(hands_back(|builder| builder));
    assert!(!hands_back(|builder| builder.front_hook(Idle)));
    assert!(!hands_back(|builder| builder.commit_hook(Idle)));
    assert!(!hands_back(|builder| builder.wrap_prep(|prep| prep)));
    assert!(!hands_back(|builder| builder.wrap_sync(|sync| sync)));
    assert!(!hands_back(|builder| builder.wrap_final(|last| last)));
}
