//! One end of TLS, over a socket that never blocks.

use std::io::{self, ErrorKind, IoSlice, Read, Write};

use mio::net::TcpStream;
use rustls::{Connection, ServerConnection};

use super::{Tls, subject};

/// What a slow reader can leave here. Input is bounded too, by being read only when it is wanted.
const UNSENT_BYTES: usize = 64 << 10;
/// rustls takes 4 KiB at a time.
const READS_PER_TURN: usize = 16;

pub(in crate::net) struct Channel {
    connection: Connection,
    pub(in crate::net) unsent_bytes: usize,
}

impl Channel {
    pub(in crate::net) fn new(tls: &Tls) -> io::Result<Self> {
        let config = tls.server_config().map_err(io::Error::other)?;
        Ok(Self::over(ServerConnection::new(config).map_err(io::Error::other)?.into()))
    }

    #[cfg(feature = "cluster")]
    pub(in crate::net) fn dial(tls: &Tls, host: &str) -> io::Result<Self> {
        let config = tls.client_config().map_err(io::Error::other)?;
        let name = host.to_owned().try_into().map_err(io::Error::other)?;
        let connection = rustls::ClientConnection::new(config, name).map_err(io::Error::other)?;
        Ok(Self::over(connection.into()))
    }

    fn over(mut connection: Connection) -> Self {
        connection.set_buffer_limit(Some(UNSENT_BYTES));
        Self { connection, unsent_bytes: 0 }
    }

    fn process(&mut self, tcp: &TcpStream) -> io::Result<()> {
        let state = self.connection.process_new_packets().map_err(|error| {
            let client = tcp.peer_addr().ok().map(tracing::field::display);
            tracing::warn!(client, %error, "closing a TLS connection");
            io::Error::new(ErrorKind::InvalidData, error)
        })?;
        self.unsent_bytes = state.tls_bytes_to_write();
        Ok(())
    }

    pub(in crate::net) fn read(
        &mut self,
        tcp: &mut TcpStream,
        buffer: &mut [u8],
    ) -> io::Result<usize> {
        let mut filled = 0;
        let so_far = |filled, error| if filled > 0 { Ok(filled) } else { Err(error) };
        for reads in 0.. {
            match self.connection.reader().read(&mut buffer[filled..]) {
                Ok(0) => return Ok(filled),
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // Frames carry their lengths, so a close with no notice cuts nothing short unseen.
                Err(_) => return Ok(filled),
            }
            if filled == buffer.len() || reads == READS_PER_TURN {
                break;
            }
            if let Err(error) = self.connection.read_tls(tcp) {
                return so_far(filled, error);
            }
            self.process(tcp)?;
        }
        so_far(filled, ErrorKind::Interrupted.into())
    }

    pub(in crate::net) fn write(
        &mut self,
        tcp: &mut TcpStream,
        slices: &[IoSlice<'_>],
    ) -> io::Result<usize> {
        self.flush(tcp)?;
        let taken = self.connection.writer().write_vectored(slices)?;
        self.process(tcp)?;
        match self.flush(tcp) {
            Err(error)
                if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Err(error)
            }
            _ => Ok(taken),
        }
    }

    fn flush(&mut self, tcp: &mut TcpStream) -> io::Result<()> {
        while self.connection.wants_write() {
            match self.connection.write_tls(tcp)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => self.unsent_bytes = self.unsent_bytes.saturating_sub(count),
            }
        }
        Ok(())
    }

    /// Tells the client that the end is meant, or why it has come, if the socket has room.
    pub(in crate::net) fn close(&mut self, tcp: &mut TcpStream) {
        self.connection.send_close_notify();
        let _ = self.flush(tcp);
    }

    pub(in crate::net) fn subject(&self) -> Option<String> {
        let chain = self.connection.peer_certificates()?;
        subject::of(chain.first().filter(|_| !self.connection.is_handshaking())?)
    }
}
