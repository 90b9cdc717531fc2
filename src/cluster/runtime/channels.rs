//! Other crates' channels and mutex, under openraft's traits.

use std::sync::{Arc, Weak};

use futures_channel::oneshot;
use futures_util::lock::{Mutex, MutexGuard};
use openraft::async_runtime::mpsc::{SendError, TryRecvError};
use openraft::async_runtime::{
    Mpsc, MpscReceiver, MpscSender, MpscWeakSender, Oneshot, OneshotSender,
};

pub(crate) struct Channels;

/// Lets a foreign type have a foreign trait.
#[derive(Clone)]
pub(crate) struct End<T>(T);

impl Mpsc for Channels {
    type Sender<T: Send> = End<Arc<async_channel::Sender<T>>>;
    type Receiver<T: Send> = End<async_channel::Receiver<T>>;
    type WeakSender<T: Send> = End<Weak<async_channel::Sender<T>>>;

    fn channel<T: Send>(capacity: usize) -> (Self::Sender<T>, Self::Receiver<T>) {
        let (sender, receiver) = async_channel::bounded(capacity);
        (End(Arc::new(sender)), End(receiver))
    }

    /// All the room is allocated at once.
    fn buffer_size_range() -> std::ops::RangeInclusive<usize> {
        1..=1 << 16
    }
}

impl<T: Send> MpscSender<Channels, T> for End<Arc<async_channel::Sender<T>>> {
    async fn send(&self, message: T) -> Result<(), SendError<T>> {
        self.0.send(message).await.map_err(|unsent| SendError(unsent.0))
    }

    fn downgrade(&self) -> End<Weak<async_channel::Sender<T>>> {
        End(Arc::downgrade(&self.0))
    }
}

impl<T: Send> MpscWeakSender<Channels, T> for End<Weak<async_channel::Sender<T>>> {
    fn upgrade(&self) -> Option<End<Arc<async_channel::Sender<T>>>> {
        self.0.upgrade().map(End)
    }
}

impl<T: Send> MpscReceiver<T> for End<async_channel::Receiver<T>> {
    async fn recv(&mut self) -> Option<T> {
        self.0.recv().await.ok()
    }

    fn try_recv(&mut self) -> Result<T, TryRecvError> {
        self.0.try_recv().map_err(|error| match error {
            async_channel::TryRecvError::Empty => TryRecvError::Empty,
            async_channel::TryRecvError::Closed => TryRecvError::Disconnected,
        })
    }
}

impl Oneshot for Channels {
    type Sender<T: Send> = End<oneshot::Sender<T>>;
    type Receiver<T: Send> = oneshot::Receiver<T>;
    type ReceiverError = oneshot::Canceled;

    fn channel<T: Send>() -> (Self::Sender<T>, Self::Receiver<T>) {
        let (sender, receiver) = oneshot::channel();
        (End(sender), receiver)
    }
}

impl<T: Send> OneshotSender<T> for End<oneshot::Sender<T>> {
    fn send(self, value: T) -> Result<(), T> {
        self.0.send(value)
    }
}

pub(crate) struct Lock<T>(Mutex<T>);

impl<T: Send + 'static> openraft::async_runtime::Mutex<T> for Lock<T> {
    type Guard<'a> = MutexGuard<'a, T>;

    fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> + Send {
        self.0.lock()
    }
}
