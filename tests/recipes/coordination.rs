//! Elections, barriers and groups.

use std::time::Duration;

use zoolet::Error;
use zoolet::processor::Operation;
use zoolet::recipes::Leadership::{Follower, InDoubt, Leader};
use zoolet::recipes::{Barrier, DoubleBarrier, Election, Group};
use zoolet::testing::Aim;

use crate::{TestResult, now, start};

#[test]
fn a_candidate_is_told_every_change_in_order() -> TestResult {
    let (server, [first, second]) = start();
    let mut leader = now(Election::new(&first, "/election").join("first"))?;
    let election = Election::new(&second, "/election");
    let mut heir = now(election.join("second"))?;
    let token = now(leader.elected())?;
    server.disconnect(&first);
    assert!(!leader.is_leader() && !heir.changed().is_ready());
    server.reconnect(&first);
    server.disconnect(&first);
    server.advance(Duration::from_secs(10));

    drop(leader.changed());
    for expected in [Leader { token }, InDoubt, Leader { token }, InDoubt, Follower] {
        assert_eq!(now(leader.changed())?, expected);
    }
    assert_eq!(now(leader.changed()), Err(Error::SessionExpired));
    assert!(matches!(now(heir.changed())?, Leader { token: next } if next > token));
    assert_eq!(now(election.leader())?.unwrap(), "second");
    drop(heir);
    assert_eq!(now(election.leader())?, None);
    Ok(())
}

#[test]
fn a_deposed_leader_stands_again() -> TestResult {
    let (_server, [zk]) = start();
    let election = Election::new(&zk, "/election");
    let first = now(election.join("first"))?;
    let node = zk.list_ephemerals("/")?.remove(0);
    let second = now(election.join("second"))?;
    zk.delete(&node, None)?;
    assert!(!first.is_leader() && second.is_leader());
    drop(second);
    assert!(first.is_leader());
    Ok(())
}

#[test]
fn a_barrier_that_opened_during_a_disconnect_is_passed() -> TestResult {
    let (server, [keeper, zk]) = start();
    let barrier = Barrier::new(&keeper, "/gate");
    now(barrier.shut())?;
    let passing = Barrier::new(&zk, "/gate").pass();
    server.disconnect(&zk);
    now(barrier.open())?;
    now(barrier.shut())?;
    server.reconnect(&zk);
    Ok(now(passing)?)
}

#[test]
fn a_retry_does_not_undo_anothers_step_at_a_barrier() -> TestResult {
    let (server, [unlucky, other]) = start();
    let (ours, theirs) = (Barrier::new(&unlucky, "/gate"), Barrier::new(&other, "/gate"));
    let stall_after_lost_reply = |write: Aim, syncs_before| {
        server.faults().lose_reply(write.session(&unlucky));
        let sync = Aim::matching(|operation| matches!(operation, Operation::Sync { .. }));
        server.faults().hold(sync.session(&unlucky).skip(syncs_before))
    };

    let hold = stall_after_lost_reply(Aim::create(), 0);
    let mut shutting = ours.shut();
    assert!(!shutting.is_ready() && other.check_stat("/gate")?.is_some());
    now(theirs.open())?;
    hold.release();
    now(shutting)?;
    assert_eq!(server.print_tree(), "");

    now(theirs.shut())?;
    let hold = stall_after_lost_reply(Aim::delete(), 1);
    let mut opening = ours.open();
    assert!(!opening.is_ready() && other.check_stat("/gate")?.is_none());
    now(theirs.shut())?;
    hold.release();
    now(opening)?;
    assert_eq!(server.print_tree(), "/gate\n");
    Ok(())
}

#[test]
fn a_party_that_comes_back_early_waits_for_the_next_round() -> TestResult {
    let (_server, [zk]) = start();
    let barrier = DoubleBarrier::new(&zk, "/step", 2);
    let mut first = barrier.enter();
    assert!(!first.is_ready());
    let (second, first) = (now(barrier.enter())?, now(first)?);
    let (round, leaving) = (first.round(), first.leave());
    assert_eq!(second.round(), round);
    now(second.leave())?;
    let mut early = barrier.enter();
    assert!(!early.is_ready());
    now(leaving)?;
    assert!(now(barrier.enter())?.round() > round && early.is_ready());
    Ok(())
}

#[test]
fn a_group_watcher_sees_joins_edits_and_expiries() -> TestResult {
    let (server, [member, zk]) = start();
    let mut watcher = now(Group::new(&zk, "/group").watch())?;
    let guard = now(Group::new(&member, "/group").join("old"))?;
    assert_eq!(now(watcher.changed())?[0].path, guard.path());
    member.set_data(guard.path(), "new", None)?;
    assert_eq!(now(watcher.changed())?[0].data, "new");
    server.expire(&member);
    assert_eq!(now(watcher.changed())?, []);
    server.advance(Duration::from_secs(120));
    assert!(!watcher.changed().is_ready());
    Ok(())
}
