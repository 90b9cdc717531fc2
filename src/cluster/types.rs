//! What the replicated log holds, and the types that openraft is instantiated with.

use std::fmt;
use std::sync::Arc;

use openraft::type_config::alias::{EntryOf, LogIdOf, StoredMembershipOf, VoteOf};
use openraft::{EmptyNode, EntryPayload};
use serde::{Deserialize, Serialize};

use super::runtime::Runtime;
use super::storage::Machine;
use crate::model::Zxid;

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Arc<Batch>,
        R = (),
        NodeId = NodeId,
        Node = EmptyNode,
        LeaderId = openraft::impls::leader_id_std::LeaderId<u64, NodeId>,
        AsyncRuntime = Runtime,
);

pub(super) type Raft = openraft::Raft<Types, Machine>;
pub(super) type Entry = EntryOf<Types>;
pub(super) type LogId = LogIdOf<Types>;
pub(super) type Vote = VoteOf<Types>;
pub(super) type Membership = openraft::Membership<NodeId, EmptyNode>;
pub(super) type StoredMembership = StoredMembershipOf<Types>;

pub(super) fn term(log_id: &LogId) -> u64 {
    log_id.leader_id.term
}

/// A server with one disk. A server that has lost its disk has forgotten its votes and what it
/// acknowledged, so to Raft it must be someone else.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct NodeId {
    pub(super) server: u64,
    pub(super) incarnation: u64,
}

impl NodeId {
    /// For calls that are not Raft's, and so are for whichever incarnation there is.
    pub(super) fn any_of(server: u64) -> Self {
        Self { server, incarnation: 0 }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{:x}", self.server, self.incarnation)
    }
}

/// A stretch of the log in which one leader's Prep has decided every transaction on top of the
/// last. It starts with a barrier, after which nothing from an earlier reign can commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Reign {
    /// The barrier's index.
    pub(super) start: u64,
    pub(super) leader: u64,
}

/// What one log entry carries.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub(super) header: Header,
    /// In the log's own encoding.
    #[serde(with = "serde_bytes")]
    pub(super) txns: Vec<u8>,
}

/// It is stored, so a change here is a change of the file format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Header {
    /// An index that had committed when this was proposed. A restart can apply that much at once.
    pub(super) committed: u64,
    /// That of the last transaction, if there is any.
    pub(super) zxid: Option<Zxid>,
    /// Makes it a barrier.
    pub(super) new_leader: Option<u64>,
    pub(super) receipts: Vec<Receipt>,
}

/// Tells one member what became of consecutive requests that it forwarded.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) origin: u64,
    pub(super) first: u64,
    pub(super) outcomes: Vec<Outcome>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// A `sync` has none.
    pub(super) has_txn: bool,
    /// Opaque, since only a process that is still running needs to read it.
    pub(super) error: Option<serde_bytes::ByteBuf>,
}

/// About how much memory an entry takes. Its encodings take no more.
pub(super) fn weight(entry: &Entry) -> usize {
    let outcome = |it: &Outcome| size_of::<Outcome>() + it.error.as_ref().map_or(0, |it| it.len());
    let receipt =
        |it: &Receipt| size_of::<Receipt>() + it.outcomes.iter().map(outcome).sum::<usize>();
    size_of::<Entry>()
        + match &entry.payload {
            EntryPayload::Normal(batch) => {
                batch.txns.len() + batch.header.receipts.iter().map(receipt).sum::<usize>()
            }
            _ => 0,
        }
}

impl fmt::Display for Batch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a batch of {} bytes", self.txns.len())
    }
}

/// Users' data stays out of logs.
impl fmt::Debug for Batch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every sequence in these types knows its length")
}
