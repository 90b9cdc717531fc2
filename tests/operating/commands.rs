use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use zoolet::{Cluster, CreateMode, Member, Server};

use crate::support::process::{Product, ServerProcess, unused_address, wait_for};
use crate::support::wire;
use crate::{Outcome, create_all, tripwire};

const PLAIN_CONFIG: &str =
    "dataDir=data\nclientPort=0\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n";

/// A folder to run commands in, whose `data` has a small tree.
struct Home(TempDir);

impl Home {
    fn new() -> Outcome<Self> {
        let home = Self(tempfile::tempdir()?);
        let server = home.start("data")?;
        let zk = server.connect()?;
        create_all(&zk, ["/app", "/app/x", "/app/y", "/app-b"])?;
        zk.set_data("/app/x", "é\x1b[2J\n", None)?;
        zk.set_data("/app-b", [0xff; 100], None)?;
        Ok(home)
    }

    fn start(&self, dir: &str) -> Outcome<Server> {
        Ok(Server::builder().data_dir(self.0.path().join(dir)).start()?)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_zoolet"));
        command.args(line.split(' ')).current_dir(&self.0).env_remove("RUST_LOG");
        command
    }

    /// What it wrote, to stderr if it could not do its work.
    #[track_caller]
    fn run(&self, line: &str, code: i32) -> String {
        let output = self.command(line).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}: {output:?}");
        String::from_utf8(if matches!(code, 1 | 2) { output.stderr } else { output.stdout })
            .unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str, code: i32) -> Vec<Value> {
        let output = self.run(&format!("{line} --json"), code);
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[test]
fn inspect_shows_nodes_as_text_while_the_server_runs() -> Outcome {
    let home = Home::new()?;
    let _server = home.start("data")?;
    assert_eq!(
        home.run("inspect tree data /app/", 0),
        "/app\n/app/x = \"é\\u{1b}[2J\\n\"\n/app/y\n"
    );
    let top = home.json("inspect tree data --depth 1", 0);
    assert!(top.iter().map(|node| &node["path"]).eq(&["/", "/app", "/app-b", "/zookeeper"]));
    assert!(top[2]["data_base64"].as_str().unwrap().starts_with("////"));

    assert_eq!(home.run("inspect node data /app/x --raw", 0), "é\x1b[2J\n");
    assert!(home.run("inspect node data /app", 0).contains("\nnum_children     2\n"));
    let node = &home.json("inspect node data /app/x", 0)[0];
    assert_eq!(
        (&node["stat"]["version"], &node["acl"]),
        (&json!(1), &json!(["world:anyone:cdrwa"]))
    );
    assert_eq!(home.json("inspect node data /no", 1)[0]["error"], "node \"/no\" does not exist");
    assert!(home.run("inspect node data app", 2).contains("starts with '/'"));
    assert!(home.run("inspect tree nowhere", 1).contains("not a zoolet data directory"));
    Ok(())
}

#[test]
fn inspect_ranks_subtrees() -> Outcome {
    let home = Home::new()?;
    let by_bytes = home.json("inspect largest data --count 2", 0);
    assert_eq!(by_bytes[1..], [json!({ "path": "/app-b", "bytes": 106, "nodes": 1 })]);
    let by_nodes = home.json("inspect largest data --by nodes", 0);
    assert_eq!(by_nodes[0]["nodes"], 8);
    assert_eq!(by_nodes[1], json!({ "path": "/app", "bytes": 23, "nodes": 3 }));
    Ok(())
}

#[test]
fn inspect_reads_and_filters_the_log() -> Outcome {
    let home = Home::new()?;
    let zxids = |filter: &str| {
        let txns = home.json(&format!("inspect log data {filter}"), 0);
        Vec::from_iter(txns.iter().map(|txn| txn["zxid"].as_i64().unwrap()))
    };
    assert_eq!(zxids("/app"), [2, 3]);
    assert_eq!(zxids("/ --since 0x3"), [3, 4]);
    assert!(zxids("--session 0xffffffffffffffff").is_empty());
    let session = home.json("inspect log data", 0)[0]["session"].as_str().unwrap().to_owned();
    assert_eq!(zxids(&format!("/ --session {session}")), [2, 3, 4]);
    let text = home.run("inspect log data", 0);
    assert!(text.contains(" multi\n    create /app = \"\" world:anyone:cdrwa\n"), "{text}");
    assert!(
        text.contains(&format!("Z {session} setData /app/x = \"é\\u{{1b}}[2J\\n\"\n")),
        "{text}"
    );
    Ok(())
}

#[test]
fn a_reader_may_stop_early() -> Outcome {
    let home = Home::new()?;
    create_all(
        &home.start("data")?.connect()?,
        (0..20_000).map(|number| format!("/node{number}")),
    )?;
    for line in ["inspect tree data", "inspect log data"] {
        let mut child = home.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new())?;
        let output = child.wait_with_output()?;
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
    Ok(())
}

#[test]
fn backup_and_restore_overwrite_nothing() -> Outcome {
    let home = Home::new()?;
    assert_eq!(home.json("backup --from data --to file", 0)[0]["nodes"], 8);
    assert!(home.run("backup --from data --to file", 1).contains("exists already"));
    assert!(home.run("restore --from file --to data", 1).contains("is not empty"));
    assert!(
        home.run("restore --from data/manifest --to new", 1).contains("not a whole zoolet backup")
    );
    assert!(home.run("restore --from file --to new", 0).starts_with("Restored 8 nodes"));
    assert_eq!(home.json("inspect tree new", 0), home.json("inspect tree data", 0));
    Ok(())
}

#[test]
fn verify_and_salvage_tell_of_damage_in_their_exit_codes() -> Outcome {
    let home = Home::new()?;
    assert_eq!(home.json("verify data", 0)[0]["nodes"], 8);
    assert_eq!(home.json("salvage --from data --to whole", 0)[0]["lost"], Value::Null);
    let running = home.start("whole")?;
    assert!(home.run("verify whole", 1).contains("in use"));
    drop(running);

    let log = home.0.path().join("data/log-0000000001");
    let mut bytes = fs::read(&log)?;
    let place = bytes.windows(100).position(|window| window == [0xff; 100]).unwrap();
    bytes[place + 50] = 0;
    fs::write(log, bytes)?;
    assert!(home.run("verify data", 3).contains("A server would refuse to start."));
    assert!(home.run("backup --from data --to file", 1).contains("is damaged"));
    assert!(home.run("salvage --from data --to whole", 1).contains("is not empty"));
    let salvage = &home.json("salvage --from data --to new", 3)[0];
    assert_eq!((&salvage["kept_through"], &salvage["lost"]["first"]), (&json!(3), &json!(4)));
    assert_eq!(home.run("inspect tree new /app-b", 0), "/app-b\n");
    Ok(())
}

#[test]
fn status_tells_well_from_unwell_from_absent() -> Outcome {
    let home = Home::new()?;
    let builder = Server::builder().in_memory().listen("127.0.0.1:0").admin("127.0.0.1:0");
    let server = builder.commit_hook(tripwire()).start()?;
    let address = server.admin_addr().unwrap();
    assert!(home.run(&format!("status {address}"), 0).contains("\nnodes        4\n"));
    server.connect()?.create("/fail", b"", CreateMode::Persistent)?;
    assert_eq!(home.json(&format!("status http://{address}/"), 3)[0]["fault"], "tripped");
    let client_port = server.local_addr().unwrap();
    assert!(home.run(&format!("status {client_port}"), 1).contains("admin endpoint"));
    Ok(())
}

#[test]
fn completions_know_the_commands() -> Outcome {
    let home = Home::new()?;
    for shell in ["bash", "fish", "powershell", "zsh"] {
        assert!(home.run(&format!("completions {shell}"), 0).contains("from-logs"));
    }
    Ok(())
}

/// What a server logs from its start to its end, with one client that makes one node.
fn log_of_a_run(settings: &[(&str, &str)]) -> Outcome<String> {
    let mut server = ServerProcess::standalone(Product::Zoolet, settings)?;
    let (mut connection, _) = wire::Connection::with_session(server.address())?;
    connection.call(wire::Request::create("/a", b""))?;
    server.signal("TERM")?;
    assert!(server.wait_for_exit()?.success());
    Ok(server.output()?)
}

#[test]
fn a_server_that_is_well_logs_one_line() -> Outcome {
    let log = log_of_a_run(&[("admin.enableServer", "true"), ("admin.serverPort", "0")])?;
    assert_eq!(log.lines().count(), 1, "{log}");
    assert!(
        log.contains(" address=127.0.0.1:") && log.contains(" admin_address=127.0.0.1:"),
        "{log}"
    );
    Ok(())
}

#[test]
fn zoo_cfg_turns_the_audit_log_on() -> Outcome {
    let log = log_of_a_run(&[("audit.enable", "true")])?;
    let line = log.lines().find(|line| line.ends_with("operation=create path=\"/a\" result=ok"));
    assert!(line.is_some_and(|it| it.contains("zoolet::audit") && it.contains("client=")), "{log}");
    Ok(())
}

#[test]
fn json_logs_have_each_field_by_name() -> Outcome {
    let home = Home::new()?;
    fs::write(home.0.path().join("zoo.cfg"), format!("{PLAIN_CONFIG}tikTime=1"))?;
    // The directory is locked, so the command ends once it has read its settings.
    let _server = home.start("data")?;
    let lines = home.json("serve --config zoo.cfg", 1);
    let fields = ["level", "key", "nearest"].map(|name| lines[0][name].clone());
    assert_eq!(fields, ["WARN", "tikTime", "tickTime"]);
    assert!(lines[1]["error"].as_str().unwrap().contains("in use"));
    Ok(())
}

/// `zoolet serve` on a [`Home`]'s data, as the second of two voters. It is killed on drop.
struct SecondVoter {
    home: Home,
    members: [Member; 2],
    process: Child,
}

impl SecondVoter {
    fn start() -> Outcome<Self> {
        let home = Home::new()?;
        let members = [1, 2].map(|id| Member::voter(id, unused_address()));
        let config = format!("{PLAIN_CONFIG}{}\n{}\n", members[0], members[1]);
        fs::write(home.0.path().join("zoo.cfg"), config)?;
        fs::write(home.0.path().join("data/myid"), "2")?;
        let log = fs::File::create(home.0.path().join("log"))?;
        let process = home.command("serve --config zoo.cfg").stderr(log).spawn()?;
        Ok(Self { home, members, process })
    }

    fn start_first(&self, home: &Home, dir: &str) -> Outcome<Server> {
        let builder = Server::builder().data_dir(home.0.path().join(dir));
        Ok(builder.cluster(Cluster::new(1, self.members.clone())).start()?)
    }

    /// Its log, once that has `text`.
    fn log_with(&self, text: &str) -> std::io::Result<String> {
        let path = self.home.0.path().join("log");
        wait_for(text, || Ok(Some(fs::read_to_string(&path)?).filter(|log| log.contains(text))))
    }
}

impl Drop for SecondVoter {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn a_member_says_that_it_serves_only_once_it_does() -> Outcome {
    let second = SecondVoter::start()?;
    assert!(!second.log_with("waiting for a leader address=127.0.0.1:")?.contains("serving"));
    let _first = second.start_first(&second.home, "empty")?;
    second.log_with("serving address=127.0.0.1:")?;
    Ok(())
}

#[test]
fn a_server_that_has_failed_exits_with_the_cause() -> Outcome {
    let (mut second, rival) = (SecondVoter::start()?, Home::new()?);
    // Only one voter may bring data, and the first has more.
    create_all(&rival.start("data")?.connect()?, ["/later"])?;
    let _first = second.start_first(&rival, "data")?;
    assert_eq!(wait_for("the exit", || second.process.try_wait())?.code(), Some(1));
    let log = second.log_with("zoolet: the server has failed: this member has standalone data")?;
    assert!(!log.contains("serving"), "{log}");
    Ok(())
}
