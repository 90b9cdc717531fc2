//! A connection's bytes, plain or under TLS.

use std::io::{self, IoSlice, Read, Write};

use mio::net::TcpStream;

#[cfg(feature = "tls")]
use super::tls::{Channel, Tls};

/// A socket that is listening.
pub(crate) struct Port<Socket = std::net::TcpListener> {
    pub(crate) socket: Socket,
    pub(crate) security: Security,
}

/// What a port does to its connections.
pub(crate) enum Security {
    Plain,
    #[cfg(feature = "tls")]
    Tls(Box<Tls>),
}

pub(crate) struct Stream {
    pub(crate) tcp: TcpStream,
    #[cfg(feature = "tls")]
    tls: Option<Box<Channel>>,
}

/// Returns what the TLS channel gives, if there is one.
macro_rules! under_tls {
    ($tls:expr, |$channel:ident| $result:expr) => {
        #[cfg(feature = "tls")]
        if let Some($channel) = $tls {
            return $result;
        }
    };
}

impl Stream {
    pub(crate) fn new(tcp: TcpStream, security: &Security) -> io::Result<Self> {
        Ok(match security {
            Security::Plain => Self {
                tcp,
                #[cfg(feature = "tls")]
                tls: None,
            },
            #[cfg(feature = "tls")]
            Security::Tls(tls) => Self { tcp, tls: Some(Box::new(Channel::new(tls)?)) },
        })
    }

    /// The end that has dialled `host`.
    #[cfg(feature = "cluster")]
    pub(crate) fn dialled(tcp: TcpStream, security: &Security, host: &str) -> io::Result<Self> {
        match security {
            Security::Plain => Ok(Self { tcp, tls: None }),
            Security::Tls(tls) => Ok(Self { tcp, tls: Some(Box::new(Channel::dial(tls, host)?)) }),
        }
    }

    /// `Interrupted` means that there is nothing yet, and more to read.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        under_tls!(&mut self.tls, |channel| channel.read(&mut self.tcp, buffer));
        self.tcp.read(buffer)
    }

    /// Whether a read that does not fill its buffer has taken all that there is.
    pub(crate) fn drains_in_one_read(&self) -> bool {
        under_tls!(&self.tls, |_channel| false);
        cfg!(unix)
    }

    /// Sends what is [unsent](Self::unsent_bytes), and then takes some of `slices`.
    pub(crate) fn write(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        under_tls!(&mut self.tls, |channel| channel.write(&mut self.tcp, slices));
        match slices {
            [only] => self.tcp.write(only),
            _ => self.tcp.write_vectored(slices),
        }
    }

    /// Ciphertext that the socket has not taken yet.
    pub(crate) fn unsent_bytes(&self) -> usize {
        under_tls!(&self.tls, |channel| channel.unsent_bytes);
        0
    }

    /// The subject of the certificate that the client has proved to be its own.
    pub(crate) fn subject(&self) -> Option<String> {
        under_tls!(&self.tls, |channel| channel.subject());
        None
    }
}

#[cfg(feature = "tls")]
impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(channel) = &mut self.tls {
            channel.close(&mut self.tcp);
        }
    }
}
