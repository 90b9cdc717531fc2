//! The invariants of `docs/architecture.md`. Those on disks and overload are in their own suites.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use zoolet::CreateMode::*;
use zoolet::processor::{Request, Stage};
use zoolet::testing::TestServer;
use zoolet::{
    AddWatchMode, Client, Error, Fault, Health, Limits, Server, SessionState, StorageOptions,
};

use crate::gate::gated_server;
use crate::{Hook, Outcome, hook};

#[test]
fn invariant_1_an_acknowledged_write_survives_a_power_cut() -> Outcome {
    let server = TestServer::new();
    let zk = server.connect()?;
    let (stat, _) = zk.create("/a", "kept", Persistent)?;
    assert_eq!(server.crash_and_restart()?.connect()?.get_data("/a")?, (b"kept"[..].into(), stat));
    Ok(())
}

#[test]
fn invariant_2_nothing_uncommitted_is_visible_not_even_as_an_error() -> Outcome {
    let (server, gate) = gated_server();
    let (first, second, reader) = (server.connect()?, server.connect()?, server.connect()?);
    let (zxid, (_, mut watcher)) = (server.status().zxid, reader.check_and_watch_stat("/a")?);
    gate.close();
    let (created, mut refused) = (
        first.pipeline().create("/a", "", Persistent),
        second.pipeline().create("/a", "", Persistent),
    );
    assert_eq!(
        (reader.check_stat("/a")?, watcher.try_changed()?, server.status().zxid),
        (None, None, zxid)
    );
    assert!(!refused.is_ready());
    gate.admit(None);
    created.wait()?;
    assert!(matches!(refused.wait(), Err(Error::NodeExists { .. })));
    Ok(())
}

#[test]
fn invariant_3_a_read_sees_earlier_writes_of_its_session_and_no_later_ones() -> Outcome {
    let (server, gate) = gated_server();
    let zk = server.connect()?;
    zk.create("/a", "0", Persistent)?;
    gate.close();
    let step = |data| (zk.pipeline().set_data("/a", data, None), zk.pipeline().get_data("/a"));
    let steps = ["1", "2", "3"].map(step);
    gate.admit(None);
    assert_eq!(steps.map(|(_, read)| read.wait().unwrap().0), ["1", "2", "3"]);
    Ok(())
}

/// Increments `/n` by pipelined and blocking writes, checking the session's order as it goes.
fn write_and_check_order(zk: &Client) -> Result<(), Error> {
    let mut seen = 0;
    for round in 0..150 {
        let step = |_| (zk.pipeline().set_data("/n", "", None), zk.pipeline().get_data("/n"));
        for (write, read) in Vec::from_iter((0..round % 8).map(step)) {
            let (written, read) = (write.wait()?.mzxid, read.wait()?.1.mzxid);
            assert!(seen < written && written <= read, "{seen} {written} {read}");
            seen = read;
        }
        seen = zk.set_data("/n", "", None)?.mzxid;
    }
    Ok(())
}

fn watch_and_check_order(zk: &Client, is_done: &AtomicBool) -> Result<(), Error> {
    let mut every = zk.watch("/n", AddWatchMode::Persistent)?;
    let (mut told, mut seen) = (zk.get_data("/n")?.1.mzxid, 0);
    while !is_done.load(Ordering::Relaxed) {
        let (_, before, mut once) = zk.get_and_watch_data("/n")?;
        thread::yield_now();
        let after = zk.get_data("/n")?.1;
        assert!(seen <= before.mzxid && before.mzxid <= after.mzxid);
        seen = after.mzxid;
        if after.mzxid > before.mzxid {
            let event =
                once.try_changed()?.expect("the event precedes the reply that shows the change");
            assert!(before.mzxid < event.zxid && event.zxid <= after.mzxid);
        }
        while let Some(event) = every.try_changed()? {
            told = told.max(event.zxid);
        }
        assert!(told >= after.mzxid);
    }
    Ok(())
}

