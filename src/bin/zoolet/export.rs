//! `zoolet export`.

use std::path::PathBuf;

use serde_json::json;
use zoolet::migrate::{self, Transfer};

use crate::output::Output;
use crate::source::Source;

/// Convert a stopped server's data directory to one that ZooKeeper starts from
#[derive(clap::Args)]
pub(crate) struct Export {
    #[command(flatten)]
    source: Source,
    /// A new or empty directory, to be ZooKeeper's dataDir
    #[arg(long, value_name = "ZK_DATA_DIR")]
    to: PathBuf,
}

impl Export {
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let export =
            migrate::Export::new(self.source.data_dir()).with_progress(crate::progress::bar()?);
        let Transfer { zxid, nodes, ttl_nodes, sessions, resumable_sessions, .. } =
            export.run(&self.to)?;
        let text = format!(
            "Exported {nodes} nodes, up to zxid {zxid:#x}, into {}.\n\
             Sessions that their clients can resume: {resumable_sessions}.\n\
             Sessions that will expire, and lose their ephemerals after one timeout: {}.",
            self.to.display(),
            sessions - resumable_sessions
        );
        let json = json!({
            "zxid": zxid,
            "nodes": nodes,
            "ttl_nodes": ttl_nodes,
            "sessions": sessions,
            "resumable_sessions": resumable_sessions,
        });
        output.report(&json, text)?;
        if ttl_nodes > 0 {
            let advice = "Set extendedTypesEnabled=true in zoo.cfg.";
            output.remark(format_args!("TTL nodes: {ttl_nodes}. {advice}"))?;
        }
        Ok(())
    }
}
