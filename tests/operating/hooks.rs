use std::fs::{self, File};
use std::num::NonZero;
use std::time::Duration;

use zoolet::hooks::{AuditLog, RateLimit};
use zoolet::testing::TestServer;
use zoolet::{Client, CreateMode, Error, Health, Server};

use crate::{Outcome, create_all};

#[test]
fn the_audit_log_has_each_change_and_refusal_and_no_secret() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    let server =
        Server::builder().in_memory().commit_hook(AuditLog::new(file.reopen()?)).start()?;
    let zk = server.connect()?;
    zk.auth("digest", "o\"ps\n:hunter2")?;
    zk.create("/n-", "private", CreateMode::PersistentSequential)?;
    create_all(&zk, ["/a", "/b"])?;
    zk.get_data("/a")?;
    zk.set_data("/a", "private", Some(7)).unwrap_err();
    zk.delete("/x\nforged", None).unwrap_err();
    zk.close()?;
    server.stop();

    let log = fs::read_to_string(file.path())?;
    let events = log.lines().map(|line| line.split_once(" operation=").map_or(line, |it| it.1));
    assert_eq!(
        Vec::from_iter(events),
        [
            "gap zxid=0x0",
            "attachSession result=ok",
            r#"create path="/n-0000000000" result=ok"#,
            r#"create path="/a" result=ok"#,
            r#"create path="/b" result=ok"#,
            r#"setData path="/a" result=refused error="node \"/a\" is at version 0, not 7""#,
            r#"delete path="/x\nforged" result=refused error="node \"/x\\nforged\" does not exist""#,
            "closeSession result=ok",
        ]
    );
    let who = format!(r#"zxid=0x2 session={} users="digest:o\"ps\n" "#, zk.session_id());
    assert!(log.contains(&who) && !log.contains("hunter2") && !log.contains("private"), "{log}");
    Ok(())
}

#[test]
fn an_audit_log_that_cannot_be_written_stops_writes() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    let read_only = AuditLog::new(File::open(file.path())?);
    let server = Server::builder().in_memory().commit_hook(read_only).start()?;
    let written = server.connect().and_then(|zk| zk.create("/a", b"", CreateMode::Persistent));
    assert!(matches!(written, Err(Error::ServerFailed(_))));
    assert!(matches!(server.health(), Health::Failed(it) if it.to_string().contains("audit log")));
    Ok(())
}

fn limited_server() -> TestServer {
    let limit =
        || RateLimit::per_second(NonZero::new(10).unwrap()).with_burst(NonZero::new(3).unwrap());
    TestServer::builder().configure(move |builder| builder.front_hook(limit())).start().unwrap()
}

fn reads_until_throttled(zk: &Client) -> usize {
    (0..100).take_while(|_| zk.get_data("/") != Err(Error::Throttled)).count()
}

#[test]
fn each_session_gets_its_burst_and_then_its_rate() -> Outcome {
    let server = limited_server();
    let (greedy, other) = (server.connect()?, server.connect()?);
    assert_eq!(reads_until_throttled(&greedy), 3);
    assert_eq!(greedy.create("/a", b"", CreateMode::Persistent), Err(Error::Throttled));
    assert_eq!(other.check_stat("/a")?, None);
    assert_eq!(reads_until_throttled(&other), 2);
    server.advance(Duration::from_millis(200));
    assert_eq!(reads_until_throttled(&greedy), 2);
    server.advance(Duration::from_secs(3600));
    assert_eq!(reads_until_throttled(&greedy), 3);
    Ok(greedy.close()?)
}

#[test]
fn a_multi_counts_by_its_parts_and_can_always_pass_in_the_end() -> Outcome {
    let server = limited_server();
    let zk = server.connect()?;
    create_all(&zk, ["/a", "/b"])?;
    assert_eq!(reads_until_throttled(&zk), 1);
    server.advance(Duration::from_secs(1));
    create_all(&zk, (0..50).map(|number| format!("/{number}")))?;
    assert_eq!(reads_until_throttled(&zk), 0);
    Ok(())
}