#[test]
fn invariants_3_and_4_hold_under_contention_wherever_the_threads_are() -> Outcome {
    let folders = [tempfile::tempdir()?, tempfile::tempdir()?];
    let mut options = StorageOptions::default();
    options.snapshot_transactions = Some(200);
    let all_threaded = Server::builder()
        .data_dir(folders[1].path())
        .wrap_prep(Stage::threaded)
        .wrap_final(Stage::threaded);
    for builder in [
        Server::builder().in_memory(),
        Server::builder().data_dir(folders[0].path()).storage(options),
        all_threaded.front_hook(Stage::threaded(hook(|_| {}))),
    ] {
        let (server, is_done) = (builder.start()?, AtomicBool::new(false));
        server.connect()?.create("/n", "", Persistent)?;
        thread::scope(|scope| {
            let watchers = [(); 2]
                .map(|()| scope.spawn(|| watch_and_check_order(&server.connect()?, &is_done)));
            let written = [(); 3]
                .map(|()| scope.spawn(|| write_and_check_order(&server.connect()?)))
                .map(|it| it.join());
            is_done.store(true, Ordering::Relaxed);
            written.into_iter().chain(watchers.map(|it| it.join())).try_for_each(Result::unwrap)
        })?;
        assert_eq!(
            server.connect()?.get_data("/n")?.1.version,
            3 * (0..150).map(|it| it % 8 + 1).sum::<i32>()
        );
    }
    Ok(())
}

#[test]
fn invariant_4_a_watcher_that_falls_behind_is_told() -> Outcome {
    let mut limits = Limits::default();
    limits.event_backlog_bytes = 2000;
    let server = Server::builder().in_memory().limits(limits).start()?;
    let zk = server.connect()?;
    let mut watcher = zk.watch("/", AddWatchMode::Persistent)?;
    (0..100).try_for_each(|_| zk.set_data("/", "", None).map(drop))?;
    let delivered = std::iter::repeat_with(|| watcher.changed())
        .position(|it| it == Err(Error::Lagged { path: "/".into() }));
    assert!(delivered.is_some_and(|count| (1..100).contains(&count)));
    assert_eq!(zk.set_data("/", "", None)?.mzxid, watcher.changed()?.zxid);
    Ok(())
}

#[test]
fn invariant_5_an_ended_session_has_no_ephemerals_and_no_later_writes() -> Outcome {
    let (server, gate) = gated_server();
    let (zk, other) = (server.connect()?, server.connect()?);
    zk.create("/applied", "", Ephemeral)?;
    gate.close();
    let before = zk.pipeline().create("/in-flight", "", Ephemeral);
    server.expire(&zk);
    let after = [Ephemeral, Persistent].map(|mode| zk.pipeline().create("/late", "", mode));
    let successor = other.pipeline().create("/in-flight", "", Persistent);
    gate.admit(None);
    before.wait()?;
    successor.wait()?;
    assert_eq!(
        after.map(|it| it.wait().unwrap_err()),
        [Error::SessionExpired, Error::SessionExpired]
    );
    assert_eq!((server.print_tree(), zk.state()), ("/in-flight\n".into(), SessionState::Expired));
    Ok(())
}

#[test]
fn invariant_6_a_panic_fails_waiting_calls_with_the_cause() -> Outcome {
    let bomb = || {
        hook(|batch| {
            assert!(batch.iter().all(|it| it.operation().path() != Some("/bomb")), "it went off")
        })
    };
    let folder = tempfile::tempdir()?;
    for builder in [
        Server::builder().in_memory().front_hook(bomb()),
        Server::builder().in_memory().wrap_prep(move |mut prep| {
            let mut bomb = bomb();
            use zoolet::processor::RequestProcessor;
            Hook(move |batch: &mut Vec<Request>| {
                bomb.process(batch).and_then(|()| prep.process(batch))
            })
        }),
        Server::builder().data_dir(folder.path()).front_hook(Stage::threaded(bomb())),
    ] {
        let server = builder.start()?;
        let zk = server.connect()?;
        let (_, watcher) = zk.check_and_watch_stat("/a")?;
        let error = zk.pipeline().create("/bomb", "", Persistent).wait().unwrap_err();
        let Health::Failed(fault) = server.health() else { panic!("the server seems well") };
        assert!(fault.to_string().contains("it went off"));
        let failed = Error::ServerFailed(fault);
        assert_eq!([error, watcher.changed().unwrap_err()], [failed.clone(), failed.clone()]);
        assert_eq!(
            [zk.get_data("/").unwrap_err(), server.connect().unwrap_err()],
            [failed.clone(), failed]
        );
    }
    Ok(())
}

