//! `zoolet export`.

use std::io::Write;
use std::path::PathBuf;

use zoolet::DataDir;
use zoolet::migrate::{self, Transfer};

/// Write a data directory that ZooKeeper starts from
#[derive(clap::Args)]
pub(crate) struct Export {
    /// The dataDir of a zoolet that has been stopped, which is only read
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// Its dataLogDir, if it has one
    #[arg(long, value_name = "LOG_DIR")]
    from_logs: Option<PathBuf>,
    /// A new or empty directory, to be ZooKeeper's dataDir
    #[arg(long, value_name = "ZK_DATA_DIR")]
    to: PathBuf,
}

impl Export {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let source =
            self.from_logs.into_iter().fold(DataDir::new(self.from), DataDir::with_log_dir);
        let export = migrate::Export::new(source).with_progress(crate::progress::bar()?);
        let Transfer { zxid, nodes, ttl_nodes, sessions, resumable_sessions, .. } =
            export.run(&self.to)?;
        let mut out = std::io::stdout();
        writeln!(out, "Exported {nodes} nodes, up to zxid {zxid:#x}, into {}.", self.to.display())?;
        writeln!(out, "Sessions that their clients can resume: {resumable_sessions}.")?;
        writeln!(
            out,
            "Sessions that will expire, and lose their ephemerals after one timeout: {}.",
            sessions - resumable_sessions
        )?;
        if ttl_nodes > 0 {
            writeln!(out, "TTL nodes: {ttl_nodes}. Set extendedTypesEnabled=true in zoo.cfg.")?;
        }
        Ok(())
    }
}
