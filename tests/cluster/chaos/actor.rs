//! A client that pipelines calls on a few registers, and checks each answer.

use std::collections::VecDeque;

use fastrand::Rng;
use zoolet::recipes::{Attempt, Guard, Lock};
use zoolet::{
    AddWatchMode, Client, Data, Error, Pending, PersistentWatcher, SessionState, Stat, Zxid,
};

use super::history::History;

pub(super) const REGISTERS: [&str; 3] = ["/r/0", "/r/1", "/r/2"];
const PIPELINE: usize = 6;

/// What any client has been told so far. A call made now must come after all of it.
#[derive(Default)]
pub(super) struct Known {
    zxid: Zxid,
    pub(super) registers: [Stat; 3],
    values: u64,
    token: Zxid,
    /// Values that were refused for certain.
    pub(super) refused: Vec<String>,
    /// Each session's values, in the order in which it sent them.
    pub(super) sent: Vec<Vec<String>>,
    /// Writes acknowledged, reads after a sync, events, locks taken, and unknown outcomes.
    pub(super) counts: [u64; 5],
}

impl Known {
    fn learn(&mut self, register: usize, stat: Stat) {
        self.zxid = self.zxid.max(stat.mzxid);
        if stat.mzxid > self.registers[register].mzxid {
            self.registers[register] = stat;
        }
    }
}

enum Call {
    Write { value: String, after: Zxid, pending: Pending<Stat> },
    Read { sync: Option<Pending<()>>, pending: Pending<(Data, Stat)> },
}

enum Locking {
    Idle,
    Waiting(Attempt<'static, Guard>),
    Holding(Guard),
}

pub(super) struct Actor {
    pub(super) member: u64,
    client: Client,
    place: usize,
    /// Each with its register, and what was known of that when it was made.
    calls: VecDeque<(usize, Stat, Call)>,
    /// The calls at the front that were made before an earlier one was lost.
    doomed: usize,
    seen: [Zxid; 3],
    watcher: PersistentWatcher,
    /// The last event, unless the watcher has just started or lagged.
    last_event: Option<Zxid>,
    locking: Locking,
}

impl Actor {
    pub(super) fn new(member: u64, client: Client, known: &mut Known) -> Option<Self> {
        let watcher = client.watch("/r", AddWatchMode::PersistentRecursive).ok()?;
        known.sent.push(Vec::new());
        let (place, calls, locking) = (known.sent.len() - 1, VecDeque::new(), Locking::Idle);
        Some(Self {
            member,
            client,
            place,
            calls,
            doomed: 0,
            seen: [0; 3],
            watcher,
            last_event: None,
            locking,
        })
    }

    pub(super) fn is_done(&self) -> bool {
        self.calls.is_empty()
            && matches!(self.client.state(), SessionState::Closed | SessionState::Expired)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn act(&mut self, random: &mut Rng, known: &mut Known) {
        if self.client.state() != SessionState::Connected {
            return;
        }
        for _ in self.calls.len()..random.usize(..=PIPELINE) {
            let (register, calls) = (random.usize(..REGISTERS.len()), self.client.pipeline());
            let (path, before) = (REGISTERS[register], known.registers[register]);
            let call = match random.u8(..5) {
                kind @ 0..3 => {
                    known.values += 1;
                    let value = known.values.to_string();
                    known.sent[self.place].push(value.clone());
                    let pending =
                        calls.set_data(path, &value, (kind == 0).then_some(before.version));
                    Call::Write { value, after: known.zxid, pending }
                }
                kind => Call::Read {
                    sync: (kind == 3).then(|| calls.sync(path)),
                    pending: calls.get_data(path),
                },
            };
            self.calls.push_back((register, before, call));
        }
        if random.u8(..4) == 0 {
            self.locking = match std::mem::replace(&mut self.locking, Locking::Idle) {
                Locking::Idle => Locking::Waiting(Lock::new(&self.client, "/lock").acquire()),
                Locking::Holding(_) => Locking::Idle,
                waiting => waiting,
            };
        }
    }

    pub(super) fn check(&mut self, known: &mut Known, history: &History) {
        self.check_events(known, history);
        let is_ready = |(.., call): &mut (_, _, Call)| match call {
            Call::Write { pending, .. } => pending.is_ready(),
            Call::Read { pending, .. } => pending.is_ready(),
        };
        while let Some((register, before, call)) = self.calls.pop_front_if(is_ready) {
            let is_doomed = self.doomed > 0;
            self.doomed -= usize::from(is_doomed);
            let (value, stat) = match call {
                Call::Write { value, after, pending } => match pending.wait() {
                    Ok(stat) => {
                        assert!(stat.mzxid > after, "a write is ordered before an earlier one");
                        assert!(!is_doomed, "a write has overtaken one that was lost");
                        known.counts[0] += 1;
                        (value.into_bytes(), stat)
                    }
                    Err(error) if error.is_outcome_unknown() => {
                        known.counts[4] += 1;
                        self.doomed = self.calls.len();
                        continue;
                    }
                    Err(error) => {
                        if let Error::BadVersion { actual, .. } = error {
                            assert!(
                                actual > before.version,
                                "a write is refused on a stale version"
                            );
                        }
                        known.refused.push(value);
                        continue;
                    }
                },
                Call::Read { sync, pending } => {
                    let Ok((data, stat)) = pending.wait() else { continue };
                    if sync.is_some_and(|sync| sync.wait().is_ok()) {
                        assert!(stat.mzxid >= before.mzxid, "a read after a sync is stale");
                        known.counts[1] += 1;
                    }
                    (data.to_vec(), stat)
                }
            };
            assert!(stat.mzxid >= self.seen[register], "a session has gone back in time");
            assert!(
                self.last_event.is_none_or(|it| it >= stat.mzxid),
                "a reply precedes its event"
            );
            let committed = history.read(|log| log.zxids.get(&value).copied());
            assert!(
                stat.version == 0 || committed == Some(stat.mzxid),
                "a value was never committed"
            );
            self.seen[register] = stat.mzxid;
            known.learn(register, stat);
        }
        self.check_lock(known);
    }

    fn check_events(&mut self, known: &mut Known, history: &History) {
        loop {
            match self.watcher.try_changed() {
                Ok(Some(event)) => {
                    let last = self.last_event.replace(event.zxid).unwrap_or(event.zxid - 1);
                    assert!(event.zxid > last, "events are out of order");
                    let missed = history.read(|log| log.writes_between(last, event.zxid));
                    assert!(missed.is_empty(), "events are missing: {missed:?}");
                    known.counts[2] += 1;
                }
                Err(Error::Lagged { .. }) => self.last_event = None,
                Ok(None) | Err(_) => return,
            }
        }
    }

    fn check_lock(&mut self, known: &mut Known) {
        let Locking::Waiting(attempt) = &mut self.locking else { return };
        if attempt.is_ready() {
            let taken = attempt.wait_timeout(std::time::Duration::ZERO);
            self.locking = taken.map_or(Locking::Idle, Locking::Holding);
        }
        if let Locking::Holding(guard) = &self.locking {
            assert_ne!(guard.token(), known.token, "two holders have one token");
            known.token = known.token.max(guard.token());
            known.counts[3] += 1;
        }
    }

    /// The fencing token, if it believes that it holds the lock.
    pub(super) fn held_token(&self) -> Option<Zxid> {
        match &self.locking {
            Locking::Holding(guard) => guard.is_held().then(|| guard.token()),
            _ => None,
        }
    }
}
