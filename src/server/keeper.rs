//! Does what falls due: expires sessions, reaps nodes and wakes sleepers.
//!
//! Its thread starts only when something is first planned. Under a manual clock it has none.

use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use crate::host::{self, catch_panic, waker_from};
use crate::model::{Fault, Operation, SessionId};
use crate::processor::{Chain, Request};
use crate::session::Slot;
use crate::tree::Node;

const REAPS_IN_FLIGHT: usize = 1000;
/// While a session can time out, the thread looks this often whether the server has stalled.
const PULSE: Duration = Duration::from_millis(250);
const STALL: Duration = Duration::from_millis(100);

type BusyProbe = Box<dyn Fn() -> Option<Duration> + Send + Sync>;

pub(crate) struct Keeper {
    chain: Arc<Chain>,
    reaping: Mutex<Reaping>,
    /// `Err` once it has been stopped.
    thread: Mutex<Result<Option<JoinHandle<()>>, ()>>,
    /// Since when, in session time, the listener has not looked for traffic.
    pub(super) listener_busy_since: OnceLock<BusyProbe>,
}

#[derive(Default)]
struct Reaping {
    /// How many sweep intervals had passed when the last sweep was finished.
    swept: u128,
    /// Filled when the last reap sent has been decided.
    in_flight: Option<Slot>,
}

impl Keeper {
    pub(super) fn new(chain: Arc<Chain>) -> Arc<Self> {
        let engine = chain.engine.clone();
        let (thread, listener_busy_since) = (Mutex::new(Ok(None)), OnceLock::new());
        let keeper =
            Arc::new(Self { chain, reaping: Mutex::default(), thread, listener_busy_since });
        keeper.reaping.lock().swept = keeper.sweep_number();
        if !engine.settings.has_manual_clock {
            let weak = Arc::downgrade(&keeper);
            engine.timers.driver.get_or_init(|| {
                waker_from(move || Weak::upgrade(&weak).iter().for_each(Self::rouse))
            });
            // A hook may have set a timer as it started.
            if engine.timers.planned().is_some() {
                keeper.rouse();
            }
        }
        keeper
    }

    fn rouse(self: &Arc<Self>) {
        match &mut *self.thread.lock() {
            Ok(Some(thread)) => thread.thread().unpark(),
            Ok(unstarted) => {
                let keeper = self.clone();
                let body = move || {
                    catch_panic("the timer", || keeper.run())
                        .unwrap_or_else(|it| keeper.chain.fail(it, false))
                };
                *unstarted = host::spawn("timer", body)
                    .inspect_err(|error| tracing::error!(%error, "cannot start the timer thread"))
                    .ok();
            }
            Err(()) => {}
        }
    }

    pub(super) fn stop(&self) {
        let thread = std::mem::replace(&mut *self.thread.lock(), Err(()));
        if let Ok(Some(thread)) = thread {
            thread.thread().unpark();
            host::join(thread);
        }
    }

    fn run(&self) -> Result<(), Fault> {
        let engine = &self.chain.engine;
        let (mut woke, mut had_deadlines) = (engine.clock.monotonic(), false);
        while self.thread.lock().is_ok() {
            let now = woke.saturating_sub(engine.stalled());
            let mut leases = engine.leases.lock();
            let has_deadlines = engine.is_leading() && leases.next_deadline().is_some();
            if has_deadlines && !had_deadlines {
                // No one was looking out for a stall when these were granted.
                leases.renew_running(now);
            }
            drop(leases);
            had_deadlines = has_deadlines;
            engine.set_session_horizon(has_deadlines.then_some(now + PULSE + STALL));
            let pause = match engine.timers.planned().map(|planned| planned.saturating_sub(woke)) {
                Some(Duration::ZERO) => {
                    self.run_due_at(now);
                    Some(Duration::ZERO)
                }
                due => due.into_iter().chain(has_deadlines.then_some(PULSE)).min(),
            };
            pause.map_or_else(thread::park, thread::park_timeout);
            let passed = engine.clock.monotonic().saturating_sub(woke);
            woke += passed;
            if let Some(pause) = pause.filter(|_| has_deadlines) {
                engine.credit_stall(self.stalled_part(passed, pause));
            }
        }
        Ok(())
    }

    /// How much of the time that has `passed` the server could not have heard from a client.
    fn stalled_part(&self, passed: Duration, planned: Duration) -> Duration {
        let busy_since = self.listener_busy_since.get().and_then(|probe| probe());
        match busy_since.map(|since| self.chain.engine.session_time().saturating_sub(since)) {
            _ if passed > planned + STALL => passed,
            // Session time stands nearly still from here on, until the listener is back.
            Some(busy) => busy.saturating_sub(STALL).min(passed),
            None => Duration::ZERO,
        }
    }

    #[cfg(feature = "testing")]
    pub(crate) fn run_due(&self) {
        self.run_due_at(self.chain.engine.session_time());
    }

    /// `now` is a session time up to which every stall has been credited.
    fn run_due_at(&self, now: Duration) {
        let engine = &self.chain.engine;
        engine.timers.fire_due();
        if !engine.is_leading() {
            return;
        }
        let mut leases = engine.leases.lock();
        let expired = leases.take_expired(now);
        engine.plan_expiry(&leases);
        drop(leases);
        let expire = |(session, generation): (SessionId, _)| {
            tracing::info!(%session, "a session has timed out");
            Request::internal(session, generation, Operation::ExpireSession)
        };
        if !expired.is_empty() {
            self.chain.submit_internal(expired.into_iter().map(expire).collect(), false);
        }
        self.reap();
    }

    fn sweep_number(&self) -> u128 {
        let engine = &self.chain.engine;
        engine.clock.monotonic().as_nanos() / engine.settings.container_sweep.as_nanos()
    }

    fn reap(&self) {
        let (engine, mut reaping) = (&self.chain.engine, self.reaping.lock());
        let timers = engine.timers.clone();
        let waker = waker_from(move || timers.ring_by(Duration::ZERO));
        while engine.is_leading()
            && reaping.in_flight.as_ref().is_none_or(|slot| slot.poll(&waker).is_ready())
        {
            let (tree, now, sweep) =
                (engine.tree.read(), engine.clock.unix_millis(), self.sweep_number());
            let from = if sweep > reaping.swept { Node::EMPTIED } else { Node::EMPTIED + 1 };
            let due = tree.reapable(from).take_while(|&(due, _)| due <= now).take(REAPS_IN_FLIGHT);
            let reap = |node: &Node| Operation::Reap { path: node.path.text().into() };
            let mut batch =
                Vec::from_iter(due.map(|(_, node)| Request::internal(SessionId(0), 0, reap(node))));
            if batch.len() < REAPS_IN_FLIGHT {
                reaping.swept = sweep;
            }
            reaping.in_flight = batch.last_mut().map(|last| last.reply_to_slot());
            if batch.is_empty() {
                return engine.plan_reaping(&tree);
            }
            drop(tree);
            self.chain.submit_internal(batch, false);
        }
    }
}
