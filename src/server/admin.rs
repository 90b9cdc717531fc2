//! The admin endpoint's place in a server's life. The endpoint itself is a layer above.

use std::net::SocketAddr;
use std::sync::Arc;

use super::{Gauges, Server, StartError};

type Start =
    Box<dyn FnOnce(Arc<Gauges>, Vec<String>) -> Result<Option<Running>, StartError> + Send>;

#[derive(Default)]
pub(crate) struct AdminSettings {
    pub(crate) endpoint: Endpoint,
    pub(crate) hosts: Vec<String>,
}

#[derive(Default)]
pub(crate) enum Endpoint {
    #[default]
    Unchosen,
    #[cfg(feature = "migrate")]
    Off,
    On(Start),
}

/// Dropping it stops the endpoint and joins its threads.
pub(crate) struct Running {
    pub(crate) address: SocketAddr,
    pub(crate) _listener: Box<dyn Send + Sync>,
}

impl AdminSettings {
    pub(super) fn start(self, mut server: Server) -> Result<Server, StartError> {
        if let Endpoint::On(start) = self.endpoint {
            server.admin = start(server.gauges.clone(), self.hosts)?;
        }
        Ok(server)
    }
}

impl Server {
    /// Where the admin endpoint is served, if it is.
    pub fn admin_addr(&self) -> Option<SocketAddr> {
        self.admin.as_ref().map(|running| running.address)
    }
}
