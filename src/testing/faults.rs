//! A front hook that records requests and strikes the ones that it is aimed at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;

use parking_lot::{Condvar, Mutex};

use super::Aim;
use super::aim::is_call;
use crate::model::{Error, Fault, Operation, SessionId};
use crate::processor::{Context, Request, RequestProcessor};

/// Faults to inject, and a record of the calls made. Clones share both.
///
/// Every [`TestServer`](super::TestServer) has one. It is an ordinary [`RequestProcessor`], so a
/// clone can be a front hook of any server. Of several faults aimed at a request, the oldest
/// strikes.
///
/// ```
/// use zoolet::testing::{Aim, TestServer};
/// use zoolet::{CreateMode, Error};
///
/// let server = TestServer::new();
/// let zk = server.connect()?;
/// server.faults().lose_reply(Aim::create());
/// assert_eq!(zk.create("/a", "", CreateMode::Persistent), Err(Error::ConnectionLoss));
/// assert!(zk.check_stat("/a")?.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Faults(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    has_held: Condvar,
}

#[derive(Debug, Default)]
struct State {
    rules: BTreeMap<u64, (Aim, Effect)>,
    next_rule: u64,
    /// In order of arrival, each with the rule that holds it, or none if it only waits its turn.
    held: Vec<(Request, Option<u64>)>,
    calls: Vec<(SessionId, Operation)>,
    /// Sessions that may not reconnect.
    barred: BTreeSet<SessionId>,
    /// The kit's own session.
    exempt: Option<SessionId>,
    waker: Option<Waker>,
}

#[derive(Debug)]
enum Effect {
    Fail(Error),
    Hold,
    LoseRequest,
    LoseReply,
}

impl Faults {
    fn add(&self, aim: Aim, effect: Effect) -> u64 {
        let mut state = self.0.state.lock();
        state.next_rule += 1;
        let rule = state.next_rule;
        state.rules.insert(rule, (aim, effect));
        rule
    }

    /// The request has no effect, and fails with `error`.
    pub fn fail(&self, aim: Aim, error: Error) {
        self.add(aim, Effect::Fail(error));
    }

    /// The request has no effect, and fails with `ConnectionLoss`. A network client is
    /// disconnected.
    pub fn lose_request(&self, aim: Aim) {
        self.add(aim, Effect::LoseRequest);
    }

    /// The request takes effect, and fails with `ConnectionLoss`. A network client is disconnected.
    pub fn lose_reply(&self, aim: Aim) {
        self.add(aim, Effect::LoseReply);
    }

    /// The request waits, and its session's later ones behind it, until the result is dropped.
    pub fn hold(&self, aim: Aim) -> Hold {
        Hold { faults: self.clone(), rule: self.add(aim, Effect::Hold) }
    }

    /// Removes every fault, and lets go of what is held.
    pub fn clear(&self) {
        self.change_rules(BTreeMap::clear);
    }

    /// The calls that have arrived since the last time, struck or not, in order.
    pub fn take_requests(&self) -> Vec<(SessionId, Operation)> {
        std::mem::take(&mut self.0.state.lock().calls)
    }

    fn change_rules(&self, change: impl FnOnce(&mut BTreeMap<u64, (Aim, Effect)>)) {
        let mut state = self.0.state.lock();
        change(&mut state.rules);
        let waker = state.waker.clone();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub(super) fn bar(&self, session: SessionId, is_barred: bool) {
        let barred = &mut self.0.state.lock().barred;
        if is_barred {
            barred.insert(session);
        } else {
            barred.remove(&session);
        }
    }

    pub(super) fn exempt(&self, session: SessionId) {
        self.0.state.lock().exempt = Some(session);
    }
}

impl State {
    /// Returns whether the request is lost, and which rule holds it.
    fn strike(&mut self, request: &mut Request) -> (bool, Option<u64>) {
        let (session, operation) = (request.session(), request.operation());
        if self.exempt == Some(session) {
            return (false, None);
        }
        if matches!(operation, Operation::ResumeSession { .. }) && self.barred.contains(&session) {
            return (true, None);
        }
        self.calls.extend(is_call(operation).then(|| (session, operation.clone())));
        let mut rules = self.rules.iter_mut();
        match rules
            .find_map(|(&rule, (aim, effect))| aim.picks(request).then_some((rule, &*effect)))
        {
            Some((rule, Effect::Hold)) => return (false, Some(rule)),
            Some((_, Effect::LoseRequest)) => return (true, None),
            Some((_, Effect::Fail(error))) => request.answer(Err(error.clone())),
            Some((_, Effect::LoseReply)) => request.lose_reply(),
            None => {}
        }
        (false, None)
    }
}

impl RequestProcessor for Faults {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        // Dropping a request wakes its caller, so that happens after the unlock.
        let mut lost: Vec<Request> = Vec::new();
        let mut state = self.0.state.lock();
        for mut request in batch.drain(..) {
            // What follows a lost request on its connection is lost with it.
            match state.strike(&mut request) {
                (false, rule) if lost.iter().all(|it| it.session() != request.session()) => {
                    state.held.push((request, rule));
                }
                _ => lost.push(request),
            }
        }
        let (State { held, rules, .. }, mut waiting) = (&mut *state, BTreeSet::new());
        let goes_on = |(request, rule): &mut (Request, Option<u64>)| {
            waiting.extend(rule.filter(|rule| rules.contains_key(rule)).map(|_| request.session()));
            !waiting.contains(&request.session())
        };
        batch.extend(held.extract_if(.., goes_on).map(|(request, _)| request));
        self.0.has_held.notify_all();
        Ok(())
    }

    fn start(&mut self, context: &Context) {
        self.0.state.lock().waker = Some(context.waker().clone());
    }

    fn shutdown(&mut self) {
        let _held = std::mem::take(&mut self.0.state.lock().held);
    }
}

/// Keeps requests back until it is released or dropped.
#[derive(Debug)]
#[must_use = "dropping it lets the requests go on"]
pub struct Hold {
    faults: Faults,
    rule: u64,
}

impl Hold {
    /// Blocks until a request is being held, for when another thread or a network client sends it.
    pub fn wait_until_held(&self) {
        let Shared { state, has_held } = &*self.faults.0;
        has_held.wait_while(&mut state.lock(), |it| {
            it.held.iter().all(|held| held.1 != Some(self.rule))
        });
    }

    /// The same as dropping it.
    pub fn release(self) {}
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.faults.change_rules(|rules| drop(rules.remove(&self.rule)));
    }
}
