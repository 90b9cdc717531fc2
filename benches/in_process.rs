//! Times in-process calls, each beside the floor for its kind of work in the same run.
//!
//! `cargo bench --bench in_process [-- KEYS VALUE_BYTES]`

use std::collections::{HashMap, VecDeque};
use std::hint::black_box;
use std::io::{Seek, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use zoolet::processor::{Request, RequestProcessor, Stage};
use zoolet::{Client, CreateMode, Fault, Server, ServerBuilder};

const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_millis(150);
const WINDOW: usize = 512;

struct Workload {
    /// In a random order.
    paths: Vec<String>,
    value: Vec<u8>,
}

impl Workload {
    /// Nanoseconds for each call of `step`.
    fn time(&self, mut step: impl FnMut(&str)) -> f64 {
        let (start, mut calls) = (Instant::now(), 0);
        for paths in self.paths.chunks(64).cycle().take_while(|_| start.elapsed() < ROUND) {
            paths.iter().for_each(|path| step(black_box(path)));
            calls += paths.len();
        }
        start.elapsed().as_nanos() as f64 / calls as f64
    }

    fn serve(&self, builder: ServerBuilder) -> (Server, Client) {
        let server = builder.start().unwrap();
        let zk = server.connect().unwrap();
        zk.mkdir("/services/billing", CreateMode::Persistent).unwrap();
        self.paths
            .iter()
            .for_each(|path| drop(zk.pipeline().create(path, &self.value, CreateMode::Persistent)));
        assert_eq!(zk.count_descendants_number("/services/billing").unwrap(), self.paths.len());
        (server, zk)
    }

    fn get(&self, zk: &Client) -> f64 {
        self.time(|path| drop(black_box(zk.get_data(path).unwrap())))
    }

    fn set(&self, zk: &Client) -> f64 {
        self.time(|path| _ = black_box(zk.set_data(path, &self.value, None).unwrap()))
    }

    fn set_pipelined(&self, zk: &Client) -> f64 {
        let mut in_flight = VecDeque::new();
        let nanos = self.time(|path| {
            in_flight.push_back(zk.pipeline().set_data(path, &self.value, None));
            if in_flight.len() > WINDOW {
                in_flight.pop_front().unwrap().wait().unwrap();
            }
        });
        zk.sync("/").unwrap();
        nanos
    }
}

/// What `time` gives while another thread calls `other` with each of `others` in turn.
fn beside(others: &[String], other: impl Fn(&str) + Sync, time: impl Fn() -> f64) -> f64 {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let paths = others.iter().rev().cycle().take_while(|_| !is_done.load(Ordering::Relaxed));
        scope.spawn(|| paths.for_each(|path| other(path)));
        let nanos = time();
        is_done.store(true, Ordering::Relaxed);
        nanos
    })
}

/// Alternates the two, and prints their medians.
fn compare(
    call: &str,
    floor: &str,
    mut ours: impl FnMut() -> f64,
    mut theirs: impl FnMut() -> f64,
) {
    let (mut a, mut b): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (ours(), theirs())).unzip();
    let [a, b] =
        [&mut a, &mut b].map(|times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("| {call} | {a:.0} | {floor} | {b:.0} | {:.2} |", a / b);
}

struct Idle;

impl RequestProcessor for Idle {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        black_box(batch);
        Ok(())
    }
}

