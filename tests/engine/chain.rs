//! Hooks, and moving or replacing the built-in processors.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use zoolet::CreateMode::*;
use zoolet::processor::{Change, Operation, Reply, Request, RequestProcessor, Stage};
use zoolet::testing::TestServer;
use zoolet::{Client, Error, Fault, Health, Server, Stat, Zxid};

use crate::gate::Gate;
use crate::{Hook, Outcome, hook};

#[test]
fn a_front_hook_rejects_rewrites_and_answers_in_session_order() -> Outcome {
    let front = hook(|batch| {
        for request in batch {
            match request.operation_mut() {
                Operation::Delete { .. } => request.answer(Err(Error::Throttled)),
                Operation::Create { data, .. } => *data = data.to_ascii_uppercase()[..].into(),
                Operation::GetData { path, .. } if &**path == "/virtual" => {
                    request.answer(Ok(Reply::Data(b"made up"[..].into(), Stat::default())));
                }
                _ => {}
            }
        }
    });
    let gate = Gate::default();
    let gated = gate.clone();
    let server = Server::builder()
        .in_memory()
        .front_hook(front)
        .wrap_final(move |it| gated.before(it))
        .start()?;
    let zk = server.connect()?;
    gate.close();
    let _created = zk.pipeline().create("/a", "loud", Persistent);
    let (mut deleted, mut read) =
        (zk.pipeline().delete("/a", None), zk.pipeline().get_data("/virtual"));
    assert!(!deleted.is_ready() && !read.is_ready());
    gate.admit(None);
    assert_eq!(deleted.wait(), Err(Error::Throttled));
    assert_eq!(read.wait()?.0, "made up");
    assert_eq!(zk.get_data("/a")?.0, "LOUD");
    Ok(())
}

#[test]
fn a_front_hook_cannot_keep_a_session_from_expiring() -> Outcome {
    let keep_open = || {
        hook(|batch| {
            batch.retain(|it| {
                !matches!(it.operation(), Operation::CloseSession | Operation::ExpireSession)
            })
        })
    };
    let server = TestServer::builder().configure(move |it| it.front_hook(keep_open())).start()?;
    server.connect()?.create("/e", "", Ephemeral)?;
    assert_eq!(server.print_tree(), "/e (ephemeral)\n");
    server.advance(std::time::Duration::from_secs(10));
    assert_eq!(server.print_tree(), "");
    Ok(())
}

#[derive(Debug, PartialEq)]
enum Seen {
    Gap(Zxid),
    Txn(Zxid, bool),
    Shutdown,
}

struct Journal(mpsc::Sender<Seen>);

impl RequestProcessor for Journal {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let mut txns = batch.iter().map(|request| request.txn().unwrap());
        txns.try_for_each(|txn| self.0.send(Seen::Txn(txn.zxid, txn.change != Change::Nothing)))
            .map_err(Fault::new)
    }

    fn gap(&mut self, zxid: Zxid) {
        self.0.send(Seen::Gap(zxid)).unwrap();
    }

    fn shutdown(&mut self) {
        self.0.send(Seen::Shutdown).unwrap();
    }
}

#[test]
fn a_commit_hook_sees_every_transaction_in_order_and_is_told_of_a_restart() -> Outcome {
    let (sender, seen) = mpsc::channel();
    let configure =
        move |it: zoolet::ServerBuilder| it.commit_hook(Stage::threaded(Journal(sender.clone())));
    let server = TestServer::builder().configure(configure).start()?;
    let zk = server.connect()?;
    zk.create("/a", "", Persistent)?;
    zk.sync("/")?;
    assert!(zk.create("/a", "", Persistent).is_err());
    drop(server.restart()?);
    use Seen::*;
    let first_run = [Gap(0), Txn(1, true), Txn(2, true), Txn(3, false), Shutdown];
    assert_eq!(
        Vec::from_iter(seen),
        Vec::from_iter(first_run.into_iter().chain([Gap(3), Txn(4, true), Shutdown]))
    );
    Ok(())
}

#[test]
fn a_hook_may_make_pipelined_calls_but_not_blocking_ones() -> Outcome {
    let folder = tempfile::tempdir()?;
    for builder in [Server::builder().in_memory(), Server::builder().data_dir(folder.path())] {
        let (own, (sender, results)) = (Arc::new(OnceLock::<Client>::new()), mpsc::channel());
        let client = own.clone();
        let mirror = hook(move |batch| {
            for _ in batch.iter().filter(|request| request.operation().path() == Some("/a")) {
                let zk = client.get().unwrap();
                let blocked = (zk.create("/never", "", Persistent).err(), zk.get_data("/a").err());
                sender.send((blocked, zk.pipeline().create("/b", "", Persistent))).unwrap();
            }
        });
        let server = builder.commit_hook(mirror).start()?;
        let zk = own.get_or_init(|| server.connect().unwrap());
        zk.pipeline().create("/a", "", Persistent).wait()?;
        let (blocked, mirrored) = results.recv()?;
        assert_eq!(blocked, (Some(Error::WouldDeadlock), Some(Error::WouldDeadlock)));
        mirrored.wait()?;
        assert_eq!(zk.list_children("/")?, ["a", "b", "zookeeper"]);
    }
    Ok(())
}

#[test]
fn stages_run_on_named_threads_and_can_be_moved() -> Outcome {
    let (folder, (sender, threads)) = (tempfile::tempdir()?, mpsc::channel());
    let note_thread =
        hook(move |_| sender.send(thread::current().name().map(String::from)).unwrap());
    let builder = Server::builder().data_dir(folder.path()).wrap_prep(Stage::threaded);
    let server = builder.commit_hook(note_thread).start()?;
    let zk = server.connect()?;
    threads.recv()?;
    zk.pipeline().create("/a", "", Persistent).wait()?;
    assert_eq!(threads.recv()?.as_deref(), Some("zoolet-sync"));
    let stages =
        Vec::from_iter(server.status().stages.into_iter().map(|it| (it.name, it.is_threaded)));
    let expected =
        [("router", false), ("prep", true), ("sync", true), ("final", false), ("Hook", false)];
    assert_eq!(stages, expected.map(|(name, is_threaded)| (name.into(), is_threaded)));
    Ok(())
}

#[test]
fn a_wrapper_that_loses_a_transaction_fails_the_server_and_leaves_the_log_readable() -> Outcome {
    let folder = tempfile::tempdir()?;
    let lossy = |mut sync: zoolet::processor::SyncProcessor| {
        Hook(move |batch: &mut Vec<Request>| {
            batch.retain(|request| request.operation().path() != Some("/lost"));
            sync.process(batch)
        })
    };
    let server = Server::builder().data_dir(folder.path()).wrap_sync(lossy).start()?;
    let zk = server.connect()?;
    zk.create("/kept", "", Persistent)?;
    assert_eq!(zk.create("/lost", "", Persistent).unwrap_err(), Error::ConnectionLoss);
    assert!(matches!(zk.create("/later", "", Persistent), Err(Error::ServerFailed(_))));
    assert!(matches!(server.health(), Health::Failed(_)));
    drop(server);
    let server = Server::builder().data_dir(folder.path()).start()?;
    assert_eq!(server.connect()?.list_children("/")?, ["kept", "zookeeper"]);
    Ok(())
}
