//! One product's servers, which several cases use in turn.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;

use super::tls::{self, SecurePort};
use crate::Options;
use crate::clients::{SESSION_TIMEOUT, call, start_session};
use crate::support::process::{Ensemble, Product, ServerProcess};
use crate::support::wire::{Connection, Request};
use crate::throughput::DEFAULT_KEYS;
use crate::workload::{self, DEFAULT_VALUE_BYTES, Keys};

pub(super) const VOTERS: usize = 3;
pub(super) const VALUE: &[u8] = &[b'v'; DEFAULT_VALUE_BYTES];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Setup {
    Plain,
    /// A server of its own, since ZooKeeper has TLS only with Netty, which is not its default.
    Tls,
    /// [`VOTERS`], then one observer.
    Ensemble,
}

pub(super) struct Site<'a> {
    options: &'a Options,
    pub(super) product: Product,
    pub(super) ensemble: Ensemble,
    pub(super) secure_port: Option<SecurePort>,
    /// Small nodes that any case may read and write.
    pub(super) keys: Keys,
    /// How many nodes the catch-up cases have made.
    pub(super) filled: usize,
    paths_given: usize,
}

impl<'a> Site<'a> {
    pub(super) fn start(options: &'a Options, product: Product, setup: Setup) -> Result<Self> {
        let secure_port = (setup == Setup::Tls).then(SecurePort::new).transpose()?;
        let session_timeout = SESSION_TIMEOUT.as_millis().to_string();
        let mut settings = vec![
            ("maxSessionTimeout", session_timeout.as_str()),
            // The rest spare ZooKeeper a default that would decide a case: a backlog of 50,
            // quotas that only warn, 20 s for a follower to take in a snapshot, and a snapshot
            // for one that the log could serve.
            ("clientPortListenBacklog", "4096"),
            ("enforceQuota", "true"),
            ("initLimit", "30"),
            ("snapshotSizeFactor", "1000000000"),
        ];
        settings.extend(secure_port.iter().flat_map(SecurePort::settings));
        let ensemble = match setup {
            Setup::Ensemble => Ensemble::start(product, VOTERS, 1, &settings)?,
            _ => Ensemble { servers: vec![ServerProcess::standalone(product, &settings)?] },
        };
        let (keys, servers) =
            (Keys::new(DEFAULT_KEYS, DEFAULT_VALUE_BYTES, options.paths), ensemble.addresses());
        keys.create_on(&servers)?;
        let mut site =
            Self { options, product, ensemble, secure_port, keys, filled: 0, paths_given: 0 };
        let length = options.warm_up();
        if product == Product::ZooKeeper && !length.is_zero() {
            match setup {
                Setup::Plain => workload::warm_up(&servers, &site.keys, length)?,
                Setup::Tls => tls::warm_up(&mut site, length)?,
                Setup::Ensemble => workload::warm_up(&servers, &site.keys, length * VOTERS as u32)?,
            }
        }
        Ok(site)
    }

    /// That of the only server, or of the observer.
    pub(super) fn address(&self) -> SocketAddr {
        self.ensemble.servers[self.ensemble.servers.len() - 1].address()
    }

    pub(super) fn connect(&self) -> Result<Connection> {
        start_session(Connection::open(self.address())?)
    }

    pub(super) fn unused_path(&mut self) -> String {
        self.paths_given += 1;
        format!("/case-{}", self.paths_given)
    }

    /// Creates a node for one row, and returns its path with the session that made it.
    pub(super) fn new_node(&mut self, data: &[u8]) -> Result<(String, Connection)> {
        let (path, mut connection) = (self.unused_path(), self.connect()?);
        call(&mut connection, Request::create(&path, data))?;
        Ok((path, connection))
    }

    /// The median of the rounds, after one that lets ZooKeeper compile this case's code.
    pub(super) fn median(&self, mut round: impl FnMut(Duration) -> Result<f64>) -> Result<f64> {
        if self.product == Product::ZooKeeper && !self.options.warm_up().is_zero() {
            round(self.options.warm_up() / 8)?;
        }
        self.options.median(round)
    }
}
