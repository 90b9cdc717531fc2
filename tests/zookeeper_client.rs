//! The `zookeeper-client` crate, unmodified, against the `zoolet` binary.
#![cfg(feature = "cli")]

pub mod support;

use std::time::Duration;

use support::process::{Product, ServerProcess};
use support::wire::PATIENCE;
use zookeeper_client::{
    Acls, AddWatchMode, Client, CreateMode, CreateOptions, Error, EventType, LockPrefix,
    MultiReadResult, MultiWriteError, MultiWriteResult, SessionState, StateWatcher, WatchedEvent,
};

type TestResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

const PERSISTENT: &CreateOptions<'_> = &CreateMode::Persistent.with_acls(Acls::anyone_all());
const EPHEMERAL: &CreateOptions<'_> = &CreateMode::Ephemeral.with_acls(Acls::anyone_all());

fn start() -> TestResult<ServerProcess> {
    Ok(ServerProcess::standalone(Product::Zoolet, &[])?)
}

async fn connect(server: &ServerProcess) -> TestResult<Client> {
    let connector = Client::connector().with_session_timeout(Duration::from_secs(30));
    Ok(connector.connect(&server.address().to_string()).await?)
}

async fn patiently<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("gave up waiting")
}

async fn assert_event(event: impl Future<Output = WatchedEvent>, kind: EventType, path: &str) {
    let event = patiently(event).await;
    assert_eq!((event.event_type, event.path.as_str()), (kind, path));
}

async fn reach(states: &mut StateWatcher, wanted: SessionState) {
    loop {
        match patiently(states.changed()).await {
            state if state == wanted => return,
            state => assert!(!state.is_terminated(), "the session ended as {state:?}"),
        }
    }
}

#[tokio::test]
async fn nodes_are_created_read_changed_and_deleted() -> TestResult {
    let server = start()?;
    let client = connect(&server).await?;

    let (created, _) = client.create("/app", b"v1", PERSISTENT).await?;
    assert_eq!(client.get_data("/app").await?, (b"v1".to_vec(), created));
    assert_eq!(client.create("/app", b"", PERSISTENT).await, Err(Error::NodeExists));

    let changed = client.set_data("/app", b"v2", Some(0)).await?;
    assert_eq!((changed.version, changed.czxid), (1, created.czxid));
    assert_eq!(client.set_data("/app", b"v3", Some(0)).await, Err(Error::BadVersion));
    assert_eq!(client.check_stat("/app").await?, Some(changed));

    client.mkdir("/app/deep/down", PERSISTENT).await?;
    assert_eq!(client.count_descendants_number("/app").await?, 2);
    assert_eq!(client.delete("/app/deep", None).await, Err(Error::NotEmpty));
    client.delete("/app/deep/down", Some(0)).await?;
    client.sync("/").await?;
    assert_eq!(client.check_stat("/app/deep/down").await?, None);
    Ok(())
}

#[tokio::test]
async fn every_kind_of_node_can_be_created() -> TestResult {
    let server = start()?;
    let client = connect(&server).await?;
    let open = |mode: CreateMode| mode.with_acls(Acls::anyone_all());

    client.create("/box", b"", &open(CreateMode::Container)).await?;
    client.create("/box/lease", b"", &open(CreateMode::Persistent).with_ttl(PATIENCE)).await?;
    let (_, sequence) =
        client.create("/box/job-", b"", &open(CreateMode::PersistentSequential)).await?;
    let (stat, _) = client.create("/box/mine", b"", EPHEMERAL).await?;

    assert_eq!(sequence.into_i64(), 1);
    assert_eq!(stat.ephemeral_owner, client.session_id().0);
    assert_eq!(client.list_ephemerals("/").await?, ["/box/mine"]);
    let mut children = client.list_children("/box").await?;
    children.sort();
    assert_eq!(children, ["job-0000000001", "lease", "mine"]);
    Ok(())
}

#[tokio::test]
async fn an_acl_keeps_other_users_out() -> TestResult {
    let server = start()?;
    let (owner, stranger) = (connect(&server).await?, connect(&server).await?);

    owner.auth("digest", b"ann:secret").await?;
    assert!(owner.list_auth_users().await?.iter().any(|user| user.user() == "ann"));
    owner.create("/private", b"x", &CreateMode::Persistent.with_acls(Acls::creator_all())).await?;
    assert_eq!(owner.get_acl("/private").await?.0[0].scheme(), "digest");
    assert_eq!(stranger.get_data("/private").await, Err(Error::NoAuth));

    owner.set_acl("/private", &Acls::anyone_read(), Some(0)).await?;
    assert_eq!(stranger.get_data("/private").await?.0, b"x");
    Ok(())
}

