use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use serde_json::{Value, json};
use zoolet::migrate::read_config;
use zoolet::processor::Request;
use zoolet::{Acl, Acls, AuthId, CreateMode, Error, Permission, Server, ServerBuilder, StartError};

use crate::support::wire::{self, PATIENCE};
use crate::{Hook, Outcome, create_all, tripwire};

const ANY_PORT: &str = "127.0.0.1:0";

fn builder() -> ServerBuilder {
    Server::builder().in_memory().admin(ANY_PORT)
}

fn connect(server: &Server) -> TcpStream {
    let stream = TcpStream::connect(server.admin_addr().unwrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// The status and the body.
fn send(server: &Server, request: &str) -> (u16, String) {
    let (mut stream, mut response) = (connect(server), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
}

pub(crate) fn get(server: &Server, target: &str) -> (u16, String) {
    send(server, &format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
}

pub(crate) fn get_json(server: &Server, target: &str) -> Value {
    let (status, body) = get(server, target);
    assert_eq!(status, 200, "{target}: {body}");
    serde_json::from_str(&body).unwrap()
}

fn status_for_host(server: &Server, host: &str) -> u16 {
    send(server, &format!("GET /api/status HTTP/1.1\r\nHost: {host}\r\n\r\n")).0
}

#[test]
fn probes_follow_health() -> Outcome {
    let server = builder().commit_hook(tripwire()).start()?;
    let probes = || ["/live", "/ready"].map(|probe| get(&server, probe));
    assert_eq!(probes(), [(200, "ok\n".into()), (200, "ok\n".into())]);
    server.connect()?.create("/fail", b"", CreateMode::Persistent)?;
    assert_eq!(probes(), [(503, "failed: tripped\n".into()), (503, "failed: tripped\n".into())]);
    assert!(get(&server, "/metrics").1.contains("zoolet_health{state=\"failed\"} 1\n"));
    Ok(())
}

#[test]
fn metrics_count_what_happened() -> Outcome {
    let home = tempfile::tempdir()?;
    let builder = builder().data_dir(home.path()).front_hook(tripwire()).front_hook(tripwire());
    let server = builder.start()?;
    let zk = server.connect()?;
    zk.create("/a", b"", CreateMode::Ephemeral)?;
    let (_, metrics) = get(&server, "/metrics");
    for line in [
        "zoolet_zxid 2",
        "zoolet_ready 1",
        "znode_count 6",
        "ephemerals_count 1",
        "zoolet_fsync_seconds_count 2",
        "zoolet_fsync_seconds_bucket{le=\"+Inf\"} 2",
        "zoolet_stage_requests_total{stage=\"Hook\"} 2",
        "zoolet_stage_requests_total{stage=\"Hook 2\"} 2",
        "zoolet_stage_queued_batches{stage=\"sync\"} 0",
        "zoolet_member_is_leader{member=\"1\"} 1",
        "# EOF",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in\n{metrics}");
    }
    Ok(())
}

#[test]
fn commands_have_zookeepers_names_and_shapes() -> Outcome {
    let server = builder().listen(ANY_PORT).start()?;
    let address = server.local_addr().unwrap();
    let (_connection, session) = wire::Connection::with_session(address)?;
    let zk = server.connect()?;
    zk.create("/e", b"", CreateMode::Ephemeral)?;
    let (_watcher, id) = (zk.get_and_watch_data("/e")?, zk.session_id().0);
    let run = |name: &str| get_json(&server, &format!("/commands/{name}"));

    assert_eq!(run("ruok"), json!({ "command": "ruok", "error": null }));
    assert_eq!(run("mntr")["znode_count"], 6);
    assert_eq!(run("srvr")["server_stats"]["server_state"], "standalone");
    assert_eq!(run("stat")["server_stats"]["last_processed_zxid"], 3);
    assert_eq!(run("stat")["connections"][0]["packets_received"], 1);
    assert_eq!(run("cons")["connections"][0]["session_id"], session.id);
    assert_eq!(run("conf")["client_port"], address.port());
    assert_eq!(run("leader")["is_leader"], true);
    assert_eq!(run("isro")["read_only"], false);
    assert_eq!(run("wchs")["num_total_watches"], 1);
    assert_eq!(run("dump")["session_id_to_ephemeral_paths"], json!({ id.to_string(): ["/e"] }));
    assert_eq!(run("wchp")["path_to_session_ids"], json!({ "/e": [id] }));
    for name in get_json(&server, "/commands/")["commands"].as_array().unwrap() {
        assert_eq!(run(name.as_str().unwrap())["command"], *name);
    }
    assert_eq!(get(&server, "/commands/stat_reset").0, 404);
    Ok(())
}

#[test]
fn nothing_shows_that_an_anonymous_client_may_not_read() -> Outcome {
    let guard = Hook(|request: &mut Request| {
        if request.users().is_empty() && request.operation().path() == Some("/secret-hooked") {
            request.answer(Err(Error::NoAuth { path: String::new() }));
        }
        Ok(())
    });
    let server = builder().front_hook(guard).start()?;
    let zk = server.connect_as_super()?;
    let owner = Acl::new(Permission::ALL, AuthId::digest(b"ops:password"));
    let local = Acl::new(Permission::ALL, AuthId::new("ip", "127.0.0.1"));
    let shared = Acls::new([Acl::new(Permission::ALL, AuthId::anyone()), owner.clone()]);
    let mut watchers = Vec::new();
    for (path, mode, acls) in [
        ("/open", CreateMode::Ephemeral, shared),
        ("/secret", CreateMode::Persistent, Acls::new([owner])),
        ("/secret/folder", CreateMode::Persistent, Acls::anyone_all()),
        ("/secret/folder/token", CreateMode::Ephemeral, Acls::anyone_all()),
        ("/secret-local", CreateMode::Ephemeral, Acls::new([local])),
        ("/secret-hooked", CreateMode::Ephemeral, Acls::anyone_all()),
    ] {
        zk.create(path, "data", mode.with_acls(acls))?;
        watchers.push(zk.get_and_watch_data(path)?);
    }
    let zxid = server.status().zxid;
    for target in
        ["api/node?path=/", "api/sessions", "commands/dump", "commands/wchc", "commands/wchp"]
    {
        let (_, body) = get(&server, &format!("/{target}"));
        assert!(body.contains("open") && !body.contains("secret"), "{target}: {body}");
    }
    assert_eq!(get_json(&server, "/api/node?path=/")["hidden_children"], 3);
    assert_eq!(get_json(&server, "/commands/wchc")["omitted_paths"], 5);
    let acl = json!(["world:anyone:cdrwa", "digest:ops:x:cdrwa"]);
    assert_eq!(get_json(&server, "/api/node?path=/open")["acl"], acl);
    for path in ["/secret", "/secret-local", "/secret-hooked"] {
        assert_eq!(get(&server, &format!("/api/node?path={path}")).0, 403);
    }
    assert_eq!(server.status().zxid, zxid, "looking writes nothing");
    assert_eq!(server.status().queued_bytes, 0, "and keeps nothing");
    Ok(())
}

#[test]
fn a_server_that_requires_authentication_shows_no_node() -> Outcome {
    let server = builder().sasl_user("ops", "password").require_auth(["sasl"]).start()?;
    let zk = server.connect()?;
    zk.create("/secret", b"", CreateMode::Ephemeral)?;
    assert_eq!(get(&server, "/api/node?path=/").0, 403);
    assert!(!get_json(&server, "/api/sessions").to_string().contains("secret"));
    Ok(())
}

/// Follows `next` to the end, and collects `field` of each item.
fn walk(server: &Server, target: &str, list: &str, field: &str) -> Vec<String> {
    let (mut after, mut found) = (Some(String::new()), Vec::new());
    while let Some(cursor) = after {
        let page = get_json(server, &format!("{target}&after={cursor}"));
        let items = page[list].as_array().unwrap();
        assert!((1..=100).contains(&items.len()));
        found.extend(items.iter().map(|item| item[field].as_str().unwrap().to_owned()));
        after = page["next"].as_str().map(Into::into);
    }
    found
}

#[test]
fn pages_hold_each_child_and_session_once() -> Outcome {
    let server = builder().start()?;
    let zk = server.connect_as_super()?;
    let mut names = Vec::from_iter((0..350).map(|number| format!("{number:03}")));
    zk.mkdir("/many", CreateMode::Persistent)?;
    create_all(&zk, names.iter().map(|name| format!("/many/{name}")))?;
    for name in names.drain(90..240) {
        let closed = Acls::new([Acl::new(Permission::WRITE, AuthId::anyone())]);
        zk.set_acl(&format!("/many/{name}"), closed, None)?;
    }
    assert_eq!(walk(&server, "/api/node?path=/many", "children", "name"), names);

    let mut clients = (1..100).map(|_| server.connect()).collect::<Result<Vec<_>, _>>()?;
    clients.push(zk);
    clients.sort_by_key(|client| client.session_id());
    let ids = Vec::from_iter(clients.iter().map(|client| client.session_id().to_string()));
    assert_eq!(walk(&server, "/api/sessions?", "sessions", "id"), ids);
    Ok(())
}

#[test]
fn only_known_hosts_are_answered() -> Outcome {
    let server = builder().admin_hosts(["zk1.test"]).start()?;
    for host in ["localhost:1", "LOCALHOST.", "127.0.0.1", "[::1]:8080", "ZK1.test:8080"] {
        assert_eq!(status_for_host(&server, host), 200, "{host}");
    }
    for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test", "a b", ""] {
        assert_eq!(status_for_host(&server, host), 403, "{host}");
    }
    assert_eq!(status_for_host(&builder().admin_hosts(["*"]).start()?, "other.test"), 200);
    Ok(())
}

#[test]
fn odd_requests_get_plain_answers() -> Outcome {
    let server = builder().start()?;
    assert_eq!(send(&server, "HEAD /ready HTTP/1.1\r\nHost: localhost\r\n\r\n"), (200, "".into()));
    assert_eq!(send(&server, "OPTIONS /ready HTTP/1.0\r\n\r\n").0, 405);
    assert_eq!(send(&server, "GET /ready HTTP/1.0\r\n\r\n").0, 200);
    assert_eq!(send(&server, "POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi").0, 400);
    assert_eq!(send(&server, "ruok\n\n").0, 400);
    assert_eq!(get(&server, &format!("/{}", "a".repeat(100_000))).0, 400);
    assert_eq!(get(&server, "/nothing").0, 404);
    assert_eq!(get(&server, "/api/node?path=/missing").0, 404);
    assert_eq!(get(&server, "/api/node?path=relative").0, 400);
    assert_eq!(get(&server, "/api/sessions?after=soon").0, 400);
    Ok(())
}

#[test]
fn stalled_clients_hold_up_no_one_and_end_with_the_server() -> Outcome {
    let server = builder().start()?;
    let mut stalled = Vec::from_iter((0..60).map(|_| connect(&server)));
    stalled[59].write_all(b"GET /ready HT")?;
    assert_eq!(get(&server, "/ready").0, 200);
    server.connect()?.create("/a", b"", CreateMode::Persistent)?;
    assert_eq!(stalled[0].read(&mut [0])?, 0, "the oldest has made room");

    let address = server.admin_addr().unwrap();
    server.stop();
    assert_eq!(stalled[58].read(&mut [0])?, 0);
    Ok(TcpListener::bind(address).map(drop)?)
}

fn configured(home: &Path, lines: &str) -> Outcome<ServerBuilder> {
    let text = format!("dataDir=unused\nclientPort=0\nclientPortAddress=127.0.0.1\n{lines}");
    std::fs::write(home.join("zoo.cfg"), text)?;
    Ok(read_config(home.join("zoo.cfg"))?.in_memory())
}

#[test]
fn zoo_cfg_chooses_and_the_library_has_no_default() -> Outcome {
    let home = tempfile::tempdir()?;
    let read = |lines| configured(home.path(), lines);
    assert_eq!(read("")?.start()?.admin_addr(), None);
    assert!(read("")?.admin_by_default(ANY_PORT).start()?.admin_addr().is_some());
    let off = read("admin.enableServer=false\nadmin.serverPort=0")?;
    assert_eq!(off.admin_by_default(ANY_PORT).start()?.admin_addr(), None);
    let server = read("admin.serverPort=0\nadmin.allowedHosts=a.test, b.test")?.start()?;
    assert!(server.admin_addr().unwrap().ip().is_loopback());
    assert_eq!(["b.test", "c.test"].map(|host| status_for_host(&server, host)), [200, 403]);
    Ok(())
}

#[test]
fn a_taken_port_stops_the_start_only_if_it_was_asked_for() -> Outcome {
    let (home, taken) = (tempfile::tempdir()?, TcpListener::bind(ANY_PORT)?);
    let taken = taken.local_addr().map(|address| (address, taken))?;
    let by_default = configured(home.path(), "")?.admin_by_default(taken.0);
    assert_eq!(by_default.start()?.admin_addr(), None);
    let asked = configured(home.path(), &format!("admin.serverPort={}", taken.0.port()))?;
    assert!(matches!(asked.start(), Err(StartError::Listen { address, .. }) if address == taken.0));
    Ok(())
}
