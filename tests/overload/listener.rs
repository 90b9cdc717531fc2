//! Connections that are silent, stuck or too many cost little and harm no one else.

use std::io::Write;
use std::thread;
use std::time::Duration;

use zoolet::{AddWatchMode, CreateMode, Error, Server};

use crate::stall::with_gated_disk;
use crate::support::wire::{Connection, PATIENCE, Request, Session, four_letter_word};
use crate::{MEGABYTE, address, eventually, limits, listening, session};

#[test]
fn a_connection_that_never_finishes_its_handshake_times_out() {
    let server = listening(|_| {});
    let mut silent = Connection::open(address(&server)).unwrap();
    let mut partial = Connection::open(address(&server)).unwrap();
    partial.send_raw(&[0, 0, 0, 45, 0, 0]).unwrap();
    let mut healthy = session(&server);
    server.advance(Duration::from_millis(9_999));
    healthy.call(Request::Ping).unwrap();
    assert_eq!(server.status().connections, 3);
    eventually("both to be closed", || {
        server.advance(Duration::from_secs(1));
        server.status().connections == 1
    });
    assert!(silent.is_closed().unwrap() && partial.is_closed().unwrap());
    assert_eq!(healthy.call(Request::Ping).unwrap().error, 0);
}

#[test]
fn invariant_7_a_client_that_does_not_read_is_not_read_and_loses_nothing() {
    let server = Server::builder().in_memory().listen("127.0.0.1:0").start().unwrap();
    server.connect().unwrap().create("/big", vec![7; MEGABYTE], CreateMode::Persistent).unwrap();
    let (mut slow, mut healthy) = (session(&server), session(&server));
    slow.send(&[Request::get("/big"); 100]).unwrap();
    slow.send(&[Request::create("/late", b"")]).unwrap();
    slow.socket().peek(&mut [0]).unwrap();
    for _ in 0..200 {
        assert_eq!(healthy.call(Request::get("/late")).unwrap().error, -101);
    }
    for xid in 1..=100 {
        let reply = slow.reply().unwrap();
        assert_eq!((reply.xid, reply.data().len()), (xid, MEGABYTE));
    }
    assert_eq!(slow.reply().unwrap().path(), "/late");
}

#[test]
fn invariant_7_stuck_readers_are_closed_once_they_hold_too_much() {
    let server = listening(|limits| limits.listener_bytes = 4 * MEGABYTE);
    server.populate([("/big", vec![7; MEGABYTE])]).unwrap();
    let mut healthy = session(&server);
    let mut stuck = Vec::from_iter((0..20).map(|_| session(&server)));
    stuck.iter_mut().for_each(|it| it.send(&[Request::get("/big"); 100]).unwrap());
    eventually("most to be closed", || {
        server.advance(Duration::from_secs(1));
        server.status().connections <= 5
    });
    assert_eq!(healthy.call(Request::get("/big")).unwrap().data().len(), MEGABYTE);
}

#[test]
fn invariant_7_unfinished_requests_are_bounded_in_total() {
    let server = listening(|limits| limits.listener_bytes = 4 * MEGABYTE);
    let mut healthy = session(&server);
    let mut frame = Vec::new();
    Request::create("/big", &vec![7; MEGABYTE]).encode(1, &mut frame);
    let mut unfinished = Vec::from_iter((0..20).map(|_| session(&server)));
    for connection in &mut unfinished {
        server.advance(Duration::from_millis(1));
        // It may be closed before all is sent.
        let _ = connection.send_raw(&frame[..MEGABYTE]);
    }
    eventually("most to be closed", || server.status().connections <= 6);
    server.advance(Duration::from_millis(1));
    healthy.send_raw(&frame).unwrap();
    assert_eq!(healthy.reply().unwrap().path(), "/big");
}

#[test]
fn invariant_7_a_promised_length_takes_no_memory() {
    let server = listening(|limits| limits.listener_bytes = MEGABYTE / 2);
    let mut frame = Vec::new();
    Request::set("/", &vec![7; MEGABYTE]).encode(1, &mut frame);
    let mut promisers = Vec::from_iter((0..50).map(|_| session(&server)));
    promisers.iter_mut().for_each(|it| it.send_raw(&frame[..100]).unwrap());
    session(&server).call(Request::Ping).unwrap();
    for connection in &mut promisers {
        connection.send_raw(&frame[100..]).unwrap();
        assert_eq!(connection.reply().unwrap().error, 0);
    }
}

#[test]
fn invariant_7_a_connection_that_ignores_its_events_is_closed() {
    let server = listening(|limits| limits.event_backlog_bytes = MEGABYTE);
    let (writer, path) = (server.connect().unwrap(), format!("/{}", "p".repeat(100_000)));
    writer.create(&path, b"", CreateMode::Persistent).unwrap();
    let mut deaf = session(&server);
    deaf.call(Request::AddWatch { path: &path, recursive: false }).unwrap();
    for _ in 0..400 {
        writer.set_data(&path, b"", None).unwrap();
    }
    eventually("it to be closed", || {
        server.advance(Duration::from_secs(1));
        server.status().connections == 0
    });
}

