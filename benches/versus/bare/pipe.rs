//! Frames over a socket that never blocks, plain or under TLS.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::sync::Arc;

use mio::net::TcpStream;
use rustls::{ServerConfig, ServerConnection};

use crate::load::split_frame;

const READ_BYTES: usize = 4 << 10;
/// A value of this size is sent from where it is.
const UNCOPIED_BYTES: usize = 2 << 10;

pub(super) struct Pipe {
    pub(super) socket: TcpStream,
    tls: Option<Box<ServerConnection>>,
    pub(super) input: Input,
    pub(super) output: Output,
}

#[derive(Default)]
pub(super) struct Input {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Input {
    pub(super) fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub(super) fn next_frame(&mut self) -> Option<&[u8]> {
        let (frame, rest) = split_frame(&self.buffer[self.start..self.end])?;
        self.start = self.end - rest.len();
        Some(frame)
    }
}

#[derive(Default)]
pub(super) struct Output {
    pieces: VecDeque<Cow<'static, [u8]>>,
    /// Of the first piece.
    sent: usize,
}

impl Output {
    pub(super) fn raw(&mut self, bytes: &[u8]) {
        match self.pieces.back_mut() {
            Some(Cow::Owned(last)) => last.extend_from_slice(bytes),
            _ => {
                let mut piece = Vec::with_capacity(256);
                piece.extend_from_slice(bytes);
                self.pieces.push_back(piece.into());
            }
        }
    }

    pub(super) fn frame(&mut self, parts: &[&[u8]]) {
        self.frame_around(parts, &[], &[]);
    }

    pub(super) fn frame_around(&mut self, before: &[&[u8]], value: &'static [u8], after: &[u8]) {
        let length = before.iter().chain([&value, &after]).map(|part| part.len() as u32);
        self.raw(&length.sum::<u32>().to_be_bytes());
        before.iter().for_each(|part| self.raw(part));
        match value.len() {
            ..UNCOPIED_BYTES => self.raw(value),
            _ => self.pieces.push_back(value.into()),
        }
        self.raw(after);
    }

    fn write_to(&mut self, sink: &mut impl Write) -> io::Result<()> {
        let count = if self.pieces.len() == 1 {
            sink.write(&self.pieces[0][self.sent..])?
        } else {
            let mut slices = Vec::from_iter(self.pieces.iter().map(|piece| IoSlice::new(piece)));
            slices[0].advance(self.sent);
            sink.write_vectored(&slices)?
        };
        self.sent += count;
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.len() <= self.sent) {
            self.sent -= piece.len();
        }
        Ok(())
    }
}

fn unless_blocked(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error) })
}

impl Pipe {
    pub(super) fn new(socket: TcpStream, tls: Option<Arc<ServerConfig>>) -> anyhow::Result<Self> {
        socket.set_nodelay(true)?;
        let tls = tls.map(ServerConnection::new).transpose()?.map(Box::new);
        Ok(Self { socket, tls, input: Input::default(), output: Output::default() })
    }

    /// Reads all that has arrived.
    pub(super) fn fill(&mut self) -> io::Result<()> {
        let Input { buffer, start, end } = &mut self.input;
        buffer.copy_within(*start..*end, 0);
        *end -= std::mem::take(start);
        loop {
            if *end == buffer.len() {
                buffer.resize(READ_BYTES + 2 * *end, 0);
            }
            let read = match &mut self.tls {
                Some(tls) => {
                    rustls::Stream::new(&mut **tls, &mut self.socket).read(&mut buffer[*end..])
                }
                None => self.socket.read(&mut buffer[*end..]),
            };
            match read {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => *end += count,
                Err(error) => return unless_blocked(Err(error)),
            }
            if *end < buffer.len() && self.tls.is_none() {
                return Ok(());
            }
        }
    }

    /// Writes as much as the socket takes.
    pub(super) fn drain(&mut self) -> io::Result<()> {
        let mut write_all = || loop {
            match &mut self.tls {
                Some(tls) if tls.wants_write() => drop(tls.write_tls(&mut self.socket)?),
                _ if self.output.pieces.is_empty() => return Ok(()),
                Some(tls) => self.output.write_to(&mut tls.writer())?,
                None => self.output.write_to(&mut self.socket)?,
            }
        };
        unless_blocked(write_all())
    }
}
