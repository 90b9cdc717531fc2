//! `zoolet verify`, `zoolet salvage` and `zoolet rebuild`.

use std::path::PathBuf;

use serde_json::json;
use zoolet::Verification;

use crate::output::Output;
use crate::progress::spin;
use crate::source::{Source, Subject};

/// Check every file of a stopped server's data directory
#[derive(clap::Args)]
pub(crate) struct Verify {
    #[command(flatten)]
    subject: Subject,
}

/// Copy what is intact in a damaged data directory to a new one
#[derive(clap::Args)]
pub(crate) struct Salvage {
    #[command(flatten)]
    source: Source,
    /// A new or empty directory, to be zoolet's dataDir
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

/// Copy a surviving member's data to seed a new cluster, once a quorum is lost for good
#[derive(clap::Args)]
pub(crate) struct Rebuild {
    #[command(flatten)]
    source: Source,
    /// A new or empty directory, to be the dataDir of one voter. The others start empty
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

impl Verify {
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let Verification { opens_with, problems, .. } =
            spin("verifying", || self.subject.data_dir().verify())?;
        let problems = Vec::from_iter(problems.iter().map(ToString::to_string));
        output.has_trouble = !problems.is_empty();
        problems.iter().try_for_each(|problem| output.remark(problem))?;
        let start = opens_with.map_or("A server would refuse to start.".into(), |(zxid, nodes)| {
            format!("A server would start with {nodes} nodes, at zxid {zxid:#x}.")
        });
        let (zxid, nodes) = opens_with.unzip();
        let json =
            json!({ "opens": zxid.is_some(), "zxid": zxid, "nodes": nodes, "problems": problems });
        Ok(output.report(&json, format_args!("Problems: {}. {start}", problems.len()))?)
    }
}

impl Salvage {
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let zoolet::Salvage { kept_through, lost, is_certain, .. } =
            spin("salvaging", || self.source.data_dir().salvage(&self.to))?;
        output.has_trouble = lost.is_some() || !is_certain;
        let lost = lost.map(|lost| lost.into_inner());
        let json = json!({
            "kept_through": kept_through,
            "lost": lost.map(|(first, last)| json!({ "first": first, "last": last })),
            "is_certain": is_certain,
        });
        let to = self.to.display();
        output.report(&json, format_args!("Kept all up to zxid {kept_through:#x}, in {to}."))?;
        if let Some((first, last)) = lost {
            let count = last - first + 1;
            output.remark(format_args!("Transactions lost: {count}, {first:#x} to {last:#x}."))?;
        }
        if !is_certain {
            output.remark("The log's seal cannot be read, so later writes may be lost unseen.")?;
        }
        Ok(())
    }
}

impl Rebuild {
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let kept_through = spin("rebuilding", || self.source.data_dir().rebuild(&self.to))?;
        let (json, to) = (json!({ "kept_through": kept_through }), self.to.display());
        output.report(&json, format_args!("Kept all up to zxid {kept_through:#x}, in {to}."))?;
        Ok(output.remark("Every session is closed. Writes that this member lacked are lost.")?)
    }
}
