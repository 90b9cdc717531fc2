//! The admin endpoint: metrics, probes, ZooKeeper's commands and a page, all read-only.
//!
//! [`listener`] and [`exchange`] speak HTTP, [`routes`] picks the answer, and [`visitor`] is the
//! only way from there to a node.

mod api;
mod commands;
mod exchange;
mod listener;
mod metrics;
mod routes;
mod summary;
mod visitor;

use std::net::ToSocketAddrs;

use crate::net::{self, resolve};
use crate::server::admin::{Endpoint, Running};
use crate::server::{ServerBuilder, StartError};
use listener::Listener;
use routes::Site;

const BACKLOG: i32 = 128;

impl ServerBuilder {
    /// Serves the admin endpoint over HTTP at this address: `/metrics`, `/live`, `/ready`,
    /// `/commands` and a page at `/`. Port 0 picks a free one; see
    /// [`admin_addr`](crate::Server::admin_addr).
    ///
    /// It changes nothing and asks for no password, so give a loopback address unless the network
    /// is trusted.
    ///
    /// ```
    /// let server = zoolet::Server::builder().in_memory().admin("127.0.0.1:0").start()?;
    /// println!("http://{}", server.admin_addr().unwrap());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn admin(mut self, address: impl ToSocketAddrs) -> Self {
        self.admin.endpoint = endpoint(address, true);
        self
    }

    /// The same, unless [`admin`](Self::admin) or zoo.cfg has chosen otherwise. If the address is
    /// taken, as by another server on this host, the server logs a warning and starts without it.
    pub fn admin_by_default(mut self, address: impl ToSocketAddrs) -> Self {
        if matches!(self.admin.endpoint, Endpoint::Unchosen) {
            self.admin.endpoint = endpoint(address, false);
        }
        self
    }

    /// Lets the admin endpoint be reached under these host names, or with `"*"` any.
    ///
    /// Otherwise it answers only to IP addresses and `localhost`, so that a web site cannot read it
    /// by pointing a name of its own at this machine.
    pub fn admin_hosts(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.admin.hosts.extend(names.into_iter().map(Into::into));
        self
    }
}

fn endpoint(address: impl ToSocketAddrs, is_required: bool) -> Endpoint {
    let address = resolve(address);
    Endpoint::On(Box::new(move |gauges, hosts| {
        let address =
            address.map_err(|error| StartError::Settings(format!("bad admin address: {error}")))?;
        let socket = match net::bind(address, BACKLOG) {
            Ok(socket) => socket,
            Err(cause) if is_required => return Err(StartError::Listen { address, cause }),
            Err(error) => {
                tracing::warn!(
                    %address,
                    %error,
                    "going without the admin endpoint; set admin.serverPort to a free port"
                );
                return Ok(None);
            }
        };
        let (address, site) = (socket.local_addr()?, Site { gauges, hosts });
        let listener = Listener::start(socket, move |stream| exchange::serve(stream, &site))?;
        Ok(Some(Running { address, _listener: Box::new(listener) }))
    }))
}
