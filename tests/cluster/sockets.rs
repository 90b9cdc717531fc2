//! Members in this process, with their real threads and links.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;

use rcgen::{CertificateParams, Issuer, KeyPair};
use zoolet::CreateMode::Persistent;
use zoolet::processor::Stage;
use zoolet::{Cluster, Error, Member, Role, Server, ServerBuilder, Tls};

use crate::support::process::{unused_address, wait_for};
use crate::support::wire::{Connection, Fields, PATIENCE, Request, Session, four_letter_word};
use crate::{SECOND, TestResult};

fn three_members(host: &str) -> Vec<Member> {
    (1..=3).map(|id| Member::voter(id, format!("{host}:{}", unused_address().port()))).collect()
}

fn start(
    members: &[Member],
    finish: impl Fn(u64, Cluster, ServerBuilder) -> ServerBuilder,
) -> Vec<Server> {
    let start = |member: &Member| {
        let builder = Server::builder().in_memory().listen("127.0.0.1:0").four_letter_words(["*"]);
        finish(member.id(), Cluster::new(member.id(), members.to_vec()), builder).start().unwrap()
    };
    members.iter().map(start).collect()
}

fn assert_replicates(servers: &[Server]) {
    servers.iter().for_each(|server| server.wait_until_serving(PATIENCE).unwrap());
    let value = vec![7; 900 << 10];
    servers[0].connect().unwrap().create("/big", &value, Persistent).unwrap();
    for server in servers {
        let zk = server.connect().unwrap();
        let sets = Vec::from_iter((0..200).map(|_| zk.pipeline().set_data("/", "", None)));
        assert!(sets.into_iter().map(|set| set.wait().unwrap().version).is_sorted());
        assert!(zk.get_data("/big").unwrap().0 == value);
    }
}

