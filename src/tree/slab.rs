//! Where nodes live: in chunks, so that growing never moves more than one.

use std::hint::black_box;
use std::ops::Index;

use parking_lot::Mutex;

use super::Node;
use super::capture::Capture;

pub(super) type NodeId = u32;

const CHUNK: usize = 4096;

#[derive(Default)]
pub(super) struct Slab {
    chunks: Vec<Vec<Option<Node>>>,
    vacant: Vec<NodeId>,
    slots: usize,
    /// The snapshot under way. It advances under the tree's read guard, hence the mutex.
    pub(super) capture: Mutex<Option<Capture>>,
}

impl Slab {
    pub(super) fn len(&self) -> usize {
        self.slots - self.vacant.len()
    }

    /// One more than the highest id ever given out.
    pub(super) fn slots(&self) -> usize {
        self.slots
    }

    #[inline]
    pub(super) fn get(&self, id: NodeId) -> Option<&Node> {
        self.chunks[id as usize / CHUNK][id as usize % CHUNK].as_ref()
    }

    /// Reads these nodes and then their names, so that the processor waits for many at once.
    pub(super) fn warm(&self, ids: &[NodeId]) {
        ids.iter().for_each(|&id| _ = black_box((self[id].parent, self[id].path.name.len())));
        ids.iter().for_each(|&id| _ = black_box(self[id].path.name.bytes().last()));
    }

    /// Every change passes through here, so that a snapshot gets the old value first.
    fn slot_mut(&mut self, id: NodeId) -> &mut Option<Node> {
        let slot = &mut self.chunks[id as usize / CHUNK][id as usize % CHUNK];
        if let Some(capture) = self.capture.get_mut() {
            capture.preserve(id, slot.as_ref());
        }
        slot
    }

    pub(super) fn get_mut(&mut self, id: NodeId) -> &mut Node {
        self.slot_mut(id).as_mut().expect("ids in the tree's tables name live nodes")
    }

    pub(super) fn insert(&mut self, node: Node) -> NodeId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            if self.slots.is_multiple_of(CHUNK) {
                // The first chunk grows by doubling, to keep small trees small.
                self.chunks.push(Vec::with_capacity(self.slots.min(CHUNK)));
            }
            self.chunks[self.slots / CHUNK].push(None);
            self.slots += 1;
            NodeId::try_from(self.slots - 1).expect("memory runs out before 2^32 nodes")
        });
        *self.slot_mut(id) = Some(node);
        id
    }

    pub(super) fn remove(&mut self, id: NodeId) -> Node {
        self.vacant.push(id);
        self.slot_mut(id).take().expect("ids in the tree's tables name live nodes")
    }
}

impl Index<NodeId> for Slab {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        self.get(id).expect("ids in the tree's tables name live nodes")
    }
}
