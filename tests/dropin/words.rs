//! The four-letter words.

use std::collections::BTreeMap;

use zoolet::{CreateMode, Server};

use crate::support::wire::{Connection, EPHEMERAL, Request};
use crate::{ANY_PORT, TestResult, ask, assert_says, listening};

/// A server with one client, who has an ephemeral and two watches.
fn busy() -> TestResult<(Server, Connection, String)> {
    let server = listening().four_letter_words(["*"]).start()?;
    let (mut client, session) = Connection::with_session(server.local_addr().unwrap())?;
    client.call(Request::Create { path: "/e", data: b"abc", flags: EPHEMERAL })?;
    client.call(Request::GetChildren { path: "/", watch: true })?;
    client.call(Request::Exists { path: "/e", watch: true })?;
    // A connection's figures are filed at the end of its turn, which this reply follows.
    assert_eq!(ask(&server, "ruok"), "imok");
    Ok((server, client, format!("{:#x}", session.id)))
}

#[test]
fn only_srvr_is_allowed_by_default() -> TestResult {
    let server = listening().start()?;
    assert_says(ask(&server, "srvr"), &["Mode: standalone\nNode count: 5\n"]);
    assert_eq!(ask(&server, "ruok"), "ruok is not executed because it is not in the whitelist.\n");
    assert_eq!(ask(&server, "nope"), "");
    Ok(())
}

#[test]
fn mntr_has_true_values() -> TestResult {
    let (server, _client, _) = busy()?;
    let report = ask(&server, "mntr");
    let figures = BTreeMap::from_iter(report.lines().map(|line| line.split_once('\t').unwrap()));
    let names = ["znode_count", "watch_count", "ephemerals_count", "global_sessions"];
    assert_eq!(names.map(|name| figures[&*format!("zk_{name}")]), ["6", "2", "1", "1"]);
    assert_eq!((figures["zk_packets_received"], figures["zk_packets_sent"]), ("4", "4"));
    assert_eq!(figures["zk_approximate_data_size"], server.status().data_bytes.to_string());
    assert_eq!(figures["zk_server_state"], "standalone");
    Ok(())
}

#[test]
fn watches_sessions_and_connections_are_listed() -> TestResult {
    let (server, client, id) = busy()?;
    let peer = client.socket().local_addr()?;
    assert_eq!(ask(&server, "wchs"), "1 connections watching 1 paths\nTotal watches:1\n");
    assert_eq!(ask(&server, "wchc"), format!("{id}\n\t/e\n\n"));
    assert_eq!(ask(&server, "wchp"), format!("/e\n\t{id}\n\n"));
    assert_says(ask(&server, "dump"), &[&format!("Ephemerals (1):\n{id}:\n\t/e\n")]);
    let line = format!(" /{peer}[1](queued=0,recved=4,sent=4");
    assert_says(ask(&server, "stat"), &[&format!("Clients:\n{line})\n"), "[0](", "Zxid: 0x2\n"]);
    let in_full = format!("{line},sid={id},lop=EXIS,est=");
    assert_says(ask(&server, "cons"), &[&in_full, ",to=40000,lcxid=0x3,lzxid=0x2,"]);
    Ok(())
}

#[test]
fn figures_are_reset() -> TestResult {
    let (server, _client, _) = busy()?;
    assert_eq!(ask(&server, "srst"), "Server stats reset.\n");
    assert_says(ask(&server, "stat"), &["Received: 0\nSent: 0\n", "recved=4"]);
    assert_eq!(ask(&server, "crst"), "Connection stats reset.\n");
    assert!(!ask(&server, "cons").contains("recved=4"));
    Ok(())
}

#[test]
fn a_watched_path_cannot_forge_a_line() -> TestResult {
    let (server, mut client, _) = busy()?;
    client.call(Request::Exists { path: "/x\n0xbad", watch: true })?;
    for word in ["wchc", "wchp"] {
        assert!(ask(&server, word).lines().all(|line| line != "0xbad"));
    }
    Ok(())
}

#[test]
fn dirs_measures_the_files() -> TestResult {
    let (data, logs) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let dir = zoolet::DataDir::new(data.path()).with_log_dir(logs.path());
    let server =
        Server::builder().data_dir(dir).listen(ANY_PORT).four_letter_words(["dirs"]).start()?;
    server.connect()?.create("/a", vec![1; 5000], CreateMode::Persistent)?;
    let report = ask(&server, "dirs");
    let sizes = Vec::from_iter(report.split_whitespace().filter_map(|it| it.parse::<u64>().ok()));
    assert!(matches!(sizes[..], [1..1000, (5000..)]), "{report}");
    Ok(())
}
