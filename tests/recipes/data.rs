//! The counter, the queue and the cache.

use zoolet::recipes::{Cache, Counter, Queue};
use zoolet::testing::{Aim, TestServer};
use zoolet::{Acls, CreateMode, Error, Limits};

use crate::{TestResult, now, start};

#[test]
fn a_counter_tells_its_own_lost_write_from_anothers() -> TestResult {
    for (is_applied, expected) in [(true, (2, 3)), (false, (3, 2))] {
        let (server, [zk, rival]) = start();
        let (counter, faults) = (Counter::new(&zk, "/counter"), server.faults());
        now(counter.add(1))?;
        let write = Aim::set_data();
        if is_applied {
            faults.lose_reply(write)
        } else {
            faults.lose_request(write)
        }
        let hold = faults.hold(Aim::read().session(&zk).skip(2));
        let unsure = counter.add(1);
        let rivals = now(Counter::new(&rival, "/counter").add(1))?;
        hold.release();
        assert_eq!((now(unsure)?, rivals), expected);
    }
    Ok(())
}

#[test]
fn a_counter_refuses_overflow_and_foreign_data() -> TestResult {
    let (server, [zk]) = start();
    let counter = Counter::new(&zk, "/counter");
    assert!(!now(counter.compare_and_set(1, 2))? && now(counter.compare_and_set(0, i64::MAX))?);
    assert!(matches!(now(counter.add(1)), Err(Error::BadArguments { .. })));
    assert_eq!(now(counter.get())?, i64::MAX);
    server.populate([("/counter", "text")])?;
    assert!(matches!(now(counter.add(1)), Err(Error::BadArguments { .. })));
    Ok(())
}

#[test]
fn a_queue_is_in_order_past_claimed_items_and_takes_back_an_expired_claim() -> TestResult {
    let (server, [zk, worker]) = start();
    let queue = Queue::new(&zk, "/queue");
    let mut first = Queue::new(&worker, "/queue").take();
    assert!(!first.is_ready());
    (0..100).try_for_each(|number| now(queue.put([number])))?;
    let first = now(first)?;
    let rest = Result::<Vec<_>, _>::from_iter((1..100).map(|_| now(queue.take())))?;
    assert!(rest.iter().map(|item| item.data()[0]).eq(1..100));
    let mut waiting = queue.take();
    assert!(!waiting.is_ready());
    server.expire(&worker);
    assert_eq!(*now(waiting)?.data(), [0]);
    assert_eq!(now(first.complete()), Err(Error::SessionExpired));
    Ok(())
}

#[test]
fn a_cache_lists_children_and_leaves_out_what_it_may_not_read() -> TestResult {
    let (server, [zk, owner]) = start();
    server.populate(["/t/a/x/y", "/t/a.b", "/t/a0", "/t/b", "/t2"].map(|path| (path, "")))?;
    owner.auth("digest", "owner:secret")?;
    owner.create("/t/private", "", CreateMode::Persistent.with_acls(Acls::creator_all()))?;
    let cache = now(Cache::load(&zk, "/t"))?;
    assert_eq!(Vec::from_iter(cache.children("/t").into_keys()), ["a", "a.b", "a0", "b"]);
    assert_eq!((cache.snapshot().len(), cache.get("/t2")), (7, None));
    Ok(())
}

#[test]
fn a_cache_keeps_its_contents_while_cut_off_and_catches_up() -> TestResult {
    let (server, [zk]) = start();
    server.populate([("/config", "old")])?;
    let mut cache = now(Cache::load(&zk, "/config"))?;
    server.disconnect(&zk);
    server.populate([("/config", "new")])?;
    assert!(!cache.is_live() && cache.get("/config").unwrap().0 == "old");
    server.reconnect(&zk);
    now(cache.changed())?;
    assert!(cache.get("/config").unwrap().0 == "new" && !cache.changed().is_ready());
    server.expire(&zk);
    assert_eq!(now(cache.changed()), Err(Error::SessionExpired));
    Ok(())
}

#[test]
fn a_cache_that_falls_behind_loads_again() -> TestResult {
    let mut limits = Limits::default();
    limits.event_backlog_bytes = 500;
    let server = TestServer::builder().configure(move |it| it.limits(limits.clone())).start()?;
    let zk = server.connect()?;
    let cache = now(Cache::load(&zk, "/t"))?;
    let hold = server.faults().hold(Aim::read().session(&zk));
    server.populate((0..1000).map(|number| (format!("/t/{number}"), "")))?;
    hold.release();
    assert_eq!(cache.children("/t").len(), 1000);
    Ok(())
}
