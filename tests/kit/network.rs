//! The `zookeeper-client` crate under the same clock and faults.

use std::time::Duration;

use zookeeper_client::{Acls, Client, CreateMode, CreateOptions, Error, EventType, SessionState};
use zoolet::SessionId;
use zoolet::testing::{Aim, TestServer};

use crate::TestResult;

const EPHEMERAL: &CreateOptions<'_> = &CreateMode::Ephemeral.with_acls(Acls::anyone_all());

async fn start() -> (TestServer, Client, SessionId) {
    let server = TestServer::builder().listen().start().unwrap();
    let connector = Client::connector().with_session_timeout(Duration::from_secs(30));
    let client = connector.connect(&server.connect_string()).await.unwrap();
    let session = SessionId(client.session_id().0);
    (server, client, session)
}

async fn patiently<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("gave up waiting")
}

async fn exists(client: &Client, path: &str) -> Result<bool, Error> {
    loop {
        match patiently(client.check_stat(path)).await {
            // The client reports a connection that was reset as a custom error.
            Err(Error::ConnectionLoss | Error::Custom(_)) => {}
            answer => return answer.map(|stat| stat.is_some()),
        }
    }
}

#[tokio::test]
async fn the_manual_clock_expires_only_a_disconnected_client() -> TestResult {
    let (server, client, session) = start().await;
    server.advance(Duration::from_secs(3600));
    let (stat, _) = client.create("/leader", b"", EPHEMERAL).await?;
    assert_eq!(stat.ctime, 1_893_459_600_000);
    server.disconnect(session);
    server.advance(Duration::from_secs(29));
    assert_eq!(server.print_tree(), "/leader (ephemeral)\n");
    server.advance(Duration::from_secs(1));
    assert_eq!(server.print_tree(), "");
    server.reconnect(session);
    assert_eq!(exists(&client, "/leader").await, Err(Error::SessionExpired));
    Ok(())
}

#[tokio::test]
async fn an_expired_client_hears_of_it() -> TestResult {
    let (server, client, session) = start().await;
    let mut states = client.state_watcher();
    server.expire(session);
    while !patiently(states.changed()).await.is_terminated() {}
    assert_eq!(client.state(), SessionState::Expired);
    Ok(())
}

#[tokio::test]
async fn faults_strike_a_network_client() -> TestResult {
    let (server, client, session) = start().await;
    server.faults().fail(Aim::create(), zoolet::Error::NoAuth { path: "/failed".into() });
    server.faults().lose_request(Aim::create());
    server.faults().lose_reply(Aim::create());
    for (path, error, is_applied) in [
        ("/failed", Error::NoAuth, false),
        ("/lost", Error::ConnectionLoss, false),
        ("/unanswered", Error::ConnectionLoss, true),
    ] {
        assert_eq!(patiently(client.create(path, b"", EPHEMERAL)).await.err(), Some(error));
        assert_eq!(exists(&client, path).await?, is_applied);
    }
    assert!(server.faults().take_requests().iter().all(|(sender, _)| *sender == session));
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_network_request_can_be_held() -> TestResult {
    let (server, client, _) = start().await;
    let hold = server.faults().hold(Aim::create());
    let create = client.create("/held", b"", EPHEMERAL);
    hold.wait_until_held();
    assert_eq!(server.print_tree(), "");
    hold.release();
    patiently(create).await?;
    Ok(())
}

#[tokio::test]
async fn a_session_and_its_watch_outlive_a_disconnect_and_a_crash() -> TestResult {
    let (server, client, session) = start().await;
    client.create("/mine", b"", EPHEMERAL).await?;
    let (_, watcher) = client.check_and_watch_stat("/news").await?;
    server.disconnect(session);
    server.populate([("/news", "")])?;
    let server = server.crash_and_restart()?;
    server.reconnect(session);
    assert_eq!(patiently(watcher.changed()).await.event_type, EventType::NodeCreated);
    server.advance(Duration::from_secs(3600));
    assert!(exists(&client, "/mine").await?);
    Ok(())
}
