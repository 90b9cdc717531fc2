//! Runs every member's driver on one thread, and plays the network between them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Waker;
use std::time::Duration;

use fastrand::Rng;

use crate::cluster::{Driver, Route};
use crate::host::{Clock, Timers, waker_from};
use crate::server::Keeper;
use crate::testing::ManualClock;

/// How the links between a [`TestCluster`](super::TestCluster)'s members treat messages.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LinkFaults {
    /// How long a message takes. Default 50 µs to 500 µs.
    pub delay: RangeInclusive<Duration>,
    /// The share of messages that are lost, from 0 to 1. Default 0.
    pub lost: f64,
    /// The share that arrive a second time, up to a second later. Default 0.
    pub repeated: f64,
    /// The share that are held for up to a second, while later ones pass. Default 0.
    pub late: f64,
}

impl Default for LinkFaults {
    fn default() -> Self {
        let delay = Duration::from_micros(50)..=Duration::from_micros(500);
        Self { delay, lost: 0.0, repeated: 0.0, late: 0.0 }
    }
}

pub(super) fn address(id: u64) -> String {
    format!("member-{id}:2888")
}

#[derive(Clone)]
enum Packet {
    Frame(Vec<u8>),
    Closed { was_refused: bool },
}

pub(super) struct Running {
    driver: Driver,
    is_woken: Arc<AtomicBool>,
    waker: Waker,
    /// The server's own timers.
    pub(super) keeper: Option<(Arc<Keeper>, Arc<Timers>)>,
    pub(super) is_paused: bool,
    inbox: Vec<(u64, Packet)>,
}

pub(super) struct World {
    clock: ManualClock,
    random: Rng,
    pub(super) running: BTreeMap<u64, Running>,
    /// Nothing gets from the first of each pair to the second.
    pub(super) cuts: BTreeSet<(u64, u64)>,
    pub(super) faults: LinkFaults,
    /// By time of arrival and order of sending, each with its sender and its receiver.
    in_transit: BTreeMap<(Duration, u64), (u64, u64, Packet)>,
    sent: u64,
    last_arrivals: BTreeMap<(u64, u64), Duration>,
}

impl World {
    pub(super) fn new(clock: ManualClock, seed: u64) -> Self {
        let (running, cuts, faults, in_transit, sent, last_arrivals) = Default::default();
        Self {
            clock,
            random: Rng::with_seed(seed),
            running,
            cuts,
            faults,
            in_transit,
            sent,
            last_arrivals,
        }
    }

    pub(super) fn add(&mut self, id: u64, driver: Driver) {
        let is_woken = Arc::new(AtomicBool::new(true));
        let flag = is_woken.clone();
        let waker = waker_from(move || flag.store(true, SeqCst));
        let running =
            Running { driver, is_woken, waker, keeper: None, is_paused: false, inbox: Vec::new() };
        self.running.insert(id, running);
    }

    /// Ends a member's process, which closes its sockets.
    pub(super) fn remove(&mut self, id: u64) {
        if self.running.remove(&id).is_some() {
            for other in Vec::from_iter(self.running.keys().copied()) {
                self.send(id, other, Packet::Closed { was_refused: false });
            }
        }
    }

    fn delay(&mut self, range: RangeInclusive<Duration>) -> Duration {
        let (least, most) = (range.start().as_nanos() as u64, range.end().as_nanos() as u64);
        Duration::from_nanos(self.random.u64(least..=most.max(least)))
    }

    fn send(&mut self, from: u64, to: u64, packet: Packet) {
        if self.cuts.contains(&(from, to)) || self.random.f64() < self.faults.lost {
            return;
        }
        let soonest = self.clock.monotonic() + self.delay(self.faults.delay.clone());
        let last = self.last_arrivals.entry((from, to)).or_default();
        *last = soonest.max(*last);
        let (on_time, lateness) = (*last, Duration::ZERO..=Duration::from_secs(1));
        let (is_late, is_repeated) =
            (self.random.f64() < self.faults.late, self.random.f64() < self.faults.repeated);
        let late = (is_late || is_repeated).then(|| on_time + self.delay(lateness));
        for arrival in [(!is_late).then_some(on_time), late].into_iter().flatten() {
            self.sent += 1;
            self.in_transit.insert((arrival, self.sent), (from, to, packet.clone()));
        }
    }

    /// Does all that can be done now. If that is nothing, it moves the clock on, to `limit` at
    /// most.
    pub(super) fn step(&mut self, limit: Duration) {
        if !self.settle() {
            let now = self.clock.monotonic();
            let timers = self.running.values().filter(|it| !it.is_paused).flat_map(|member| {
                let own = member.keeper.as_ref().and_then(|(_, timers)| timers.planned());
                member.driver.pause().map(|pause| now + pause).into_iter().chain(own)
            });
            let arrival = self.in_transit.keys().next().map(|&(time, _)| time);
            self.clock.move_to(timers.chain(arrival).fold(limit, Duration::min));
            self.settle();
        }
    }

    fn settle(&mut self) -> bool {
        let mut has_worked = false;
        loop {
            self.deliver();
            let ids = Vec::from_iter(self.running.keys().copied());
            if ids.into_iter().filter(|&id| self.take_turn(id)).count() == 0 {
                return has_worked;
            }
            has_worked = true;
        }
    }

    fn deliver(&mut self) {
        let now = self.clock.monotonic();
        while let Some(first) = self.in_transit.first_entry().filter(|it| it.key().0 <= now) {
            let (from, to, packet) = first.remove();
            match (self.running.get_mut(&to), packet) {
                (Some(member), packet) => member.inbox.push((from, packet)),
                (None, Packet::Frame(_)) => {
                    self.send(to, from, Packet::Closed { was_refused: true })
                }
                (None, Packet::Closed { .. }) => {}
            }
        }
    }

    /// Returns whether the member had anything to do.
    fn take_turn(&mut self, id: u64) -> bool {
        let Some(member) = self.running.get_mut(&id).filter(|it| !it.is_paused) else {
            return false;
        };
        for (from, packet) in member.inbox.drain(..) {
            match packet {
                Packet::Frame(frame) if !member.driver.takes(&frame) => {}
                Packet::Frame(frame) => {
                    member.driver.receive(from, &frame).expect("a member wrote it")
                }
                Packet::Closed { was_refused } => {
                    member.driver.link_closed(&address(from), was_refused)
                }
            }
            member.is_woken.store(true, SeqCst);
        }
        if let Some((keeper, timers)) = &member.keeper
            && timers.planned().is_some_and(|time| time <= self.clock.monotonic())
        {
            keeper.run_due();
            member.is_woken.store(true, SeqCst);
        }
        // Asking fires the timers that are due.
        member.driver.pause();
        if !member.is_woken.swap(false, SeqCst) {
            return false;
        }
        let has_stopped = member.driver.poll(&member.waker).is_ready();
        for (route, frame) in member.driver.take_outgoing() {
            let to = match route {
                Route::Back(link) => Some(link),
                Route::To(address) => {
                    address.split(['-', ':']).nth(1).and_then(|id| id.parse().ok())
                }
            };
            to.into_iter().for_each(|to| self.send(id, to, Packet::Frame(frame.clone())));
        }
        if has_stopped {
            self.remove(id);
        }
        true
    }
}
