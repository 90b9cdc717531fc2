//! The listener for ZooKeeper clients, on mio.
//!
//! [`connection`] is the protocol with no I/O, [`socket`] moves its bytes, and [`io_loop`] takes
//! turns among sockets. No thread here ever waits for the disk or for a client.

mod acceptor;
mod address;
mod connection;
#[cfg(feature = "testing")]
mod direct;
mod io_loop;
mod login;
mod overload;
mod poller;
mod registry;
mod sasl;
mod socket;
mod stream;
#[cfg(feature = "tls")]
pub(crate) mod tls;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

#[cfg(feature = "migrate")]
pub(crate) use address::every_interface;
pub(crate) use address::{bind, resolve};
#[cfg(feature = "testing")]
pub(crate) use direct::converse;
#[cfg(feature = "cluster")]
pub(crate) use poller::{Expected, Poller};
pub(crate) use registry::{ConnectionInfo, Registry, Traffic};
#[cfg(feature = "cluster")]
pub(crate) use stream::Stream;
pub(crate) use stream::{Port, Security};

use crate::host::{self, catch_panic};
use crate::processor::Chain;
use acceptor::Acceptor;
use io_loop::{Inbox, IoLoop};

/// Answers four-letter words.
pub(crate) trait Monitor: Send + Sync {
    /// `None` if it is no such word.
    fn answer(&self, word: &str, asker: SocketAddr) -> Option<String>;
}

/// What all of a listener's threads share.
pub(crate) struct Service {
    pub(crate) chain: Arc<Chain>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) monitor: Arc<dyn Monitor>,
}

/// Stops and closes every connection when it is dropped.
pub(crate) struct Listener {
    inboxes: Vec<Arc<Inbox>>,
    threads: Vec<JoinHandle<()>>,
}

impl Listener {
    pub(crate) fn start(service: Service, ports: Vec<Port>, threads: usize) -> io::Result<Self> {
        let service = Arc::new(service);
        let loops = (0..threads).map(|_| IoLoop::new(service.clone(), threads));
        let mut loops = loops.collect::<io::Result<Vec<_>>>()?;
        let inboxes = Vec::from_iter(loops.iter().map(|it| it.inbox.clone()));
        loops[0].acceptor = Some(Acceptor::new(ports, inboxes.clone(), loops[0].poll.registry())?);
        let mut listener = Self { inboxes, threads: Vec::new() };
        for io_loop in loops {
            let chain = service.chain.clone();
            listener.threads.push(host::spawn("net", move || {
                catch_panic("the listener", || io_loop.run())
                    .unwrap_or_else(|fault| chain.fail(fault, false));
            })?);
        }
        Ok(listener)
    }

    /// Tells since when some thread has been unable to look for traffic, if one is at work.
    pub(crate) fn busy_probe(&self) -> impl Fn() -> Option<Duration> + Send + Sync + use<> {
        let inboxes = self.inboxes.clone();
        move || inboxes.iter().filter_map(|inbox| inbox.busy_since()).min()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.inboxes.iter().for_each(|inbox| inbox.stop());
        self.threads.drain(..).for_each(host::join);
    }
}
