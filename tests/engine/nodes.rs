//! Nodes, their lifetimes, and the calls that are made of several steps.

use std::time::Duration;

use zoolet::CreateMode::*;
use zoolet::testing::TestServer;
use zoolet::{Error, MultiReadResult, MultiWriteResult, Server, SessionState};

use crate::Outcome;

const MILLISECOND: Duration = Duration::from_millis(1);

#[test]
fn a_fresh_tree_has_the_built_in_nodes() -> Outcome {
    let server = Server::in_memory()?;
    let zk = server.connect()?;
    assert_eq!(zk.list_children("/zookeeper")?, ["config", "quota"]);
    assert_eq!(zk.get_data("/")?.1.cversion, -1);
    assert_eq!(zk.get_data("/zookeeper")?.1.cversion, -2);
    assert_eq!(zk.get_acl("/zookeeper/config")?.1.aversion, -1);
    assert_eq!(zk.count_descendants_number("/")?, 3);
    assert!(matches!(zk.delete("/zookeeper/quota", None), Err(Error::BadArguments { .. })));
    Ok(())
}

#[test]
fn sequence_numbers_count_creations_only() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    zk.create("/q", "", Persistent)?;
    assert_eq!(zk.create("/q/plain", "", Persistent)?.1.to_string(), "");
    zk.delete("/q/plain", None)?;
    assert_eq!(zk.create("/q/n7", "", PersistentSequential)?.1.into_i64(), 1);
    assert_eq!(zk.create("/q/", "", EphemeralSequential)?.1.to_string(), "0000000002");
    assert_eq!(zk.get_children("/q")?.0, ["0000000002", "n70000000001"]);
    assert_eq!(zk.get_data("/q")?.1.cversion, 4);
    Ok(())
}

#[test]
fn errors_name_the_path_and_the_cause() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    zk.create("/e", "", Ephemeral)?;
    let message = |result: Result<_, Error>| result.map(drop::<(_, _)>).unwrap_err().to_string();
    assert_eq!(message(zk.create("/gone/x", "", Persistent)), r#"node "/gone" does not exist"#);
    assert_eq!(
        message(zk.create("/e/x", "", Persistent)),
        r#"node "/e" is ephemeral and can have no children"#
    );
    assert!(message(zk.create("e", "", Persistent)).contains("must start with '/'"));
    assert!(message(zk.create("/t", "", Ephemeral.with_ttl(MILLISECOND))).contains("TTL"));
    assert_eq!(
        zk.delete("/e", Some(3)).unwrap_err().to_string(),
        r#"node "/e" is at version 0, not 3"#
    );
    Ok(())
}

#[test]
fn a_ttl_node_goes_just_after_its_time_unless_it_is_set_or_has_children() -> Outcome {
    let (server, ttl) = (TestServer::new(), Duration::from_secs(5));
    let zk = server.connect()?;
    for path in ["/idle", "/set", "/parent"] {
        zk.create(path, "", Persistent.with_ttl(ttl))?;
    }
    zk.create("/parent/child", "", Persistent)?;
    server.advance(ttl);
    zk.set_data("/set", "", None)?;
    assert_eq!(zk.list_children("/")?, ["idle", "parent", "set", "zookeeper"]);
    server.advance(MILLISECOND);
    assert_eq!(zk.list_children("/")?, ["parent", "set", "zookeeper"]);
    zk.delete("/parent/child", None)?;
    server.advance(ttl);
    assert_eq!(server.print_tree(), "");
    Ok(())
}

#[test]
fn a_container_goes_at_the_sweep_after_its_last_child_or_after_five_unused_minutes() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    zk.create("/unused", "", Container)?;
    for n in 0..2500 {
        zk.create(&format!("/used{n}"), "", Container)?;
        zk.create(&format!("/used{n}/child"), "", Persistent)?;
        zk.delete(&format!("/used{n}/child"), None)?;
    }
    server.advance(Duration::from_secs(59));
    assert_eq!(zk.count_descendants_number("/")?, 2504);
    server.advance(Duration::from_secs(241));
    assert_eq!(server.print_tree(), "/unused (container)\n");
    server.advance(MILLISECOND);
    assert_eq!(server.print_tree(), "");
    Ok(())
}

#[test]
fn ttl_nodes_are_reaped_on_the_real_clock_too() -> Outcome {
    let server = Server::in_memory()?;
    let zk = server.connect()?;
    let mut watcher = zk.watch("/brief", zoolet::AddWatchMode::Persistent)?;
    zk.create("/brief", "", Persistent.with_ttl(MILLISECOND))?;
    watcher.changed()?;
    assert_eq!(watcher.changed()?.event_type, zoolet::EventType::NodeDeleted);
    Ok(())
}

#[test]
fn dropping_the_last_handle_closes_the_session() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    zk.create("/e", "", Ephemeral)?;
    let (view, mut state) = (zk.chroot("/e")?, zk.state_watcher());
    drop(zk);
    assert_eq!(server.print_tree(), "/e (ephemeral)\n");
    drop(view);
    assert_eq!((server.print_tree(), state.changed()?), (String::new(), SessionState::Closed));
    Ok(())
}

