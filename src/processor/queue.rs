//! The bounded queue of batches before a threaded stage.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_channel::{Receiver, Select, Sender};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::Request;
use crate::host::Yielder;

/// Admission stops at half of this, so that a sender that was admitted does not block.
const BATCHES: usize = 1024;
/// Lone requests join the last batch until it has this many.
const JOINED_REQUESTS: usize = 512;

/// It is `None` once the stage has taken it.
type Batch = Arc<Mutex<Option<Vec<Request>>>>;

enum Message {
    Work(Batch),
    Wake,
    Stop,
}

pub(super) struct Queue {
    sender: Sender<Message>,
    /// Held while sending, so that no request joins a batch that another could still overtake.
    last: CachePadded<Mutex<Batch>>,
    /// Messages that were sent and that the thread has not yet taken.
    waiting: AtomicUsize,
}

/// The end that the stage's thread has.
pub(super) struct Outlet {
    receiver: Receiver<Message>,
    first: Option<Message>,
    is_stopped: bool,
    yielder: Yielder,
}

impl Queue {
    pub(super) fn new() -> (Self, Outlet) {
        let (sender, receiver) = crossbeam_channel::bounded(BATCHES);
        let (last, waiting, first, is_stopped, yielder) = Default::default();
        (Self { sender, last, waiting }, Outlet { receiver, first, is_stopped, yielder })
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.load(SeqCst)
    }

    pub(super) fn has_room(&self) -> bool {
        self.len() < BATCHES / 2
    }

    /// Blocks while the queue is full. It leaves the requests in `batch` if the thread has ended.
    pub(super) fn push(&self, batch: &mut Vec<Request>) {
        let mut last = self.last.lock();
        // A vector for each call, freed on another thread, would cost a third of a pipelined write.
        // Only what holds credit may join, since nothing else bounds the rest.
        if matches!(&batch[..], [lone] if lone.credit > 0)
            && let Some(earlier) = last.lock().as_mut().filter(|it| it.len() < JOINED_REQUESTS)
        {
            return earlier.append(batch);
        }
        *last = Arc::new(Mutex::new(Some(std::mem::take(batch))));
        if !self.send(Message::Work(last.clone())) {
            *batch = last.lock().take().unwrap_or_default();
        }
    }

    /// Has the thread run, if need be with an empty batch. It never blocks.
    pub(super) fn wake(&self) {
        self.waiting.fetch_add(1, SeqCst);
        // A thread with a full queue is about to run anyway.
        if self.sender.try_send(Message::Wake).is_err() {
            self.waiting.fetch_sub(1, SeqCst);
        }
    }

    /// Has the thread end once it has handled what is queued.
    pub(super) fn stop(&self) {
        self.send(Message::Stop);
    }

    fn send(&self, message: Message) -> bool {
        self.waiting.fetch_add(1, SeqCst);
        self.sender.send(message).is_ok()
    }
}

impl Outlet {
    /// Sleeps until there is something to [take](Self::take). False if there never will be.
    pub(super) fn wait(&mut self) -> bool {
        if self.is_stopped {
            return false;
        }
        // A plain `recv` yields before it sleeps, even on a host where that costs a time slice.
        let mut select = Select::new();
        select.recv(&self.receiver);
        self.first = select.select().recv(&self.receiver).ok();
        // Waking has often put aside a thread with more to send, which can then share the batch.
        self.yielder.yield_if_willing();
        self.first.is_some()
    }

    /// All that is queued, as one batch.
    pub(super) fn take(&mut self, queue: &Queue) -> Vec<Request> {
        let mut batch = Vec::new();
        for message in self.first.take().into_iter().chain(self.receiver.try_iter().take(BATCHES)) {
            match message {
                Message::Work(more) => match more.lock().take().unwrap_or_default() {
                    more if batch.is_empty() => batch = more,
                    mut more => batch.append(&mut more),
                },
                Message::Wake => {}
                Message::Stop => self.is_stopped = true,
            }
            queue.waiting.fetch_sub(1, SeqCst);
        }
        batch
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Operation, SessionId};

    fn batch(sessions: impl IntoIterator<Item = i64>, credit: usize) -> Vec<Request> {
        let request = |id| {
            let mut request = Request::internal(SessionId(id), 0, Operation::Ping);
            request.credit = credit;
            request
        };
        sessions.into_iter().map(request).collect()
    }

    fn take(queue: &Queue, outlet: &mut Outlet) -> Vec<i64> {
        assert!(outlet.wait());
        outlet.take(queue).iter().map(|request| request.session().0).collect()
    }

    #[test]
    fn lone_requests_join_a_batch_until_it_is_full_or_taken() {
        let (queue, mut outlet) = Queue::new();
        (0..513).for_each(|id| queue.push(&mut batch([id], 1)));
        assert_eq!(queue.len(), 2);
        assert_eq!(take(&queue, &mut outlet), Vec::from_iter(0..513));
        queue.push(&mut batch([513], 1));
        assert_eq!(take(&queue, &mut outlet), [513]);
        assert_eq!(queue.len(), 0);
    }

    #[test]
    fn requests_without_credit_count_towards_the_bound() {
        let (queue, _outlet) = Queue::new();
        (0..512).for_each(|id| queue.push(&mut batch([id], 0)));
        assert!(!queue.has_room());
    }

    #[test]
    fn what_comes_after_the_stop_is_given_back() {
        let (queue, mut outlet) = Queue::new();
        queue.push(&mut batch([1], 1));
        queue.stop();
        assert_eq!(take(&queue, &mut outlet), [1]);
        assert!(!outlet.wait());
        drop(outlet);
        let mut late = batch([2], 1);
        queue.push(&mut late);
        assert_eq!(late.len(), 1);
    }
}
