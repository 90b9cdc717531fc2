//! What all recipes share: timeouts, cancelling, clean-up and threads.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use zoolet::recipes::{Cache, Counter, Election, Group, Leadership, Lock, Queue};
use zoolet::testing::Aim;
use zoolet::{Acls, CreateMode, Error, Server};

use crate::{TestResult, now, start};

#[test]
fn a_timeout_runs_on_the_servers_clock_and_leaves_the_line() -> TestResult {
    let (server, [zk]) = start();
    let lock = Lock::new(&zk, "/lock");
    let (_guard, mut waiter) =
        (now(lock.acquire())?, lock.acquire().timeout(Duration::from_secs(5)));
    server.advance(Duration::from_millis(4999));
    assert!(!waiter.is_ready());
    server.advance(Duration::from_millis(1));
    assert_eq!(now(waiter).err(), Some(Error::Timeout));
    assert_eq!(server.status().ephemerals, 1);
    Ok(())
}

#[test]
fn a_node_whose_name_was_never_learnt_is_removed_after_the_reconnect() -> TestResult {
    let (server, [zk]) = start();
    zk.mkdir("/lock", CreateMode::Persistent)?;
    server.faults().lose_reply(Aim::create());
    let hold = server.faults().hold(Aim::read());
    let attempt = Lock::new(&zk, "/lock").acquire();
    server.disconnect(&zk);
    drop((attempt, hold));
    assert_eq!(server.status().ephemerals, 1);
    server.reconnect(&zk);
    assert_eq!(server.print_tree(), "/lock\n");
    Ok(())
}

#[test]
fn clean_up_backs_off_while_everything_is_lost_and_lets_the_session_close() -> TestResult {
    let (server, [zk]) = start();
    let guard = now(Lock::new(&zk, "/lock").acquire())?;
    server.faults().lose_request(Aim::any().always());
    server.faults().take_requests();
    drop(guard);
    server.advance(Duration::from_secs(60));
    assert!((60..100).contains(&server.faults().take_requests().len()));
    drop(zk);
    assert_eq!((server.sessions(), server.status().ephemerals), (vec![], 0));
    Ok(())
}

#[test]
fn a_guard_keeps_its_session_open_until_it_is_dropped() -> TestResult {
    let (server, []) = start();
    let guard = now(Lock::new(&server.connect()?, "/lock").acquire())?;
    assert!(guard.is_held());
    drop(guard);
    assert_eq!(server.sessions(), []);
    Ok(())
}

#[test]
fn a_stopped_server_ends_every_wait() -> TestResult {
    let (server, [zk]) = start();
    let lock = Lock::new(&zk, "/lock");
    let (guard, waiter) = (now(lock.acquire())?, lock.acquire());
    server.faults().lose_request(Aim::any().always());
    let backing_off = lock.acquire();
    drop(server);
    assert_eq!(now(waiter).err(), Some(Error::ServerStopped));
    assert_eq!(now(backing_off).err(), Some(Error::ServerStopped));
    assert_eq!(now(guard.regained()), Err(Error::ServerStopped));
    Ok(())
}

#[test]
fn refusals_are_reported_and_not_retried() -> TestResult {
    let (_server, [zk]) = start();
    for path in ["", "lock", "/lock/", "/a//b"] {
        assert!(matches!(now(Lock::new(&zk, path).acquire()), Err(Error::BadArguments { .. })));
    }
    zk.create("/sealed", "", CreateMode::Persistent.with_acls(Acls::anyone_read()))?;
    assert!(matches!(now(Lock::new(&zk, "/sealed").acquire()), Err(Error::NoAuth { .. })));
    assert!(matches!(now(Counter::new(&zk, "/sealed").add(1)), Err(Error::NoAuth { .. })));
    let huge = now(Queue::new(&zk, "/queue").put(vec![0; 2 << 20]));
    assert!(matches!(huge, Err(Error::LimitExceeded { .. })));
    Ok(())
}

#[test]
fn recipes_work_at_the_root_of_a_view() -> TestResult {
    let (_server, [zk]) = start();
    zk.mkdir("/app", CreateMode::Persistent)?;
    let view = zk.chroot("/app")?;
    let (cache, guard) = (now(Cache::load(&view, "/"))?, now(Lock::new(&view, "/").acquire())?);
    assert!(now(Lock::new(&zk, "/app").try_acquire())?.is_none());
    assert_eq!(Vec::from_iter(cache.children("/").into_keys()), [&guard.path()[1..]]);
    Ok(())
}

#[test]
fn threads_take_turns_on_a_durable_server() -> TestResult {
    let folder = tempfile::tempdir()?;
    let server = Server::builder().data_dir(folder.path()).start()?;
    let (is_taken, zk) = (AtomicBool::new(false), server.connect()?);
    let mut cache = Cache::load(&zk, "/turns").wait()?;
    let work = || {
        let zk = server.connect().unwrap();
        for _ in 0..15 {
            let _guard = Lock::new(&zk, "/lock").acquire().wait().unwrap();
            assert!(!is_taken.swap(true, SeqCst));
            Counter::new(&zk, "/turns").add(1).wait().unwrap();
            is_taken.store(false, SeqCst);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
    while cache.get("/turns").is_none_or(|(data, _)| data != 60i64.to_be_bytes()) {
        cache.changed().timeout(Duration::from_secs(60)).wait()?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_can_await_recipes() -> TestResult {
    let server = Server::in_memory()?;
    let counter = Counter::new(&server.connect()?, "/counter");
    for task in Vec::from_iter((0..50).map(|_| tokio::spawn(counter.add(1)))) {
        task.await??;
    }
    assert_eq!(counter.get().await?, 50);
    let lock = Lock::new(&server.connect()?, "/lock");
    let _guard = lock.acquire().await?;
    assert_eq!(lock.acquire().timeout(Duration::from_millis(5)).await.err(), Some(Error::Timeout));
    Ok(())
}

#[test]
fn a_wait_that_runs_out_in_real_time_keeps_its_place() -> TestResult {
    let (_server, [zk]) = start();
    let lock = Lock::new(&zk, "/lock");
    let (guard, mut second, mut third) = (now(lock.acquire())?, lock.acquire(), lock.acquire());
    assert_eq!(second.wait_timeout(Duration::from_millis(1)).err(), Some(Error::Timeout));
    drop(guard);
    assert!(!third.is_ready());
    assert!(second.wait_timeout(Duration::ZERO)?.is_held());
    Ok(())
}

#[test]
fn looking_at_a_stream_takes_nothing_from_it() -> TestResult {
    let (_server, [zk]) = start();
    let (mut cache, group) = (now(Cache::load(&zk, "/group"))?, Group::new(&zk, "/group"));
    let mut members = now(group.watch())?;
    let mut candidate = now(Election::new(&zk, "/election").join("only"))?;
    let _member = now(group.join("only"))?;
    let mut readiness = || {
        [cache.changed().is_ready(), members.changed().is_ready(), candidate.changed().is_ready()]
    };
    assert_eq!([readiness(), readiness()], [[true; 3]; 2]);
    now(cache.changed())?;
    assert_eq!(now(members.changed())?.len(), 1);
    assert!(matches!(now(candidate.changed())?, Leadership::Leader { .. }));
    assert!(!cache.changed().is_ready() && !members.changed().is_ready());
    Ok(())
}
