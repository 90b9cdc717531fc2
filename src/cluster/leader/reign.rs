//! Turns requests into log entries.
//!
//! A transaction is valid only on top of the one before. So each proposal names the entry that it
//! must follow, and after any failure the leader starts afresh behind a barrier.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use openraft::ChangeMembers;
use openraft::async_runtime::WatchReceiver;
use openraft::raft::{Precondition, WriteOption};

use super::roster::Step;
use super::{Intake, Roster};
use crate::cluster::types::{Batch, Header, LogId, Outcome, Raft, Receipt, Types, Vote, encode};
use crate::cluster::{Replica, runtime};
use crate::host::Sleep;
use crate::model::{Change, Fault, Members, MembersChange, Operation, SessionId};
use crate::processor::{LeaderPrep, Request};
use crate::storage::codec::Encoder;

const BATCH_BYTES: usize = 1 << 20;
/// An entry costs as much as this many bytes of requests do. So while one is under way, fewer wait
/// for it, though no longer than [`GATHERING`]. Behind two they wait until they fill a batch.
const WORTHWHILE_BYTES: usize = 48 << 10;
const GATHERING: Duration = Duration::from_millis(1);
const FULL_IN_FLIGHT: usize = 8;

/// Why a reign is over.
enum End {
    Deposed,
    Failed(Fault),
}

struct Leader<'a> {
    replica: &'a Replica,
    raft: &'a Raft,
    prep: &'a mut LeaderPrep,
    /// The last entry proposed.
    last: LogId,
    in_flight: VecDeque<Proposal>,
    /// Starts with each proposal.
    gathering: Sleep,
}

/// Ready once the entry has been applied.
type Proposal = BoxFuture<'static, Result<LogId, End>>;

async fn propose(raft: &Raft, batch: Batch, option: WriteOption<Types>) -> Result<Proposal, End> {
    let mut results =
        raft.client_write_many([Arc::new(batch)], option).await.map_err(|_| End::Deposed)?;
    Ok(Box::pin(async move {
        match results.next().await {
            Some(Ok(Ok(response))) => Ok(response.log_id),
            _ => Err(End::Deposed),
        }
    }))
}

impl Replica {
    /// Leads whenever Raft elects this member.
    pub(in crate::cluster) async fn lead(&self, raft: &Raft, prep: &mut LeaderPrep) -> Fault {
        loop {
            let vote = Self::until_vote(raft, |vote| vote).await;
            let deposed =
                Self::until_vote(raft, |now| (now != Some(vote)).then_some(Err(End::Deposed)));
            let Err(end) = runtime::race(deposed, self.reign(raft, prep, vote)).await;
            self.chain.engine.is_leading.store(false, Ordering::Release);
            (*self.roster.lock(), *self.intake.lock()) = (None, Intake::new(None));
            self.nudge();
            match end {
                End::Deposed => runtime::sleep(self.timing.tick / 10).await,
                End::Failed(fault) => return fault,
            }
        }
    }

    /// Waits until `check` accepts the vote under which this member leads, or that there is none.
    async fn until_vote<T>(raft: &Raft, check: impl Fn(Option<Vote>) -> Option<T>) -> T {
        let mut metrics = raft.server_metrics();
        loop {
            let vote = {
                let now = metrics.borrow_and_update();
                Some(now.vote).filter(|vote| vote.committed && now.state.is_leader())
            };
            match check(vote) {
                Some(result) => return result,
                None if metrics.changed().await.is_err() => std::future::pending().await,
                None => {}
            }
        }
    }

    async fn reign(
        &self,
        raft: &Raft,
        prep: &mut LeaderPrep,
        vote: Vote,
    ) -> Result<Infallible, End> {
        let (committed, new_leader) = (self.applied.lock().index(), Some(self.id.server));
        let barrier = Batch {
            header: Header { committed, new_leader, ..Header::default() },
            txns: Vec::new(),
        };
        let in_this_term =
            WriteOption::expect_leader(LogId::new_term_index(vote.leader_id.term, 0).leader_id);
        let last = propose(raft, barrier, in_this_term).await?.await?;
        prep.discard_outstanding();
        self.intake.lock().expiries_from = Some((self.origin, self.uplink.progress().1 + 1));
        *self.roster.lock() = Some(Roster::new(self.id, last.index, self.timing));
        self.chain.engine.take_lead();
        self.nudge();
        let (in_flight, gathering) = (VecDeque::new(), runtime::sleep(GATHERING));
        let mut leader = Leader { replica: self, raft, prep, last, in_flight, gathering };
        runtime::race(self.until_quorum_is_lost(raft), leader.run()).await
    }

