//! The listener's settings, and starting it.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::num::NonZero;
use std::sync::Arc;

use super::words::Words;
use super::{Server, ServerBuilder, StartError};
use crate::net::{self, Listener, Service};

pub(crate) struct ListenSettings {
    addresses: Vec<io::Result<SocketAddr>>,
    /// Sockets that are listening already.
    pub(crate) sockets: Vec<TcpListener>,
    words: Vec<String>,
    threads: Option<NonZero<usize>>,
    backlog: i32,
}

impl Default for ListenSettings {
    fn default() -> Self {
        Self {
            addresses: Vec::new(),
            sockets: Vec::new(),
            words: Vec::new(),
            threads: None,
            backlog: 4096,
        }
    }
}

pub(super) struct Listening {
    _listener: Listener,
    addresses: Vec<SocketAddr>,
}

pub(crate) fn resolve(address: impl ToSocketAddrs) -> io::Result<SocketAddr> {
    address.to_socket_addrs()?.next().ok_or_else(|| io::Error::other("the name has no address"))
}

impl ServerBuilder {
    /// Serves ZooKeeper clients at this address too. Port 0 picks a free one; see
    /// [`Server::local_addr`]. Call it again for more addresses.
    pub fn listen(mut self, address: impl ToSocketAddrs) -> Self {
        self.listen.addresses.push(resolve(address));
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
    pub(super) fn bind(&mut self) -> Result<Vec<TcpListener>, StartError> {
        let bind = |address: io::Result<SocketAddr>| {
            let address = address.map_err(|error| {
                StartError::Settings(format!("bad address to listen on: {error}"))
            })?;
            net::bind(address, self.backlog).map_err(|cause| StartError::Listen { address, cause })
        };
        self.sockets.drain(..).map(Ok).chain(self.addresses.drain(..).map(bind)).collect()
    }

    pub(super) fn start(self, mut server: Server, sockets: Vec<TcpListener>) -> io::Result<Server> {
        if sockets.is_empty() {
            return Ok(server);
        }
        let addresses =
            sockets.iter().map(TcpListener::local_addr).collect::<io::Result<Vec<_>>>()?;
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = self.threads.map_or_else(|| (cores() / 2).clamp(1, 8), NonZero::get);
        let service = Service {
            chain: server.chain.clone(),
            registry: server.gauges.connections.clone(),
            monitor: Arc::new(Words { gauges: server.gauges.clone(), allowed: self.words }),
        };
        let listener = Listener::start(service, sockets, threads)?;
        server.keeper.listener_busy_since.get_or_init(|| Box::new(listener.busy_probe()));
        server.listening = Some(Listening { _listener: listener, addresses });
        Ok(server)
    }
}

impl Server {
    /// The first address that the server listens on, if any.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.listening.as_ref()?.addresses.first().copied()
    }
}
