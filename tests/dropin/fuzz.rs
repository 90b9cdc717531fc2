//! The fuzz targets for ZooKeeper's files, on seeded changes to sound inputs.

use zoolet::migrate::fuzz;

use crate::zookeeper_files::{OPEN, SESSION, history, log, snapshot};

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
    let nodes = [("", 0, 2, OPEN, 0), ("/a", 1, 1, OPEN, i64::MIN), ("/a/e", 2, 0, OPEN, SESSION)];
    let sealed = snapshot(&nodes).0;
    mutate(fuzz::zookeeper_snapshot, &sealed[..sealed.len() - 13]);
}

#[test]
fn logs() {
    mutate(fuzz::zookeeper_log, &log(1, &history()));
}

#[test]
fn jaas_files() {
    mutate(fuzz::jaas, r#"/* é */ Server { a.B required user_a="x\"y" b=c; }; // end"#.as_bytes());
}
