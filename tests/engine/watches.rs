//! Which events each kind of watch gets.

use std::time::Duration;

use zoolet::CreateMode::*;
use zoolet::EventType::{self, *};
use zoolet::testing::TestServer;
use zoolet::{AddWatchMode, Error, PersistentWatcher};

use crate::Outcome;

fn drain(watcher: &mut PersistentWatcher) -> Vec<(EventType, String)> {
    std::iter::from_fn(|| watcher.try_changed().unwrap())
        .map(|it| (it.event_type, it.path))
        .collect()
}

#[test]
fn each_kind_gets_its_own_events_and_no_others() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    let mut persistent = zk.watch("/p", AddWatchMode::Persistent)?;
    let mut recursive = zk.watch("/p", AddWatchMode::PersistentRecursive)?;
    let (_, missing) = zk.check_and_watch_stat("/p")?;
    let (created, _) = zk.create("/p", "", Persistent)?;
    let ((.., mut data), (.., children)) =
        (zk.get_and_watch_data("/p")?, zk.get_and_watch_children("/p")?);
    zk.mkdir("/p/c/d", Persistent)?;
    zk.create("/pq", "", Persistent)?;
    assert_eq!(data.changed_timeout(Duration::ZERO), Err(Error::Timeout));
    zk.set_data("/p", "", None)?;
    zk.delete_all("/p")?;

    assert_eq!(missing.changed().map(|it| (it.event_type, it.zxid))?, (NodeCreated, created.czxid));
    assert_eq!(children.changed()?.event_type, NodeChildrenChanged);
    assert_eq!(data.changed()?.event_type, NodeDataChanged);
    let on_p =
        [NodeCreated, NodeChildrenChanged, NodeDataChanged, NodeChildrenChanged, NodeDeleted];
    assert_eq!(drain(&mut persistent), on_p.map(|event| (event, "/p".into())));
    let below = [
        (NodeCreated, "/p"),
        (NodeCreated, "/p/c"),
        (NodeCreated, "/p/c/d"),
        (NodeDataChanged, "/p"),
        (NodeDeleted, "/p/c/d"),
        (NodeDeleted, "/p/c"),
        (NodeDeleted, "/p"),
    ];
    assert_eq!(drain(&mut recursive), below.map(|(event, path)| (event, path.into())));
    Ok(())
}

#[test]
fn a_failed_multi_fires_nothing() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    let mut watcher = zk.watch("/", AddWatchMode::PersistentRecursive)?;
    let mut multi = zk.new_multi_writer();
    multi.add_create("/a", "", Persistent)?;
    multi.add_delete("/b", None)?;
    assert!(multi.commit().is_err());
    assert_eq!(drain(&mut watcher), []);
    Ok(())
}

#[test]
fn a_watch_is_removed_when_it_fires_is_dropped_or_loses_its_session() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    let (_, _fired) = zk.check_and_watch_stat("/a")?;
    let dropped = zk.watch("/a", AddWatchMode::Persistent)?;
    let mut orphaned = zk.watch("/b", AddWatchMode::Persistent)?;
    assert_eq!(server.status().watches, 3);
    zk.create("/a", "", Persistent)?;
    drop(dropped);
    assert_eq!(server.status().watches, 1);
    zk.close()?;
    assert_eq!((server.status().watches, orphaned.changed()), (0, Err(Error::SessionClosed)));
    Ok(())
}

#[test]
fn a_watcher_dropped_before_its_read_is_answered_leaves_nothing() -> Outcome {
    let (server, gate) = crate::gate::gated_server();
    let zk = server.connect()?;
    gate.close();
    let created = zk.pipeline().create("/a", "", Persistent);
    drop(zk.pipeline().get_and_watch_data("/a"));
    gate.admit(None);
    created.wait()?;
    assert_eq!(server.status().watches, 0);
    Ok(())
}
