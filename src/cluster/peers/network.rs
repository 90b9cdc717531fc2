//! openraft's calls to other members.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, Fuse};
use futures_util::{FutureExt, Stream, StreamExt, TryFutureExt};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use openraft::{EmptyNode, RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;

use super::message::{Answer, Call, CallError};
use crate::cluster::storage::Received;
use crate::cluster::types::{LogId, NodeId, Types, Vote};
use crate::cluster::{Replica, runtime};

pub(in crate::cluster) const APPENDS_IN_FLIGHT: usize = 16;
/// A commit often lets the next entry out, which then carries the news of it.
const NEWS_PAUSE: Duration = Duration::from_micros(20);

type Rpc<T> = Result<T, RPCError<Types>>;

pub(in crate::cluster) struct Network {
    replica: Arc<Replica>,
    matched: BTreeMap<u64, (NodeId, Arc<Matched>)>,
}

/// What a follower has acknowledged, and under which vote.
type Matched = Mutex<Option<(Vote, LogId)>>;

pub(in crate::cluster) struct Peer {
    replica: Arc<Replica>,
    target: NodeId,
    patience: Duration,
    matched: Arc<Matched>,
}

impl Network {
    pub(in crate::cluster) fn new(replica: Arc<Replica>) -> Self {
        Self { replica, matched: BTreeMap::new() }
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, target: NodeId, _: &EmptyNode) -> Peer {
        let known = self.matched.entry(target.server).or_default();
        if known.0 != target {
            *known = (target, Arc::default());
        }
        let (replica, matched) = (self.replica.clone(), known.1.clone());
        Peer { patience: replica.timing.call, replica, target, matched }
    }

    async fn new_heartbeat_client(&mut self, target: NodeId, node: &EmptyNode) -> Peer {
        Peer { patience: self.replica.timing.tick, ..self.new_client(target, node).await }
    }
}

impl From<CallError> for RPCError<Types> {
    fn from(error: CallError) -> Self {
        Self::Unreachable(Unreachable::new(&error))
    }
}

/// An append that has been answered, with what its follower had acknowledged when it was sent.
struct Appended {
    vote: Vote,
    matched_before: Option<LogId>,
    answer: Result<Answer, CallError>,
}

impl Peer {
    fn call(&self, call: Call) -> impl Future<Output = Result<Answer, CallError>> + use<> {
        self.replica.call(self.target, call, self.patience)
    }

    fn matched(&self, vote: Vote) -> Option<LogId> {
        self.matched.lock().filter(|&(under, _)| under == vote).map(|(_, log_id)| log_id)
    }

    fn note_matched(&self, vote: Vote, log_id: Option<LogId>) {
        *self.matched.lock() = self.matched(vote).max(log_id).map(|log_id| (vote, log_id));
    }

    fn append(
        &self,
        request: AppendEntriesRequest<Types>,
    ) -> impl Future<Output = Appended> + use<> {
        let (vote, matched_before) = (request.vote, self.matched(request.vote));
        self.call(Call::Append(request)).map(move |answer| Appended {
            vote,
            matched_before,
            answer,
        })
    }

    /// A conflict over what was acknowledged would stop openraft, and so the leader.
    fn check(
        &self,
        Appended { vote, matched_before, answer }: Appended,
    ) -> Rpc<AppendResult<Types>> {
        let result = answer?.into_appended()?;
        match result {
            Ok(log_id) => self.note_matched(vote, log_id),
            Err(AppendError::Conflict { log_id, .. }) if Some(log_id) <= matched_before => {
                self.replica.warn_of(self.target.server, CallError::Reverted);
                return Err(CallError::Reverted.into());
            }
            // It has overtaken the append before it.
            Err(AppendError::Conflict { log_id, .. }) if Some(log_id) <= self.matched(vote) => {
                return Err(CallError::Busy.into());
            }
            Err(_) => {}
        }
        Ok(result)
    }

    async fn ballot(&self, call: Call) -> Rpc<VoteResponse<Types>> {
        match self.call(call).await? {
            Answer::Voted(response) => Ok(response),
            _ => Err(CallError::Busy.into()),
        }
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Option<Received>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Rpc<AppendResult<Types>> {
        self.check(self.append(request).await)
    }

    fn stream_append<'a, S>(
        &'a mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<'a, Rpc<BoxStream<'a, Rpc<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        let peer = &*self;
        let send = move |(mut requests, has_sent_entries): (Fuse<S>, bool)| async move {
            let mut request = requests.next().await?;
            // It only brings news of a commit. An answer would double the messages for each write.
            while has_sent_entries && request.entries.is_empty() {
                request = match runtime::within(NEWS_PAUSE, requests.next()).await.flatten() {
                    Some(newer) => newer,
                    None => {
                        peer.replica.tell(peer.target, Call::Append(request));
                        requests.next().await?
                    }
                };
            }
            let has_sent_entries = has_sent_entries || !request.entries.is_empty();
            Some((peer.append(request), (requests, has_sent_entries)))
        };
        let answers = stream::unfold((requests.fuse(), false), send).buffered(APPENDS_IN_FLIGHT);
        ready(Ok(answers.map(|appended| peer.check(appended)).boxed())).boxed()
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Rpc<VoteResponse<Types>> {
        self.ballot(Call::Vote(request)).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Rpc<VoteResponse<Types>> {
        self.ballot(Call::PreVote(request)).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Rpc<TransferLeaderResponse<Types>> {
        match self.call(Call::TransferLeader(request)).await? {
            Answer::Transferred(response) => Ok(response),
            _ => Err(CallError::Busy.into()),
        }
    }

    /// It sends the tree as it is now, which is no older than `snapshot`.
    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, Option<Received>>,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let sent = self.replica.send_snapshot(self.target, vote);
        let sent = sent.map_err(|error| StreamingError::Unreachable(Unreachable::new(&error)));
        let response = runtime::race(cancelled.map(|closed| Err(closed.into())), sent).await?;
        self.note_matched(vote, snapshot.meta.last_log_id);
        Ok(response)
    }
}