fn main() {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    let (keys, value_bytes) = (numbers.next().unwrap_or(1000), numbers.next().unwrap_or(100));
    let mut paths =
        Vec::from_iter((0..keys).map(|key| format!("/services/billing/instance-{key}")));
    fastrand::Rng::with_seed(1).shuffle(&mut paths);
    let work = Workload { paths, value: vec![7; value_bytes] };

    let folder = tempfile::tempdir().unwrap();
    let durable = |name: &str| Server::builder().data_dir(folder.path().join(name));
    let (memory_server, memory) = work.serve(Server::builder().in_memory());
    let (_server, disk) = work.serve(durable("default"));
    let entries = work.paths.iter().map(|path| (path.clone(), Arc::from(&work.value[..])));
    let map: RwLock<HashMap<String, Arc<[u8]>>> = RwLock::new(entries.collect());
    let lookup = || work.time(|path| drop(black_box(map.read().unwrap()[path].clone())));

    println!(
        "{keys} keys of {value_bytes} bytes\n\n| Call | ns | Beside | ns | Ratio |\n|---|---|---|---|---|"
    );
    compare(
        "`get_data`, in memory",
        "`RwLock<HashMap>` lookup and clone",
        || work.get(&memory),
        lookup,
    );
    compare("`get_data`, durable", "the same lookup", || work.get(&disk), lookup);
    compare("`set_data`, in memory", "the same lookup", || work.set(&memory), lookup);

    // The best case for a disk: blocks that exist already, so that no metadata changes.
    let mut file = tempfile::tempfile_in(folder.path()).unwrap();
    let size = (4 << 20) + 64 * value_bytes as u64;
    (0..size / 4096).for_each(|_| file.write_all(&[0; 4096]).unwrap());
    let mut flush = |_: &str| {
        if file.stream_position().unwrap() + value_bytes as u64 >= size - 4096 {
            file.rewind().unwrap();
        }
        file.write_all(&work.value).and_then(|()| file.sync_data()).unwrap();
    };
    compare(
        "`set_data`, durable",
        "a write and `fdatasync`",
        || work.set(&disk),
        || work.time(&mut flush),
    );
    compare(
        "`set_data`, durable, 512 in flight",
        "`set_data` in memory",
        || work.set_pipelined(&disk),
        || work.set(&memory),
    );
    let (_server, threaded) = work.serve(durable("threaded").wrap_prep(Stage::threaded));
    compare(
        "The same, Prep on its own thread",
        "the default",
        || work.set_pipelined(&threaded),
        || work.set_pipelined(&disk),
    );

    let lifetime = |_: &str| {
        let server = Server::in_memory().unwrap();
        server.connect().unwrap().create("/a", "", CreateMode::Persistent).unwrap();
    };
    let spawn = || work.time(|_| thread::spawn(|| {}).join().unwrap());
    compare(
        "Start in memory, connect, create, drop",
        "spawning and joining a thread",
        || work.time(lifetime),
        spawn,
    );

    let other = memory_server.connect().unwrap();
    let read = |path: &str| drop(black_box(other.get_data(path).unwrap()));
    let others = Vec::from_iter((0..keys).map(|key| format!("/services/other-{key}")));
    others
        .iter()
        .for_each(|path| _ = other.create(path, &work.value, CreateMode::Persistent).unwrap());
    let get = || work.get(&memory);
    for (nodes, paths) in [("other", &others), ("the same", &work.paths)] {
        let call = format!("`get_data` beside a reader of {nodes} nodes");
        compare(&call, "alone", || beside(paths, read, get), get);
    }
    // These two share nothing, so this row shows whether each thread had a core.
    let own_map = RwLock::new(HashMap::<_, _>::from_iter(work.paths.iter().map(|it| (&**it, 0))));
    let look_up_own = |path: &str| _ = black_box(own_map.read().unwrap()[path]);
    compare(
        "The lookup beside one in another map",
        "alone",
        || beside(&work.paths, look_up_own, lookup),
        lookup,
    );
    // Readers of one value both write to its reference count.
    let look_up = |path: &str| drop(black_box(map.read().unwrap()[path].clone()));
    compare(
        "The lookup beside one in the same map",
        "alone",
        || beside(&work.paths, look_up, lookup),
        lookup,
    );
    let write = |path: &str| drop(other.set_data(path, &work.value, None));
    compare("`get_data` beside a busy writer", "alone", || beside(&work.paths, write, get), get);

    let (_server, hooked) =
        work.serve(Server::builder().in_memory().front_hook(Idle).commit_hook(Idle));
    compare(
        "`get_data` with a hook at each end",
        "without",
        || work.get(&hooked),
        || work.get(&memory),
    );
    compare(
        "`set_data` with a hook at each end",
        "without",
        || work.set(&hooked),
        || work.set(&memory),
    );
}
