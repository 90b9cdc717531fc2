//! A closed-loop load generator on one thread: each reply lets one more request out.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use crate::support::wire::{Connection, Fields, PATIENCE, Request};

const READ_BYTES: usize = 256 * 1024;

/// Decides what the clients send.
pub(crate) trait Script {
    /// Pushes the next request of this client, or nothing once it has finished.
    fn next(&mut self, client: usize, now: Instant, outbox: &mut Outbox);
}

impl<F: FnMut(usize, Instant, &mut Outbox)> Script for F {
    fn next(&mut self, client: usize, now: Instant, outbox: &mut Outbox) {
        self(client, now, outbox);
    }
}

/// Has `push` choose each client's requests, for a fixed time from the first one.
pub(crate) fn timed(length: Duration, mut push: impl FnMut(usize, &mut Outbox)) -> impl Script {
    let mut end = None;
    move |client: usize, now: Instant, outbox: &mut Outbox| {
        if now < *end.get_or_insert(now + length) {
            push(client, outbox);
        }
    }
}

#[derive(Debug)]
pub(crate) struct Measurement {
    pub(crate) requests: usize,
    pub(crate) per_second: f64,
    pub(crate) p99: Duration,
    pub(crate) longest: Duration,
}

/// A connection's requests, from being pushed until being answered.
pub(crate) struct Outbox {
    unsent: Vec<u8>,
    unanswered: VecDeque<Pending>,
    last_xid: i32,
    /// Read once for each batch, as a clock reading costs about as much as encoding a request.
    now: Instant,
}

struct Pending {
    xid: i32,
    is_multi: bool,
    since: Instant,
}

impl Outbox {
    pub(crate) fn push(&mut self, request: Request<'_>) {
        self.last_xid += 1;
        request.encode(self.last_xid, &mut self.unsent);
        let is_multi = matches!(request, Request::Multi(_));
        self.unanswered.push_back(Pending { xid: self.last_xid, is_multi, since: self.now });
    }

    /// Fails unless `reply` is the success of the oldest request, and returns how long that took.
    fn settle(&mut self, reply: &[u8]) -> Result<Duration> {
        let pending = self.unanswered.pop_front().context("a reply came unasked")?;
        let mut fields = Fields(reply);
        let (xid, _zxid, error) = (fields.int(), fields.long(), fields.int());
        ensure!(xid == pending.xid, "reply {xid} came in place of {}", pending.xid);
        ensure!(error == 0, "a request failed with error {error}");
        ensure!(!pending.is_multi || fields.int() != -1, "a multi was rolled back");
        Ok(self.now - pending.since)
    }
}

struct Client {
    socket: TcpStream,
    outbox: Outbox,
    inbox: Vec<u8>,
}

impl Client {
    fn connect(address: SocketAddr) -> Result<Self> {
        let (mut connection, _) = Connection::with_session(address)?;
        // A follower may not yet have the nodes that were created through another member.
        ensure!(connection.call(Request::Sync)?.error == 0, "sync failed");
        let socket = connection.into_socket();
        socket.set_nonblocking(true)?;
        let outbox = Outbox {
            unsent: Vec::new(),
            unanswered: VecDeque::new(),
            last_xid: 0,
            now: Instant::now(),
        };
        Ok(Self { socket: TcpStream::from_std(socket), outbox, inbox: Vec::new() })
    }

    fn fill_window(
        &mut self,
        index: usize,
        window: usize,
        script: &mut impl Script,
    ) -> io::Result<()> {
        let outbox = &mut self.outbox;
        for _ in outbox.unanswered.len()..window {
            script.next(index, outbox.now, outbox);
        }
        while !outbox.unsent.is_empty() {
            match self.socket.write(&outbox.unsent) {
                Ok(written) => drop(outbox.unsent.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn receive(&mut self, scratch: &mut [u8], latencies_ns: &mut Vec<u64>) -> Result<()> {
        loop {
            let count = match self.socket.read(scratch) {
                Ok(0) => bail!("the server closed a connection"),
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                result => result?,
            };
            self.inbox.extend_from_slice(&scratch[..count]);
            // A short read has emptied the socket; reading on to `WouldBlock` would waste a call.
            if count < scratch.len() {
                break;
            }
        }
        self.outbox.now = Instant::now();
        let mut unread = &self.inbox[..];
        while let Some((reply, rest)) = split_frame(unread) {
            latencies_ns.push(self.outbox.settle(reply)?.as_nanos() as u64);
            unread = rest;
        }
        self.inbox.drain(..self.inbox.len() - unread.len());
        Ok(())
    }

    fn close(self) -> Result<()> {
        let mut socket = std::net::TcpStream::from(self.socket);
        socket.set_nonblocking(false)?;
        let mut frame = Vec::new();
        Request::Close.encode(self.outbox.last_xid + 1, &mut frame);
        socket.write_all(&frame)?;
        io::copy(&mut socket, &mut io::sink())?;
        Ok(())
    }
}

pub(crate) fn split_frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

/// Plays `script` to its end over new sessions, spread over `servers`. Any error reply is fatal.
pub(crate) fn run(
    servers: &[SocketAddr],
    connections: usize,
    window: usize,
    mut script: impl Script,
) -> Result<Measurement> {
    let mut poll = Poll::new()?;
    let mut clients = Vec::new();
    for (index, &address) in servers.iter().cycle().take(connections).enumerate() {
        let mut client = Client::connect(address)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        poll.registry().register(&mut client.socket, Token(index), interest)?;
        clients.push(client);
    }

    let mut events = Events::with_capacity(connections);
    let mut scratch = vec![0; READ_BYTES];
    let mut latencies_ns = Vec::new();
    let start = Instant::now();
    for (index, client) in clients.iter_mut().enumerate() {
        client.outbox.now = Instant::now();
        client.fill_window(index, window, &mut script)?;
    }
    while clients.iter().any(|client| !client.outbox.unanswered.is_empty()) {
        poll.poll(&mut events, Some(PATIENCE))?;
        ensure!(!events.is_empty(), "no reply for {PATIENCE:?}");
        for Token(index) in events.iter().map(|event| event.token()) {
            clients[index].receive(&mut scratch, &mut latencies_ns)?;
            clients[index].fill_window(index, window, &mut script)?;
        }
    }
    let elapsed = start.elapsed();
    clients.into_iter().try_for_each(Client::close)?;

    let count = latencies_ns.len();
    ensure!(count > 0, "the round was too short for a single request");
    let (_, &mut p99_ns, slower) = latencies_ns.select_nth_unstable(count * 99 / 100);
    Ok(Measurement {
        requests: count,
        per_second: count as f64 / elapsed.as_secs_f64(),
        p99: Duration::from_nanos(p99_ns),
        longest: Duration::from_nanos(slower.iter().copied().fold(p99_ns, u64::max)),
    })
}
