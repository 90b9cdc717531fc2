//! Stops the server at every call that it makes to the disk.

use std::io::ErrorKind;

use zoolet::testing::SimDisk;

use crate::ledger::{Ledger, Setup};
use crate::tripwire::Tripwire;

const WRITES: usize = 36;
const NEVER: usize = usize::MAX;

type Outcome<T = ()> = Result<T, String>;

/// One disk through several runs of a server.
struct Machine {
    setup: Setup,
    broken_sync: Option<&'static str>,
    disk: SimDisk,
    ledger: Ledger,
    seed: u64,
}

impl Machine {
    /// `ZOOLET_SEED` gives other tears than the usual ones.
    fn new(setup: Setup, broken_sync: Option<&'static str>, step: usize) -> Self {
        let seed: u64 = std::env::var("ZOOLET_SEED").map_or(0, |seed| seed.parse().unwrap());
        let disk = SimDisk::new(seed << 32 | step as u64);
        Self { setup, broken_sync, disk, ledger: Ledger::default(), seed }
    }

    /// Starts, checks, writes and stops, unless it is killed after `steps` calls. Returns the
    /// calls.
    fn run(&mut self, steps: usize, writes: usize) -> Outcome<Vec<String>> {
        let wire = Tripwire::new(&self.disk, steps, self.broken_sync);
        self.seed += 1;
        match self.setup.start(wire.clone(), self.seed) {
            Ok(server) => self.ledger.resume(&server, writes)?,
            Err(_) if wire.calls().len() > steps => {}
            Err(error) => return Err(error.to_string()),
        }
        Ok(wire.calls())
    }

    fn cut_power(&mut self) {
        self.disk = self.disk.crash();
    }

    /// It has everything, takes more, and has that too after one more power cut.
    fn prove_sound(&mut self) -> Outcome {
        self.run(NEVER, 2)?;
        if self.ledger.certain != self.ledger.attempted || self.ledger.certain < 2 {
            return Err("it takes no writes".into());
        }
        self.cut_power();
        let verification = self.setup.dir(self.disk.clone()).verify().unwrap();
        if !verification.problems.is_empty() {
            return Err(format!("{:?}", verification.problems));
        }
        self.run(NEVER, 0).map(drop)
    }
}

fn at_every_step(
    setup: Setup,
    broken_sync: Option<&'static str>,
    mishap: impl Fn(&mut Machine, usize) -> Outcome,
) -> Outcome {
    let calls = Machine::new(setup, broken_sync, 0).run(NEVER, WRITES)?;
    // From the end, where a missing sync shows soonest.
    calls.iter().enumerate().rev().try_for_each(|(step, call)| {
        let mut machine = Machine::new(setup, broken_sync, step);
        mishap(&mut machine, step)
            .and_then(|()| machine.prove_sound())
            .map_err(|problem| format!("step {step}, {call}: {problem}"))
    })
}

fn power_cut(machine: &mut Machine, step: usize) -> Outcome {
    machine.run(step, WRITES).map(|_| machine.cut_power())
}

#[test]
fn the_workload_rolls_snapshots_purges_and_recycles() {
    let calls = Machine::new(Setup::PLAIN, None, 0).run(NEVER, WRITES).unwrap();
    for call in ["create /data/log", "create /data/snap", "remove /data/snap", "rename /data/log"] {
        assert!(calls.iter().any(|it| it.starts_with(call)), "{call}");
    }
}

#[test]
fn invariant_1_holds_through_a_power_cut_at_every_step() {
    at_every_step(Setup::PLAIN, None, power_cut).unwrap();
}

#[test]
fn invariant_1_holds_with_a_separate_log_directory() {
    at_every_step(Setup::SPLIT, None, power_cut).unwrap();
}

#[test]
fn invariant_1_holds_for_what_is_served_between_a_kill_and_a_power_cut() {
    at_every_step(Setup::SPLIT, None, |machine, step| {
        machine.run(step, WRITES)?;
        machine.run(NEVER, step % 2).map(|_| machine.cut_power())
    })
    .unwrap();
}

#[test]
fn invariant_1_holds_through_a_power_cut_at_every_step_of_recovery() {
    const SHORT: usize = 14;
    let steps = Machine::new(Setup::SPLIT, None, 0).run(NEVER, SHORT).unwrap().len();
    for (round, first) in (0..steps).step_by(11).enumerate() {
        for second in 0.. {
            let mut machine = Machine::new(Setup::SPLIT, None, first * 100 + second);
            machine.run(first, SHORT).unwrap();
            if round % 2 == 0 {
                machine.cut_power();
            }
            let calls = machine.run(second, 0).unwrap();
            machine.cut_power();
            assert_eq!(machine.prove_sound(), Ok(()), "steps {first} and {second}");
            if calls.len() <= second {
                break;
            }
        }
    }
}

#[test]
fn invariant_1_holds_when_any_one_call_fails() {
    at_every_step(Setup::PLAIN, None, |machine, step| {
        let kind = [ErrorKind::Other, ErrorKind::StorageFull][step % 2];
        machine.disk.fail(step as u64, 1, kind);
        if let Ok(server) = machine.setup.start(machine.disk.clone(), machine.seed + 1) {
            machine.ledger.resume(&server, WRITES)?;
        }
        machine.disk.fail(0, 0, kind);
        // What a failed sync has left in memory only is still there for this run to read.
        machine.seed += 1;
        machine.run(NEVER, 1).map(|_| machine.cut_power())
    })
    .unwrap();
}

#[test]
fn invariant_1_fails_when_a_sync_is_taken_out() {
    for broken in ["log-", "snapshot-", "manifest", "data", "logs"] {
        assert!(at_every_step(Setup::SPLIT, Some(broken), power_cut).is_err(), "{broken}");
    }
}

#[test]
fn without_fsync_a_power_cut_loses_only_the_latest_writes() {
    let setup = Setup { fsync: false, ..Setup::PLAIN };
    let steps = Machine::new(setup, None, 0).run(NEVER, WRITES).unwrap().len();
    for step in 0..steps {
        let mut machine = Machine::new(setup, None, step);
        power_cut(&mut machine, step).unwrap();
        // A full segment is synced all the same, and holds fewer than this.
        machine.ledger.certain = machine.ledger.certain.saturating_sub(10);
        assert_eq!(machine.run(NEVER, 2).and(machine.run(NEVER, 0)).err(), None, "step {step}");
    }
}
