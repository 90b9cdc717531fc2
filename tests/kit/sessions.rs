//! Disconnecting, reconnecting and expiring.

use std::time::Duration;

use zoolet::CreateMode::{Ephemeral, Persistent};
use zoolet::EventType::*;
use zoolet::SessionState::*;
use zoolet::testing::TestServer;
use zoolet::{AddWatchMode, CreateMode, Error};

use crate::{TestResult, two_clients};

#[test]
fn an_expiry_takes_a_few_lines() -> TestResult {
    let server = TestServer::new();
    let (owner, other) = (server.connect()?, server.connect()?);
    owner.create("/leader", b"", CreateMode::Ephemeral)?;
    let (_, _, watcher) = other.get_and_watch_data("/leader")?;
    server.disconnect(&owner);
    server.advance(Duration::from_secs(3600));
    assert_eq!(watcher.changed()?.event_type, NodeDeleted);
    assert_eq!((owner.state(), other.state()), (Expired, Connected));
    Ok(())
}

#[test]
fn the_timeout_runs_from_each_disconnect() -> TestResult {
    let server = TestServer::new();
    let zk = server.connect_with_timeout(Duration::from_secs(6))?;
    for _ in 0..3 {
        server.reconnect(&zk);
        server.advance(Duration::from_secs(100));
        server.disconnect(&zk);
        server.advance(Duration::from_millis(5999));
        assert_eq!(zk.check_stat("/"), Err(Error::ConnectionLoss));
    }
    server.advance(Duration::from_millis(1));
    server.reconnect(&zk);
    assert_eq!(zk.check_stat("/"), Err(Error::SessionExpired));
    Ok(())
}

#[test]
fn the_state_watcher_gives_every_change() -> TestResult {
    let server = TestServer::new();
    let (zk, other) = two_clients(&server);
    let (mut states, mut others) = (zk.state_watcher(), other.state_watcher());
    zk.create("/mine", "", Ephemeral)?;
    server.disconnect(&zk);
    server.reconnect(&zk);
    server.expire(&zk);
    for expected in [Disconnected, Connected, Expired, Expired] {
        assert_eq!(states.changed()?, expected);
    }
    other.close()?;
    assert_eq!(others.changed()?, Closed);
    assert_eq!((server.sessions(), server.print_tree()), (vec![], String::new()));
    Ok(())
}

#[test]
fn watches_carry_over_a_reconnect() -> TestResult {
    let server = TestServer::new();
    server.populate([("/set", ""), ("/deleted", ""), ("/parent", ""), ("/quiet", "")])?;
    let (zk, other) = two_clients(&server);
    let mut missed = [
        (zk.get_and_watch_data("/set")?.2, NodeDataChanged),
        (zk.get_and_watch_data("/deleted")?.2, NodeDeleted),
        (zk.get_and_watch_children("/parent")?.2, NodeChildrenChanged),
        (zk.check_and_watch_stat("/parent/new")?.1, NodeCreated),
    ];
    let mut quiet = zk.get_and_watch_data("/quiet")?.2;
    let mut lasting = zk.watch("/", AddWatchMode::PersistentRecursive)?;
    server.disconnect(&zk);
    other.set_data("/set", "", None)?;
    other.delete("/deleted", None)?;
    other.create("/parent/new", "", Persistent)?;
    assert!(missed.iter_mut().all(|(watcher, _)| watcher.try_changed() == Ok(None)));

    server.reconnect(&zk);
    for (mut watcher, expected) in missed {
        assert_eq!(watcher.try_changed()?.map(|it| it.event_type), Some(expected));
    }
    assert!(matches!(lasting.try_changed(), Err(Error::Lagged { .. })));
    assert_eq!(quiet.try_changed()?, None);
    other.set_data("/quiet", "", None)?;
    assert_eq!(quiet.changed()?, lasting.changed()?);
    Ok(())
}

#[test]
fn a_watcher_fails_when_its_session_expires_while_cut_off() -> TestResult {
    let server = TestServer::new();
    let zk = server.connect()?;
    let mut watcher = zk.check_and_watch_stat("/a")?.1;
    server.disconnect(&zk);
    server.advance(Duration::MAX);
    assert_eq!(watcher.try_changed(), Err(Error::SessionExpired));
    Ok(())
}

#[test]
fn a_weak_client_does_not_keep_its_session_open() -> TestResult {
    let server = TestServer::new();
    let (zk, other) = two_clients(&server);
    let (weak, id) = (zk.chroot("/app")?.downgrade(), zk.unique_id());
    assert!(id != zk.unique_id() && id != other.unique_id());
    assert_eq!(weak.upgrade().unwrap().path(), "/app");
    drop(zk);
    assert!(weak.upgrade().is_none());
    assert_eq!(server.sessions(), [other.session_id()]);
    Ok(())
}
