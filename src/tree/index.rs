//! Finds a node by its full path.
//!
//! The table is sharded, so that growing rehashes a small part and leaves small holes. Entries keep
//! their hash, so that rehashing reads no node.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::slab::{NodeId, Slab};

const SHARDS: usize = 512;

pub(super) struct Index {
    hasher: DefaultHashBuilder,
    shards: Box<[HashTable<(u32, NodeId)>; SHARDS]>,
}

impl Default for Index {
    fn default() -> Self {
        let shards = Box::new([const { HashTable::new() }; SHARDS]);
        Self { hasher: DefaultHashBuilder::default(), shards }
    }
}

/// The table wants entropy at both ends of 64 bits.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Index {
    #[inline]
    fn locate(&self, path: &str) -> (usize, u32) {
        let hash = self.hasher.hash_one(path);
        ((hash >> 32) as usize % SHARDS, hash as u32)
    }

    #[inline]
    pub(super) fn find(&self, path: &str, nodes: &Slab) -> Option<NodeId> {
        let (shard, hash) = self.locate(path);
        let matches = |&(other, id): &(u32, NodeId)| other == hash && nodes[id].path == *path;
        self.shards[shard].find(widen(hash), matches).map(|&(_, id)| id)
    }

    pub(super) fn insert(&mut self, id: NodeId, path: &str) {
        let (shard, hash) = self.locate(path);
        self.shards[shard].insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
    }

    pub(super) fn remove(&mut self, id: NodeId, path: &str) {
        let (shard, hash) = self.locate(path);
        if let Ok(entry) = self.shards[shard].find_entry(widen(hash), |&(_, other)| other == id) {
            entry.remove();
        }
    }
}