#[test]
fn invariant_7_a_watcher_that_is_never_read_is_bounded_and_told() {
    let server = listening(|limits| limits.event_backlog_bytes = 10_000);
    let client = server.connect().unwrap();
    let mut watcher = client.watch("/", AddWatchMode::Persistent).unwrap();
    for _ in 0..1000 {
        client.set_data("/", b"", None).unwrap();
    }
    let kept = std::iter::from_fn(|| match watcher.try_changed() {
        Err(Error::Lagged { .. }) => None,
        other => Some(other.unwrap().expect("events were dropped silently")),
    });
    assert!((1..200).contains(&kept.count()));
}

#[test]
fn invariant_7_writers_that_outrun_the_disk_are_slowed() {
    let (builder, gate) = with_gated_disk();
    let server = builder.limits(limits(|it| it.queued_bytes = MEGABYTE)).start().unwrap();
    let (client, data) = (server.connect().unwrap(), vec![7; 50_000]);
    let (mut remote, mut reader) = (session(&server), session(&server));
    let mut frames = Vec::new();
    (1..=100).for_each(|xid| Request::set("/", &data).encode(xid, &mut frames));
    thread::scope(|scope| {
        let stalled = gate.lock().unwrap();
        scope.spawn(|| {
            let writes = (0..100).map(|_| client.pipeline().set_data("/", &data, None));
            for write in Vec::from_iter(writes) {
                write.wait().unwrap();
            }
        });
        scope.spawn(|| remote.socket().write_all(&frames).unwrap());
        eventually("the budget to be used", || server.status().queued_bytes >= MEGABYTE);
        for _ in 0..200 {
            assert_eq!(reader.call(Request::get("/")).unwrap().stat().version, 0);
            assert!(server.status().queued_bytes < 2 * MEGABYTE);
        }
        drop(stalled);
    });
    (1..=100).for_each(|xid| assert_eq!(remote.reply().unwrap().xid, xid));
    assert_eq!(client.get_data("/").unwrap().1.version, 200);
}

#[test]
fn invariant_7_handshakes_wait_for_room_too() {
    let (builder, gate) = with_gated_disk();
    let server = builder.limits(limits(|it| it.queued_bytes = 1)).start().unwrap();
    let (mut writer, mut reader) = (session(&server), session(&server));
    thread::scope(|scope| {
        eventually("the chain to empty", || server.status().queued_bytes == 0);
        let stalled = gate.lock().unwrap();
        writer.send(&[Request::set("/", b"")]).unwrap();
        eventually("the budget to be used", || server.status().queued_bytes > 0);
        let queued = server.status().queued_bytes;
        for _ in 0..10 {
            let mut late = Connection::open(address(&server)).unwrap();
            scope.spawn(move || late.handshake(&Session::fresh(PATIENCE), 0).unwrap());
        }
        (0..200).for_each(|_| drop(reader.call(Request::Ping).unwrap()));
        assert!(four_letter_word(address(&server), "srvr", PATIENCE).unwrap().contains("Mode"));
        assert_eq!(server.status().queued_bytes, queued);
        drop(stalled);
    });
    assert_eq!(server.status().sessions, 12);
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_file_descriptors_neither_spins_nor_stops_the_listener() {
    use std::process::{Child, Command};

    use crate::support::process::{Product, ServerProcess};

    struct KilledOnDrop(Child);
    impl Drop for KilledOnDrop {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }

    let mut home = ServerProcess::standalone(Product::Zoolet, &[("maxClientCnxns", "0")]).unwrap();
    home.kill().unwrap();
    let script = r#"ulimit -n 48 && exec "$0" serve --config zoo.cfg >>output.log 2>&1"#;
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_zoolet")]);
    let child = KilledOnDrop(command.current_dir(home.data_dir().join("..")).spawn().unwrap());
    eventually("it to serve", || home.mode().is_some());
    let cpu_ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.0.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    };

    let mut healthy = Connection::with_session(home.address()).unwrap().0;
    let crowd = Vec::from_iter((0..80).map(|_| Connection::open(home.address()).unwrap()));
    eventually("the warning", || home.output().unwrap().contains("cannot accept connections"));
    let before = cpu_ticks();
    thread::sleep(Duration::from_secs(1));
    assert!(cpu_ticks() - before < 20, "it spins");
    assert_eq!(healthy.call(Request::create("/kept", b"")).unwrap().error, 0);
    drop(crowd);
    let mut newcomer = Connection::with_session(home.address()).unwrap().0;
    assert_eq!(newcomer.call(Request::get("/kept")).unwrap().error, 0);
}
