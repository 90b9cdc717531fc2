//! The fuzz targets, on seeded mutations of their samples.

use fastrand::Rng;
use zoolet::testing::fuzz::{CONNECTION, LOG, REQUEST, SNAPSHOT, Target};

fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let (start, other) = (random.usize(..=bytes.len()), random.usize(..=bytes.len()));
    let span = |start: usize, length: usize| start..bytes.len().min(start + length);
    let (length, new) = match random.u8(..8) {
        0 => (random.usize(..16), Vec::new()),
        1 => (0, bytes[span(other, 32)].to_vec()),
        2 => (8, bytes[span(other, 8)].to_vec()),
        3 => (4, vec![0xff; 4]),
        4 => (8, i64::MAX.to_le_bytes().into()),
        5 => (1, vec![random.u8(..8)]),
        6 => (1, vec![b'/']),
        _ => (1, vec![random.u8(..)]),
    };
    bytes.splice(span(start, length), new);
}

fn withstands(target: &Target, rounds: u64) {
    let samples = (target.samples)();
    assert!(samples.iter().all(|sample| (target.run)(sample)));
    let is_taken = |&seed: &u64| {
        let mut random = Rng::with_seed(seed);
        let mut input = random.choice(&samples).unwrap().clone();
        (0..random.u8(1..4)).for_each(|_| mutate(&mut input, &mut random));
        let outcome = std::panic::catch_unwind(|| (target.run)(&input));
        outcome.unwrap_or_else(|_| panic!("{} fails at seed {seed}", target.name))
    };
    let taken = (0..rounds).filter(is_taken).count() as u64;
    assert!((rounds / 20..rounds).contains(&taken), "{taken} of {rounds} were taken");
}

#[test]
fn invariant_7_no_request_panics() {
    withstands(&REQUEST, 50_000);
}

#[test]
fn invariant_7_no_conversation_panics() {
    withstands(&CONNECTION, 600);
}

#[test]
fn invariant_7_no_log_panics() {
    withstands(&LOG, 1000);
}

#[test]
fn a_record_under_a_wrong_index_is_refused() {
    let mut log = (LOG.samples)().remove(0);
    let mut start = 0;
    while let length @ 1.. = u32::from_le_bytes(log[start..start + 4].try_into().unwrap()) {
        log[start + 17] += 1;
        start += 8 + length as usize;
    }
    assert!(!(LOG.run)(&log));
}

#[test]
fn a_snapshot_with_no_zxids_left_is_refused() {
    let mut snapshot = (SNAPSHOT.samples)().remove(0);
    snapshot[20..28].copy_from_slice(&i64::MAX.to_le_bytes());
    assert!(!(SNAPSHOT.run)(&snapshot));
}

#[test]
fn invariant_7_no_snapshot_panics() {
    withstands(&SNAPSHOT, 1000);
}
