//! `zoolet inspect`.

mod log;
mod nodes;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use zoolet::{Acls, Data};

use crate::output::Output;

const PREVIEW_CHARACTERS: usize = 60;

/// Look into a data directory; its server may be running
#[derive(clap::Subcommand)]
pub(crate) enum Inspect {
    Tree(nodes::Tree),
    Node(nodes::Node),
    Largest(nodes::Largest),
    Log(log::Log),
}

impl Inspect {
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        match self {
            Self::Tree(tree) => tree.run(output),
            Self::Node(node) => node.run(output),
            Self::Largest(largest) => largest.run(output),
            Self::Log(log) => log.run(output),
        }
    }
}

/// Takes a path with the slash at its end that a shell user tends to type.
fn node_path(text: &str) -> Result<String, &'static str> {
    let below_root = text.strip_prefix('/').ok_or("a node's path starts with '/'")?;
    Ok(format!("/{}", below_root.trim_end_matches('/')))
}

fn is_within(path: &str, top: &str) -> bool {
    let rest = path.strip_prefix(top);
    top == "/" || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn timestamp(unix_millis: i64) -> String {
    jiff::Timestamp::from_millisecond(unix_millis)
        .map_or_else(|_| unix_millis.to_string(), |time| format!("{time:.3}"))
}

/// Quoted and escaped, so that it cannot work the terminal, and cut after `most` characters.
fn data_text(data: &Data, most: usize) -> String {
    let (text, shown) = match str::from_utf8(data) {
        _ if data.is_null() => return "null".into(),
        Ok(text) => {
            let start = String::from_iter(text.chars().take(most));
            (format!("{start:?}"), start.len())
        }
        Err(_) => (format!("b\"{}\"", data[..most.min(data.len())].escape_ascii()), most),
    };
    if shown < data.len() { format!("{text}... ({} bytes)", data.len()) } else { text }
}

/// Sets `data` if it is text, and `data_base64` if not.
fn add_data(object: &mut Value, data: &Data) {
    match str::from_utf8(data) {
        Ok(text) => object["data"] = Some(text).filter(|_| !data.is_null()).into(),
        Err(_) => object["data_base64"] = BASE64_STANDARD.encode(data).into(),
    }
}

fn acl_entries(acls: &Acls) -> Vec<String> {
    acls.iter().map(ToString::to_string).collect()
}

fn acl_text(acls: &Acls) -> String {
    acl_entries(acls).join(",").escape_debug().to_string()
}
