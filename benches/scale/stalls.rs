//! The longest waits on a large durable server as it grows, rolls, snapshots and purges.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use zoolet::host::DiskFile;
use zoolet::{CreateMode, Health, Server};

use crate::big::start;
use crate::meter::{mebibytes, millis, scratch, take_peak_bytes};

const NODES: usize = 5_000_000;
const FOLDERS: usize = 1000;
const DATA: [u8; 64] = [7; 64];
/// Writes sent together. It is small, so that a wait is a stall and not a queue.
const BURST: usize = 250;
/// Growth stays below half of this, so that all snapshots are of the full tree.
const SNAPSHOT_TRANSACTIONS: u64 = 1_000_000;
const PAUSE: Duration = Duration::from_millis(1);

/// What is timed, and the pause after it.
type Probe<'a> = (&'a (dyn Fn() -> Result<()> + Sync), Duration);

fn path(number: usize) -> String {
    format!("/folder-{}/node-{number}", number % FOLDERS)
}

pub(crate) fn run() -> Result<()> {
    let dir = scratch()?;
    let server = start(dir.path(), Some(SNAPSHOT_TRANSACTIONS))?;
    let client = server.connect()?;
    for folder in 0..FOLDERS {
        client.create(&format!("/folder-{folder}"), b"", CreateMode::Persistent)?;
    }
    println!(
        "\n| {NODES} nodes | Seconds | Worst read, ms | Worst write, ms | Worst 1 ms sleep and bare fdatasync, ms | Peak MiB |"
    );
    println!("|---|---:|---:|---:|---:|---:|");
    probed("growing", &server, || {
        for first in (0..NODES).step_by(BURST) {
            let mut multi = client.new_multi_writer();
            for number in first..first + BURST {
                multi.add_create(&path(number), DATA, CreateMode::Persistent)?;
            }
            multi.commit()?;
        }
        Ok(())
    })?;

    let mut random = fastrand::Rng::with_seed(0);
    let mut write_until = |is_done: &dyn Fn() -> bool| {
        while !is_done() {
            ensure!(server.health() == Health::Ok);
            let set = |_| client.pipeline().set_data(&path(random.usize(..NODES)), DATA, None);
            Vec::from_iter((0..BURST).map(set))
                .into_iter()
                .try_for_each(|it| it.wait().map(drop))?;
        }
        Ok(())
    };
    let has_snapshot = |number| dir.path().join(format!("snapshot-{number:010}")).exists();
    let is_near_snapshot = || server.status().zxid as u64 > SNAPSHOT_TRANSACTIONS * 2 / 5;
    let before = probed("steady writes", &server, || write_until(&is_near_snapshot))?;
    let during = probed("steady writes, 3 snapshots and their purges", &server, || {
        write_until(&|| has_snapshot(4))
    })?;
    let added = during.saturating_sub(before);
    println!("\nSnapshots added {:.1} MiB, or {}%.", mebibytes(added), 100 * added / before);
    Ok(())
}

/// Prints a row for what other sessions see during `work`, and returns the peak memory.
fn probed(name: &str, server: &Server, work: impl FnOnce() -> Result<()>) -> Result<u64> {
    let (reader, writer) = (server.connect()?, server.connect()?);
    let bare = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR"))?;
    let flush = || {
        // Its pause is timed too, so that it misses no stall of the whole machine.
        thread::sleep(PAUSE);
        Ok(bare.write_at(0, &DATA).and_then(|()| bare.sync())?)
    };
    let probes: [Probe; 3] = [
        (&|| Ok(reader.get_data("/").map(drop)?), PAUSE),
        (&|| Ok(writer.set_data("/", DATA, None).map(drop)?), PAUSE),
        (&flush, Duration::ZERO),
    ];
    take_peak_bytes()?;
    let (start, is_done) = (Instant::now(), std::sync::OnceLock::new());
    let worst_of = |(probe, pause): Probe| -> Result<Duration> {
        let mut worst = Duration::ZERO;
        while is_done.get().is_none() {
            let start = Instant::now();
            probe()?;
            worst = worst.max(start.elapsed());
            thread::sleep(pause);
        }
        Ok(worst)
    };
    let [read, write, bare] = thread::scope(|scope| {
        let probes = probes.map(|probe| scope.spawn(move || worst_of(probe)));
        let worked = work();
        is_done.get_or_init(|| ());
        worked.map(|()| probes.map(|probe| probe.join().expect("it does not panic").map(millis)))
    })?;
    let (seconds, peak) = (start.elapsed().as_secs_f64(), take_peak_bytes()?);
    let waits = format!("{:.1} | {:.1} | {:.1}", read?, write?, bare?);
    println!("| {name} | {seconds:.1} | {waits} | {:.0} |", mebibytes(peak));
    Ok(peak)
}
