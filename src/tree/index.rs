//! Finds a node by its full path.
//!
//! A large tree's table is sharded, so that growing rehashes a small part and leaves small holes.
//! Entries keep their hash, so that rehashing reads no node.

use std::hash::BuildHasher;
use std::hint::black_box;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::slab::{NodeId, Slab};

const SHARDS: usize = 512;
/// A smaller tree has one table. Tiny ones would lie among the nodes' data, and share cache lines
/// with the reference counts that each reader writes to.
const SHARDED_FROM: usize = 32 * SHARDS;

type Table = HashTable<(u32, NodeId)>;

pub(super) struct Index {
    hasher: DefaultHashBuilder,
    /// One, or [`SHARDS`].
    shards: Vec<Table>,
}

impl Default for Index {
    fn default() -> Self {
        Self { hasher: DefaultHashBuilder::default(), shards: vec![Table::new()] }
    }
}

/// The table wants entropy at both ends of 64 bits, and a shard's hashes start alike.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Index {
    #[inline]
    fn shard_of(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.shards.len() as u64) >> u32::BITS) as usize
    }

    #[inline]
    fn locate(&self, path: &str) -> (usize, u32) {
        let hash = self.hasher.hash_one(path) as u32;
        (self.shard_of(hash), hash)
    }

    #[inline]
    pub(super) fn find(&self, path: &str, nodes: &Slab) -> Option<NodeId> {
        let (shard, hash) = self.locate(path);
        let matches = |&(other, id): &(u32, NodeId)| other == hash && nodes[id].path == *path;
        self.shards[shard].find(widen(hash), matches).map(|&(_, id)| id)
    }

    /// Reads what finding or inserting these paths will read. Each step is taken for many paths
    /// before the next, so that the processor waits for their memory all at once.
    pub(super) fn warm<'a>(&self, paths: impl Iterator<Item = &'a str>, nodes: &Slab) {
        let places = paths.map(|path| self.locate(path));
        let places = Vec::from_iter(places.map(|(shard, hash)| (&self.shards[shard], hash)));
        // Where hashbrown starts to probe. If that changes, this only gains less.
        let home = |table: &Table, hash: u32| widen(hash) as usize & (table.num_buckets() - 1);
        for &(table, hash) in &places {
            black_box(table.get_bucket(home(table, hash)).is_some());
        }
        for &(table, hash) in &places {
            let start = home(table, hash);
            black_box((start..start + 4).find_map(|bucket| table.get_bucket(bucket)).copied());
        }
        let found =
            places.iter().filter_map(|(it, hash)| it.find(widen(*hash), |it| it.0 == *hash));
        let ids = Vec::from_iter(found.map(|&(_, id)| id));
        nodes.warm(&ids);
        for node in ids.iter().map(|&id| &nodes[id]) {
            black_box((
                node.path.folder.len(),
                node.data.first().copied(),
                node.data.last().copied(),
            ));
        }
    }

    pub(super) fn insert(&mut self, id: NodeId, path: &str) {
        if matches!(&self.shards[..], [only] if only.len() >= SHARDED_FROM) {
            let shards = vec![Table::with_capacity(SHARDED_FROM / SHARDS); SHARDS];
            let entries = std::mem::replace(&mut self.shards, shards).into_iter().flatten();
            entries.for_each(|(hash, id)| self.enter(hash, id));
        }
        self.enter(self.locate(path).1, id);
    }

    fn enter(&mut self, hash: u32, id: NodeId) {
        let shard = self.shard_of(hash);
        self.shards[shard].insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
    }

    pub(super) fn remove(&mut self, id: NodeId, path: &str) {
        let (shard, hash) = self.locate(path);
        if let Ok(entry) = self.shards[shard].find_entry(widen(hash), |&(_, other)| other == id) {
            entry.remove();
        }
    }
}
