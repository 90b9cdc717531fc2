//! A tree as text.

use std::fmt::Write;

use crate::model::{Lifetime, path};
use crate::tree::Tree;

/// A line for each node but `/` and those under `/zookeeper`, parents first and siblings sorted.
pub(super) fn print(tree: &Tree) -> String {
    let nodes = tree.get(path::ROOT).into_iter().flat_map(|root| tree.subtree(root).skip(1));
    let mut text = String::new();
    for node in nodes.filter(|node| !path::is_within(&node.path.text(), path::SYSTEM)) {
        text.extend(node.path.parts());
        if !node.data.is_empty() {
            let _ = write!(text, " = {}", node.data.escape_ascii());
        }
        text.push_str(match node.lifetime() {
            Lifetime::Persistent => "\n",
            Lifetime::Ephemeral(_) => " (ephemeral)\n",
            Lifetime::Container => " (container)\n",
            Lifetime::Ttl(_) => " (ttl)\n",
        });
    }
    text
}
