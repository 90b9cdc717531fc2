//! A server that does only what none can avoid, to show how fast this machine lets one be.
//!
//! It has no tree, sessions, checks or elections. It moves the same bytes over the same sockets, and
//! answers a write once a quorum has flushed it. Each member is one thread, which waits for its disk.

mod config;
mod pipe;
mod quorum;

use std::collections::VecDeque;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token};
use slab::Slab;

use crate::support::wire::Fields;
use config::Config;
use pipe::{Output, Pipe};
use quorum::Quorum;

/// The rows and cases that its canned replies satisfy.
pub(crate) const ROWS: [&str; 14] = [
    "get-pipelined",
    "get-64-clients",
    "get-1-client",
    "mixed",
    "set-pipelined",
    "set-64-clients",
    "set-1-client",
    "set-16k",
    "multi",
    "fan-out",
    "sessions",
    "large-get",
    "tls-get",
    "observer",
];

const PORT: Token = Token(usize::MAX);
const LINKS: Token = Token(usize::MAX - 1);
/// It polls this long before it sleeps.
const AWAKE: Duration = Duration::from_micros(300);
const STAT: [u8; 68] = [0; 68];
/// As long as the results of the five writes in the `multi` row.
const FIVE_RESULTS: [u8; 394] = [0; _];

const CREATE: i32 = 1;
const GET_DATA: i32 = 4;
const SET_DATA: i32 = 5;
const SYNC: i32 = 9;
const MULTI: i32 = 14;
const ADD_WATCH: i32 = 106;
const CLOSE: i32 = -11;

struct Client {
    pipe: Pipe,
    is_greeted: bool,
    is_watching: bool,
    is_closing: bool,
}

/// A request that is answered once it has committed.
struct Write {
    client: usize,
    /// A handshake has none.
    xid: Option<i32>,
    opcode: i32,
    /// The xids of its client's reads that wait behind it.
    reads: Vec<i32>,
}

struct Member {
    config: Config,
    quorum: Quorum,
    clients: Slab<Client>,
    waiting: VecDeque<Write>,
    /// Clients that may have output.
    touched: Vec<usize>,
    /// Every read gives as many bytes as were last written.
    value: &'static [u8],
    /// The event that each watcher gets at each write.
    event: Option<Vec<u8>>,
}

pub(crate) fn serve(config: &Path) -> Result<()> {
    let (config, mut poll) = (Config::read(config)?, Poll::new()?);
    let mut quorum = Quorum::join(&config)?;
    quorum.register(poll.registry(), LINKS)?;
    let mut port = TcpListener::bind(config.address)?;
    let mut secure_port = config.tls.as_ref().map(|it| TcpListener::bind(it.0)).transpose()?;
    for port in secure_port.iter_mut().chain([&mut port]) {
        poll.registry().register(port, PORT, Interest::READABLE)?;
    }
    let (clients, waiting, touched, value, event) = Default::default();
    let mut member = Member { config, quorum, clients, waiting, touched, value, event };
    let (mut events, mut busy) = (Events::with_capacity(1024), Instant::now());
    loop {
        poll.poll(&mut events, (busy.elapsed() < AWAKE).then_some(Duration::ZERO))?;
        for event in &events {
            match event.token() {
                PORT => {
                    member.accept(&port, false, &poll)?;
                    secure_port.iter().try_for_each(|port| member.accept(port, true, &poll))?;
                }
                LINKS => member.quorum.receive()?,
                Token(client) => member.receive(client)?,
            }
        }
        if events.is_empty() {
            thread::yield_now();
        } else {
            member.answer();
            member.quorum.advance()?;
            member.answer();
            busy = Instant::now();
        }
    }
}