    /// openraft's leader stays one in a partition.
    async fn until_quorum_is_lost(&self, raft: &Raft) -> Result<Infallible, End> {
        let (metrics, start) = (raft.metrics(), runtime::now());
        loop {
            runtime::sleep(self.timing.tick).await;
            let heard = {
                let now = metrics.borrow_watched();
                let is_alone = now.membership_config.voter_ids().all(|id| id == self.id);
                let acked =
                    now.last_quorum_acked.map_or(start, |time| time.into_inner().on_clock());
                if is_alone { runtime::now() } else { acked.max(start) }
            };
            if runtime::now() > heard + self.timing.call {
                tracing::warn!("the leader has not heard from a quorum");
                return Err(End::Deposed);
            }
        }
    }
}

impl Leader<'_> {
    async fn run(&mut self) -> Result<Infallible, End> {
        let pause = self.replica.timing.tick / 4;
        let mut review = runtime::sleep(pause);
        loop {
            let next = poll_fn(|context| match review.poll_unpin(context) {
                Poll::Ready(()) => Poll::Ready(Ok(None)),
                Poll::Pending => self.poll_batch(context).map_ok(Some),
            });
            match next.await? {
                Some(requests) => self.decide(requests).await?,
                None => {
                    self.review().await?;
                    review = runtime::sleep(pause);
                }
            }
        }
    }

    fn poll_batch(&mut self, context: &mut Context) -> Poll<Result<Vec<Request>, End>> {
        while let Some(Poll::Ready(applied)) =
            self.in_flight.front_mut().map(|it| it.poll_unpin(context))
        {
            self.in_flight.pop_front();
            applied?;
        }
        let mut intake = self.replica.intake.lock();
        let least = match self.in_flight.len() {
            0 => 1,
            1 if intake.is_empty() || self.gathering.poll_unpin(context).is_ready() => 1,
            1 => WORTHWHILE_BYTES,
            2..FULL_IN_FLIGHT => BATCH_BYTES,
            _ => return Poll::Pending,
        };
        intake.poll_batch(least, BATCH_BYTES, context.waker()).map(Ok)
    }

    async fn decide(&mut self, mut requests: Vec<Request>) -> Result<(), End> {
        let replica = self.replica;
        if matches!(requests[0].operation, Operation::Reconfig { .. }) {
            self.drain().await?;
            let metrics = self.raft.metrics().borrow_watched().clone();
            let candidates = self.with_roster(|roster| roster.observe(&metrics, runtime::now()))?;
            *replica.chain.engine.candidates.lock() = candidates;
        }
        replica.chain.as_processor(|| self.prep.decide(&mut requests)).map_err(End::Failed)?;
        // Raft's voters change first, so that those who leave may be stopped once the caller hears.
        if let Some(Change::Configure { data }) = requests[0].txn().map(|txn| &txn.change) {
            self.reconcile(&Members::read(data)).await?;
        }
        let mut requests = requests.into_iter();
        while requests.len() > 0 {
            if self.in_flight.len() >= FULL_IN_FLIGHT
                && let Some(oldest) = self.in_flight.pop_front()
            {
                oldest.await?;
            }
            let batch = take_batch(&mut requests, replica.applied.lock().index());
            let after_last =
                WriteOption::expect_leader(self.last.leader_id).with_last_log_id(self.last);
            self.in_flight.push_back(propose(self.raft, batch, after_last).await?);
            self.last.index += 1;
            self.gathering = runtime::sleep(GATHERING);
        }
        Ok(())
    }

    async fn drain(&mut self) -> Result<(), End> {
        while let Some(proposal) = self.in_flight.pop_front() {
            proposal.await?;
        }
        Ok(())
    }

    fn with_roster<T>(&self, ask: impl FnOnce(&mut Roster) -> T) -> Result<T, End> {
        self.replica.roster.lock().as_mut().map(ask).ok_or(End::Deposed)
    }

    async fn review(&mut self) -> Result<(), End> {
        let (replica, engine) = (self.replica, &self.replica.chain.engine);
        let metrics = self.raft.metrics().borrow_watched().clone();
        let candidates = self.with_roster(|roster| roster.observe(&metrics, runtime::now()))?;
        let members = engine.tree.read().members();
        let listed = &replica.settings.members.with_wildcards_from(&members);
        let adopts_settings = !engine.settings.allows_reconfig
            && members != *listed
            && candidates.have_quorum(listed)
            && self
                .with_roster(|roster| roster.most_list(&members, replica.settings.checksum()))?;
        if adopts_settings && self.with_roster(Roster::take_turn)? {
            let change = Box::new(MembersChange::Replace(
                listed.0.values().map(ToString::to_string).collect(),
            ));
            let request =
                Request::internal(SessionId(0), 0, Operation::Reconfig { change, version: None });
            request.caller.identities.write().is_super = true;
            return self.decide(vec![request]).await;
        }
        // What is in flight may be a change of members, which the tree does not show yet.
        let nodes = metrics.membership_config.membership();
        if self.with_roster(|roster| roster.next_step(&members, nodes))?.is_some() {
            self.drain().await?;
            let members = engine.tree.read().members();
            self.reconcile(&members).await?;
        }
        if let Some(successor) = self.with_roster(|it| it.successor(nodes))? {
            self.drain().await?;
            self.raft.trigger().transfer_leader(successor).await.map_err(|_| End::Deposed)?;
        }
        Ok(())
    }

    /// Brings Raft's members as near to `members` as they can be now. Nothing is in flight.
    async fn reconcile(&mut self, members: &Members) -> Result<(), End> {
        loop {
            let nodes = self.replica.applied.lock().membership.clone();
            let Some(step) =
                self.with_roster(|roster| roster.next_step(members, nodes.membership()))?
            else {
                return Ok(());
            };
            tracing::info!(?step, "changing Raft's members");
            let change = match step {
                Step::Add(ids) => ChangeMembers::AddNodes(
                    ids.into_iter().map(|id| (id, Default::default())).collect(),
                ),
                Step::Vote(ids) => ChangeMembers::ReplaceAllVoters(ids),
                Step::Remove(ids) => ChangeMembers::RemoveNodes(ids),
            };
            let conditions = [
                Precondition::CommittedLeaderId { committed_leader_id: self.last.leader_id },
                Precondition::LastLogId { last_log_id: Some(self.last) },
            ];
            let changed = self.raft.change_membership_if(change, true, conditions).await;
            self.last = changed.map_err(|_| End::Deposed)?.log_id;
        }
    }
}

/// Takes as many as make one entry. A transaction can be far larger than its request, and an entry
/// that no link carries would never commit.
fn take_batch(requests: &mut impl Iterator<Item = Request>, committed: u64) -> Batch {
    let (mut header, mut txns) = (Header { committed, ..Header::default() }, Vec::new());
    while txns.len() < 2 * BATCH_BYTES
        && let Some(request) = requests.next()
    {
        if let Some(txn) = request.txn() {
            header.zxid = Some(txn.zxid);
            Encoder(&mut txns).txn(txn);
        }
        let error = request.error().map(|error| encode(error).into());
        let outcome = Outcome { has_txn: request.txn().is_some(), error };
        let (origin, number) = (request.ticket, request.forwarded);
        match header.receipts.last_mut() {
            Some(last)
                if (last.origin, last.first + last.outcomes.len() as u64) == (origin, number) =>
            {
                last.outcomes.push(outcome);
            }
            _ => header.receipts.push(Receipt { origin, first: number, outcomes: vec![outcome] }),
        }
    }
    Batch { header, txns }
}
