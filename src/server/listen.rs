//! The listener's settings, and starting it.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use super::facts::Ports;
use super::words::Words;
use super::{Server, ServerBuilder, StartError};
use crate::net::{self, Listener, Port, Security, Service, resolve};

pub(crate) struct ListenSettings {
    addresses: Vec<(io::Result<SocketAddr>, Security)>,
    /// Sockets that are listening already.
    pub(crate) sockets: Vec<TcpListener>,
    words: Vec<String>,
    threads: Option<NonZero<usize>>,
    backlog: i32,
    /// zoo.cfg's `tickTime`, for `conf`.
    pub(crate) tick: Option<Duration>,
}

impl Default for ListenSettings {
    fn default() -> Self {
        Self {
            addresses: Vec::new(),
            sockets: Vec::new(),
            words: Vec::new(),
            threads: None,
            backlog: 4096,
            tick: None,
        }
    }
}

impl ServerBuilder {
    /// Serves ZooKeeper clients at this address too. Port 0 picks a free one; see
    /// [`Server::local_addr`]. Call it again for more addresses.
    pub fn listen(mut self, address: impl ToSocketAddrs) -> Self {
        self.listen.addresses.push((resolve(address), Security::Plain));
        self
    }

    /// Serves ZooKeeper clients over TLS at this address: ZooKeeper's `secureClientPort`. A client
    /// that shows a certificate has its subject as an `x509` identity.
    #[cfg(feature = "tls")]
    pub fn listen_tls(mut self, address: impl ToSocketAddrs, tls: net::tls::Tls) -> Self {
        self.settings.authenticator.has_x509 |= tls.asks_for_certificates();
        self.listen.addresses.push((resolve(address), Security::Tls(Box::new(tls))));
        self
    }

    /// Allows these four-letter words, or with `"*"` all, besides `srvr`.
    pub fn four_letter_words(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.listen.words.extend(words.into_iter().map(Into::into));
        self
    }

    /// How many threads serve connections. Default one for every two cores, up to 8.
    pub fn io_threads(mut self, threads: NonZero<usize>) -> Self {
        self.listen.threads = Some(threads);
        self
    }

    /// How many connections may wait to be accepted. Default 4096.
    pub fn listen_backlog(mut self, connections: u16) -> Self {
        self.listen.backlog = connections.into();
        self
    }
}

impl ListenSettings {
    /// Done before recovery, so that a port that is taken is found at once.
    pub(super) fn bind(&mut self) -> Result<Vec<Port>, StartError> {
        let bind = |(address, security): (io::Result<SocketAddr>, Security)| {
            #[cfg(feature = "tls")]
            if let Security::Tls(tls) = &security {
                tls.check().map_err(|error| StartError::Settings(error.to_string()))?;
            }
            let address = address.map_err(|error| {
                StartError::Settings(format!("bad address to listen on: {error}"))
            })?;
            let socket = net::bind(address, self.backlog)
                .map_err(|cause| StartError::Listen { address, cause })?;
            Ok(Port { socket, security })
        };
        let plain = |socket| Ok(Port { socket, security: Security::Plain });
        self.sockets.drain(..).map(plain).chain(self.addresses.drain(..).map(bind)).collect()
    }

    pub(super) fn start(self, mut server: Server, sockets: Vec<Port>) -> io::Result<Server> {
        if sockets.is_empty() {
            return Ok(server);
        }
        let first = |is_plain| {
            let port = sockets.iter().find(|it| matches!(it.security, Security::Plain) == is_plain);
            port.map(|port| port.socket.local_addr()).transpose()
        };
        let (plain, secure) = (first(true)?, first(false)?);
        server.gauges.ports.get_or_init(|| Ports {
            plain,
            secure,
            backlog: self.backlog,
            tick: self.tick,
        });
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = self.threads.map_or_else(|| (cores() / 2).clamp(1, 8), NonZero::get);
        let service = Service {
            chain: server.chain.clone(),
            registry: server.gauges.connections.clone(),
            monitor: Arc::new(Words { gauges: server.gauges.clone(), allowed: self.words }),
        };
        let listener = Listener::start(service, sockets, threads)?;
        server.keeper.listener_busy_since.get_or_init(|| Box::new(listener.busy_probe()));
        server.listener = Some(listener);
        Ok(server)
    }
}

impl Server {
    /// The first address that the server listens on without TLS, if any.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.gauges.ports.get()?.plain
    }

    /// The first address that the server listens on with TLS, if any.
    #[cfg(feature = "tls")]
    pub fn tls_addr(&self) -> Option<SocketAddr> {
        self.gauges.ports.get()?.secure
    }
}
