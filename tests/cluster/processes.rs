//! The binary: three voters and an observer, killed, frozen and restarted under load.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use zoolet::migrate::read_config;

use crate::support::process::{Ensemble, Product, unused_address, wait_for};
use crate::support::wire::{Connection, Request};
use crate::{SECOND, TestResult};

/// Creates nodes on one member, for as long as it is up. Returns those that were acknowledged.
fn load(
    name: usize,
    address: SocketAddr,
    is_over: &AtomicBool,
    progress: mpsc::Sender<usize>,
) -> Vec<String> {
    let (mut acknowledged, mut next) = (Vec::new(), 0);
    while !is_over.load(Relaxed) {
        let connect = || Ok(Connection::with_session(address).ok());
        let (mut connection, _) = wait_for("a member to serve", connect).unwrap();
        let mut round = || {
            next += 16;
            let paths =
                Vec::from_iter((next - 16..next).map(|number| format!("/n{name}-{number}")));
            connection
                .send(&Vec::from_iter(paths.iter().map(|path| Request::create(path, b"x"))))?;
            paths
                .iter()
                .try_for_each(|_| connection.reply().map(|reply| acknowledged.push(reply.path())))
        };
        while !is_over.load(Relaxed) && round().is_ok() {
            progress.send(name).unwrap();
        }
    }
    acknowledged
}

#[test]
fn invariant_1_holds_through_kills_freezes_and_rolling_restarts() -> TestResult {
    let mut ensemble =
        Ensemble::start(Product::Zoolet, 3, 1, &[("snapCount", "500"), ("preAllocSize", "64")])?;
    assert_eq!(ensemble.servers[3].mode().as_deref(), Some("observer"));
    let ((progress, rounds), is_over) =
        (mpsc::channel(), std::sync::Arc::new(AtomicBool::new(false)));
    let loads =
        Vec::from_iter(ensemble.addresses().into_iter().enumerate().map(|(name, address)| {
            let (progress, is_over) = (progress.clone(), is_over.clone());
            thread::spawn(move || load(name, address, &is_over, progress))
        }));
    let see_progress = |except: Option<usize>| {
        rounds.try_iter().for_each(drop);
        let mut counts = [0; 4];
        while (0..4).any(|name| Some(name) != except && counts[name] < 3) {
            counts[rounds.recv_timeout(60 * SECOND).unwrap()] += 1;
        }
    };

    for _ in 0..2 {
        let leader = ensemble.leader()?;
        ensemble.servers[leader].kill()?;
        see_progress(Some(leader));
        ensemble.servers[leader].restart()?;
        see_progress(None);

        let leader = ensemble.leader()?;
        ensemble.servers[leader].signal("STOP")?;
        see_progress(Some(leader));
        ensemble.servers[leader].signal("CONT")?;
        see_progress(None);
    }
    for server in &mut ensemble.servers {
        server.signal("TERM")?;
        assert!(server.wait_for_exit()?.success());
        server.restart()?;
        see_progress(None);
    }
    ensemble.servers.iter_mut().try_for_each(|server| server.kill())?;
    ensemble.servers.iter_mut().try_for_each(|server| server.spawn())?;
    see_progress(None);

    is_over.store(true, Relaxed);
    let acknowledged = BTreeSet::from_iter(loads.into_iter().flat_map(|load| load.join().unwrap()));
    for server in &ensemble.servers {
        let (mut connection, _) = Connection::with_session(server.address())?;
        let children =
            connection.call(Request::GetChildren { path: "/", watch: false })?.children();
        let found = BTreeSet::from_iter(children.iter().map(|name| format!("/{name}")));
        assert_eq!(acknowledged.difference(&found).next(), None);
        assert!(!server.output()?.contains("ERROR"), "{}", server.output()?);
    }
    Ok(())
}

#[test]
fn server_lines_and_myid_are_read_as_people_write_them() -> TestResult {
    let home = tempfile::tempdir()?;
    let (config, dynamic) =
        (home.path().join("zoo.cfg"), home.path().join("zoo.cfg.dynamic.100000000"));
    let read = |myid: &str, lines: &str| {
        std::fs::write(home.path().join("myid"), myid).unwrap();
        std::fs::write(
            &config,
            format!("dataDir={}\nadmin.enableServer=false\n{lines}", home.path().display()),
        )
        .unwrap();
        read_config(&config).map_err(|error| error.to_string())
    };
    let two = "clientPort=0\nserver.1=localhost:1:2\nserver.2=[::1]:3:4:OBSERVER;5\n";
    for (myid, more, cause) in [
        ("", "", "this server's number"),
        ("3", "", "no `server.3`"),
        ("1", "server.3=localhost:5", "`server.3` is \"localhost:5\""),
        ("1", "server.x=localhost:5:6", "`server.NUMBER`"),
        ("1", "server.3=localhost:5:6 # the third", "HOST:PORT:PORT"),
        ("1", "group.1=1:2", "groups and weights"),
        ("1", "quorum.auth.enableSasl=true", "SASL between members"),
        ("1", "sslQuorum=true", "ssl.quorum.keyStore.location"),
        ("1", "peerType=watcher", "participant or observer"),
    ] {
        let error = read(myid, &format!("{two}{more}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }

    let (peers, clients) = (unused_address(), unused_address());
    std::fs::write(
        &dynamic,
        format!("server.7 = {peers}:1:participant; {clients}\r\nversion=100000000\r\n"),
    )?;
    let lines = format!("standaloneEnabled=false\ndynamicConfigFile={}", dynamic.display());
    let server = read("\u{feff} 7\r\n", &lines)?.start()?;
    server.connect()?;
    assert_eq!((server.local_addr(), server.status().leader), (Some(clients), Some(7)));
    Ok(())
}
