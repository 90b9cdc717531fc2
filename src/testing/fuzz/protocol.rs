//! No bytes from a client harm the server, and how they are cut up makes no difference.

use crate::model::{Acls, Limits};
use crate::net::converse;
use crate::server::{Health, Server};
use crate::testing::{Faults, ManualClock, listing};
use crate::wire::{self, Greeting, Input, Message, Output, opcode::*};

/// The input is an opcode and a body.
pub(super) fn request(bytes: &[u8]) -> bool {
    let _ = Greeting::decode(bytes);
    let mut input = Input(bytes);
    match input.int().map(|opcode| wire::decode(opcode, &mut input)) {
        Ok(Message::Call(operation, _)) => {
            // A byte of bad UTF-8 becomes three.
            assert!(operation.payload_bytes() <= 3 * bytes.len());
            assert!(operation.weight() <= 1024 + 64 * bytes.len());
            Limits::default().admit(&operation).is_ok()
        }
        Ok(Message::Auth { .. } | Message::Sasl(_)) => true,
        _ => false,
    }
}

/// The first byte says how the rest is cut up, and whether the server has a front hook.
pub(super) fn connection(input: &[u8]) -> bool {
    let Some((&choice, bytes)) = input.split_first() else { return false };
    let serve = |piece: usize, has_hook: bool| {
        let mut limits = Limits::default();
        (limits.watches, limits.connection_bytes) = (8, 2048);
        let builder = Server::builder().in_memory().limits(limits);
        let builder = if has_hook { builder.front_hook(Faults::default()) } else { builder };
        let server = ManualClock::default().govern(builder, 0).start().expect("it has no disk");
        let sent = converse(&server.chain, bytes.chunks(piece));
        let mut frames = Input(&sent);
        while !frames.0.is_empty() {
            frames.buffer().expect("all that is sent is whole frames");
        }
        let status = server.status();
        assert_eq!((status.health, status.watches, status.queued_bytes), (Health::Ok, 0, 0));
        (listing::print(&server.chain.engine.tree.read()), !sent.is_empty())
    };
    let (tree, is_answered) = serve(usize::MAX, false);
    assert_eq!(serve(usize::from(choice / 2) + 1, choice % 2 == 1).0, tree);
    is_answered
}

fn encoded(fill: impl FnOnce(&mut Output) -> &mut Output) -> Vec<u8> {
    fill(&mut Output::default()).take_bytes()
}

/// One of each kind, in an order that makes sense.
pub(super) fn requests() -> Vec<Vec<u8>> {
    let node = |path, acls: Acls, flags| {
        encoded(|out| out.buffer(path).buffer("countHardLimit=3").acls(&acls).int(flags))
    };
    let open = |path, flags| node(path, Acls::anyone_all(), flags);
    let (path, watched) =
        (encoded(|out| out.buffer("/a")), encoded(|out| out.buffer("/a").bool(true)));
    let with = |number| encoded(|out| out.buffer("/a").int(number));
    let set = encoded(|out| out.buffer("/a").buffer("new").int(-1));
    let parts = |parts: &[(i32, &Vec<u8>)]| {
        encoded(|out| {
            for (opcode, body) in parts {
                out.int(*opcode).bool(false).int(-1).raw(body);
            }
            out.int(-1).bool(true).int(-1)
        })
    };
    let lists = |count| [vec![0; 8], encoded(|out| out.int(1).raw(&path)).repeat(count)].concat();
    let bodies = [
        (AUTH, encoded(|out| out.int(0).buffer("digest").buffer("user:secret"))),
        (CREATE, open("/a", 0)),
        (CREATE, open("/zookeeper/quota/a", 0)),
        (CREATE, open("/zookeeper/quota/a/zookeeper_limits", 0)),
        (CREATE, open("/zookeeper/quota/a/zookeeper_stats", 0)),
        (ADD_WATCH, with(1)),
        (CREATE2, node("/a/e", Acls::creator_all(), 3)),
        (CREATE_CONTAINER, open("/c", 4)),
        (CREATE_TTL, encoded(|out| out.raw(&open("/t", 5)).long(1000))),
        (EXISTS, watched.clone()),
        (GET_DATA, watched.clone()),
        (GET_CHILDREN2, watched.clone()),
        (CHECK_WATCHES, with(3)),
        (SET_DATA, set.clone()),
        (MULTI, parts(&[(CHECK, &with(1)), (CREATE, &open("/a/m", 2)), (SET_DATA, &set)])),
        (MULTI_READ, parts(&[(GET_DATA, &watched), (GET_CHILDREN, &watched)])),
        (SET_ACL, encoded(|out| out.buffer("/t").acls(&Acls::anyone_read()).int(0))),
        (GET_ACL, path.clone()),
        (GET_EPHEMERALS, path.clone()),
        (GET_ALL_CHILDREN_NUMBER, path.clone()),
        (SYNC, path.clone()),
        (SET_WATCHES, lists(3)),
        (SET_WATCHES2, lists(5)),
        (REMOVE_WATCHES, with(3)),
        (RECONFIG, encoded(|out| out.buffer("server.2=host:1:2").buffer("3").int(-1).long(-1))),
        (DELETE, encoded(|out| out.buffer("/c").int(0))),
        (WHO_AM_I, Vec::new()),
        (PING, Vec::new()),
        (SASL, path.clone()),
        (CLOSE_SESSION, Vec::new()),
    ];
    bodies.iter().map(|(opcode, body)| encoded(|out| out.int(*opcode).raw(body))).collect()
}

pub(super) fn conversations() -> Vec<Vec<u8>> {
    let greeting =
        encoded(|out| out.int(0).long(0).int(10_000).long(0).buffer([0; 16]).bool(false));
    let conversation = |choice: u8| {
        encoded(|out| {
            out.raw(&[choice]).buffer(&greeting);
            for (xid, request) in (1..).zip(requests()) {
                out.frame(|out| _ = out.int(xid).raw(&request));
            }
            out
        })
    };
    vec![conversation(14), conversation(255)]
}
