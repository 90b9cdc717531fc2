//! Reads a member's data directory back.

use openraft::EntryPayload;

use super::entries::Entries;
use super::notes::{self, Applied, Identity};
use crate::cluster::types::{NodeId, encode, weight};
use crate::host::Random;
use crate::storage::{DataDir, Log, Recovery, Scan, StorageError, StorageOptions};
use crate::tree::Tree;

/// What a member starts from.
pub(crate) struct Recovered {
    pub(in crate::cluster) identity: Identity,
    pub(in crate::cluster) applied: Applied,
    pub(in crate::cluster) entries: Entries,
    pub(in crate::cluster) log: Option<Log>,
}

impl Recovered {
    pub(crate) fn in_memory(server: u64, random: &dyn Random) -> std::io::Result<Self> {
        let identity = Identity::new(NodeId { server, incarnation: random.u64()? });
        Ok(Self { identity, applied: Applied::default(), entries: Entries::default(), log: None })
    }

    pub(crate) fn store(&self) -> Option<std::sync::Arc<crate::storage::Store>> {
        self.log.as_ref().map(|log| log.store.clone())
    }

    /// Takes in what the directory holds, and returns the tree as far as it is known to be
    /// committed.
    pub(crate) fn read(
        &mut self,
        dir: &DataDir,
        options: StorageOptions,
        random: &dyn Random,
    ) -> Result<Tree, StorageError> {
        let mut recovery = Recovery::open_or_create(dir, &options, random)?;
        let (mut snapshot, scan) = recovery.load()?;
        let is_member = !recovery.member().is_empty();
        if is_member {
            let stored: Identity =
                postcard::from_bytes(recovery.member()).map_err(|error| recovery.damaged(error))?;
            let (owner, server) = (stored.node.server, self.identity.node.server);
            if owner != server {
                return Err(StorageError::OtherMember { path: dir.path().into(), owner, server });
            }
            self.identity = stored;
            self.applied = Applied::read(&snapshot.note, snapshot.tree.zxid())
                .map_err(|error| recovery.damaged(error))?;
            self.replay(&recovery, &scan, &mut snapshot.tree)?;
        } else {
            recovery.replay(&mut snapshot.tree, &scan)?;
        }
        let log = recovery.resume(&scan, snapshot.tree.zxid(), options)?;
        // A directory with data of its own stays standalone until it has founded the cluster.
        if !is_member && snapshot.tree.zxid() == 0 {
            log.store.set_member(encode(&self.identity))?;
        }
        self.log = Some(log);
        Ok(snapshot.tree)
    }

    fn replay(
        &mut self,
        recovery: &Recovery,
        scan: &Scan,
        tree: &mut Tree,
    ) -> Result<(), StorageError> {
        let Self { applied, entries, .. } = self;
        applied.log_id.inspect(|&base| entries.purge(base));
        let (mut committed, mut weights) = (0, Vec::new());
        recovery.read_records(&scan.records, |record| {
            if Some(record.index) != entries.last.map(|last| last.index + 1) {
                return Err("records are missing before this one".into());
            }
            if let Some(entry) = notes::read_entry(&record)? {
                if let EntryPayload::Normal(batch) = &entry.payload {
                    committed = batch.header.committed;
                }
                entries.last = Some(entry.log_id);
                weights.push(weight(&entry));
            }
            Ok(())
        })?;
        entries.total_bytes = weights.iter().sum::<usize>() as u64;
        entries.add_written(scan.records.iter().copied().zip(weights));

        let count = scan.records.partition_point(|record| record.index <= committed);
        recovery.apply_records(&scan.records[..count], tree, |record| {
            notes::read_entry(record)?.inspect(|entry| applied.advance(entry));
            Ok(())
        })
    }
}
