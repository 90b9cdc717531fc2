//! A session expires when its client has been silent for its timeout, and for no other reason.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use zoolet::host::{Clock, SystemClock};
use zoolet::processor::{self, RequestProcessor};
use zoolet::testing::TestServer;
use zoolet::{Fault, Server};

use crate::stall::{Gate, with_gated_disk};
use crate::support::wire::{Connection, Request, Session};
use crate::{address, eventually};

const TIMEOUT: Duration = Duration::from_secs(1);

fn brief_session(address: std::net::SocketAddr) -> Connection {
    let mut connection = Connection::open(address).unwrap();
    assert_eq!(connection.handshake(&Session::fresh(TIMEOUT), 0).unwrap().timeout, TIMEOUT);
    connection
}

#[test]
fn expiry_is_exact_whatever_the_wall_clock_does() {
    for jump in [0, 86_400_000, -86_400_000] {
        let server = TestServer::new();
        let client = server.connect_with_timeout(Duration::from_millis(4321)).unwrap();
        server.advance(Duration::from_secs(100));
        server.disconnect(&client);
        server.clock().jump_wall_clock(jump);
        server.advance(Duration::from_millis(4320));
        assert_eq!(server.sessions(), [client.session_id()]);
        server.advance(Duration::from_millis(1));
        assert_eq!(server.sessions(), []);
    }
}

#[test]
fn a_silent_session_gets_its_whole_timeout_on_the_real_clock() {
    let builder = Server::builder().in_memory().listen("127.0.0.1:0");
    let server = builder.session_timeouts(TIMEOUT..=TIMEOUT).start().unwrap();
    let mut connection = brief_session(address(&server));
    sleep(TIMEOUT / 10);
    let last_sent = Instant::now();
    connection.call(Request::Ping).unwrap();
    assert!(connection.is_closed().unwrap());
    assert!(last_sent.elapsed() >= TIMEOUT);
}

/// To the server, a leap is the same as having been suspended.
#[derive(Clone, Default)]
struct LeapingClock(Arc<(SystemClock, AtomicU64)>);

impl Clock for LeapingClock {
    fn monotonic(&self) -> Duration {
        self.0.0.monotonic() + Duration::from_secs(self.0.1.load(SeqCst))
    }

    fn unix_millis(&self) -> i64 {
        self.0.0.unix_millis()
    }
}

#[test]
fn an_hour_of_suspension_neither_ends_a_session_nor_prolongs_it() {
    let clock = LeapingClock::default();
    let builder = Server::builder().in_memory().listen("127.0.0.1:0").clock(clock.clone());
    let server = builder.session_timeouts(TIMEOUT..=TIMEOUT).start().unwrap();
    let (_silent, mut talker) = (brief_session(address(&server)), brief_session(address(&server)));
    sleep(TIMEOUT / 4);
    let leapt = Instant::now();
    clock.0.1.store(3600, SeqCst);
    // This is heard before the server has noticed the leap.
    talker.call(Request::Ping).unwrap();
    assert!(talker.is_closed().unwrap());
    assert!(leapt.elapsed() >= TIMEOUT);
    eventually("both to expire", || server.status().sessions == 0);
}

#[cfg(unix)]
#[test]
fn a_stopped_process_charges_no_session() {
    use crate::support::process::{Product, ServerProcess};

    let settings = [("minSessionTimeout", "1000")];
    let mut server = ServerProcess::standalone(Product::Zoolet, &settings).unwrap();
    let mut connection = brief_session(server.address());
    server.signal("STOP").unwrap();
    sleep(2 * TIMEOUT);
    server.signal("CONT").unwrap();
    sleep(TIMEOUT / 10);
    assert_eq!(connection.call(Request::create("/alive", b"")).unwrap().error, 0);
}

#[test]
fn a_blocked_listener_charges_no_session() {
    struct Blocker(Gate);
    impl RequestProcessor for Blocker {
        fn process(&mut self, _: &mut Vec<processor::Request>) -> Result<(), Fault> {
            drop(self.0.lock());
            Ok(())
        }
    }
    let gate = Gate::default();
    let builder = Server::builder().in_memory().listen("127.0.0.1:0");
    let builder = builder.io_threads(1.try_into().unwrap()).front_hook(Blocker(gate.clone()));
    let server = builder.session_timeouts(TIMEOUT..=TIMEOUT).start().unwrap();
    let (mut first, mut unheard) =
        (brief_session(address(&server)), brief_session(address(&server)));
    let blocked = gate.lock().unwrap();
    first.send(&[Request::Ping]).unwrap();
    sleep(2 * TIMEOUT);
    drop(blocked);
    assert_eq!(unheard.call(Request::create("/alive", b"")).unwrap().error, 0);
}

#[test]
fn a_stalled_disk_charges_no_session_that_waits_for_it() {
    let (builder, gate) = with_gated_disk();
    let server = builder.session_timeouts(TIMEOUT..=TIMEOUT).start().unwrap();
    let mut connection = brief_session(address(&server));
    let stalled = gate.lock().unwrap();
    connection.send(&[Request::create("/slow", b"")]).unwrap();
    sleep(TIMEOUT.mul_f32(1.8));
    let released = Instant::now();
    drop(stalled);
    assert_eq!(connection.reply().unwrap().error, 0);
    assert!(connection.is_closed().unwrap());
    assert!(released.elapsed() >= TIMEOUT);
}
