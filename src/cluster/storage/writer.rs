//! Sync, for a member: all that is queued shares one write and one fsync.
//!
//! That is done on a thread of its own, so that Raft goes on meanwhile. But a follower has little
//! else to do, so while its disk is quick it saves two wake-ups and flushes on Raft's thread.
//! No commit waits for an observer's flush, so an observer makes few.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_channel::{Receiver, Sender};
use futures_channel::oneshot;
use openraft::storage::IOFlushed;
use parking_lot::Mutex;

use super::entries::Entries;
use super::notes;
use crate::cluster::peers::APPENDS_IN_FLIGHT;
use crate::cluster::runtime;
use crate::cluster::types::{Entry, Types, weight};
use crate::host;
use crate::model::Role;
use crate::processor::{Chain, Engine};
use crate::storage::{Log, RecordAt, StorageError, Store};

const QUEUED_TASKS: usize = 128;
const QUICK_TURN: Duration = Duration::from_micros(500);
const OBSERVER_LINGER: Duration = Duration::from_millis(2);
/// An observer lingers no more with this many appends, or the leader would stop sending.
const HURRY_TASKS: usize = APPENDS_IN_FLIGHT / 2;
const SLOWEST_SIMULATED_FLUSH_MICROS: u64 = 4000;

type Work = Box<dyn FnOnce(&mut Log) -> Result<(), StorageError> + Send>;

enum Task {
    Append(Vec<Entry>, IOFlushed<Types>),
    /// Done once all before it is durable.
    Run(Work),
}

pub(in crate::cluster) struct Writer {
    pub(super) entries: Arc<Mutex<Entries>>,
    /// `None` for a member that logs in memory alone.
    pub(in crate::cluster) store: Option<Arc<Store>>,
    engine: Arc<Engine>,
    tasks: Sender<Task>,
    /// Calls the thread to the tasks.
    bell: (Sender<()>, Receiver<()>),
    /// Ends an observer's lingering.
    hurry: (Sender<()>, Receiver<()>),
    /// Gone after a failure.
    scribe: Arc<Mutex<Option<Scribe>>>,
}

struct Scribe {
    log: Log,
    chain: Arc<Chain>,
    entries: Arc<Mutex<Entries>>,
    tasks: Receiver<Task>,
    unflushed: Vec<IOFlushed<Types>>,
    unlisted: Vec<(RecordAt, usize)>,
    last_turn: Duration,
}

fn closed<E>(_: E) -> io::Error {
    io::Error::other("the log is closed")
}

impl Writer {
    pub(in crate::cluster) fn new(log: Option<Log>, entries: Entries, chain: Arc<Chain>) -> Self {
        let (sender, tasks) = async_channel::bounded(QUEUED_TASKS);
        let (shared, store) =
            (Arc::new(Mutex::new(entries)), log.as_ref().map(|it| it.store.clone()));
        let (entries, (unflushed, unlisted, last_turn)) = (shared.clone(), Default::default());
        let engine = chain.engine.clone();
        let scribe =
            log.map(|log| Scribe { log, chain, entries, tasks, unflushed, unlisted, last_turn });
        let (bell, scribe) = (async_channel::bounded(1), Arc::new(Mutex::new(scribe)));
        Self {
            entries: shared,
            store,
            engine,
            tasks: sender,
            bell,
            hurry: async_channel::bounded(1),
            scribe,
        }
    }

    /// What the log's thread does, until the writer is closed.
    pub(in crate::cluster) fn serve(&self) -> Option<impl Future<Output = ()> + use<>> {
        let is_simulated = self.store.as_ref()?.options.inline;
        let (bell, hurry) = (self.bell.1.clone(), self.hurry.1.clone());
        let (scribe, engine) = (self.scribe.clone(), self.engine.clone());
        Some(async move {
            while bell.recv().await.is_ok() {
                if is_simulated {
                    let micros = runtime::random() % SLOWEST_SIMULATED_FLUSH_MICROS;
                    runtime::sleep(Duration::from_micros(micros)).await;
                } else if engine.role.load() == Role::Observer {
                    host::block_on(hurry.recv(), Some(OBSERVER_LINGER));
                }
                take_turn(&mut scribe.lock());
            }
            scribe.lock().take().into_iter().for_each(|scribe| scribe.log.close());
        })
    }

    fn ring(&self) {
        let _ = self.bell.0.try_send(());
    }

    /// Unless it `is_urgent`, the flush waits for [`flush_held`](Self::flush_held).
    pub(super) async fn append(
        &self,
        new: Vec<Entry>,
        flushed: IOFlushed<Types>,
        is_urgent: bool,
    ) -> io::Result<()> {
        let Some(store) = &self.store else {
            flushed.io_completed(Ok(()));
            return Ok(());
        };
        self.tasks.send(Task::Append(new, flushed)).await.map_err(closed)?;
        if self.tasks.len() >= HURRY_TASKS {
            let _ = self.hurry.0.try_send(());
        }
        if is_urgent || store.options.inline {
            self.ring();
        }
        Ok(())
    }

    pub(in crate::cluster) fn flush_held(&self) {
        if self.tasks.is_empty() || self.bell.0.is_full() {
            return;
        }
        match self.scribe.try_lock().filter(|_| self.engine.role.load() != Role::Observer) {
            Some(mut scribe) if scribe.as_ref().is_some_and(|it| it.last_turn < QUICK_TURN) => {
                take_turn(&mut scribe);
            }
            _ => self.ring(),
        }
    }

    /// Runs `work` in its turn, if there is a log. An error from it fails the member.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Log) -> Result<T, StorageError> + Send + 'static,
    ) -> io::Result<Option<T>> {
        if self.store.is_none() {
            return Ok(None);
        }
        let (sender, result) = oneshot::channel();
        let work = move |log: &mut Log| work(log).map(|value| drop(sender.send(value)));
        self.tasks.send(Task::Run(Box::new(work))).await.map_err(closed)?;
        self.ring();
        result.await.map(Some).map_err(closed)
    }

    /// Has the thread finish what is queued, and cuts short any snapshot.
    pub(in crate::cluster) fn close(&self) {
        self.store.iter().for_each(|store| store.stop());
        self.ring();
        self.bell.0.close();
    }
}

/// After a failure no later flush may seem to make up for it, so the log is dropped.
fn take_turn(held: &mut Option<Scribe>) {
    let Some(mut scribe) = held.take() else { return };
    let start = Instant::now();
    match scribe.do_queued() {
        Ok(()) => *held = Some(Scribe { last_turn: start.elapsed(), ..scribe }),
        Err(error) => scribe.chain.fail(error.into(), false),
    }
}

impl Scribe {
    fn do_queued(&mut self) -> Result<(), StorageError> {
        for _ in 0..self.tasks.len() {
            match self.tasks.try_recv() {
                Ok(Task::Append(entries, flushed)) => {
                    let append = |entry| (notes::append(&mut self.log, entry), weight(entry));
                    self.unlisted.extend(entries.iter().map(append));
                    self.unflushed.push(flushed);
                }
                Ok(Task::Run(work)) => self.flush().and_then(|()| work(&mut self.log))?,
                Err(_) => break,
            }
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<(), StorageError> {
        if !self.unflushed.is_empty() {
            self.chain.engine.flushes.time(|| self.log.commit())?;
            self.entries.lock().add_written(self.unlisted.drain(..));
            self.unflushed.drain(..).for_each(|flushed| flushed.io_completed(Ok(())));
        }
        Ok(())
    }
}
