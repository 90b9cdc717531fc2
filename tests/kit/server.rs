//! The clock, the seed, the disk and the tree.

use std::time::Duration;

use zoolet::CreateMode::{Container, Ephemeral, EphemeralSequential, Persistent};
use zoolet::testing::{Aim, TestServer};
use zoolet::{Error, Result};

use crate::{TestResult, two_clients};

#[test]
fn the_clock_drives_stat_times_ttls_and_containers() -> TestResult {
    let server = TestServer::new();
    let zk = server.connect()?;
    let (created, _) = zk.create("/ttl", "", Persistent.with_ttl(Duration::from_secs(5)))?;
    zk.mkdir("/box/item", Container)?;
    zk.delete("/box/item", None)?;
    server.advance(Duration::from_secs(2));
    let stat = zk.set_data("/ttl", "", None)?;
    assert_eq!((created.ctime, stat.mtime), (1_893_456_000_000, 1_893_456_002_000));
    server.advance(Duration::from_millis(4999));
    assert_eq!(server.print_tree(), "/box (container)\n/ttl (ttl)\n");
    server.advance(Duration::from_millis(2));
    assert_eq!(server.print_tree(), "/box (container)\n");
    server.advance(Duration::from_secs(53));
    assert_eq!(server.print_tree(), "");
    Ok(())
}

#[test]
fn a_jump_of_the_wall_clock_expires_no_session() -> TestResult {
    let server = TestServer::new();
    let (zk, other) = two_clients(&server);
    let (before, _) = zk.create("/mine", "", Ephemeral)?;
    server.disconnect(&zk);
    server.clock().jump_wall_clock(3_600_000);
    server.advance(Duration::ZERO);
    assert_eq!(other.set_data("/mine", "", None)?.mtime, before.mtime + 3_600_000);
    Ok(())
}

/// All that a client can see of a busy run, and the bytes that it leaves on the disk.
fn history(seed: u64) -> String {
    let (mut server, mut history) = (TestServer::builder().seed(seed).start().unwrap(), Vec::new());
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3 {
        let clients = Vec::from_iter((0..5).map(|_| server.connect().unwrap()));
        for _ in 0..60 {
            let zk = &clients[random.usize(..5)];
            match random.u8(..8) {
                0 => server.disconnect(zk),
                1 => server.reconnect(zk),
                2 => server.advance(Duration::from_secs(4)),
                3 => server.faults().lose_reply(Aim::create()),
                _ => history.push(format!("{zk:?} {:?}", zk.create("/n", "", EphemeralSequential))),
            }
        }
        history.push(server.print_tree());
        server = server.crash_and_restart().unwrap();
    }
    format!("{history:?} {:?} {:?}", server.faults().take_requests(), server.disk().files())
}

#[test]
fn the_same_seed_gives_the_same_history() {
    assert!(history(1) == history(1));
    assert!(history(1) != history(2));
}

#[test]
fn a_crash_keeps_what_was_acknowledged_and_ends_in_process_sessions() -> TestResult {
    for seed in 0..20 {
        let server = TestServer::builder().seed(seed).start()?;
        let zk = server.connect()?;
        zk.create("/kept", "yes", Persistent)?;
        zk.create("/mine", "", Ephemeral)?;
        let _hold = server.faults().hold(Aim::create());
        let held = zk.pipeline().create("/held", "", Persistent);
        let server = server.crash_and_restart()?;
        assert!(held.wait().unwrap_err().is_outcome_unknown() && zk.state().is_terminated());
        assert_eq!(server.print_tree(), "/kept = yes\n");
        assert_ne!(server.connect()?.session_id(), zk.session_id());
        assert_eq!(server.restart()?.print_tree(), "/kept = yes\n");
    }
    Ok(())
}

#[test]
fn a_failing_disk_fails_the_server_until_it_restarts() -> TestResult {
    let server = TestServer::new();
    let zk = server.connect()?;
    server.disk().fail(0, 1, std::io::ErrorKind::StorageFull);
    assert!(matches!(zk.create("/a", "", Persistent), Err(Error::ServerFailed(_))));
    let server = server.restart()?;
    server.connect()?.create("/b", "", Persistent)?;
    Ok(())
}

#[test]
fn a_tree_is_seeded_and_printed() -> TestResult {
    let server = TestServer::new();
    server.populate([
        ("/b/c", &b"line\n\xff"[..]),
        ("/a", b"old"),
        ("/a", b"new"),
        ("/b", b"1"),
    ])?;
    let zk = server.connect()?;
    zk.create("/a/e", "", Ephemeral)?;
    assert_eq!(server.print_tree(), "/a = new\n/a/e (ephemeral)\n/b = 1\n/b/c = line\\n\\xff\n");
    assert!(matches!(server.populate([("relative", "")]), Err(Error::BadArguments { .. })));
    assert_eq!(server.sessions(), [zk.session_id()]);
    Ok(())
}

#[test]
fn thousands_of_servers_run_side_by_side() -> TestResult {
    let servers = Vec::from_iter((0..3000).map(|_| TestServer::new()));
    let clients = Result::<Vec<_>>::from_iter(servers.iter().map(|server| server.connect()))?;
    for (number, (server, zk)) in servers.iter().zip(&clients).enumerate() {
        zk.create("/id", number.to_string(), Ephemeral)?;
        server.disconnect(zk);
        server.advance(Duration::from_secs(number as u64 % 20));
    }
    for (number, server) in servers.iter().enumerate() {
        let alive = (number % 20 < 10).then(|| format!("/id = {number} (ephemeral)\n"));
        assert_eq!(server.print_tree(), alive.unwrap_or_default());
    }
    Ok(())
}
