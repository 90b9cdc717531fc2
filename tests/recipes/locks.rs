//! Locks, their guards and the semaphore.

use std::time::Duration;

use zoolet::processor::Operation;
use zoolet::recipes::{Lock, RwLock, Semaphore, Tenure};
use zoolet::testing::Aim;
use zoolet::{CreateMode, Error};

use crate::{TestResult, now, start};

#[test]
fn nodes_have_curators_names() -> TestResult {
    let (_server, [zk]) = start();
    let guard = now(Lock::new(&zk, "/lock").acquire())?;
    let uuid = guard.path().strip_prefix("/lock/_c_").unwrap().strip_suffix("-lock-0000000000");
    assert_eq!(Vec::from_iter(uuid.unwrap().split('-').map(str::len)), [8, 4, 4, 4, 12]);
    Ok(())
}

#[test]
fn a_hand_over_wakes_one_waiter_and_lists_at_most_once() -> TestResult {
    let (server, [zk]) = start();
    let lock = Lock::new(&zk, "/lock");
    let mut guard = now(lock.acquire())?;
    let mut waiters = Vec::from_iter((0..20).map(|_| lock.acquire()));
    assert_eq!(server.status().watches, 21);
    for turn in 0..20 {
        server.faults().take_requests();
        drop(guard);
        assert!(waiters[1..].iter_mut().all(|waiter| !waiter.is_ready()));
        guard = now(waiters.remove(0))?;
        let calls = server.faults().take_requests();
        let listings = calls.iter().filter(|it| matches!(it.1, Operation::GetChildren { .. }));
        assert_eq!((listings.count(), calls.len()), (usize::from(turn > 0), 3));
    }
    Ok(())
}

#[test]
fn a_waiter_does_not_jump_the_line_when_its_predecessor_gives_up() -> TestResult {
    let (_server, [zk]) = start();
    let lock = Lock::new(&zk, "/lock");
    let (guard, second, mut third) = (now(lock.acquire())?, lock.acquire(), lock.acquire());
    drop(second);
    assert!(!third.is_ready());
    drop(guard);
    assert!(now(third)?.is_held());
    Ok(())
}

#[test]
fn a_lost_reply_leaves_one_node() -> TestResult {
    let (server, [zk]) = start();
    zk.mkdir("/lock", CreateMode::Persistent)?;
    server.faults().lose_reply(Aim::create());
    let guard = now(Lock::new(&zk, "/lock").acquire())?;
    assert_eq!(zk.list_ephemerals("/")?, [guard.path()]);
    Ok(())
}

#[test]
fn a_guard_is_in_doubt_while_cut_off_and_lost_at_expiry() -> TestResult {
    let (server, [holder, other]) = start();
    let guard = now(Lock::new(&holder, "/lock").acquire())?;
    let (mut lost, mut waiter) = (guard.lost(), Lock::new(&other, "/lock").acquire());
    assert!(!lost.is_ready());
    server.disconnect(&holder);
    let mut regained = guard.regained();
    assert!(guard.tenure() == Tenure::InDoubt && !regained.is_ready() && !waiter.is_ready());
    server.reconnect(&holder);
    assert_eq!((now(lost)?, now(regained)?, guard.tenure()), (Tenure::InDoubt, (), Tenure::Held));

    server.disconnect(&holder);
    server.advance(Duration::from_secs(10));
    assert_eq!((now(guard.lost())?, guard.tenure()), (Tenure::Lost, Tenure::Lost));
    assert_eq!(now(guard.regained()), Err(Error::SessionExpired));
    assert!(now(waiter)?.token() > guard.token());
    Ok(())
}

#[test]
fn deleting_a_node_takes_the_lock_or_the_place_in_line() -> TestResult {
    let (_server, [zk]) = start();
    let lock = Lock::new(&zk, "/lock");
    let (guard, waiter) = (now(lock.acquire())?, lock.acquire());
    zk.set_data(guard.path(), "a note", None)?;
    assert!(guard.is_held());
    zk.delete_all("/lock")?;
    assert_eq!(guard.tenure(), Tenure::Lost);
    assert!(matches!(now(waiter), Err(Error::NoNode { .. })));
    Ok(())
}

#[test]
fn tokens_rise_after_the_folder_has_been_swept() -> TestResult {
    let (server, [zk]) = start();
    let lock = Lock::new(&zk, "/locks/a");
    let token = now(lock.acquire())?.token();
    server.advance(Duration::from_secs(180));
    assert_eq!(server.print_tree(), "");
    assert!(now(lock.acquire())?.token() > token);
    Ok(())
}

#[test]
fn a_waiting_writer_holds_back_later_readers() -> TestResult {
    let (_server, [zk]) = start();
    let lock = RwLock::new(&zk, "/lock");
    let (reader, mut writer) = (now(lock.read())?, lock.write());
    let mut later = [lock.read(), lock.read()];
    assert!(!writer.is_ready() && now(lock.try_read())?.is_none());
    drop(reader);
    assert!(writer.is_ready() && later.iter_mut().all(|reader| !reader.is_ready()));
    drop(writer);
    assert!(later.iter_mut().all(|reader| reader.is_ready()));
    Ok(())
}

#[test]
fn a_semaphore_serves_in_order_whoever_leaves() -> TestResult {
    let (_server, [zk]) = start();
    let slots = Semaphore::new(&zk, "/slots", 2);
    let (_first, second) = (now(slots.acquire())?, now(slots.acquire())?);
    let (mut third, mut fourth) = (slots.acquire(), slots.acquire());
    drop(second);
    assert!(!fourth.is_ready() && third.is_ready() && !fourth.is_ready());
    assert!(matches!(now(Semaphore::new(&zk, "/s", 0).acquire()), Err(Error::BadArguments { .. })));
    Ok(())
}
