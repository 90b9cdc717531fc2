//! Sync, for a member: all that is queued shares one write and one fsync, away from Raft's thread.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_channel::{Receiver, Sender};
use futures_channel::oneshot;
use openraft::storage::IOFlushed;
use parking_lot::Mutex;

use super::entries::Entries;
use super::notes;
use crate::cluster::runtime;
use crate::cluster::types::{Entry, Types, weight};
use crate::model::Fault;
use crate::processor::Recorder;
use crate::storage::{Log, StorageError, Store};

const QUEUED_TASKS: usize = 128;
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
    tasks: Sender<Task>,
}

/// The other end of a [`Writer`].
pub(in crate::cluster) struct Scribe {
    log: Log,
    entries: Arc<Mutex<Entries>>,
    tasks: Receiver<Task>,
    flushes: Arc<Recorder>,
    unflushed: Vec<IOFlushed<Types>>,
    unlisted: Vec<(crate::storage::RecordAt, usize)>,
}

fn closed<E>(_: E) -> io::Error {
    io::Error::other("the log is closed")
}

impl Writer {
    pub(in crate::cluster) fn new(
        log: Option<Log>,
        entries: Entries,
        flushes: Arc<Recorder>,
    ) -> (Self, Option<Scribe>) {
        let ((sender, tasks), entries) =
            (async_channel::bounded(QUEUED_TASKS), Arc::new(Mutex::new(entries)));
        let store = log.as_ref().map(|log| log.store.clone());
        let writer = Self { entries: entries.clone(), store, tasks: sender };
        let (unflushed, unlisted) = Default::default();
        (writer, log.map(|log| Scribe { log, entries, tasks, flushes, unflushed, unlisted }))
    }

    pub(super) async fn append(
        &self,
        new: Vec<Entry>,
        flushed: IOFlushed<Types>,
    ) -> io::Result<()> {
        if self.store.is_some() {
            return self.tasks.send(Task::Append(new, flushed)).await.map_err(closed);
        }
        flushed.io_completed(Ok(()));
        Ok(())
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
        result.await.map(Some).map_err(closed)
    }

    /// Has the scribe finish what is queued, and cuts short any snapshot.
    pub(in crate::cluster) fn close(&self) {
        self.store.iter().for_each(|store| store.stop());
        self.tasks.close();
    }
}

impl Scribe {
    /// Runs until the writer is closed or the disk fails. `on_fault` hears of that before Raft does.
    pub(in crate::cluster) async fn run(mut self, on_fault: impl FnOnce(Fault)) {
        let result = async {
            while let Ok(first) = self.tasks.recv().await {
                if self.log.store.options.inline {
                    let micros = runtime::random() % SLOWEST_SIMULATED_FLUSH_MICROS;
                    runtime::sleep(Duration::from_micros(micros)).await;
                }
                self.take_turn(first)?;
            }
            Ok::<(), StorageError>(())
        };
        match result.await {
            Err(error) => on_fault(error.into()),
            Ok(()) => self.log.close(),
        }
    }

    fn take_turn(&mut self, first: Task) -> Result<(), StorageError> {
        let tasks = self.tasks.clone();
        let queued = std::iter::from_fn(|| tasks.try_recv().ok()).take(QUEUED_TASKS);
        for task in [first].into_iter().chain(queued) {
            match task {
                Task::Append(entries, flushed) => {
                    let append = |entry| (notes::append(&mut self.log, entry), weight(entry));
                    self.unlisted.extend(entries.iter().map(append));
                    self.unflushed.push(flushed);
                }
                Task::Run(work) => self.flush().and_then(|()| work(&mut self.log))?,
            }
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<(), StorageError> {
        if !self.unflushed.is_empty() {
            self.flushes.time(|| self.log.commit())?;
            self.entries.lock().add_written(self.unlisted.drain(..));
            self.unflushed.drain(..).for_each(|flushed| flushed.io_completed(Ok(())));
        }
        Ok(())
    }
}
