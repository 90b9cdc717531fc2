//! A session's presence on this server: one connection, or one in-process client and its clones.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};
use std::task::Waker;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::{Budget, Mailbox, Wakeups};
use crate::model::{Acls, Error, Identities, Permission, Result, SessionId, SessionState, Zxid};

#[derive(Default)]
pub(crate) struct Attachment {
    /// Unique on this server, where a session may have several attachments in turn.
    pub(crate) key: u64,
    pub(crate) session: SessionId,
    /// A connection's address.
    pub(crate) peer: Option<SocketAddr>,
    /// A connection's replies and events.
    pub(crate) outbox: Option<Arc<Mailbox>>,
    /// What a client's requests are charged to.
    pub(crate) budget: Option<Arc<Budget>>,
    /// For an in-process client, the id of its server.
    pub(crate) home: Option<u64>,
    pub(crate) identities: RwLock<Identities>,
    /// That of the session's terms when this was attached.
    pub(crate) generation: AtomicI64,
    /// Requests that are queued in the chain. It falls only after the reply is posted.
    pub(crate) queued: AtomicUsize,
    /// Being connected is enough to keep the session alive, with no pings.
    pub(crate) needs_no_pings: AtomicBool,
    /// It waits for a reply or for room in the chain, so silence is not the client's fault.
    is_held_up: AtomicBool,
    heard_nanos: AtomicU64,
    is_connected: AtomicBool,
    history: Mutex<History>,
}

/// The session is connected and disconnected by turns, starting disconnected, until it ends.
#[derive(Default)]
struct History {
    turns: u64,
    ended: Option<Error>,
    watchers: Vec<(u64, Waker)>,
}

impl History {
    fn state_after(&self, turns: u64) -> SessionState {
        match &self.ended {
            Some(Error::SessionExpired) if turns >= self.turns => SessionState::Expired,
            Some(_) if turns >= self.turns => SessionState::Closed,
            _ if turns % 2 == 1 => SessionState::Connected,
            _ => SessionState::Disconnected,
        }
    }
}

impl Attachment {
    pub(crate) fn new(key: u64, session: SessionId, identities: Identities) -> Self {
        Self { key, session, identities: RwLock::new(identities), ..Self::default() }
    }

    /// Whether it stands for the server itself, or for a client of another member.
    #[cfg(feature = "cluster")]
    pub(crate) fn is_internal(&self) -> bool {
        self.key == 0
    }

    #[inline]
    pub(crate) fn may(&self, wanted: Permission, acls: &Acls) -> bool {
        acls.is_open() || self.identities.read().may(wanted, acls)
    }

    #[inline]
    pub(crate) fn require(&self, wanted: Permission, acls: &Acls, path: &str) -> Result<()> {
        if self.may(wanted, acls) { Ok(()) } else { Err(Error::NoAuth { path: path.into() }) }
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.queued.load(Acquire) == 0
    }

    #[cfg(feature = "net")]
    pub(crate) fn hear(&self, now: Duration) {
        self.heard_nanos.store(now.as_nanos() as u64, Relaxed);
    }

    /// The timeout starts again when the client stops having to wait.
    #[cfg(feature = "net")]
    pub(crate) fn set_held_up(&self, is_held_up: bool, now: Duration) {
        if self.is_held_up.load(Relaxed) != is_held_up {
            self.hear(now);
            self.is_held_up.store(is_held_up, Release);
        }
    }

    /// When the client last showed life, or `None` while it has no need to.
    pub(crate) fn heard(&self, now: Duration) -> Option<Duration> {
        let needs_no_pings = self.needs_no_pings.load(Acquire);
        if needs_no_pings && self.is_connected() {
            None
        } else if needs_no_pings && self.outbox.is_some() {
            // Under a manual clock the timeout runs from the cut, however late that is noticed.
            Some(Duration::ZERO)
        } else if !self.is_idle() || self.is_held_up.load(Acquire) {
            Some(now)
        } else {
            Some(Duration::from_nanos(self.heard_nanos.load(Relaxed)))
        }
    }

    pub(crate) fn generation(&self) -> Zxid {
        self.generation.load(Acquire)
    }

    #[inline]
    pub(crate) fn is_connected(&self) -> bool {
        self.is_connected.load(Acquire)
    }

    /// Fails with the reason unless it is connected.
    #[inline]
    pub(crate) fn check_connected(&self) -> Result<()> {
        if self.is_connected() {
            Ok(())
        } else {
            Err(self.ending().unwrap_or(Error::ConnectionLoss))
        }
    }

    pub(crate) fn ending(&self) -> Option<Error> {
        self.history.lock().ended.clone()
    }

    /// The state, and how many changes led to it.
    pub(crate) fn state(&self) -> (SessionState, u64) {
        let history = self.history.lock();
        (history.state_after(history.turns), history.turns)
    }

    /// The state that followed change number `seen`. If none has, `watcher` waits for it.
    pub(crate) fn state_after(
        &self,
        seen: u64,
        watcher: u64,
        waker: &Waker,
    ) -> Option<SessionState> {
        let mut history = self.history.lock();
        if seen < history.turns || history.ended.is_some() {
            return Some(history.state_after(seen + 1));
        }
        history.watchers.retain(|(id, _)| *id != watcher);
        history.watchers.push((watcher, waker.clone()));
        None
    }

    pub(crate) fn forget_state_watcher(&self, watcher: u64) {
        let mut history = self.history.lock();
        let place = history.watchers.iter().position(|(id, _)| *id == watcher);
        let _waker = place.map(|place| history.watchers.remove(place));
        drop(history);
    }

    /// Returns whether that is a change.
    pub(crate) fn set_connected(&self, connected: bool, wakeups: &mut Wakeups) -> bool {
        let mut history = self.history.lock();
        let changes = history.ended.is_none() && self.is_connected() != connected;
        if changes {
            self.turn(&mut history, connected, wakeups);
        }
        changes
    }

    pub(crate) fn end(&self, cause: &Error, wakeups: &mut Wakeups) {
        let mut history = self.history.lock();
        if history.ended.is_none() {
            history.ended = Some(cause.clone());
            self.turn(&mut history, false, wakeups);
        }
        if let Some(outbox) = &self.outbox {
            outbox.end(cause, wakeups);
        }
    }

    fn turn(&self, history: &mut History, connected: bool, wakeups: &mut Wakeups) {
        history.turns += 1;
        self.is_connected.store(connected, Release);
        history.watchers.drain(..).for_each(|(_, waker)| wakeups.add(Some(waker)));
    }
}

#[cfg(all(test, feature = "net"))]
mod tests {
    use super::*;

    #[test]
    fn under_a_manual_clock_a_connection_that_was_cut_shows_no_more_life() {
        let (outbox, later) = (Some(Mailbox::new(1, 1024)), Duration::from_secs(29));
        let cut = Attachment { outbox, needs_no_pings: true.into(), ..Attachment::default() };
        cut.set_held_up(true, later);
        assert_eq!(cut.heard(later), Some(Duration::ZERO));
    }
}
