//! `zoolet serve`.

use std::path::PathBuf;

use zoolet::Server;

pub(crate) const ADMIN_ADDRESS: &str = "127.0.0.1:8080";

/// Serve clients until SIGTERM or Ctrl-C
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
        let (stop, stopped) = std::sync::mpsc::channel();
        ctrlc::set_handler(move || stop.send(()).unwrap_or_default())?;
        let server = builder.admin_by_default(ADMIN_ADDRESS).start()?;
        tracing::info!(
            address = server.local_addr().map(tracing::field::display),
            tls_address = server.tls_addr().map(tracing::field::display),
            admin_address = server.admin_addr().map(tracing::field::display),
            zxid = server.status().zxid,
            "serving"
        );
        stopped.recv()?;
        server.stop();
        Ok(())
    }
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