impl Member {
    fn accept(&mut self, port: &TcpListener, is_secure: bool, poll: &Poll) -> Result<()> {
        while let Ok((mut socket, _)) = port.accept() {
            let token = Token(self.clients.vacant_key());
            poll.registry().register(
                &mut socket,
                token,
                Interest::READABLE | Interest::WRITABLE,
            )?;
            let tls = self.config.tls.as_ref().filter(|_| is_secure).map(|it| it.1.clone());
            let (is_greeted, is_watching, is_closing) = Default::default();
            let pipe = Pipe::new(socket, tls)?;
            self.clients.insert(Client { pipe, is_greeted, is_watching, is_closing });
        }
        Ok(())
    }

    fn receive(&mut self, index: usize) -> Result<()> {
        static VALUES: [u8; 1 << 20] = [b'v'; _];
        let Some(client) = self.clients.get_mut(index) else { return Ok(()) };
        if client.pipe.fill().is_err() {
            self.clients.remove(index);
            return Ok(());
        }
        let Pipe { input, output, .. } = &mut client.pipe;
        self.touched.push(index);
        if input.unread().starts_with(b"srvr") {
            output.raw(format!("Mode: {}\n", self.config.mode()).as_bytes());
            client.is_closing = true;
        }
        while let Some(frame) = input.next_frame() {
            let mut fields = Fields(frame);
            let (xid, opcode) = (fields.int(), fields.int());
            let is_greeted = std::mem::replace(&mut client.is_greeted, true);
            match opcode {
                _ if !is_greeted => {}
                CREATE | SET_DATA => {
                    fields.buffer();
                    self.value = &VALUES[..fields.buffer().len()];
                }
                SYNC | MULTI | CLOSE => {}
                GET_DATA => {
                    match self.waiting.iter_mut().rfind(|write| write.client == index) {
                        Some(write) => write.reads.push(xid),
                        None => answer_read(output, xid, self.value),
                    }
                    continue;
                }
                ADD_WATCH => {
                    let (changed, connected) = (3_i32.to_be_bytes(), 3_i32.to_be_bytes());
                    let path = &fields.0[..fields.0.len() - size_of::<i32>()];
                    self.event = Some([&header(-1)[..], &changed, &connected, path].concat());
                    client.is_watching = true;
                }
                _ => bail!("the bare server has no reply to opcode {opcode}"),
            }
            let xid = is_greeted.then_some(xid);
            self.waiting.push_back(Write { client: index, xid, opcode, reads: Vec::new() });
            self.quorum.propose(frame);
        }
        Ok(())
    }

    fn answer(&mut self) {
        let committed = self.waiting.drain(..self.quorum.take_committed());
        for Write { client, xid, opcode, reads } in committed {
            self.touched.push(client);
            let Some(client) = self.clients.get_mut(client) else { continue };
            let output = &mut client.pipe.output;
            match xid {
                Some(xid) if opcode == MULTI => output.frame(&[&header(xid), &FIVE_RESULTS]),
                Some(xid) => output.frame(&[&header(xid), &STAT]),
                // A session's id, and no password.
                None => output.frame(&[&[1; 16], &[0; 4]]),
            }
            reads.into_iter().for_each(|xid| answer_read(output, xid, self.value));
            client.is_closing = opcode == CLOSE;
            if let Some(event) = self.event.as_ref().filter(|_| opcode == SET_DATA) {
                for (index, watcher) in self.clients.iter_mut().filter(|it| it.1.is_watching) {
                    watcher.pipe.output.frame(&[event]);
                    self.touched.push(index);
                }
            }
        }
        for index in self.touched.drain(..) {
            let Some(client) = self.clients.get_mut(index) else { continue };
            if client.pipe.drain().is_err() || client.is_closing {
                self.clients.remove(index);
            }
        }
    }
}

fn answer_read(output: &mut Output, xid: i32, value: &'static [u8]) {
    output.frame_around(&[&header(xid), &(value.len() as i32).to_be_bytes()], value, &STAT);
}

/// With zxid 0 and no error.
fn header(xid: i32) -> [u8; 16] {
    (i128::from(xid) << 96).to_be_bytes()
}
