//! The state that a member's tasks share, and the task that starts and ends the others.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use event_listener::Event;
use futures_util::FutureExt;
use openraft::async_runtime::WatchReceiver;
use parking_lot::Mutex;

use super::leader::{Intake, Roster};
use super::member::{Contact, Survey};
use super::peers::{CallError, Calls, Network};
use super::runtime::{self, race};
use super::settings::{Settings, Timing};
use super::storage::{Applied, Identity, Incoming, LogStore, Machine, Writer};
use super::types::{NodeId, Raft};
use super::view::View;
use crate::model::Fault;
use crate::processor::{Chain, LeaderPrep, Uplink};
use crate::session::Attachment;
use crate::storage::StorageOptions;

/// All tasks run on one thread, and hold no mutex over an await. Callers' threads use only `contact`,
/// `life` and `view`.
pub(crate) struct Replica {
    pub(super) id: NodeId,
    /// Tells this run of the process from any other.
    pub(super) origin: u64,
    pub(super) started: Duration,
    pub(super) settings: Settings,
    pub(super) timing: Timing,
    pub(super) options: StorageOptions,

    pub(super) chain: Arc<Chain>,
    pub(super) uplink: Arc<Uplink>,
    /// The caller of the member's own requests.
    pub(super) nobody: Arc<Attachment>,

    pub(super) raft: OnceLock<Raft>,
    pub(super) identity: Mutex<Identity>,
    pub(super) applied: Mutex<Applied>,
    pub(super) writer: Writer,
    /// Held while a snapshot is written or received.
    pub(super) snapshot_turn: Arc<futures_util::lock::Mutex<()>>,
    pub(super) incoming: Mutex<Option<Incoming>>,

    pub(super) calls: Mutex<Calls>,
    /// Those of other members' calls that have yet to be answered.
    pub(super) served_bytes: AtomicUsize,
    pub(super) survey: Mutex<Survey>,
    pub(super) contact: Mutex<Contact>,
    /// How often the member has stopped serving.
    pub(super) stops: AtomicU64,
    pub(super) intake: Mutex<Intake>,
    /// There is one while this member leads.
    pub(super) roster: Mutex<Option<Roster>>,
    pub(super) view: Arc<Mutex<View>>,

    /// Notified at every tick, and at whatever should not wait for one.
    pub(super) changed: Event,
    pub(super) nudged: (async_channel::Sender<()>, async_channel::Receiver<()>),
    pub(super) warned: Mutex<BTreeMap<u64, Duration>>,
    pub(super) life: Mutex<Life>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Life {
    Running,
    Leaving,
    Stopping,
    /// Its driver has been dropped.
    Stopped,
}

impl Replica {
    pub(super) async fn until<T>(&self, check: impl Fn() -> Option<T>) -> T {
        loop {
            let change = self.changed.listen();
            match check() {
                Some(result) => return result,
                None => change.await,
            }
        }
    }

    pub(super) fn enter(&self, stage: Life) {
        let mut life = self.life.lock();
        *life = stage.max(*life);
        drop(life);
        self.changed.notify(usize::MAX);
    }

    pub(super) async fn reaches(&self, stage: Life) {
        self.until(|| (*self.life.lock() >= stage).then_some(())).await;
    }

    pub(super) async fn raft(&self) -> &Raft {
        match self.raft.get() {
            Some(raft) => raft,
            None => self.until(|| self.raft.get()).await,
        }
    }

    /// Brings the next tick forward.
    pub(super) fn nudge(&self) {
        let _ = self.nudged.0.try_send(());
    }

    /// Logs what an operator must put right, and not too often.
    pub(super) fn warn_of(&self, member: u64, error: CallError) {
        const QUIET: Duration = Duration::from_secs(60);
        let (mut warned, now) = (self.warned.lock(), runtime::now());
        warned.retain(|_, time| *time + QUIET > now);
        warned.entry(member).or_insert_with(|| {
            tracing::warn!(member, %error, "cannot work with another member");
            now
        });
    }

    /// Runs the member until it is told to leave, or fails.
    pub(super) async fn run(self: Arc<Self>, mut prep: LeaderPrep) {
        let replica = self.clone();
        runtime::spawn(async move {
            let forwarding = race(replica.forward(), replica.resend_when_stalled());
            race(forwarding, replica.serve_whenever_able()).await;
        });
        let (replica, (failed, failure)) = (self.clone(), async_channel::bounded(1));
        runtime::spawn(async move {
            let stopped = replica.reaches(Life::Stopping).map(|()| None);
            let fault = race(stopped, replica.replicate(&mut prep).map(Some)).await;
            prep.shut_down();
            fault.into_iter().for_each(|fault| drop(failed.try_send(fault)));
        });
        let leave = async {
            self.reaches(Life::Leaving).await;
            self.leave().await;
            None
        };
        let fault = race(race(self.tick(), failure.recv().map(Result::ok)), leave).await;
        fault.into_iter().for_each(|fault| self.chain.fail(fault, false));
        // Stopping waits for any snapshot that is being written.
        self.writer.store.iter().for_each(|store| store.stop());
        self.enter(Life::Stopping);
        while failure.recv().await.is_ok() {}
    }

    /// Ends only with the server's fault.
    async fn tick(self: &Arc<Self>) -> Option<Fault> {
        while self.chain.engine.fault().is_none() {
            if let Some(Err(error)) =
                self.raft.get().map(|it| it.metrics().borrow_watched().running_state.clone())
            {
                return Some(Fault::new(format_args!("replication has stopped: {error}")));
            }
            self.calls.lock().drop_overdue(runtime::now());
            self.drop_stalled_snapshot();
            self.publish();
            self.report();
            self.review_role();
            self.changed.notify(usize::MAX);
            let least = self.timing.tick / 50;
            runtime::sleep(least).await;
            runtime::within(self.timing.tick - least, self.nudged.1.recv()).await;
        }
        self.chain.engine.fault().cloned()
    }

    async fn replicate(self: &Arc<Self>, prep: &mut LeaderPrep) -> Fault {
        let started = async {
            let is_founder = self.find_cluster().await?;
            let config = Arc::new(self.settings.raft().validate().map_err(Fault::new)?);
            let (log, machine) = (LogStore(self.clone()), Machine(self.clone()));
            let raft = Raft::new(self.id, config, Network::new(self.clone()), log, machine).await;
            let raft = raft.map_err(Fault::new)?;
            if is_founder {
                raft.trigger().elect(false).await.map_err(Fault::new)?;
            }
            Ok(self.raft.get_or_init(|| raft))
        };
        let raft = match started.await {
            Ok(raft) => raft,
            Err(fault) => return fault,
        };
        self.changed.notify(usize::MAX);
        let snapshots = self.take_snapshots(raft).map(|Err(error)| Fault::new(error));
        race(self.lead(raft, prep), snapshots).await
    }
}