#[tokio::test]
async fn a_multi_applies_whole_or_not_at_all() -> TestResult {
    let server = start()?;
    let client = connect(&server).await?;

    let mut writer = client.new_multi_writer();
    writer.add_create("/a", b"v1", PERSISTENT)?;
    writer.add_set_data("/a", b"v2", Some(0))?;
    writer.add_check_version("/a", 1)?;
    let results = writer.commit().await?;
    let [
        MultiWriteResult::Create { .. },
        MultiWriteResult::SetData { stat },
        MultiWriteResult::Check,
    ] = results[..]
    else {
        panic!("unexpected results: {results:?}");
    };
    assert_eq!((stat.version, stat.mzxid), (1, stat.czxid));

    writer.add_delete("/a", None)?;
    writer.add_delete("/missing", None)?;
    let failure = MultiWriteError::OperationFailed { index: 1, source: Error::NoNode };
    assert_eq!(writer.commit().await, Err(failure));

    let mut reader = client.new_multi_reader();
    reader.add_get_data("/a")?;
    reader.add_get_children("/missing")?;
    let results = reader.commit().await?;
    let [MultiReadResult::Data { data, .. }, MultiReadResult::Error { err }] = &results[..] else {
        panic!("unexpected results: {results:?}");
    };
    assert_eq!((&data[..], err), (&b"v2"[..], &Error::NoNode));
    Ok(())
}

#[tokio::test]
async fn watches_of_every_kind_fire() -> TestResult {
    let server = start()?;
    let (watcher, writer) = (connect(&server).await?, connect(&server).await?);

    let mut recursive = watcher.watch("/", AddWatchMode::PersistentRecursive).await?;
    let mut persistent = watcher.watch("/b", AddWatchMode::Persistent).await?;
    let (_, creation) = watcher.check_and_watch_stat("/a").await?;
    writer.create("/a", b"", PERSISTENT).await?;
    assert_event(creation.changed(), EventType::NodeCreated, "/a").await;

    let (_, _, data) = watcher.get_and_watch_data("/a").await?;
    let (_, children) = watcher.list_and_watch_children("/a").await?;
    writer.set_data("/a", b"new", None).await?;
    writer.create("/a/child", b"", PERSISTENT).await?;
    assert_event(data.changed(), EventType::NodeDataChanged, "/a").await;
    assert_event(children.changed(), EventType::NodeChildrenChanged, "/a").await;

    assert_event(recursive.changed(), EventType::NodeCreated, "/a").await;
    assert_event(recursive.changed(), EventType::NodeDataChanged, "/a").await;
    assert_event(recursive.changed(), EventType::NodeCreated, "/a/child").await;
    drop(recursive);

    writer.create("/b", b"", PERSISTENT).await?;
    writer.delete("/b", None).await?;
    assert_event(persistent.changed(), EventType::NodeCreated, "/b").await;
    assert_event(persistent.changed(), EventType::NodeDeleted, "/b").await;
    Ok(())
}

#[tokio::test]
async fn a_lock_keeps_increments_from_being_lost() -> TestResult {
    const ROUNDS: u8 = 10;
    async fn increment(server: &ServerProcess) -> TestResult {
        let client = connect(server).await?;
        for _ in 0..ROUNDS {
            let prefix = LockPrefix::new_curator("/lock", "holder-")?;
            let lock = client.lock(prefix, b"", Acls::anyone_all()).await?;
            let (count, _) = client.get_data("/count").await?;
            lock.set_data("/count", &[count[0] + 1], None).await?;
        }
        Ok(())
    }

    let server = start()?;
    let client = connect(&server).await?;
    client.create("/lock", b"", PERSISTENT).await?;
    client.create("/count", &[0], PERSISTENT).await?;
    patiently(async {
        tokio::try_join!(increment(&server), increment(&server), increment(&server))
    })
    .await?;
    assert_eq!(client.get_data("/count").await?.0, [3 * ROUNDS]);
    Ok(())
}

// The client's task needs a thread of its own while this one blocks on the restart.
#[tokio::test(flavor = "multi_thread")]
async fn a_session_resumes_across_kill_9_with_its_ephemeral_and_watch() -> TestResult {
    let mut server = start()?;
    let client = connect(&server).await?;
    let (stat, _) = client.create("/alive", b"here", EPHEMERAL).await?;
    let (_, _, watch) = client.get_and_watch_data("/alive").await?;
    let mut states = client.state_watcher();

    server.kill()?;
    reach(&mut states, SessionState::Disconnected).await;
    server.restart()?;
    reach(&mut states, SessionState::SyncConnected).await;

    assert_eq!(client.get_data("/alive").await?, (b"here".to_vec(), stat));
    assert_eq!(client.list_ephemerals("/").await?, ["/alive"]);
    let other = connect(&server).await?;
    other.set_data("/alive", b"still", None).await?;
    assert_event(watch.changed(), EventType::NodeDataChanged, "/alive").await;

    let (_, deletion) = other.check_and_watch_stat("/alive").await?;
    drop(client);
    assert_event(deletion.changed(), EventType::NodeDeleted, "/alive").await;
    Ok(())
}
