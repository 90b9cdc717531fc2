//! What members say to each other. A change here is a new version of the [link](super::link).

use std::sync::Arc;

use openraft::errors::{Fatal, RaftError};
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, SnapshotResponse,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use serde::{Deserialize, Serialize};

use crate::cluster::types::{LogId, NodeId, Types, Vote};
use crate::model::{Identities, Operation, SessionId, Zxid};
use crate::processor::Forward;
use crate::session::Attachment;

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Call(Envelope, Call),
    /// It goes back over the link that its call came by.
    Answer(u64, Result<Answer, CallError>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Envelope {
    /// 0 if no answer is wanted.
    pub(super) number: u64,
    pub(super) cluster: Option<u64>,
    pub(super) from: NodeId,
    /// Its incarnation counts only for Raft's calls.
    pub(super) to: NodeId,
}

#[derive(Serialize, Deserialize)]
pub(in crate::cluster) enum Call {
    Report(Report),
    Forward(Forwarded<Vec<Run>>),
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    TransferLeader(TransferLeaderRequest<Types>),
    BeginSnapshot {
        transfer: u64,
    },
    SnapshotChunk {
        transfer: u64,
        offset: u64,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    InstallSnapshot {
        transfer: u64,
        vote: Vote,
    },
}

#[derive(Serialize, Deserialize)]
pub(in crate::cluster) enum Answer {
    Done,
    Standing(Standing),
    Matched(Option<LogId>),
    /// With samples of the follower's log, if it gives any.
    Conflict(LogId, Option<Vec<LogId>>),
    HigherVote(Vote),
    Voted(VoteResponse<Types>),
    Transferred(TransferLeaderResponse<Types>),
    Installed(SnapshotResponse<Types>),
}

impl Answer {
    pub(super) fn appended(result: AppendResult<Types>) -> Self {
        match result {
            Ok(log_id) => Self::Matched(log_id),
            Err(AppendError::Conflict { log_id, hint }) => {
                Self::Conflict(log_id, hint.map(|it| it.log_ids))
            }
            Err(AppendError::HigherVote(vote)) => Self::HigherVote(vote),
        }
    }

    pub(super) fn into_appended(self) -> Result<AppendResult<Types>, CallError> {
        Ok(match self {
            Self::Matched(log_id) => Ok(log_id),
            Self::Conflict(log_id, hint) => {
                Err(AppendError::Conflict { log_id, hint: hint.map(ConflictHint::new) })
            }
            Self::HigherVote(vote) => Err(AppendError::HigherVote(vote)),
            _ => return Err(CallError::Busy),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub(in crate::cluster) enum CallError {
    #[error("nothing listens at its address")]
    Refused,
    #[error("it cannot be reached")]
    Unreachable,
    #[error("it cannot do that now")]
    Busy,
    #[error("it belongs to another cluster")]
    OtherCluster,
    #[error("a server with another id is at its address")]
    OtherServer,
    #[error("it has lost its disk since")]
    OtherIncarnation,
    #[error("its log has lost entries that it acknowledged; empty its data directory")]
    Reverted,
}

impl From<Fatal<Types>> for CallError {
    fn from(_: Fatal<Types>) -> Self {
        Self::Busy
    }
}

impl From<RaftError<Types>> for CallError {
    fn from(_: RaftError<Types>) -> Self {
        Self::Busy
    }
}

/// What each member tells the leader at every tick, or every member while it knows no leader.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::cluster) struct Report {
    pub(in crate::cluster) address: String,
    pub(in crate::cluster) has_log: bool,
    /// The voters and observers in its own settings, as a checksum.
    pub(in crate::cluster) listed: u32,
    pub(in crate::cluster) sessions: Vec<SessionId>,
    pub(in crate::cluster) wanted_leader: Option<u64>,
}

/// The answer to a report.
#[derive(Serialize, Deserialize)]
pub(in crate::cluster) enum Standing {
    /// It leads, has renewed the sessions, and has applied the log up to here.
    Leading { applied: u64 },
    /// It is in a cluster, and may know who leads it, and where.
    Member { leader: Option<(u64, String)> },
    /// It is in no cluster yet, and has standalone data up to this zxid.
    Unbound { node: NodeId, zxid: Zxid, has_log: bool },
}

/// Consecutive requests of one member, for the leader.
#[derive(Serialize, Deserialize)]
pub(in crate::cluster) struct Forwarded<Requests> {
    pub(in crate::cluster) reign: u64,
    /// Random for each run of the member's process.
    pub(in crate::cluster) origin: u64,
    /// The member waits for none up to this number.
    pub(in crate::cluster) settled: u64,
    pub(in crate::cluster) first: u64,
    pub(in crate::cluster) requests: Requests,
}

/// Consecutive requests of one caller.
#[derive(Serialize, Deserialize)]
pub(in crate::cluster) struct Run {
    session: SessionId,
    generation: Zxid,
    home: Option<u64>,
    identities: Identities,
    operations: Vec<Operation>,
}

impl<A> Forwarded<A> {
    fn map<B>(self, convert: impl FnOnce(A) -> B) -> Forwarded<B> {
        let Self { reign, origin, settled, first, requests } = self;
        Forwarded { reign, origin, settled, first, requests: convert(requests) }
    }
}

impl Forwarded<Vec<Forward>> {
    pub(in crate::cluster) fn pack(self) -> Forwarded<Vec<Run>> {
        self.map(|forwards| {
            let (mut runs, mut last) = (Vec::<Run>::new(), None);
            for Forward { caller, generation, operation } in forwards {
                let key = Some((caller.key, caller.session, generation));
                match runs.last_mut().filter(|_| last == key) {
                    Some(run) => run.operations.push(operation),
                    None => runs.push(Run {
                        session: caller.session,
                        generation,
                        home: caller.home,
                        identities: caller.identities.read().clone(),
                        operations: vec![operation],
                    }),
                }
                last = key;
            }
            runs
        })
    }
}

impl Forwarded<Vec<Run>> {
    pub(super) fn unpack(self) -> Forwarded<impl Iterator<Item = Forward>> {
        self.map(|runs| {
            runs.into_iter().flat_map(
                |Run { session, generation, home, identities, operations }| {
                    let mut caller = Attachment::new(0, session, identities);
                    caller.home = home;
                    let caller = Arc::new(caller);
                    let forward =
                        move |operation| Forward { caller: caller.clone(), generation, operation };
                    operations.into_iter().map(forward)
                },
            )
        })
    }
}
