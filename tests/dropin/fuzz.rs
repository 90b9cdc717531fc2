//! The fuzz targets for ZooKeeper's files, on seeded changes to sound inputs.

use zoolet::migrate::fuzz;

use crate::zookeeper_files::{JAAS, history, log, unsealed_snapshot};

/// The target panics on finding a fault.
fn mutate(target: fn(&[u8]) -> bool, sample: &[u8]) {
    assert!(target(sample));
    let mut random = fastrand::Rng::with_seed(6);
    let refused = (0..1500).filter(|_| {
        let mut bytes = sample.to_vec();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..bytes.len());
            match random.u8(..4) {
                0 => bytes.insert(place, random.u8(..)),
                1 => drop(bytes.remove(place)),
                _ => bytes[place] = random.choice([0, 1, b'/', b'"', 0x7f, 0x80, 0xff]).unwrap(),
            }
        }
        !target(&bytes)
    });
    assert!((1..1500).contains(&refused.count()));
}

#[test]
fn snapshots() {
    mutate(fuzz::zookeeper_snapshot, &unsealed_snapshot());
}

#[test]
fn logs() {
    mutate(fuzz::zookeeper_log, &log(1, &history()));
}

#[test]
fn jaas_files() {
    mutate(fuzz::jaas, JAAS.as_bytes());
}
