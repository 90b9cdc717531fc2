//! A channel that holds one value. It wakes receivers in a fixed order, so that a seed replays.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use event_listener::Event;
use openraft::async_runtime::watch::{RecvError, SendError, Watch, WatchReceiver, WatchSender};
use parking_lot::{RwLock, RwLockReadGuard};

use super::channels::Channels;

struct Shared<T> {
    value: RwLock<T>,
    version: AtomicU64,
    senders: AtomicUsize,
    changed: Event,
}

pub(crate) struct Sender<T>(Arc<Shared<T>>);

pub(crate) struct Receiver<T> {
    shared: Arc<Shared<T>>,
    seen: u64,
}

impl Watch for Channels {
    type Sender<T: Send + Sync> = Sender<T>;
    type Receiver<T: Send + Sync> = Receiver<T>;
    type Ref<'a, T: Send + 'a> = RwLockReadGuard<'a, T>;

    fn channel<T: Send + Sync>(value: T) -> (Sender<T>, Receiver<T>) {
        let (value, changed) = (RwLock::new(value), Event::new());
        let sender =
            Sender(Arc::new(Shared { value, version: 0.into(), senders: 1.into(), changed }));
        let receiver = sender.subscribe();
        (sender, receiver)
    }
}

impl<T: Send + Sync> WatchSender<Channels, T> for Sender<T> {
    fn send(&self, value: T) -> Result<(), SendError<T>> {
        if Arc::strong_count(&self.0) == self.0.senders.load(SeqCst) {
            return Err(SendError(value));
        }
        self.send_if_modified(|held| {
            *held = value;
            true
        });
        Ok(())
    }

    fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        let mut value = self.0.value.write();
        let is_modified = modify(&mut value);
        if is_modified {
            self.0.version.fetch_add(1, SeqCst);
            drop(value);
            self.0.changed.notify(usize::MAX);
        }
        is_modified
    }

    fn borrow_watched(&self) -> RwLockReadGuard<'_, T> {
        self.0.value.read_recursive()
    }

    fn subscribe(&self) -> Receiver<T> {
        Receiver { shared: self.0.clone(), seen: self.0.version.load(SeqCst) }
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        let shared = self.0.clone();
        shared.senders.fetch_add(1, SeqCst);
        Self(shared)
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.0.senders.fetch_sub(1, SeqCst) == 1 {
            self.0.changed.notify(usize::MAX);
        }
    }
}

impl<T> Shared<T> {
    fn news(&self, seen: &mut u64) -> Option<Result<(), RecvError>> {
        let is_closed = self.senders.load(SeqCst) == 0;
        let version = self.version.load(SeqCst);
        if std::mem::replace(seen, version) != version {
            Some(Ok(()))
        } else {
            is_closed.then_some(Err(RecvError(())))
        }
    }
}

impl<T: Send + Sync> WatchReceiver<Channels, T> for Receiver<T> {
    async fn changed(&mut self) -> Result<(), RecvError> {
        loop {
            // Listening allocates, so it is done only when there is something to wait for.
            if let Some(news) = self.shared.news(&mut self.seen) {
                return news;
            }
            let change = self.shared.changed.listen();
            match self.shared.news(&mut self.seen) {
                Some(news) => return news,
                None => change.await,
            }
        }
    }

    fn borrow_watched(&self) -> RwLockReadGuard<'_, T> {
        self.shared.value.read_recursive()
    }

    fn borrow_and_update(&mut self) -> RwLockReadGuard<'_, T> {
        let value = self.shared.value.read_recursive();
        self.seen = self.shared.version.load(SeqCst);
        value
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), seen: self.seen }
    }
}