#[test]
fn a_restart_closes_in_process_sessions_before_it_serves() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    zk.create("/e", "", Ephemeral)?;
    zk.create("/p", "", Persistent)?;
    let server = server.crash_and_restart()?;
    assert_eq!((server.print_tree(), server.sessions()), ("/p\n".into(), vec![]));
    Ok(())
}

#[test]
fn a_chroot_view_sees_only_its_subtree() -> Outcome {
    let server = TestServer::new();
    server.populate([("/app", "root"), ("/apple", "")])?;
    let view = server.connect()?.chroot("/app")?;
    let (_, watcher) = view.check_and_watch_stat("/a")?;
    view.create("/a", "", Ephemeral)?;
    view.create("/", "", PersistentSequential)?;
    assert_eq!(watcher.changed()?.path, "/a");
    assert_eq!(view.get_data("/")?.0, "root");
    assert_eq!(view.list_children("/")?, ["0000000001", "a"]);
    assert_eq!(view.list_ephemerals("/")?, ["/a"]);
    assert_eq!(view.get_data("/b").unwrap_err(), Error::NoNode { path: "/b".into() });
    assert!(matches!(view.get_data("le"), Err(Error::BadArguments { .. })));
    assert_eq!(view.chroot("/a")?.path(), "/app/a");
    Ok(())
}

#[test]
fn mkdir_makes_parents_and_delete_all_removes_them() -> Outcome {
    let folder = tempfile::tempdir()?;
    let server = Server::builder().data_dir(folder.path()).start()?;
    let zk = server.connect()?;
    zk.mkdir("/a/b/c", Persistent)?;
    zk.pipeline().mkdir("/a/b/c", Persistent).wait()?;
    let wide = Vec::from_iter(
        (0..2500).map(|n| zk.pipeline().create(&format!("/a/b/{n}"), "", Persistent)),
    );
    zk.mkdir("/a/b/7/x/y", Container)?;
    wide.into_iter().try_for_each(|pending| pending.wait().map(drop))?;
    assert_eq!(zk.count_descendants_number("/a")?, 2504);
    zk.delete_all("/a")?;
    zk.delete_all("/a")?;
    assert_eq!(zk.list_children("/")?, ["zookeeper"]);
    assert!(matches!(zk.delete_all("/"), Err(Error::BadArguments { .. })));
    assert!(matches!(zk.mkdir("/a", Ephemeral), Err(Error::BadArguments { .. })));
    Ok(())
}

#[test]
fn pages_cover_every_child_once() -> Outcome {
    let server = TestServer::new();
    server.populate((0..1300).map(|n| (format!("/many/{}", n * 7919 % 1300), "")))?;
    let (zk, mut names) = (server.connect()?, Vec::<String>::new());
    loop {
        let page = zk.list_children_page("/many", names.last().map_or("", |name| name), 97)?;
        assert!(page.len() == 97 || names.len() + page.len() == 1300);
        if page.is_empty() {
            break;
        }
        names.extend(page);
    }
    assert!(names.is_sorted() && names == zk.list_children("/many")?);
    Ok(())
}

#[test]
fn a_multi_reports_each_part_as_of_that_part() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    let mut multi = zk.new_multi_writer();
    multi.add_create("/a", "1", Persistent)?;
    multi.add_set_data("/a", "22", Some(0))?;
    multi.add_check_version("/a", 1)?;
    multi.add_create("/a/", "", PersistentSequential)?;
    multi.add_delete("/a/0000000000", None)?;
    use MultiWriteResult::*;
    let [Create { stat: made, .. }, SetData { stat: set }, Check, Create { path, .. }, Delete] =
        &multi.commit()?[..]
    else {
        panic!("the results do not match the parts");
    };
    assert_eq!(
        (made.data_length, set.data_length, set.mzxid, &**path),
        (1, 2, made.czxid, "/a/0000000000")
    );

    let mut reads = zk.new_multi_reader();
    reads.add_get_data("/missing")?;
    reads.add_get_children("/a")?;
    let missing = MultiReadResult::Error { err: Error::NoNode { path: "/missing".into() } };
    assert_eq!(reads.commit()?, [missing, MultiReadResult::Children { children: vec![] }]);
    Ok(())
}

#[test]
fn calls_and_watchers_can_be_awaited_under_any_executor() -> Outcome {
    fn shareable<T: Clone + Send + Sync>(value: T) -> T {
        value
    }
    let folder = tempfile::tempdir()?;
    let server = Server::builder().data_dir(folder.path()).start()?;
    let zk = shareable(server.connect()?);
    let run = async |zk: zoolet::Client, path: &'static str| {
        let (_, watcher) = zk.pipeline().check_and_watch_stat(path).await?;
        zk.pipeline().create(path, "", Persistent).await?;
        watcher.await.map(|event| event.path)
    };
    assert_eq!(futures_lite::future::block_on(run(zk.clone(), "/lite"))?, "/lite");
    let tokio = tokio::runtime::Runtime::new()?;
    assert_eq!(tokio.block_on(tokio.spawn(run(zk, "/tokio")))??, "/tokio");
    Ok(())
}
