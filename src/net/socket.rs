//! Moves one connection's bytes, a bounded amount at each turn.

use std::io::{self, ErrorKind, IoSlice};
use std::time::Duration;

use mio::event::Event;

use super::connection::{Connection, Phase, Round};
use super::stream::Stream;
use crate::wire::Output;

const READ_BYTES: usize = 64 << 10;
const WRITE_BYTES: usize = 256 << 10;
/// Once one pass over the sockets has written this much, the rest write little until their next
/// turn. Otherwise a crowd that asks for large replies all at once would hold up everyone.
const PASS_BYTES: usize = 8 * WRITE_BYTES;
const LEAST_WRITE_BYTES: usize = 4 << 10;

/// Buffers that are lent to the socket whose turn it is, so that an idle one needs none.
pub(super) struct Scratch {
    input: Vec<u8>,
    output: Output,
    /// By all sockets in this pass.
    pub(super) written: usize,
}

impl Default for Scratch {
    fn default() -> Self {
        Self { input: vec![0; READ_BYTES], output: Output::default(), written: 0 }
    }
}

#[derive(PartialEq)]
pub(super) enum Next {
    /// It will be woken by its socket or its outbox.
    Wait,
    WaitForRoom,
    Again,
    Close,
}

pub(super) struct Socket {
    stream: Stream,
    pub(super) connection: Connection,
    /// What has been read and not yet handled. It grows only as bytes arrive.
    input: Vec<u8>,
    is_readable: bool,
    is_writable: bool,
    has_hung_up: bool,
    /// When it last took a reply or finished a request, in session time.
    pub(super) progressed: Duration,
    /// Its [`memory`](Self::memory) as the thread has it on record.
    pub(super) counted: (usize, usize),
    pub(super) is_scheduled: bool,
    pub(super) is_listed_for_room: bool,
}

impl Socket {
    pub(super) fn new(stream: Stream, connection: Connection, now: Duration) -> Self {
        let (input, has_hung_up, counted, is_scheduled) = Default::default();
        let (is_readable, is_writable) = (true, true);
        Self {
            stream,
            connection,
            input,
            is_readable,
            is_writable,
            has_hung_up,
            progressed: now,
            counted,
            is_scheduled,
            is_listed_for_room: false,
        }
    }

    pub(super) fn notice(&mut self, event: &Event) {
        self.has_hung_up |= event.is_read_closed() || event.is_error();
        self.is_readable |= event.is_readable() || self.has_hung_up;
        self.is_writable |= event.is_writable() || event.is_error();
    }

    /// The memory that it has to itself, and the node data that it keeps alive.
    pub(super) fn memory(&self) -> (usize, usize) {
        let (output, shared) = self.connection.output.memory();
        let held = self.connection.held_bytes() + self.stream.unsent_bytes();
        (self.input.capacity() + held + output, shared)
    }

    fn has_unsent(&self) -> bool {
        !self.connection.output.is_empty() || self.stream.unsent_bytes() > 0
    }

    pub(super) fn turn(&mut self, round: &mut Round, scratch: &mut Scratch) -> Next {
        if self.counted == (0, 0) {
            self.progressed = round.now;
        }
        if self.connection.output.is_empty() {
            self.connection.output = std::mem::take(&mut scratch.output);
        }
        let next = self.exchange(round, scratch).unwrap_or_else(|error| {
            tracing::debug!(client = %self.connection.info.peer, %error, "connection lost");
            Next::Close
        });
        if self.connection.output.is_empty() {
            let output = std::mem::take(&mut self.connection.output);
            scratch.output =
                if output.memory().0 <= WRITE_BYTES { output } else { Output::default() };
        }
        next
    }

    fn exchange(&mut self, round: &mut Round, scratch: &mut Scratch) -> io::Result<Next> {
        self.connection.collect(round);
        self.handle(&[], round);
        if self.is_readable && self.connection.wants_input(round) {
            self.read(round, &mut scratch.input)?;
        }
        let was_paused = !self.connection.wants_input(round);
        self.write(round, &mut scratch.written)?;
        let connection = &self.connection;
        let can_read = connection.wants_input(round) && (self.is_readable || was_paused);
        Ok(if connection.phase == Phase::Closing && !self.has_unsent() {
            Next::Close
        } else if can_read || self.is_writable && self.has_unsent() {
            Next::Again
        } else if connection.waits_for_room(round) {
            Next::WaitForRoom
        } else {
            Next::Wait
        })
    }

    fn read(&mut self, round: &mut Round, scratch: &mut [u8]) -> io::Result<()> {
        match self.stream.read(scratch) {
            Ok(0) => self.connection.close(),
            Ok(count) => {
                // Where a short read has drained the socket, that saves a call to find it out.
                let is_drained = count < scratch.len() && self.stream.drains_in_one_read();
                self.is_readable = !is_drained || self.has_hung_up;
                if self.connection.phase == Phase::Greeting {
                    self.connection.login.subject = self.stream.subject();
                }
                self.connection.attachment().inspect(|it| it.hear(round.now));
                self.handle(&scratch[..count], round);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.is_readable = false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn handle(&mut self, fresh: &[u8], round: &mut Round) {
        let taken;
        if self.input.is_empty() {
            taken = self.connection.receive(fresh, round);
            self.input = fresh[taken..].to_vec();
        } else {
            self.input.extend_from_slice(fresh);
            taken = self.connection.receive(&self.input, round);
            self.input.drain(..taken);
            if self.input.len() < self.input.capacity() / 4 {
                self.input.shrink_to_fit();
            }
        }
        if taken > 0 {
            self.progressed = round.now;
            self.connection.attachment().inspect(|it| it.hear(round.now));
        }
    }

    fn write(&mut self, round: &Round, written: &mut usize) -> io::Result<()> {
        let end = *written + if *written < PASS_BYTES { WRITE_BYTES } else { LEAST_WRITE_BYTES };
        // TLS takes less than a turn's worth at a time.
        while *written < end && self.has_unsent() && self.is_writable {
            match self.write_some(end - *written, round)? {
                0 => break,
                count => *written += count,
            }
        }
        Ok(())
    }

    fn write_some(&mut self, most: usize, round: &Round) -> io::Result<usize> {
        let output = &mut self.connection.output;
        let mut slices = [IoSlice::new(&[]); 64];
        let count = output.peek(most, &mut slices);
        match self.stream.write(&slices[..count]) {
            Ok(count) => {
                output.consume(count);
                self.progressed = round.now;
                // A client that is taking a long reply is alive, though we are not reading it.
                if !output.is_empty() {
                    self.connection.attachment().inspect(|it| it.hear(round.now));
                }
                return Ok(count);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.is_writable = false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(0)
    }
}
