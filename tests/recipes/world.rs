//! Runs a few actors on one thread, in a seeded order, while everything goes wrong.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use futures_lite::future::{or, yield_now};
use zoolet::recipes::Attempt;
use zoolet::testing::{Aim, Hold, TestServer};
use zoolet::{Client, Error};

pub(crate) const ACTORS: usize = 4;
const STORMY_STEPS: usize = 300;
const CALM_STEPS: usize = 20_000;

pub(crate) struct World {
    pub(crate) server: TestServer,
    random: RefCell<fastrand::Rng>,
    clients: RefCell<Vec<Client>>,
    holds: RefCell<Vec<Hold>>,
    is_calm: Cell<bool>,
    /// Attempts that succeeded, were cancelled, timed out, and lost their session.
    outcomes: [Cell<u32>; 4],
}

/// Calls `test` with a world for each seed. `ZOOLET_SEEDS` says how many.
pub(crate) fn for_each_seed(test: impl Fn(&World)) {
    struct Blame(u64);
    impl Drop for Blame {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the seed was {}", self.0);
            }
        }
    }
    let mut totals = [0; 4];
    for seed in 0..std::env::var("ZOOLET_SEEDS").map_or(100, |it| it.parse().unwrap()) {
        let (_blame, world) = (Blame(seed), World::new(seed));
        test(&world);
        let status = world.server.status();
        assert_eq!((status.ephemerals, status.watches), (0, 0), "{}", world.server.print_tree());
        totals.iter_mut().zip(&world.outcomes).for_each(|(total, it)| *total += it.get());
    }
    assert!(totals.iter().all(|&total| total > 0), "an outcome never came up: {totals:?}");
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl World {
    fn new(seed: u64) -> Self {
        let server = TestServer::builder().seed(seed).configure(|it| it.in_memory());
        let server = server.start().unwrap();
        Self {
            clients: RefCell::new((0..ACTORS).map(|_| server.connect().unwrap()).collect()),
            server,
            random: fastrand::Rng::with_seed(seed).into(),
            holds: RefCell::default(),
            is_calm: Cell::new(false),
            outcomes: Default::default(),
        }
    }

    pub(crate) fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().usize(..limit)
    }

    pub(crate) fn is_calm(&self) -> bool {
        self.is_calm.get()
    }

    /// The actor's session, or a new one if that has ended.
    pub(crate) fn client(&self, actor: usize) -> Client {
        let client = &mut self.clients.borrow_mut()[actor];
        if client.state().is_terminated() {
            *client = self.server.connect().unwrap();
        }
        client.clone()
    }

    pub(crate) async fn pause(&self) {
        for _ in 0..self.below(6) {
            yield_now().await;
        }
    }

    /// The result, unless the attempt is given up or its session expires.
    pub(crate) async fn risk<T>(&self, attempt: Attempt<'_, T>) -> Option<T> {
        let cancel = async {
            self.pause().await;
            None
        };
        let outcome = match self.below(8) {
            0 if !self.is_calm() => or(async { Some(attempt.await) }, cancel).await,
            1 if !self.is_calm() => Some(attempt.timeout(Duration::from_secs(2)).await),
            _ => Some(attempt.await),
        };
        let kind = match &outcome {
            Some(Ok(_)) => 0,
            None => 1,
            Some(Err(Error::Timeout)) => 2,
            Some(Err(Error::SessionExpired)) => 3,
            Some(Err(error)) => panic!("a recipe failed: {error}"),
        };
        self.outcomes[kind].update(|count| count + 1);
        outcome?.ok()
    }

    /// Runs the actors through a storm and then a calm, in which they must all finish.
    pub(crate) fn run(&self, actor: impl AsyncFn(usize)) {
        let start = |id| (Box::pin(actor(id)), Arc::new(Flag(AtomicBool::new(true))));
        let mut actors = Vec::from_iter((0..ACTORS).map(start));
        for step in 0..STORMY_STEPS + CALM_STEPS {
            match step {
                ..STORMY_STEPS => self.disturb(),
                STORMY_STEPS => self.calm(),
                _ if actors.is_empty() => return self.server.advance(Duration::from_secs(2)),
                _ => self.server.advance(Duration::from_millis(10)),
            }
            // Only an actor that was woken runs, so a lost wake-up shows as a deadlock.
            let place = self.below(ACTORS);
            if let Some((future, flag)) = actors.get_mut(place)
                && flag.0.swap(false, Relaxed)
                && (future.as_mut().poll(&mut Context::from_waker(&Waker::from(flag.clone()))))
                    .is_ready()
            {
                drop(actors.swap_remove(place));
            }
        }
        panic!("deadlock:\n{}", self.server.print_tree());
    }

    fn disturb(&self) {
        let (server, faults) = (&self.server, self.server.faults());
        let victim = self.clients.borrow()[self.below(ACTORS)].session_id();
        let kind = [Aim::any, Aim::write][self.below(2)];
        let aim = kind().session(victim).skip(self.below(4) as u64).times(1 + self.below(2) as u64);
        match self.below(100) {
            0..10 => faults.lose_reply(aim),
            10..15 => faults.lose_request(aim),
            15 => faults.lose_request(aim.times(12)),
            16 => faults.fail(aim, Error::Throttled),
            17..24 => self.holds.borrow_mut().push(faults.hold(aim)),
            24..30 => drop(self.holds.take()),
            30..33 => server.disconnect(victim),
            33..45 => server.reconnect(victim),
            45 => server.expire(victim),
            46..52 => server.advance(Duration::from_millis(self.below(5000) as u64)),
            52 => server.advance(Duration::from_secs(61)),
            _ => {}
        }
    }

    fn calm(&self) {
        self.is_calm.set(true);
        self.server.faults().clear();
        self.server.sessions().into_iter().for_each(|session| self.server.reconnect(session));
    }
}
