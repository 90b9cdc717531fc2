//! What a member adds to the manifest, to log records and to snapshots.
//!
//! These are the stored forms. None holds a type of openraft's, whose encoding may change.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use openraft::EntryPayload;
use serde::{Deserialize, Serialize};

use crate::cluster::types::{
    Batch, Entry, Header, LogId, Membership, NodeId, Reign, StoredMembership, Vote, encode, term,
};
use crate::model::Zxid;
use crate::storage::{Log, Record, RecordAt};

/// In the manifest.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::cluster) struct Identity {
    pub(in crate::cluster) node: NodeId,
    /// Random. There is none until the member founds a cluster or a leader calls on it.
    pub(in crate::cluster) cluster: Option<u64>,
    /// The term, for whom, and whether a quorum agreed.
    vote: Option<(u64, NodeId, bool)>,
}

impl Identity {
    pub(super) fn new(node: NodeId) -> Self {
        Self { node, cluster: None, vote: None }
    }

    pub(super) fn vote(&self) -> Option<Vote> {
        self.vote.map(|(term, node, committed)| Vote { committed, ..Vote::new(term, node) })
    }

    pub(super) fn set_vote(&mut self, vote: &Vote) {
        self.vote = Some((vote.leader_id.term, vote.leader_id.voted_for, vote.committed));
    }
}

#[derive(Serialize, Deserialize)]
struct Nodes {
    /// Two sets while the voters change.
    voters: Vec<BTreeSet<NodeId>>,
    all: Vec<NodeId>,
}

impl Nodes {
    fn of(membership: &Membership) -> Self {
        let all = membership.nodes().map(|(&id, _)| id).collect();
        Self { voters: membership.get_joint_config().clone(), all }
    }

    fn into_membership(self) -> Membership {
        Membership::new_with_defaults(self.voters, self.all)
    }
}

#[derive(Serialize, Deserialize)]
enum RecordNote<'a> {
    /// The log ends before this index.
    End,
    Blank,
    Nodes(Nodes),
    Batch(Cow<'a, Header>),
}

pub(super) fn append(log: &mut Log, entry: &Entry) -> RecordAt {
    let (note, txns, zxid): (_, &[u8], _) = match &entry.payload {
        EntryPayload::Blank => (RecordNote::Blank, &[], None),
        EntryPayload::Membership(nodes) => (RecordNote::Nodes(Nodes::of(nodes)), &[], None),
        EntryPayload::Normal(batch) => {
            (RecordNote::Batch(Cow::Borrowed(&batch.header)), &batch.txns, batch.header.zxid)
        }
    };
    let (term, index) = (term(&entry.log_id), entry.log_id.index);
    log.append(&Record { term, index, note: &encode(&note), txns }, zxid)
}

/// Drops the entries from `index` on.
pub(super) fn append_end(log: &mut Log, index: u64) {
    let note = &encode(&RecordNote::End);
    log.append(&Record { term: 0, index, note, txns: &[] }, None);
}

/// `None` for what [`append_end`] wrote.
pub(super) fn read_entry(record: &Record) -> Result<Option<Entry>, String> {
    let payload = match postcard::from_bytes(record.note).map_err(|error| error.to_string())? {
        RecordNote::End => return Ok(None),
        RecordNote::Blank => EntryPayload::Blank,
        RecordNote::Nodes(nodes) => EntryPayload::Membership(nodes.into_membership()),
        RecordNote::Batch(header) => EntryPayload::Normal(Arc::new(Batch {
            header: header.into_owned(),
            txns: record.txns.into(),
        })),
    };
    Ok(Some(Entry { log_id: LogId::new_term_index(record.term, record.index), payload }))
}

/// Where the tree stands in the log. A snapshot has this as its note.
#[derive(Clone, Default)]
pub(in crate::cluster) struct Applied {
    pub(in crate::cluster) log_id: Option<LogId>,
    pub(in crate::cluster) membership: StoredMembership,
    pub(in crate::cluster) reign: Option<Reign>,
    pub(super) zxid: Zxid,
}

#[derive(Serialize, Deserialize)]
struct SnapshotNote {
    /// First and of fixed size, so that storage can read it.
    #[serde(with = "postcard::fixint::le")]
    index: u64,
    term: u64,
    nodes: Nodes,
    /// The term and index of the entry that set them.
    nodes_since: Option<(u64, u64)>,
    reign: Option<Reign>,
}

impl Applied {
    /// The state of a new cluster. Its index is above that of any standalone record before it.
    pub(in crate::cluster) fn founding(zxid: Zxid, voters: BTreeSet<NodeId>) -> Self {
        let log_id = Some(LogId::new_term_index(0, zxid as u64));
        let nodes = Membership::new_with_defaults(vec![voters], []);
        Self { log_id, membership: StoredMembership::new(log_id, nodes), reign: None, zxid }
    }

    pub(in crate::cluster) fn index(&self) -> u64 {
        self.log_id.map_or(0, |log_id| log_id.index)
    }

    pub(super) fn advance(&mut self, entry: &Entry) {
        self.log_id = Some(entry.log_id);
        match &entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Membership(nodes) => {
                self.membership = StoredMembership::new(self.log_id, nodes.clone());
            }
            EntryPayload::Normal(batch) => {
                let reign = |leader| Reign { start: entry.log_id.index, leader };
                self.reign = batch.header.new_leader.map(reign).or(self.reign);
                self.zxid = batch.header.zxid.unwrap_or(self.zxid);
            }
        }
    }

    pub(super) fn note(&self) -> Vec<u8> {
        encode(&SnapshotNote {
            index: self.index(),
            term: self.log_id.as_ref().map_or(0, term),
            nodes: Nodes::of(self.membership.membership()),
            nodes_since: self.membership.log_id().map(|log_id| (term(&log_id), log_id.index)),
            reign: self.reign,
        })
    }

    pub(super) fn read(note: &[u8], zxid: Zxid) -> postcard::Result<Self> {
        if note.is_empty() {
            return Ok(Self { zxid, ..Self::default() });
        }
        let SnapshotNote { index, term, nodes, nodes_since, reign } = postcard::from_bytes(note)?;
        let since = nodes_since.map(|(term, index)| LogId::new_term_index(term, index));
        let membership = StoredMembership::new(since, nodes.into_membership());
        Ok(Self { log_id: Some(LogId::new_term_index(term, index)), membership, reign, zxid })
    }
}
