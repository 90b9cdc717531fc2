//! Times a lock's hand-over and a cache's first load: `cargo bench --bench recipes`.
//!
//! The durable server keeps its data below `target`, which should be on a real disk.

use std::error::Error;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use zoolet::recipes::{Cache, Lock};
use zoolet::{Client, CreateMode, Server};

const HAND_OVERS: usize = 4000;
const CACHED_NODES: usize = 100_000;
const LOADS: usize = 5;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// What the lock protects.
#[derive(Default)]
struct Baton {
    released: Option<(usize, Instant)>,
    /// From one contender's release until another has its guard.
    gaps: Vec<Duration>,
}

fn contend(id: usize, zk: &Client, baton: &Mutex<Baton>) -> zoolet::Result<()> {
    let lock = Lock::new(zk, "/lock");
    loop {
        let guard = lock.acquire().wait()?;
        let acquired = Instant::now();
        let gap = |(holder, released)| (holder != id).then(|| acquired - released);
        let mut state = baton.try_lock().expect("two contenders hold the lock");
        let gap = state.released.and_then(gap);
        state.gaps.extend(gap);
        if state.gaps.len() >= HAND_OVERS {
            state.released = None;
            return Ok(());
        }
        drop(state);
        // Otherwise a lone runner takes the lock again and again, and nothing is handed over.
        while zk.check_stat("/lock")?.is_some_and(|stat| stat.num_children < 2) {
            thread::yield_now();
        }
        baton.try_lock().expect("two contenders hold the lock").released =
            Some((id, Instant::now()));
        drop(guard);
    }
}

fn hand_over(kind: &str, server: &Server, contenders: usize) -> Outcome<()> {
    let clients = zoolet::Result::<Vec<_>>::from_iter((0..contenders).map(|_| server.connect()))?;
    let (baton, start) = (&Mutex::default(), &Barrier::new(contenders + 1));
    let elapsed = thread::scope(|scope| {
        let threads = Vec::from_iter(clients.iter().enumerate().map(|(id, zk)| {
            scope.spawn(move || {
                start.wait();
                contend(id, zk, baton)
            })
        }));
        start.wait();
        let began = Instant::now();
        threads.into_iter().try_for_each(|it| it.join().expect("a contender panicked"))?;
        Ok::<_, zoolet::Error>(began.elapsed())
    })?;
    let gaps = &mut baton.lock().expect("a contender panicked").gaps;
    gaps.sort_unstable();
    println!(
        "lock, {kind}, {contenders} contenders: {:.0} hand-overs/s, median {:.1?}, p99 {:.1?}",
        gaps.len() as f64 / elapsed.as_secs_f64(),
        gaps[gaps.len() / 2],
        gaps[gaps.len() * 99 / 100],
    );
    Ok(())
}

fn first_load(folders: usize) -> Outcome<()> {
    let server = Server::in_memory()?;
    let zk = server.connect()?;
    for number in 0..CACHED_NODES {
        let folder = format!("/top/{}", number % folders);
        zk.mkdir(&folder, CreateMode::Persistent)?;
        zk.create(&format!("{folder}/{number}"), [7; 100], CreateMode::Persistent)?;
    }
    let mut times = Vec::new();
    for _ in 0..LOADS {
        let began = Instant::now();
        let cache = Cache::load(&zk, "/top").wait()?;
        times.push(began.elapsed());
        assert_eq!(cache.snapshot().len(), CACHED_NODES + folders + 1);
    }
    times.sort_unstable();
    let median = times[LOADS / 2];
    println!("cache, {CACHED_NODES} nodes of 100 bytes in {folders} folders: {median:.1?}");
    Ok(())
}

fn main() -> Outcome<()> {
    for contenders in [2, 100] {
        hand_over("in memory", &Server::in_memory()?, contenders)?;
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        hand_over("durable", &Server::builder().data_dir(folder.path()).start()?, contenders)?;
    }
    [1, 1000].into_iter().try_for_each(first_load)
}
