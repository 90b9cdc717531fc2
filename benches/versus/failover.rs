//! The longest pause in a client's writes when three voters lose their leader.

use std::net::SocketAddr;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, ensure};

use crate::Options;
use crate::report::{medians, millis, print_cost, print_cost_header};
use crate::support::process::{Ensemble, Product, wait_for};
use crate::support::wire::{Connection, Request, Session};

const PATH: &str = "/failover";
const SESSION_TIMEOUT: Duration = Duration::from_secs(30);
/// Acknowledged writes before the fault, and again after it.
const STEADY_WRITES: usize = 500;

/// A client that resumes its session on the next server whenever it loses its connection.
///
/// It leaves out the old leader and the Java client's random back-off of up to a second. Both
/// would add pauses that depend on luck and on the client, not on the servers.
struct Writer {
    servers: Vec<SocketAddr>,
    connection: Connection,
    session: Session,
    last_zxid: i64,
}

impl Writer {
    fn start(servers: Vec<SocketAddr>) -> Result<Self> {
        let (mut connection, session) = connect(servers[0], &Session::fresh(SESSION_TIMEOUT), 0)?;
        let created = connection.call(Request::create(PATH, b""))?;
        ensure!(created.error == 0, "create failed with error {}", created.error);
        Ok(Self { servers, connection, session, last_zxid: created.zxid })
    }

    /// Returns the time until a write was acknowledged, with any reconnecting.
    fn write(&mut self) -> Result<Duration> {
        let start = Instant::now();
        let reply = wait_for("a write to be acknowledged", || {
            let reply = self.connection.call(Request::set(PATH, b"value")).ok();
            if reply.is_none() {
                self.reconnect()?;
            }
            Ok(reply)
        })?;
        ensure!(reply.error == 0, "a write failed with error {}", reply.error);
        self.last_zxid = reply.zxid;
        Ok(start.elapsed())
    }

    fn reconnect(&mut self) -> io::Result<()> {
        let (connection, granted) = wait_for("a server to take the session", || {
            self.servers.rotate_left(1);
            Ok(connect(self.servers[0], &self.session, self.last_zxid).ok())
        })?;
        self.connection = connection;
        if granted.id == self.session.id {
            Ok(())
        } else {
            Err(io::Error::other("session expired"))
        }
    }
}

/// Waits as long as the Java client does, for the handshake and then for replies.
fn connect(server: SocketAddr, session: &Session, zxid: i64) -> io::Result<(Connection, Session)> {
    let mut connection = Connection::open(server)?;
    connection.socket().set_read_timeout(Some(SESSION_TIMEOUT / 3))?;
    let granted = connection.handshake(session, zxid)?;
    connection.socket().set_read_timeout(Some(SESSION_TIMEOUT * 2 / 3))?;
    Ok((connection, granted))
}

fn longest_pause(product: Product, signal: &str) -> Result<Duration> {
    let mut ensemble = Ensemble::start(product, 3, 0, &[])?;
    let mut leader = ensemble.servers.remove(ensemble.leader()?);
    let mut writer = Writer::start(ensemble.addresses())?;
    for _ in 0..STEADY_WRITES {
        writer.write()?;
    }
    // The signal comes from another thread, so that it finds a write in flight.
    thread::scope(|scope| {
        let fault = scope.spawn(|| leader.signal(signal));
        let mut longest = Duration::ZERO;
        let mut writes_since_fault = 0;
        while writes_since_fault < STEADY_WRITES {
            writes_since_fault += usize::from(fault.is_finished());
            longest = longest.max(writer.write()?);
        }
        fault.join().ok().context("the signalling thread panicked")??;
        Ok(longest)
    })
}

pub(crate) fn compare(options: &Options) -> Result<()> {
    print_cost_header("longest pause in writes (ms)", options.products());
    for (name, signal) in [("leader killed", "KILL"), ("leader frozen", "STOP")] {
        let rounds = options.alternate(|side| longest_pause(options.products()[side], signal))?;
        print_cost(name, medians(&rounds, |&pause| millis(pause)));
    }
    Ok(())
}
