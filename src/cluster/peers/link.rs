//! One connection between two members: a greeting with a version, then frames with a length each.

use std::io::{self, ErrorKind, IoSlice};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::event::Event;

use crate::model::Limits;
use crate::net::Stream;

/// The last byte is the version of all that follows.
const GREETING: &[u8] = b"ZLT-PEER\x02";
const KEPT_BUFFER_BYTES: usize = 1 << 20;
/// Members report several times a second, so a link that stays silent leads nowhere.
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);
const IDLE_PATIENCE: Duration = Duration::from_secs(30);

/// The largest frame that a server with these limits sends: a full batch, and one request more.
pub(in crate::cluster) fn largest_frame(limits: &Limits) -> usize {
    let parts = limits.multi_operations.min(limits.request_bytes);
    ((16 << 20) + 8 * limits.request_bytes as u64 + 64 * parts as u64).min(u32::MAX.into()) as usize
}

pub(super) struct Link {
    /// `None` while the host name is looked up.
    pub(super) stream: Option<Stream>,
    /// What was dialled. A link that was accepted has none.
    pub(super) address: Option<Arc<str>>,
    is_greeted: bool,
    pub(super) is_readable: bool,
    is_writable: bool,
    has_hung_up: bool,
    input: Vec<u8>,
    output: Vec<u8>,
    written: usize,
    heard: Instant,
    /// Since when it has sent and heard nothing back.
    unanswered_since: Option<Instant>,
}

fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem.to_string())
}

impl Link {
    pub(super) fn new(stream: Option<Stream>, address: Option<Arc<str>>) -> Self {
        let (is_dialled, now) = (address.is_some(), Instant::now());
        Self {
            stream,
            address,
            is_greeted: is_dialled,
            is_readable: false,
            is_writable: false,
            has_hung_up: false,
            input: Vec::new(),
            output: if is_dialled { GREETING.into() } else { Vec::new() },
            written: 0,
            heard: now,
            unanswered_since: Some(now),
        }
    }

    pub(super) fn notice(&mut self, event: &Event) -> io::Result<()> {
        self.has_hung_up |= event.is_read_closed() || event.is_error();
        self.is_readable |= event.is_readable() || self.has_hung_up;
        self.is_writable |= event.is_writable();
        match &self.stream {
            Some(stream) if self.has_hung_up => stream.tcp.take_error()?.map_or(Ok(()), Err),
            _ => Ok(()),
        }
    }

    pub(super) fn is_dead(&self, now: Instant) -> bool {
        self.unanswered_since.is_some_and(|since| now > since + ANSWER_PATIENCE)
            || now > self.heard + IDLE_PATIENCE
    }

    pub(super) fn push(&mut self, frame: &[u8], largest_frame: usize) -> io::Result<()> {
        if self.output.len() - self.written > 2 * largest_frame {
            return Err(io::Error::other("it does not read what it is sent"));
        }
        if self.written > self.output.len() / 2 {
            self.output.drain(..std::mem::take(&mut self.written));
        }
        self.output.extend((frame.len() as u32).to_le_bytes());
        self.output.extend_from_slice(frame);
        if self.address.is_some() {
            self.unanswered_since.get_or_insert_with(Instant::now);
        }
        Ok(())
    }

    pub(super) fn write(&mut self) -> io::Result<()> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        while self.is_writable && (self.written < self.output.len() || stream.unsent_bytes() > 0) {
            match stream.write(&[IoSlice::new(&self.output[self.written..])]) {
                // TLS takes no more before its handshake is done.
                Ok(0) if stream.unsent_bytes() == 0 => break,
                Ok(count) => self.written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.is_writable = false,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        if self.written == self.output.len() {
            self.written = 0;
            self.output.clear();
            self.output.shrink_to(KEPT_BUFFER_BYTES);
        }
        Ok(())
    }

    /// Reads once, and shows `visit` each frame that is now whole.
    pub(super) fn read(
        &mut self,
        scratch: &mut [u8],
        largest_frame: usize,
        mut visit: impl FnMut(&[u8]) -> postcard::Result<()>,
    ) -> io::Result<()> {
        let Some(stream) = self.stream.as_mut().filter(|_| self.is_readable) else { return Ok(()) };
        match stream.read(scratch) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => {
                self.is_readable =
                    count == scratch.len() || self.has_hung_up || !stream.drains_in_one_read();
                self.input.extend_from_slice(&scratch[..count]);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.is_readable = false;
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            Err(error) => return Err(error),
        }
        let mut rest = self.input.as_slice();
        if !self.is_greeted {
            let Some(greeting) = rest.split_off(..GREETING.len()) else { return Ok(()) };
            if greeting != GREETING {
                return Err(invalid(
                    "it is no zoolet member of this version, or differs in its use of TLS",
                ));
            }
            self.is_greeted = true;
        }
        (self.heard, self.unanswered_since) = (Instant::now(), None);
        while let Some((&length, body)) = rest.split_first_chunk() {
            let length = u32::from_le_bytes(length) as usize;
            if length > largest_frame {
                return Err(invalid(
                    "it sent too much at once; give all members the same `request_bytes`",
                ));
            }
            let Some((frame, later)) = body.split_at_checked(length) else { break };
            visit(frame).map_err(invalid)?;
            rest = later;
        }
        self.input.drain(..self.input.len() - rest.len());
        if self.input.is_empty() {
            self.input.shrink_to(KEPT_BUFFER_BYTES);
        }
        Ok(())
    }
}
