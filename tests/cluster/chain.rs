//! A member's chain: order, hooks, rules and recipes work as they do standalone.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use zoolet::CreateMode::{Container, Persistent};
use zoolet::processor::{Request, RequestProcessor};
use zoolet::recipes::Lock;
use zoolet::testing::TestCluster;
use zoolet::{Acls, CreateMode, Error, Fault, Zxid};

use crate::{SECOND, TestResult, assert_converges, leader_and_followers};

#[test]
fn invariant_3_a_session_keeps_its_order_while_others_read() -> TestResult {
    let cluster = TestCluster::new(3);
    let (leader, follower, _) = leader_and_followers(&cluster);
    let (zk, other) = (cluster.connect(follower)?, cluster.connect(follower)?);
    zk.create("/n", "0", Persistent)?;
    cluster.pause(leader);
    let calls = zk.pipeline();
    let (first, mut between) = (calls.set_data("/n", "1", None), calls.get_data("/n"));
    let (second, last) = (calls.set_data("/n", "2", None), calls.get_data("/n"));
    cluster.advance(SECOND / 10);
    assert!(!between.is_ready());
    assert_eq!(other.get_data("/n")?.0, "0");
    cluster.resume(leader);
    assert_eq!((last.wait()?.1, between.wait()?.1), (second.wait()?, first.wait()?));
    Ok(())
}

#[test]
fn the_leader_judges_by_the_callers_identity_and_its_errors_come_back_whole() -> TestResult {
    let cluster = TestCluster::new(3);
    let (_, follower, _) = leader_and_followers(&cluster);
    let (owner, stranger) = (cluster.connect(follower)?, cluster.connect(follower)?);
    owner.auth("digest", "me:secret")?;
    owner.create("/mine", "", Persistent.with_acls(Acls::creator_all()))?;
    assert_eq!(stranger.set_data("/mine", "", None), Err(Error::NoAuth { path: "/mine".into() }));
    let mut multi = owner.new_multi_writer();
    multi.add_set_data("/mine", "", None)?;
    multi.add_check_version("/mine", 7)?;
    let cause = Box::new(Error::BadVersion { path: "/mine".into(), expected: 7, actual: 1 });
    assert_eq!(multi.commit().err(), Some(Error::Multi { index: 1, cause }));
    Ok(())
}

#[test]
fn small_requests_that_grow_on_their_way_still_fit_the_links() -> TestResult {
    let mut limits = zoolet::Limits::default();
    (limits.request_bytes, limits.multi_operations) = (64 << 10, 10);
    let cluster = TestCluster::builder()
        .configure(move |_, cluster, it| it.limits(limits.clone()).cluster(cluster))
        .start()?;
    let (leader, follower, _) = leader_and_followers(&cluster);
    // An `auth` entry grows into the caller's id, which also goes with each turn of its requests.
    for member in [leader, follower] {
        let callers = [cluster.connect(member)?, cluster.connect(member)?];
        for caller in &callers {
            caller.auth("digest", format!("{}:secret", "u".repeat(60 << 10)))?;
        }
        let acls = if member == leader { Acls::creator_all() } else { Acls::anyone_all() };
        let create = |number: usize| {
            let options = Persistent.with_acls(acls.clone());
            callers[number % 2].pipeline().create(&format!("/{member}-{number}"), "", options)
        };
        Vec::from_iter((0..300).map(create)).into_iter().try_for_each(|it| it.wait().map(drop))?;
    }
    Ok(())
}

#[test]
fn the_leader_reaps_for_all() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let (leader, follower, _) = leader_and_followers(&cluster);
    let zk = cluster.connect(follower)?;
    zk.create("/ttl", "", Persistent.with_ttl(30 * SECOND))?;
    zk.create("/container", "", Container)?;
    zk.create("/container/child", "", CreateMode::Ephemeral)?;
    zk.close()?;
    cluster.crash(leader);
    cluster.advance(61 * SECOND);
    assert_converges(&cluster);
    assert_eq!(cluster.print_tree(follower), "");
    Ok(())
}

#[test]
fn a_lock_passes_on_when_its_holders_member_dies() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let (leader, follower, _) = leader_and_followers(&cluster);
    let (first, second) = (cluster.connect(leader)?, cluster.connect(follower)?);
    let guard = Lock::new(&first, "/lock").acquire().wait()?;
    let mut waiting = Lock::new(&second, "/lock").acquire();
    assert_eq!(waiting.wait_timeout(20 * SECOND).err(), Some(Error::Timeout));
    cluster.crash(leader);
    assert!(waiting.wait()?.token() > guard.token());
    assert!(!guard.is_held());
    Ok(())
}

struct Tally(Arc<Mutex<Vec<Result<Zxid, Zxid>>>>);

impl RequestProcessor for Tally {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        self.0.lock().unwrap().extend(batch.iter().map(|it| Ok(it.txn().unwrap().zxid)));
        Ok(())
    }

    fn gap(&mut self, zxid: Zxid) {
        self.0.lock().unwrap().push(Err(zxid));
    }
}

#[test]
fn commit_hooks_see_every_transaction_or_hear_of_the_gap() -> TestResult {
    let (sender, tallies) = mpsc::channel();
    let mut cluster = TestCluster::builder()
        .configure(move |_, cluster, builder| {
            let seen = Arc::default();
            sender.send(Arc::clone(&seen)).unwrap();
            builder.commit_hook(Tally(seen)).cluster(cluster)
        })
        .start()?;
    let zk = cluster.connect(1)?;
    (0..5).try_for_each(|_| zk.set_data("/", "", None).map(drop))?;
    cluster.start(4)?;
    cluster.connect(4)?.sync("/")?;
    assert_converges(&cluster);
    for seen in tallies.try_iter() {
        let last = seen.lock().unwrap().iter().fold(-1, |last, &step| match step {
            Ok(zxid) if zxid != last + 1 => panic!("{zxid} follows {last}"),
            Ok(zxid) | Err(zxid) => zxid,
        });
        assert_eq!(last, cluster.server(1).status().zxid);
    }
    Ok(())
}

#[test]
fn a_panic_in_a_hook_fails_its_member_alone() -> TestResult {
    struct Fragile;
    impl RequestProcessor for Fragile {
        fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
            let is_poison =
                |it: &Request| it.txn().is_some_and(|txn| txn.change.path() == Some("/poison"));
            assert!(!batch.iter().any(is_poison), "poisoned");
            Ok(())
        }
    }
    let cluster = TestCluster::builder()
        .configure(|id, cluster, it| {
            if id == 1 { it.commit_hook(Fragile) } else { it }.cluster(cluster)
        })
        .start()?;
    let (there, zk) = (cluster.connect(1)?, cluster.connect(2)?);
    zk.create("/poison", "", Persistent)?;
    cluster.advance(Duration::from_millis(10));
    zk.delete("/poison", None)?;
    assert!(there.get_data("/").is_err_and(|error| error.to_string().contains("poisoned")));
    Ok(())
}
