//! Seeded runs in which everything goes wrong, and then stops going wrong.
//!
//! `ZOOLET_SEEDS=10000` runs more of them, and `ZOOLET_SEEDS=1234..1235` replays one.

mod actor;
mod history;
mod nemesis;

use std::time::Duration;

use fastrand::Rng;
use zoolet::testing::TestCluster;
use zoolet::{CreateMode, Health};

use crate::{SECOND, assert_converges, snapshot_every};
use actor::{Actor, Known, REGISTERS};
use history::History;
use nemesis::Nemesis;

const STORMY_STEPS: usize = 120;
const ACTORS: usize = 5;

struct Run {
    cluster: TestCluster,
    random: Rng,
    history: History,
    known: Known,
    actors: Vec<Actor>,
    nemesis: Nemesis,
}

impl Run {
    fn new(seed: u64) -> Self {
        let (mut random, history) = (Rng::with_seed(seed), History::default());
        let (hook, storage) =
            (history.clone(), snapshot_every([10, 60, 10_000][random.usize(..3)]));
        let cluster = (TestCluster::builder().seed(seed))
            .voters([3, 3, 3, 5][random.usize(..4)])
            .observers(random.u64(..2))
            .configure(move |_, cluster, builder| {
                builder
                    .storage(storage.clone())
                    .commit_hook(hook.clone())
                    .cluster(cluster.with_reconfig())
            });
        let cluster = cluster.start().unwrap();
        let zk = cluster.connect(1).unwrap();
        REGISTERS.iter().for_each(|path| zk.mkdir(path, CreateMode::Persistent).unwrap());
        let nemesis = Nemesis::new(&cluster);
        Self { cluster, random, history, known: Known::default(), actors: Vec::new(), nemesis }
    }

    fn step(&mut self) {
        self.actors.retain(|actor| !actor.is_done());
        if self.actors.len() < ACTORS
            && let Some(member) = self.random.choice(self.nemesis.serving(&self.cluster))
            && let Ok(client) = self.cluster.server(member).connect_with_timeout(4 * SECOND)
            && client.sync("/").is_ok()
        {
            self.actors.extend(Actor::new(member, client, &mut self.known));
        }
        // Blocking calls have moved time on.
        self.check();
        self.actors.iter_mut().for_each(|actor| actor.act(&mut self.random, &mut self.known));
        let longest = [1, 3, 3, 10, 30, 600][self.random.usize(..6)] * 1000;
        self.cluster.advance(Duration::from_micros(self.random.u64(..longest)));
        self.check();
    }

    fn check(&mut self) {
        self.actors.iter_mut().for_each(|actor| actor.check(&mut self.known, &self.history));
        // A frozen process may believe anything; that is what the token is for.
        let awake = self.actors.iter().filter(|actor| !self.nemesis.has_paused(actor.member));
        let tokens = Vec::from_iter(awake.filter_map(Actor::held_token));
        assert!(tokens.len() < 2, "the lock is held under each of {tokens:?}");
        for id in self.cluster.running() {
            if let Health::Failed(fault) = self.cluster.server(id).health() {
                assert!(fault.to_string().contains("simulated"), "member {id}: {fault}");
            }
        }
    }

    fn finish(mut self) -> ([u64; 5], String) {
        self.nemesis.relent(&mut self.cluster);
        // A failed read shows in health only at the member's next tick.
        self.cluster.advance(SECOND / 5);
        self.nemesis.relent(&mut self.cluster);
        for id in self.cluster.running() {
            let serving = self.cluster.server(id).wait_until_serving(20 * SECOND);
            assert_eq!(serving, Ok(()), "no progress in {:?}", self.cluster);
        }
        self.cluster.advance(3 * SECOND);
        self.check();
        assert!(self.actors.iter().all(Actor::is_idle), "a call is never answered");
        self.actors.clear();
        let zk = self.cluster.connect(self.cluster.leader()).unwrap();
        zk.set_data("/r", "the end", None).unwrap();
        for (path, known) in REGISTERS.iter().zip(self.known.registers) {
            assert!(zk.get_data(path).unwrap().1.mzxid >= known.mzxid, "a write is lost");
        }
        assert_converges(&self.cluster);
        self.history.read(|log| {
            let zxid = |value: &String| log.zxids.get(value.as_bytes());
            assert_eq!(self.known.refused.iter().find_map(zxid), None, "a refused write committed");
            assert!(self.known.sent.iter().all(|sent| sent.iter().filter_map(zxid).is_sorted()));
            (self.known.counts, format!("{:?}", log.txns))
        })
    }
}

fn run(seed: u64) -> ([u64; 5], String) {
    struct Blame(u64);
    impl Drop for Blame {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("replay it with ZOOLET_SEEDS={}..{}", self.0, self.0 + 1);
            }
        }
    }
    let (_blame, mut run) = (Blame(seed), Run::new(seed));
    for _ in 0..STORMY_STEPS {
        run.step();
        run.nemesis.strike(&mut run.cluster, &mut run.random);
    }
    run.finish()
}

fn run_every_other_seed(parity: u64) {
    let seeds = std::env::var("ZOOLET_SEEDS").unwrap_or("20".into());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut totals = [0; 5];
    for (counts, _) in seeds.clone().filter(|seed| seed % 2 == parity).map(run) {
        totals = std::array::from_fn(|kind| totals[kind] + counts[kind]);
    }
    println!("writes, synced reads, events, locks and unknown outcomes: {totals:?}");
    assert!(seeds.count() < 20 || !totals.contains(&0), "some check never ran");
}

#[test]
fn guarantees_hold_under_even_seeds() {
    run_every_other_seed(0);
}

#[test]
fn guarantees_hold_under_odd_seeds() {
    run_every_other_seed(1);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..3 {
        assert!(run(seed) == run(seed), "seed {seed}");
    }
}
