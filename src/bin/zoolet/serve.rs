//! `zoolet serve`.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use zoolet::{Error, Health, Server};

pub(crate) const ADMIN_ADDRESS: &str = "127.0.0.1:8080";
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// Serve clients until SIGTERM or Ctrl-C, or until the server fails
#[derive(clap::Args)]
pub(crate) struct Serve {
    /// ZooKeeper's zoo.cfg. Without it: clients on 127.0.0.1:2181, the admin page on
    /// 127.0.0.1:8080, and data in ./zoolet-data
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Serve {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let builder = match self.config {
            Some(path) => zoolet::migrate::read_config(path)?,
            None => Server::builder().data_dir("zoolet-data").listen("127.0.0.1:2181"),
        };
        #[cfg(unix)]
        raise_file_limit();
        let (stop, stopped) = mpsc::channel();
        ctrlc::set_handler(move || stop.send(()).unwrap_or_default())?;
        let server = builder.admin_by_default(ADMIN_ADDRESS).start()?;
        supervise(&server, &stopped)
    }
}

/// Returns when told to stop. Only a restart helps a server that has failed, so that ends it too.
fn supervise(server: &Server, stopped: &Receiver<()>) -> anyhow::Result<()> {
    let mut has_served = server.status().role.is_serving();
    announce(server, if has_served { "serving" } else { "waiting for a leader" });
    loop {
        let is_told_to_stop =
            stopped.recv_timeout(CHECK_INTERVAL) != Err(RecvTimeoutError::Timeout);
        if let Health::Failed(fault) = server.health() {
            return Err(Error::ServerFailed(fault).into());
        }
        if is_told_to_stop {
            return Ok(());
        }
        if !has_served && server.status().role.is_serving() {
            has_served = true;
            announce(server, "serving");
        }
    }
}

fn announce(server: &Server, state: &str) {
    tracing::info!(
        address = server.local_addr().map(tracing::field::display),
        tls_address = server.tls_addr().map(tracing::field::display),
        admin_address = server.admin_addr().map(tracing::field::display),
        zxid = server.status().zxid,
        "{state}"
    );
}

/// A JVM does this unasked, so a unit file that served ZooKeeper may leave the limit at 1024.
#[cfg(unix)]
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
