//! The fewest messages and flushes that put a write on most voters' disks.
//!
//! A member forwards its writes. The leader sends all that it has as one entry, which every voter
//! flushes. Once most have, it tells each member how many of its writes have committed.

use std::fs::File;
use std::mem::take;
use std::net::{TcpListener, TcpStream};

use anyhow::Result;
use mio::{Interest, Registry, Token};
use zoolet::host::DiskFile;

use super::config::Config;
use super::pipe::Pipe;
use crate::support::process::wait_for;
use crate::support::wire::Fields;

const LOG_BYTES: u64 = 16 << 20;

/// What a message's first number says. The second is a count of writes, or an entry's number.
const FORWARD: i32 = 0;
const ENTRY: i32 = 1;
const FLUSHED: i32 = 2;
const COMMITTED: i32 = 3;

pub(super) struct Quorum {
    is_leader: bool,
    voters: usize,
    /// An observer has none. It is written round and round, so no flush has metadata to write.
    log: Option<(File, u64)>,
    /// The leader's to every member, or a member's to the leader.
    links: Vec<Link>,
    own: Share,
    /// Writes that are to be forwarded or, at the leader, to make the next entry.
    proposed: Vec<u8>,
    unflushed: Vec<u8>,
    last_entry: i32,
    committed: usize,
}

struct Link {
    pipe: Pipe,
    share: Share,
    flushed: i32,
}

/// How many of one member's writes are at each step.
#[derive(Default)]
struct Share {
    proposed: i32,
    in_entry: i32,
}

impl Link {
    fn send(&mut self, kind: i32, number: i32, bytes: &[u8]) {
        self.pipe.output.frame(&[&kind.to_be_bytes(), &number.to_be_bytes(), bytes]);
    }
}

impl Quorum {
    /// Waits until the leader has every member.
    pub(super) fn join(config: &Config) -> Result<Self> {
        let is_leader = config.place == 0;
        let sockets = match config.leader {
            Some(address) if is_leader => {
                let port = TcpListener::bind(address)?;
                port.incoming().take(config.members - 1).collect::<Result<_, _>>()?
            }
            Some(address) => vec![wait_for("the leader", || Ok(TcpStream::connect(address).ok()))?],
            None => Vec::new(),
        };
        let link = |socket: TcpStream| {
            socket.set_nonblocking(true)?;
            let pipe = Pipe::new(mio::net::TcpStream::from_std(socket), None)?;
            Ok(Link { pipe, share: Share::default(), flushed: 0 })
        };
        let make_log = || {
            let (file, zeros) = (File::create(config.data_dir.join("log"))?, [0; 16 << 10]);
            (0..LOG_BYTES).step_by(zeros.len()).try_for_each(|at| file.write_at(at, &zeros))?;
            file.sync().map(|()| (file, 0))
        };
        Ok(Self {
            is_leader,
            voters: config.voters,
            log: (config.place < config.voters).then(make_log).transpose()?,
            links: sockets.into_iter().map(link).collect::<Result<_>>()?,
            own: Share::default(),
            proposed: Vec::new(),
            unflushed: Vec::new(),
            last_entry: 0,
            committed: 0,
        })
    }

    pub(super) fn register(&mut self, registry: &Registry, token: Token) -> Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        let register = |link: &mut Link| registry.register(&mut link.pipe.socket, token, interest);
        Ok(self.links.iter_mut().try_for_each(register)?)
    }

    pub(super) fn propose(&mut self, write: &[u8]) {
        self.proposed.extend_from_slice(write);
        self.own.proposed += 1;
    }

    /// How many more of this member's writes have committed.
    pub(super) fn take_committed(&mut self) -> usize {
        take(&mut self.committed)
    }

    pub(super) fn receive(&mut self) -> Result<()> {
        for link in &mut self.links {
            link.pipe.fill()?;
            while let Some(mut fields) = link.pipe.input.next_frame().map(Fields) {
                match (fields.int(), fields.int()) {
                    (FORWARD, count) => {
                        link.share.proposed += count;
                        self.proposed.extend_from_slice(fields.0);
                    }
                    (ENTRY, number) => {
                        self.last_entry = number;
                        self.unflushed.extend_from_slice(fields.0);
                    }
                    (FLUSHED, number) => link.flushed = number,
                    (_, count) => self.committed += count as usize,
                }
            }
        }
        self.commit()
    }

    /// Sends what is due, and flushes what is new.
    pub(super) fn advance(&mut self) -> Result<()> {
        if !self.proposed.is_empty() && !self.is_leader {
            self.links[0].send(FORWARD, take(&mut self.own.proposed), &self.proposed);
            self.proposed.clear();
        } else if !self.proposed.is_empty() && self.has_quorum() {
            self.last_entry += 1;
            self.own.in_entry = take(&mut self.own.proposed);
            for link in &mut self.links {
                link.share.in_entry = take(&mut link.share.proposed);
                link.send(ENTRY, self.last_entry, &self.proposed);
            }
            self.unflushed.append(&mut self.proposed);
        }
        self.drain()?;
        if let Some((file, end)) = self.log.as_mut().filter(|_| !self.unflushed.is_empty()) {
            file.write_at(*end, &self.unflushed).and_then(|()| file.sync())?;
            *end = (*end + self.unflushed.len() as u64) % LOG_BYTES;
            if !self.is_leader {
                self.links[0].send(FLUSHED, self.last_entry, &[]);
            }
        }
        self.unflushed.clear();
        self.commit()
    }

    /// Whether most voters have the last entry. The leader has it before it looks.
    fn has_quorum(&self) -> bool {
        self.links.iter().filter(|link| link.flushed == self.last_entry).count() >= self.voters / 2
    }

    fn commit(&mut self) -> Result<()> {
        if self.is_leader && self.has_quorum() {
            self.committed += take(&mut self.own.in_entry) as usize;
            for link in self.links.iter_mut().filter(|link| link.share.in_entry > 0) {
                let count = take(&mut link.share.in_entry);
                link.send(COMMITTED, count, &[]);
            }
        }
        self.drain()
    }

    fn drain(&mut self) -> Result<()> {
        Ok(self.links.iter_mut().try_for_each(|link| link.pipe.drain())?)
    }
}
