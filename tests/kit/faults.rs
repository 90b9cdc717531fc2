//! Each fault, and aiming.

use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use zoolet::CreateMode::Persistent;
use zoolet::testing::{Aim, Faults, TestServer};
use zoolet::{Client, Error, Pending, Server, Stat};

use crate::{TestResult, two_clients};

#[test]
fn only_a_lost_reply_takes_effect() -> TestResult {
    let server = TestServer::new();
    let (zk, faults) = (server.connect()?, server.faults());
    faults.fail(Aim::create(), Error::Throttled);
    faults.lose_request(Aim::create());
    faults.lose_reply(Aim::create());
    let errors =
        ["/failed", "/lost", "/unanswered", "/fine"].map(|it| zk.create(it, "", Persistent).err());
    let lost = || Some(Error::ConnectionLoss);
    assert_eq!(errors, [Some(Error::Throttled), lost(), lost(), None]);
    assert_eq!(server.print_tree(), "/fine\n/unanswered\n");
    Ok(())
}

#[test]
fn a_watch_whose_reply_is_lost_is_not_left_behind() -> TestResult {
    let server = TestServer::new();
    let zk = server.connect()?;
    server.faults().lose_reply(Aim::get_data());
    assert_eq!(zk.get_and_watch_data("/").err(), Some(Error::ConnectionLoss));
    assert_eq!(server.status().watches, 0);
    Ok(())
}

#[test]
fn aims_pick_by_operation_path_session_and_count() -> TestResult {
    let server = TestServer::new();
    server.populate([("/a/b", ""), ("/ab", "")])?;
    let (zk, other) = two_clients(&server);
    let aim = Aim::set_data().path("/a").session(&zk).skip(1).times(2);
    server.faults().fail(aim, Error::Throttled);
    let is_struck = |zk: &Client, path| zk.set_data(path, "", None).is_err();
    assert!(!is_struck(&zk, "/a"), "the first is skipped");
    assert!(!is_struck(&other, "/a") && !is_struck(&zk, "/ab") && zk.get_data("/a").is_ok());
    assert!(is_struck(&zk, "/a/b"));
    let mut multi = zk.new_multi_writer();
    multi.add_delete("/ab", None)?;
    multi.add_set_data("/a", "", None)?;
    assert_eq!(multi.commit(), Err(Error::Throttled));
    assert!(!is_struck(&zk, "/a"), "the fault is used up");

    server.faults().fail(Aim::any().always(), Error::Throttled);
    assert!(is_struck(&server.connect()?, "/a"));
    server.populate([("/c", "")])?;
    server.faults().clear();
    assert!(!is_struck(&zk, "/c"));
    Ok(())
}

#[test]
fn a_hold_keeps_back_one_session_in_order() -> TestResult {
    let server = TestServer::new();
    let (zk, other) = two_clients(&server);
    let hold = server.faults().hold(Aim::create());
    let mut create = zk.pipeline().create("/a", "held", Persistent);
    let mut read = zk.pipeline().get_data("/a");
    other.create("/a", "overtook", Persistent)?;
    assert!(!create.is_ready() && !read.is_ready());
    hold.release();
    assert!(matches!(create.wait(), Err(Error::NodeExists { .. })));
    assert_eq!(read.wait()?.0, "overtook");
    Ok(())
}

#[test]
fn a_write_that_is_held_past_its_sessions_end_has_no_effect() -> TestResult {
    let server = TestServer::new();
    let zk = server.connect()?;
    let hold = server.faults().hold(Aim::write());
    let writer = std::thread::spawn({
        let zk = zk.clone();
        move || zk.create("/late", "", Persistent)
    });
    hold.wait_until_held();
    server.expire(&zk);
    hold.release();
    assert_eq!(writer.join().unwrap(), Err(Error::SessionExpired));
    assert_eq!(server.print_tree(), "");
    Ok(())
}

#[test]
fn requests_are_read_back_once_struck_or_not() -> TestResult {
    let server = TestServer::new();
    server.populate([("/a", "")])?;
    let zk = server.connect()?;
    server.faults().lose_request(Aim::delete());
    zk.get_data("/a")?;
    zk.delete("/a", None).unwrap_err();
    let requests = server.faults().take_requests();
    let seen = requests.iter().map(|(session, it)| (*session, it.name(), it.path()));
    assert!(seen.eq(["getData", "delete"].map(|name| (zk.session_id(), name, Some("/a")))));
    assert_eq!(server.faults().take_requests(), []);
    Ok(())
}

#[test]
fn faults_are_an_ordinary_hook() -> TestResult {
    let faults = Faults::default();
    let server = Server::builder().in_memory().front_hook(faults.clone()).start()?;
    let zk = server.connect()?;
    faults.lose_reply(Aim::write());
    assert_eq!(zk.create("/a", "", Persistent), Err(Error::ConnectionLoss));
    assert!(zk.check_stat("/a")?.is_some());
    Ok(())
}

#[test]
fn a_read_from_inside_the_chain_follows_the_write_before_it() -> TestResult {
    struct WriteThenRead(Client, Mutex<Option<Pending<Option<Stat>>>>);
    impl Wake for WriteThenRead {
        fn wake(self: Arc<Self>) {
            drop(self.0.pipeline().create("/b", "", Persistent));
            *self.1.lock().unwrap() = Some(self.0.pipeline().check_stat("/b"));
        }
    }
    let server = Server::in_memory()?;
    let reaction = Arc::new(WriteThenRead(server.connect()?, Mutex::default()));
    let mut watcher = reaction.0.check_and_watch_stat("/a")?.1;
    let waker = Waker::from(reaction.clone());
    assert!(std::pin::Pin::new(&mut watcher).poll(&mut Context::from_waker(&waker)).is_pending());
    server.connect()?.create("/a", "", Persistent)?;
    assert!(reaction.1.lock().unwrap().take().unwrap().wait()?.is_some());
    Ok(())
}

#[test]
#[should_panic = "no '/' at its end"]
fn an_aim_that_could_never_strike_is_refused() {
    let _ = Aim::create().path("/jobs/");
}
