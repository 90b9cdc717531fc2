//! Accepts connections and deals them out to the I/O threads.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::net::TcpListener;
use mio::{Interest, Token};

use super::Service;
use super::io_loop::Inbox;
use super::stream::{Port, Security, Stream};

pub(super) const ACCEPT: Token = Token(usize::MAX - 1);
/// The pause after an error, such as having no file descriptor left.
const BACK_OFF: Duration = Duration::from_millis(50);
const ACCEPTS_PER_ROUND: usize = 128;
const QUIET_AFTER_WARNING: Duration = Duration::from_secs(10);

pub(super) struct Acceptor {
    ports: Vec<Port<TcpListener>>,
    inboxes: Vec<Arc<Inbox>>,
    accepted: usize,
    /// When to accept without having been told of a new connection.
    pub(super) retry_at: Option<Instant>,
    warned_at: Option<Instant>,
}

impl Acceptor {
    pub(super) fn new(
        ports: Vec<Port>,
        inboxes: Vec<Arc<Inbox>>,
        registry: &mio::Registry,
    ) -> io::Result<Self> {
        let register = |Port { socket, security }| {
            std::net::TcpListener::set_nonblocking(&socket, true)?;
            let mut socket = TcpListener::from_std(socket);
            registry.register(&mut socket, ACCEPT, Interest::READABLE)?;
            Ok(Port { socket, security })
        };
        let ports = ports.into_iter().map(register).collect::<io::Result<_>>()?;
        Ok(Self { ports, inboxes, accepted: 0, retry_at: None, warned_at: None })
    }

    pub(super) fn accept(&mut self, service: &Service) {
        self.retry_at = None;
        for port in 0..self.ports.len() {
            let accepted = (0..ACCEPTS_PER_ROUND).try_for_each(|_| self.accept_one(port, service));
            let pause = match accepted {
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                Err(error) => {
                    if self.may_warn() {
                        tracing::warn!(%error, "cannot accept connections for now");
                    }
                    BACK_OFF
                }
                Ok(()) => Duration::ZERO,
            };
            self.retry_at = Some(Instant::now() + pause);
        }
    }

    fn accept_one(&mut self, port: usize, service: &Service) -> io::Result<()> {
        let Port { socket, security } = &self.ports[port];
        let (tcp, peer) = match socket.accept() {
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => return Ok(()),
            accepted => accepted?,
        };
        let stream = Stream::new(tcp, security)?;
        let engine = &service.chain.engine;
        let allowed = engine.settings.limits.connections_per_address;
        let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
        let (is_secure, now) = (!matches!(security, Security::Plain), engine.clock.unix_millis());
        if let Some(info) = service.registry.enter(peer, is_secure, allowed, now) {
            self.accepted += 1;
            self.inboxes[self.accepted % self.inboxes.len()].hand(stream, info);
        } else if self.may_warn() {
            let limit = "connections_per_address";
            tracing::warn!(client = %peer, limit, allowed, "connection refused");
        }
        Ok(())
    }

    fn may_warn(&mut self) -> bool {
        let may = self.warned_at.is_none_or(|time| time.elapsed() >= QUIET_AFTER_WARNING);
        if may {
            self.warned_at = Some(Instant::now());
        }
        may
    }
}
