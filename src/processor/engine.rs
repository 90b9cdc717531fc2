//! The state that one server's processors, clients and timers share.
//!
//! Locks are taken in this order: tree, leases, watches, then any one attachment or mailbox.

use std::net::SocketAddr;
use std::ops::{Deref, RangeInclusive};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_utils::atomic::AtomicCell;
use parking_lot::Mutex;

use super::metrics::Recorder;
use crate::host::{self, Clock, Random, Timers};
use crate::model::{
    Authenticator, Error, Fault, Identities, Limits, Password, Result, Role, SessionId,
};
use crate::session::{Attachment, Budget, Leases, Mailbox, Wakeups, Watches};
use crate::tree::{Node, SharedTree, Tree};

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) server_id: u64,
    pub(crate) limits: Limits,
    pub(crate) authenticator: Authenticator,
    pub(crate) session_timeouts: RangeInclusive<Duration>,
    pub(crate) container_sweep: Duration,
    pub(crate) enforces_quotas: bool,
    pub(crate) checks_acls: bool,
    pub(crate) allows_reconfig: bool,
    /// The fewest voters that a change of members may leave.
    #[cfg(feature = "cluster")]
    pub(crate) fewest_voters: usize,
    /// A test moves the clock, so no client can be expected to ping on time.
    pub(crate) has_manual_clock: bool,
    /// Runs a simulated cluster one step, up to a time at most. Blocking calls do that, not sleep.
    #[cfg(all(feature = "cluster", feature = "testing"))]
    pub(crate) simulation: Option<Arc<dyn Fn(Duration) + Send + Sync>>,
}

pub(crate) struct Engine {
    pub(crate) settings: Settings,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) random: Arc<dyn Random>,
    pub(crate) timers: Arc<Timers>,
    pub(crate) tree: Arc<SharedTree>,
    pub(crate) leases: Mutex<Leases>,
    pub(crate) watches: Mutex<Watches>,
    pub(crate) budget: Arc<Budget>,
    /// How long the log takes to write and sync a batch.
    pub(crate) flushes: Arc<Recorder>,
    /// Whether this server is the one to expire sessions and reap nodes.
    pub(crate) is_leading: AtomicBool,
    pub(crate) role: AtomicCell<Role>,
    /// Who could vote, as the leader last saw it.
    #[cfg(feature = "cluster")]
    pub(crate) candidates: Mutex<super::Candidates>,
    fault: OnceLock<Fault>,
    is_closed: AtomicBool,
    stalled_nanos: AtomicU64,
    /// Session time stops here, so that a stall which has yet to be credited does not show in it.
    horizon_nanos: AtomicU64,
    next_key: AtomicU64,
}

impl Engine {
    pub(crate) fn new(
        settings: Settings,
        clock: Arc<dyn Clock>,
        random: Arc<dyn Random>,
        tree: Tree,
    ) -> Arc<Self> {
        Arc::new(Self {
            budget: Arc::new(Budget::new(settings.limits.queued_bytes)),
            timers: Timers::new(clock.clone()),
            tree: SharedTree::new(tree),
            settings,
            clock,
            random,
            flushes: Arc::default(),
            leases: Mutex::default(),
            watches: Mutex::default(),
            is_leading: AtomicBool::new(false),
            role: AtomicCell::new(Role::Standalone),
            #[cfg(feature = "cluster")]
            candidates: Mutex::default(),
            fault: OnceLock::new(),
            is_closed: AtomicBool::new(false),
            stalled_nanos: AtomicU64::new(0),
            horizon_nanos: AtomicU64::new(u64::MAX),
            next_key: AtomicU64::new(1),
        })
    }

    #[inline]
    pub(crate) fn read_tree(&self) -> Result<impl Deref<Target = Tree>> {
        let tree = self.tree.read();
        if tree.is_broken() {
            Err(self.refusal().unwrap_or(Error::ConnectionLoss))
        } else {
            Ok(tree)
        }
    }