/// A certificate for `localhost` under a new authority.
fn tls_in(folder: &Path) -> Tls {
    let (mut root, root_key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    root.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    root.distinguished_name.push(rcgen::DnType::CommonName, "root");
    std::fs::write(folder.join("root.pem"), root.self_signed(&root_key).unwrap().pem()).unwrap();
    let (params, key) =
        (CertificateParams::new(["localhost".into()]).unwrap(), KeyPair::generate().unwrap());
    let certificate = params.signed_by(&key, &Issuer::new(root, root_key)).unwrap();
    std::fs::write(folder.join("keys.pem"), key.serialize_pem() + &certificate.pem()).unwrap();
    Tls::new(folder.join("keys.pem")).with_trust_store(folder.join("root.pem"))
}

#[test]
fn members_talk_over_mutual_tls_and_refuse_a_stranger() -> TestResult {
    let (ours, theirs) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (mut members, tls) = (three_members("localhost"), tls_in(ours.path()));
    let servers =
        start(&members, |_, cluster, builder| builder.cluster(cluster.with_tls(tls.clone())));
    assert_replicates(&servers);

    let trusting = tls_in(theirs.path()).with_trust_store(ours.path().join("root.pem"));
    members.extend(
        [4, 5].map(|id| Member::observer(id, format!("localhost:{}", unused_address().port()))),
    );
    let join = |cluster| Server::builder().in_memory().cluster(cluster).start();
    let stranger = join(Cluster::new(4, members.clone()).with_tls(trusting))?;
    join(Cluster::new(5, members).with_tls(tls))?.wait_until_serving(PATIENCE)?;
    assert_eq!(stranger.wait_until_serving(SECOND / 2), Err(Error::Timeout));
    Ok(())
}

#[test]
fn off_loopback_a_member_needs_tls_or_the_word_that_the_network_is_trusted() {
    let members = [Member::voter(1, unused_address()), Member::voter(2, "192.0.2.1:2888")];
    let refusal =
        Server::builder().in_memory().cluster(Cluster::new(1, members)).start().unwrap_err();
    for remedy in ["sslQuorum", "with_tls", "quorum.trustedNetwork", "on_trusted_network"] {
        assert!(refusal.to_string().contains(remedy), "{refusal}");
    }
}

#[test]
fn bad_lists_of_members_are_refused_with_the_cause() {
    let at = |id, port: u16| Member::voter(id, format!("127.0.0.1:{port}"));
    for (members, cause) in [
        (vec![at(2, 1)], "id, 1, is not among"),
        (vec![at(1, 1), at(1, 2)], "two members have the id 1"),
        (vec![at(1, 1), at(2, 1)], "two members are at 127.0.0.1:1"),
        (vec![at(1, 1).with_vote(false)], "no member votes"),
        (vec![at(1, 0)], "is not HOST:PORT"),
    ] {
        let refusal =
            Server::builder().in_memory().cluster(Cluster::new(1, members)).start().unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}

#[test]
fn nonsense_on_a_members_port_closes_that_link_alone() -> TestResult {
    let members = three_members("127.0.0.1");
    let servers = start(&members, |_, cluster, builder| builder.cluster(cluster));
    let mut random = fastrand::Rng::with_seed(5);
    let mut nonsense = vec![
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        b"ZLT-PEER\x01".to_vec(),
        b"ZLT-PEER\x02\xff\xff\xff\xff".to_vec(),
    ];
    nonsense.extend((0..50).map(|_| {
        let body = std::iter::repeat_with(|| random.u8(..12)).take(40);
        [b"ZLT-PEER\x02\x28\0\0\0".to_vec(), body.collect(), vec![0xff; 4]].concat()
    }));
    for bytes in nonsense {
        let mut link = TcpStream::connect(members[0].address())?;
        link.set_read_timeout(Some(PATIENCE))?;
        link.write_all(&bytes)?;
        link.read_to_end(&mut Vec::new())?;
    }
    assert_replicates(&servers);
    Ok(())
}

#[test]
fn each_stage_of_a_member_can_have_a_thread() {
    let servers = start(&three_members("127.0.0.1"), |id, cluster, builder| match id {
        1 => builder.wrap_observer(Stage::threaded).wrap_final(Stage::threaded).cluster(cluster),
        2 => builder.wrap_commit(Stage::threaded).cluster(cluster),
        _ => builder.wrap_final(Stage::threaded).wrap_prep(Stage::inline).cluster(cluster),
    });
    assert_replicates(&servers);
}

#[test]
fn a_network_session_moves_to_another_member_with_its_ephemerals() -> TestResult {
    let mut servers =
        start(&three_members("127.0.0.1"), |_, cluster, builder| builder.cluster(cluster));
    assert_replicates(&servers);
    let [one, two, three] = [0, 1, 2].map(|place| servers[place].local_addr().unwrap());
    let (mut first, session) = Connection::with_session(one)?;
    let created = first.call(Request::Create { path: "/held", data: b"", flags: 1 })?;
    let move_to = |address| {
        wait_for("the session to move", || {
            let mut connection = Connection::open(address)?;
            Ok(connection.handshake(&session, created.zxid).ok().map(|it| (connection, it.id)))
        })
    };
    assert_eq!(move_to(two)?.1, session.id);
    assert!(first.is_closed()?);
    servers.remove(1);
    let reply = move_to(three)?.0.call(Request::get("/held"))?;
    assert_eq!(reply.stat().ephemeral_owner, session.id);
    Ok(())
}

fn read_only_session(address: SocketAddr) -> std::io::Result<(Connection, bool)> {
    let mut greeting = vec![0; 49];
    (greeting[3], greeting[18], greeting[31], greeting[48]) = (45, 0x27, 16, 1);
    let mut connection = Connection::open(address)?;
    connection.send_raw(&greeting)?;
    let welcome = connection.receive_raw()?;
    assert_ne!(Fields(&welcome[8..]).long(), 0);
    Ok((connection, welcome.last() == Some(&1)))
}

#[test]
fn without_a_quorum_only_clients_that_ask_for_it_can_read() -> TestResult {
    let (members, home) = (three_members("127.0.0.1"), tempfile::tempdir()?);
    let finish = |id: u64, cluster: Cluster, builder: ServerBuilder| {
        builder.data_dir(home.path().join(id.to_string())).cluster(cluster.with_read_only_mode())
    };
    let mut servers = start(&members, finish);
    assert_replicates(&servers);
    let address = servers[0].local_addr().unwrap();
    let ask = |word| four_letter_word(address, word, PATIENCE).unwrap();
    assert!(ask("conf").contains(&format!("peerType=0\nmembership: \n{}\n", members[0])));
    assert!(ask("mntr").contains("zk_quorum_size\t3\n"));
    assert!(!read_only_session(address)?.1);

    servers.truncate(1);
    wait_for("read-only mode", || Ok((servers[0].status().role == Role::ReadOnly).then_some(())))?;
    assert_eq!((ask("isro").as_str(), ask("srvr").contains("Mode: read-only")), ("ro", true));
    assert!(Connection::open(address)?.handshake(&Session::fresh(PATIENCE), 0).is_err());
    let (mut guest, is_read_only) = read_only_session(address)?;
    assert!(is_read_only);
    assert_eq!(guest.call(Request::get("/big"))?.data().len(), 900 << 10);
    assert_eq!(guest.call(Request::delete("/big"))?.error, -119);

    let _second = finish(2, Cluster::new(2, members), Server::builder()).start()?;
    assert!(guest.is_closed()?);
    assert_eq!(ask("isro"), "rw");
    Ok(())
}
