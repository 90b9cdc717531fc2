//! `zoolet import`.

use std::io::Write;
use std::path::PathBuf;

use zoolet::migrate::{self, Transfer};

/// Convert the data directory of a ZooKeeper that has been stopped
#[derive(clap::Args)]
pub(crate) struct Import {
    /// ZooKeeper's dataDir, which is only read
    #[arg(long, value_name = "ZK_DATA_DIR")]
    from: PathBuf,
    /// ZooKeeper's dataLogDir, if it has one
    #[arg(long, value_name = "ZK_LOG_DIR")]
    from_logs: Option<PathBuf>,
    /// A new or empty directory, to be zoolet's dataDir
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Accept a tree that differs from the digest that ZooKeeper recorded
    #[arg(long)]
    ignore_digest: bool,
}

impl Import {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let import = migrate::Import::new(self.from)
            .with_digest_check(!self.ignore_digest)
            .with_progress(crate::progress::bar()?);
        let import = self.from_logs.into_iter().fold(import, migrate::Import::with_log_dir);
        let Transfer { zxid, nodes, sessions, is_digest_verified, .. } = import.run(&self.to)?;
        let mut out = std::io::stdout();
        writeln!(out, "Imported {nodes} nodes, up to zxid {zxid:#x}, into {}.", self.to.display())?;
        writeln!(out, "Sessions that their clients can resume: {sessions}.")?;
        let digest = if is_digest_verified { "matches ZooKeeper's" } else { "was not compared" };
        Ok(writeln!(out, "The tree's digest {digest}.")?)
    }
}
