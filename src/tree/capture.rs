//! Reads the tree as it was at one zxid, a slice at a time, while it goes on changing.
//!
//! Each slot is taken once: by the cursor, or just before its first change, whichever comes first.

use super::slab::NodeId;
use super::{Node, Tree};

pub(super) struct Capture {
    cursor: usize,
    /// One for each slot that existed at the start.
    taken: Vec<bool>,
    preserved: Vec<Node>,
}

impl Capture {
    pub(super) fn preserve(&mut self, id: NodeId, old: Option<&Node>) {
        if self.take(id as usize) {
            self.preserved.extend(old.map(Node::without_links));
        }
    }

    fn take(&mut self, slot: usize) -> bool {
        self.taken.get_mut(slot).is_some_and(|taken| !std::mem::replace(taken, true))
    }
}

impl Tree {
    /// Starts a capture of the nodes as they are now, in place of any other.
    pub(super) fn begin_capture(&self) {
        let taken = vec![false; self.nodes.slots()];
        *self.nodes.capture.lock() = Some(Capture { cursor: 0, taken, preserved: Vec::new() });
    }

    /// Shows `visit` nodes not shown before, in any order, until it returns false.
    /// Returns whether there may be more.
    pub(super) fn continue_capture(&self, mut visit: impl FnMut(&Node) -> bool) -> bool {
        let mut capture = self.nodes.capture.lock();
        let Some(capture) = capture.as_mut() else { return false };
        while let Some(node) = capture.preserved.pop() {
            if !visit(&node) {
                return true;
            }
        }
        while capture.cursor < capture.taken.len() {
            let slot = capture.cursor;
            capture.cursor += 1;
            if capture.take(slot) && self.nodes.get(slot as NodeId).is_some_and(|node| !visit(node))
            {
                return true;
            }
        }
        false
    }

    pub(super) fn end_capture(&self) {
        *self.nodes.capture.lock() = None;
    }
}
