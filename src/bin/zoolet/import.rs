//! `zoolet import`.

use std::path::PathBuf;

use serde_json::json;
use zoolet::migrate::{self, Transfer};

use crate::output::Output;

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
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let mut import = migrate::Import::new(self.from)
            .with_digest_check(!self.ignore_digest)
            .with_progress(crate::progress::bar()?);
        if let Some(logs) = self.from_logs {
            import = import.with_log_dir(logs);
        }
        let Transfer { zxid, nodes, sessions, is_digest_verified, .. } = import.run(&self.to)?;
        let digest = if is_digest_verified { "matches ZooKeeper's" } else { "was not compared" };
        let text = format!(
            "Imported {nodes} nodes, up to zxid {zxid:#x}, into {}.\n\
             Sessions that their clients can resume: {sessions}.\n\
             The tree's digest {digest}.",
            self.to.display()
        );
        let json = json!({
            "zxid": zxid,
            "nodes": nodes,
            "sessions": sessions,
            "is_digest_verified": is_digest_verified,
        });
        Ok(output.report(&json, text)?)
    }
}