#[test]
fn invariant_6_reads_outlive_a_fault_behind_the_front_hooks() -> Outcome {
    let picky = Hook(|batch: &mut Vec<Request>| match batch[0].operation().path() {
        Some(_) => Err(Fault::new("no thanks")),
        None => Ok(()),
    });
    let server = Server::builder().in_memory().commit_hook(picky).start()?;
    let zk = server.connect()?;
    zk.create("/a", "there", Persistent)?;
    assert_eq!(zk.delete("/a", None), Err(Error::ServerFailed(Fault::new("no thanks"))));
    assert_eq!(zk.get_data("/a")?.0, "there");
    Ok(())
}

#[test]
fn invariant_6_dropping_the_server_finishes_writes_and_frees_the_directory() -> Outcome {
    let (folder, (alive, threads)) = (tempfile::tempdir()?, mpsc::channel::<()>());
    let start = || Server::builder().data_dir(folder.path());
    let server =
        start().commit_hook(Stage::threaded(hook(move |_| drop(alive.clone())))).start()?;
    assert!(matches!(
        start().start(),
        Err(zoolet::StartError::Storage(zoolet::StorageError::Locked { .. }))
    ));
    let zk = server.connect()?;
    let (_, watcher) = zk.check_and_watch_stat("/never")?;
    let writes =
        Vec::from_iter((0..500).map(|_| zk.pipeline().create("/n", "", PersistentSequential)));
    drop(server);
    assert_eq!(threads.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    writes.into_iter().try_for_each(|write| write.wait().map(drop))?;
    assert_eq!(
        [watcher.changed().unwrap_err(), zk.get_data("/").unwrap_err()],
        [Error::ServerStopped, Error::ServerStopped]
    );
    assert_eq!(start().start()?.status().nodes, 504);
    Ok(())
}

#[test]
fn invariant_6_a_hook_may_drop_its_own_server() -> Outcome {
    let owner = Arc::new(Mutex::new(None::<Server>));
    let taken = owner.clone();
    let server = Server::builder()
        .in_memory()
        .commit_hook(hook(move |_| drop(taken.lock().unwrap().take())))
        .start()?;
    let zk = server.connect()?;
    let mut state = zk.state_watcher();
    *owner.lock().unwrap() = Some(server);
    zk.create("/a", "", Persistent)?;
    assert_eq!(state.changed()?, SessionState::Closed);
    Ok(())
}

#[test]
fn invariant_7_a_caller_that_outruns_the_chain_waits() -> Outcome {
    let (mut limits, (entered, enters), (proceed, proceeds)) =
        (Limits::default(), mpsc::channel(), mpsc::channel::<()>());
    limits.queued_bytes = 100_000;
    let slow = hook(move |batch| {
        if batch[0].operation().path().is_some() {
            entered.send(()).unwrap_or_default();
            proceeds.recv().unwrap_or_default();
        }
    });
    let server =
        Server::builder().in_memory().limits(limits).commit_hook(Stage::threaded(slow)).start()?;
    let zk = server.connect()?;
    thread::scope(|scope| {
        let send =
            |_| (zk.pipeline().set_data("/", [0; 10_000], None), server.status().queued_bytes);
        let caller = scope.spawn(move || (0..200).map(send).map(|(_, queued)| queued).max());
        enters.recv().unwrap();
        while server.status().queued_bytes < 100_000 {
            thread::yield_now();
        }
        drop(proceed);
        assert!(caller.join().unwrap() < Some(111_000));
    });
    Ok(())
}

#[test]
fn invariant_8_the_same_seed_gives_the_same_bytes_on_disk() -> Outcome {
    let run = |seed| -> Result<_, Box<dyn std::error::Error>> {
        let server = TestServer::builder().seed(seed).start()?;
        let zk = server.connect()?;
        for _ in 0..300 {
            zk.create("/n", [7; 2000], EphemeralSequential)?;
            server.advance(Duration::from_secs(1));
        }
        Ok(server.disk().files())
    };
    assert!(run(1)? == run(1)? && run(1)? != run(2)?);
    Ok(())
}
