//! `zoolet inspect tree`, `node` and `largest`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt::Write;

use anyhow::{Context, ensure};
use indicatif::BinaryBytes;
use serde_json::{Value, json};
use zoolet::processor::Lifetime;
use zoolet::{Contents, StoredNode};

use super::{
    PREVIEW_CHARACTERS, acl_entries, acl_text, add_data, data_text, is_within, node_path, timestamp,
};
use crate::output::Output;
use crate::progress::spin;
use crate::source::Subject;

#[derive(clap::Args)]
struct Top {
    #[command(flatten)]
    subject: Subject,
    /// The node
    #[arg(default_value = "/", value_parser = node_path)]
    path: String,
}

impl Top {
    fn load(self) -> anyhow::Result<(Contents, String)> {
        let contents = spin("reading", || self.subject.data_dir().contents())?;
        let exists = contents.subtree(&self.path).next().is_some();
        ensure!(exists, zoolet::Error::NoNode { path: self.path });
        Ok((contents, self.path))
    }
}

fn to_json(node: &StoredNode<'_>) -> Value {
    let mut json = json!({
        "path": node.path,
        "lifetime": node.lifetime.to_string(),
        "acl": acl_entries(node.acls),
        "stat": Value::from_iter(node.stat.fields()),
    });
    add_data(&mut json, node.data);
    json
}

/// List a node and all below it, with the start of their data
#[derive(clap::Args)]
pub(crate) struct Tree {
    #[command(flatten)]
    top: Top,
    /// Go no more than this many levels down
    #[arg(long, value_name = "LEVELS")]
    depth: Option<usize>,
}

impl Tree {
    pub(super) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let (contents, top) = self.top.load()?;
        let level = |path: &str| path.trim_end_matches('/').matches('/').count();
        let is_shown =
            |path: &str| self.depth.is_none_or(|depth| level(path) - level(&top) <= depth);
        for node in contents.subtree(&top).filter(|node| is_shown(&node.path)) {
            let mut line = node.path.clone();
            if !node.data.is_empty() {
                write!(line, " = {}", data_text(node.data, PREVIEW_CHARACTERS))?;
            }
            if node.lifetime != Lifetime::Persistent {
                write!(line, " [{}]", node.lifetime)?;
            }
            output.report_lazily(|| to_json(&node), line)?;
        }
        Ok(())
    }
}

/// Show one node's data, stat and ACL
#[derive(clap::Args)]
pub(crate) struct Node {
    #[command(flatten)]
    top: Top,
    /// Write only its data, byte for byte
    #[arg(long, conflicts_with = "json")]
    raw: bool,
}

impl Node {
    pub(super) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let (contents, path) = self.top.load()?;
        let node = contents.subtree(&path).next().context("the node is missing")?;
        if self.raw {
            return Ok(output.bytes(node.data)?);
        }
        let mut text = format!("path             {path}\nlifetime         {}\n", node.lifetime);
        writeln!(text, "acl              {}", acl_text(node.acls))?;
        for (name, value) in node.stat.fields() {
            match name {
                "ctime" | "mtime" => writeln!(text, "{name:<16} {}", timestamp(value)),
                "czxid" | "mzxid" | "pzxid" | "ephemeral_owner" => {
                    writeln!(text, "{name:<16} {value:#x}")
                }
                _ => writeln!(text, "{name:<16} {value}"),
            }?;
        }
        write!(text, "data             {}", data_text(node.data, usize::MAX))?;
        Ok(output.report(&to_json(&node), text)?)
    }
}

/// Rank the subtrees below a node by size
#[derive(clap::Args)]
pub(crate) struct Largest {
    #[command(flatten)]
    top: Top,
    /// How many to list
    #[arg(long, default_value_t = 20)]
    count: usize,
    /// What to rank by; bytes are those of paths and data
    #[arg(long, value_enum, default_value_t = Measure::Bytes)]
    by: Measure,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Measure {
    Bytes,
    Nodes,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subtree {
    path: String,
    bytes: u64,
    nodes: u64,
}

impl Largest {
    pub(super) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let (contents, top) = self.top.load()?;
        // The smallest is on top, to be dropped.
        let mut ranking = BinaryHeap::new();
        measure(contents.subtree(&top), |subtree| {
            let size = match self.by {
                Measure::Bytes => subtree.bytes,
                Measure::Nodes => subtree.nodes,
            };
            ranking.push((Reverse(size), subtree));
            if ranking.len() > self.count {
                ranking.pop();
            }
        });
        output.remark("        SIZE      NODES  PATH")?;
        for (_, Subtree { path, bytes, nodes }) in ranking.into_sorted_vec() {
            let size = BinaryBytes(bytes).to_string();
            let json = json!({ "path": path, "bytes": bytes, "nodes": nodes });
            output.report(&json, format_args!("{size:>12} {nodes:>10}  {path}"))?;
        }
        Ok(())
    }
}

/// Totals every subtree of `nodes`, which come parents first.
fn measure<'a>(nodes: impl Iterator<Item = StoredNode<'a>>, mut visit: impl FnMut(Subtree)) {
    let mut open = Vec::<Subtree>::new();
    for next in nodes.map(Some).chain([None]) {
        let is_complete =
            |it: &mut Subtree| next.as_ref().is_none_or(|next| !is_within(&next.path, &it.path));
        while let Some(complete) = open.pop_if(is_complete) {
            if let Some(parent) = open.last_mut() {
                parent.bytes += complete.bytes;
                parent.nodes += complete.nodes;
            }
            visit(complete);
        }
        open.extend(next.map(|StoredNode { path, data, .. }| Subtree {
            bytes: (path.len() + data.len()) as u64,
            path,
            nodes: 1,
        }));
    }
}
