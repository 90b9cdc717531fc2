//! `zoolet backup` and `zoolet restore`.

use std::path::PathBuf;

use serde_json::{Value, json};
use zoolet::DataDir;

use crate::output::Output;
use crate::progress::spin;
use crate::source::Source;

/// Write a data directory's state to one file; its server may be running
#[derive(clap::Args)]
pub(crate) struct Backup {
    #[command(flatten)]
    source: Source,
    /// The file to write, which must not exist
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
}

/// Fill a new data directory from a backup
#[derive(clap::Args)]
pub(crate) struct Restore {
    /// The backup
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    /// A new or empty directory, to be zoolet's dataDir
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

fn to_json(backup: zoolet::Backup) -> Value {
    json!({ "zxid": backup.zxid, "nodes": backup.nodes, "ephemerals": backup.ephemerals })
}

impl Backup {
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let backup = spin("backing up", || self.source.data_dir().backup(&self.to))?;
        let (zoolet::Backup { zxid, nodes, .. }, to) = (backup, self.to.display());
        let text = format!("Backed up {nodes} nodes, up to zxid {zxid:#x}, into {to}.");
        Ok(output.report(&to_json(backup), text)?)
    }
}

impl Restore {
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let backup = spin("restoring", || DataDir::new(&self.to).restore(&self.from))?;
        let (zoolet::Backup { zxid, nodes, ephemerals, .. }, to) = (backup, self.to.display());
        let text = format!(
            "Restored {} nodes, up to zxid {zxid:#x}, into {to}.\n\
             Ephemeral nodes left out, since their sessions are over: {ephemerals}.",
            nodes - ephemerals
        );
        Ok(output.report(&to_json(backup), text)?)
    }
}
