//! The bounded queue of batches before a threaded stage.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_channel::{Receiver, Sender};
use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::{Parker, Unparker};
use parking_lot::Mutex;

use crate::host::Yielder;
use crate::processor::Request;
use crate::processor::request::append;

/// Admission stops at half of this, so that a sender that was admitted does not block.
const BATCHES: usize = 1024;

/// Batches that travel as one. There are none once the stage has taken them.
#[derive(Default)]
struct Parcel {
    requests: Vec<Request>,
    batches: usize,
}

enum Message {
    Work(Arc<Mutex<Parcel>>),
    Wake,
    Stop,
}

pub(super) struct Queue {
    sender: Sender<Message>,
    thread: Unparker,
    /// Held while sending, so that no request joins a parcel that another could still overtake.
    last: CachePadded<Mutex<Arc<Mutex<Parcel>>>>,
    /// Batches that the thread has not yet taken. Any other message counts as one.
    waiting: AtomicUsize,
}

/// The end that the stage's thread has.
pub(super) struct Outlet {
    receiver: Receiver<Message>,
    /// The channel's own waiting wakes under a lock, and yields even where that costs a time slice.
    parker: Parker,
    is_stopped: bool,
    yielder: Yielder,
}

impl Queue {
    pub(super) fn new() -> (Self, Outlet) {
        let (sender, receiver) = crossbeam_channel::bounded(BATCHES);
        let ((last, waiting, is_stopped, yielder), parker) = (Default::default(), Parker::new());
        let queue = Self { sender, thread: parker.unparker().clone(), last, waiting };
        (queue, Outlet { receiver, parker, is_stopped, yielder })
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
        // A vector for each call, freed on another thread, would slow a pipelined write.
        // What holds no credit does not join, since only the channel bounds it.
        if matches!(&batch[..], [lone] if lone.credit > 0)
            && let mut parcel = last.lock()
            && parcel.batches > 0
        {
            self.waiting.fetch_add(1, SeqCst);
            parcel.batches += 1;
            return parcel.requests.append(batch);
        }
        *last = Arc::new(Mutex::new(Parcel { requests: take(batch), batches: 1 }));
        if !self.send(Message::Work(last.clone())) {
            *batch = take(&mut *last.lock()).requests;
        }
    }

    /// Has the thread run, if need be with an empty batch. It never blocks.
    pub(super) fn wake(&self) {
        self.waiting.fetch_add(1, SeqCst);
        // A thread with a full queue is about to run anyway.
        if self.sender.try_send(Message::Wake).is_err() {
            self.waiting.fetch_sub(1, SeqCst);
        }
        self.thread.unpark();
    }

    /// Has the thread end once it has handled what is queued.
    pub(super) fn stop(&self) {
        self.send(Message::Stop);
    }

    fn send(&self, message: Message) -> bool {
        self.waiting.fetch_add(1, SeqCst);
        self.sender.send(message).inspect(|()| self.thread.unpark()).is_ok()
    }
}

impl Outlet {
    /// Sleeps until there is something to [take](Self::take). False if there never will be.
    pub(super) fn wait(&mut self) -> bool {
        if !self.is_stopped && self.receiver.is_empty() {
            while self.receiver.is_empty() {
                self.parker.park();
            }
            // Waking has often put aside a thread with more to send, which can then share the batch.
            self.yielder.yield_if_willing();
        }
        !self.is_stopped
    }

    /// All that is queued, as one batch.
    pub(super) fn take(&mut self, queue: &Queue) -> Vec<Request> {
        let mut batch = Vec::new();
        for message in self.receiver.try_iter().take(BATCHES) {
            self.is_stopped |= matches!(message, Message::Stop);
            let Parcel { mut requests, batches } = match message {
                Message::Work(parcel) => take(&mut *parcel.lock()),
                Message::Wake | Message::Stop => Parcel { requests: Vec::new(), batches: 1 },
            };
            append(&mut batch, &mut requests);
            queue.waiting.fetch_sub(batches, SeqCst);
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

    fn sessions(queue: &Queue, outlet: &mut Outlet) -> Vec<i64> {
        assert!(outlet.wait());
        outlet.take(queue).iter().map(|request| request.session().0).collect()
    }

    #[test]
    fn lone_requests_travel_together_and_each_counts_towards_admission() {
        let (queue, mut outlet) = Queue::new();
        (0..512).for_each(|id| queue.push(&mut batch([id], 1)));
        assert_eq!((queue.sender.len(), queue.has_room()), (1, false));
        assert_eq!(sessions(&queue, &mut outlet), Vec::from_iter(0..512));
        queue.push(&mut batch([512], 1));
        assert_eq!(sessions(&queue, &mut outlet), [512]);
        assert_eq!(queue.len(), 0);
    }

    #[test]
    fn requests_without_credit_fill_the_channel() {
        let (queue, _outlet) = Queue::new();
        (0..1024).for_each(|id| queue.push(&mut batch([id], 0)));
        assert!(queue.sender.is_full());
    }

    #[test]
    fn what_comes_after_the_stop_is_given_back() {
        let (queue, mut outlet) = Queue::new();
        queue.push(&mut batch([1], 1));
        queue.stop();
        assert_eq!(sessions(&queue, &mut outlet), [1]);
        assert!(!outlet.wait());
        drop(outlet);
        let mut late = batch([2], 1);
        queue.push(&mut late);
        assert_eq!(late.len(), 1);
    }
}