    /// Blocks this thread until `future` is ready, or gives `None` after `timeout`.
    pub(crate) fn wait<T>(
        &self,
        future: impl Future<Output = T>,
        timeout: Option<Duration>,
    ) -> Option<T> {
        #[cfg(all(feature = "cluster", feature = "testing"))]
        if let Some(step) = &self.settings.simulation {
            return host::step_until(future, timeout, &*self.clock, &**step);
        }
        host::block_on(future, timeout)
    }

    pub(crate) fn new_key(&self) -> u64 {
        self.next_key.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn new_mailbox(&self) -> Arc<Mailbox> {
        Mailbox::new(self.new_key(), self.settings.limits.event_backlog_bytes)
    }

    /// An attachment to `session`, or to a new one. It is connected once its transaction commits.
    pub(crate) fn new_attachment(
        &self,
        session: Option<SessionId>,
        peer: Option<SocketAddr>,
    ) -> Result<Attachment> {
        let id = self.settings.server_id;
        let session = match session {
            Some(session) => session,
            None => {
                let random =
                    self.random.u64().map_err(|error| Error::ServerFailed(Fault::new(error)))?;
                SessionId((id << 56 | random >> 8 | 1) as i64)
            }
        };
        let identities = Identities {
            address: peer.map(|peer| peer.ip().to_canonical()),
            is_unchecked: !self.settings.checks_acls,
            ..Identities::default()
        };
        let mut attachment = Attachment::new(self.new_key(), session, identities);
        (attachment.peer, attachment.home) = (peer, peer.is_none().then_some(id));
        attachment.outbox = peer.map(|_| self.new_mailbox());
        attachment.budget = Some(self.budget.clone());
        attachment.needs_no_pings = (peer.is_none() || self.settings.has_manual_clock).into();
        Ok(attachment)
    }

    pub(crate) fn new_password(&self) -> Result<Password> {
        let mut password = Password::default();
        let filled = self.random.fill(&mut password.0);
        filled.map(|()| password).map_err(|error| Error::ServerFailed(Fault::new(error)))
    }

    pub(crate) fn allowed_timeout(&self, asked: Duration) -> Duration {
        let allowed = &self.settings.session_timeouts;
        asked.clamp(*allowed.start(), *allowed.end())
    }

    /// Adds the identity that `credentials` prove to the caller's.
    pub(crate) fn authenticate(
        &self,
        caller: &Attachment,
        scheme: &str,
        credentials: &[u8],
    ) -> Result<()> {
        let Settings { authenticator, limits, .. } = &self.settings;
        authenticator.authenticate(&mut caller.identities.write(), scheme, credentials, limits)
    }

    /// The clock less the time for which the server has stalled, which no session is charged with.
    pub(crate) fn session_time(&self) -> Duration {
        // In this order, a stall between two of the loads cannot make it too early.
        let horizon = Duration::from_nanos(self.horizon_nanos.load(Ordering::Acquire));
        let stalled = self.stalled();
        self.clock.monotonic().saturating_sub(stalled).min(horizon)
    }

    pub(crate) fn set_session_horizon(&self, horizon: Option<Duration>) {
        let nanos = horizon.map_or(u64::MAX, |horizon| horizon.as_nanos() as u64);
        self.horizon_nanos.store(nanos, Ordering::Release);
    }

    pub(crate) fn stalled(&self) -> Duration {
        Duration::from_nanos(self.stalled_nanos.load(Ordering::Relaxed))
    }

    pub(crate) fn credit_stall(&self, length: Duration) {
        self.stalled_nanos.fetch_add(length.as_nanos() as u64, Ordering::Relaxed);
    }

    /// Starts the session's timeout again.
    pub(crate) fn renew(&self, session: SessionId) {
        let mut leases = self.leases.lock();
        leases.renew(session, self.session_time());
        self.plan_expiry(&leases);
    }

    pub(crate) fn plan_expiry(&self, leases: &Leases) {
        if let Some(deadline) = leases.next_deadline().filter(|_| self.is_leading()) {
            self.timers.ring_by(deadline.saturating_add(self.stalled()));
        }
    }

    /// Plans for the next container sweep and the next TTL that runs out.
    #[inline]
    pub(crate) fn plan_reaping(&self, tree: &Tree) {
        let Some(soonest) = tree.soonest_due().filter(|_| self.is_leading()) else { return };
        let (now, sweep) = (self.clock.monotonic(), self.settings.container_sweep);
        // Each sweep looks at TTLs too, in case the wall clock has jumped.
        let mut wait = sweep - Duration::from_nanos((now.as_nanos() % sweep.as_nanos()) as u64);
        if let Some((due, _)) = tree.reapable(soonest.max(Node::EMPTIED + 1)).next() {
            let millis = due.saturating_sub(self.clock.unix_millis()).max(0);
            wait = wait.min(Duration::from_millis(millis as u64));
        }
        self.timers.ring_by(now + wait);
    }

    pub(crate) fn is_leading(&self) -> bool {
        self.is_leading.load(Ordering::Acquire)
    }

    /// Makes this server the one that expires sessions, and gives each a full timeout.
    pub(crate) fn take_lead(&self) {
        let tree = self.tree.read();
        let mut leases = self.leases.lock();
        leases.grant_all(tree.sessions(), self.session_time());
        self.is_leading.store(true, Ordering::Release);
        self.plan_expiry(&leases);
        self.plan_reaping(&tree);
    }

    /// Puts the state from another member's snapshot in the tree's place. Returns the old one.
    #[cfg(feature = "cluster")]
    pub(crate) fn replace_tree(&self, new: Tree) -> Tree {
        let mut wakeups = Wakeups::default();
        let mut tree = self.tree.write();
        let old = std::mem::replace(&mut *tree, new);
        let mut leases = self.leases.lock();
        for (id, _) in old.sessions().filter(|&(id, _)| tree.session(id).is_none()) {
            if let Some(attachment) = leases.revoke(id) {
                self.end(&attachment, &Error::SessionExpired, &mut wakeups);
            }
        }
        leases.grant_all(tree.sessions(), self.session_time());
        old
    }

    /// Cuts an attachment off, leaving its session to time out. Only an in-process one can return.
    #[cfg(any(feature = "net", feature = "testing"))]
    pub(crate) fn disconnect(&self, attachment: &Attachment) {
        let mut wakeups = Wakeups::default();
        let tree = self.tree.read();
        let was_kept_alive = attachment.heard(Duration::ZERO).is_none();
        if attachment.outbox.is_some() {
            self.end(attachment, &Error::ConnectionLoss, &mut wakeups);
        } else if attachment.set_connected(false, &mut wakeups) {
            self.watches.lock().suspend(attachment, tree.zxid());
        }
        if was_kept_alive {
            self.renew(attachment.session);
        }
    }

    pub(crate) fn end(&self, attachment: &Attachment, cause: &Error, wakeups: &mut Wakeups) {
        attachment.end(cause, wakeups);
        self.watches.lock().release(attachment.key, cause, wakeups);
    }

    pub(crate) fn attachments(&self) -> Vec<Arc<Attachment>> {
        self.leases.lock().attachments().cloned().collect()
    }

    pub(crate) fn fault(&self) -> Option<&Fault> {
        self.fault.get()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    /// Why the server takes no writes.
    pub(crate) fn refusal(&self) -> Option<Error> {
        let failed = self.fault().cloned().map(Error::ServerFailed);
        failed.or_else(|| self.is_closed().then_some(Error::ServerStopped))
    }

    /// Takes no more writes. Reads go on until [`end_attachments`](Self::end_attachments).
    pub(crate) fn fail(&self, fault: Fault) {
        if self.fault.set(fault.clone()).is_ok() {
            tracing::error!(error = %fault, "the server has failed and takes no more writes");
            let mut wakeups = Wakeups::default();
            self.is_leading.store(false, Ordering::Release);
            self.watches.lock().close(&Error::ServerFailed(fault), &mut wakeups);
            self.budget.wake_waiters();
        }
    }

    /// Admits no more requests.
    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        self.budget.wake_waiters();
    }

    pub(crate) fn end_attachments(&self) {
        let (cause, mut wakeups) =
            (self.refusal().unwrap_or(Error::ServerStopped), Wakeups::default());
        self.attachments().iter().for_each(|attachment| self.end(attachment, &cause, &mut wakeups));
    }
}
