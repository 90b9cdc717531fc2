//! Where replies and events wait for their reader. Posting never blocks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use crate::model::{Error, Reply, Result, WatchedEvent, Zxid};

/// Wakes its wakers when it is dropped. Declare it before taking a lock: a waker may run any code.
#[derive(Default)]
pub(crate) struct Wakeups {
    wakers: Vec<Waker>,
    /// This many are for replies. They come first, so that a writer does not wait for its watchers.
    urgent: usize,
}

impl Wakeups {
    pub(super) fn add(&mut self, waker: Option<Waker>) {
        self.wakers.extend(waker);
    }

    fn add_urgent(&mut self, waker: Option<Waker>) {
        let Some(waker) = waker else { return };
        let last = self.wakers.len();
        self.wakers.push(waker);
        self.wakers.swap(self.urgent, last);
        self.urgent += 1;
    }
}

impl Drop for Wakeups {
    #[inline]
    fn drop(&mut self) {
        self.wakers.drain(..).for_each(Waker::wake);
    }
}

/// Holds the reply to one in-process call.
#[derive(Clone, Default)]
pub(crate) struct Slot(triomphe::Arc<Mutex<SlotContents>>);

type SlotContents = (Option<Result<Reply>>, Option<Waker>);

impl Slot {
    /// The reply, at no cost of a lock, if its request has been answered and dropped.
    pub(crate) fn try_finish(self) -> Result<Result<Reply>, Self> {
        let (reply, _) = triomphe::Arc::try_unwrap(self.0).map_err(Self)?.into_inner();
        Ok(reply.unwrap_or(Err(Error::ConnectionLoss)))
    }

    pub(crate) fn fill(&self, result: Result<Reply>, wakeups: &mut Wakeups) {
        let mut slot = self.0.lock();
        slot.0 = Some(result);
        wakeups.add_urgent(slot.1.take());
    }

    pub(crate) async fn filled(&self) -> Result<Reply> {
        std::future::poll_fn(|context| self.poll(context.waker())).await
    }

    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Result<Reply>> {
        let mut slot = self.0.lock();
        if slot.0.is_none() {
            slot.1 = Some(waker.clone());
        }
        slot.0.take().map_or(Poll::Pending, Poll::Ready)
    }
}

pub(crate) enum Letter {
    Event(Arc<WatchedEvent>),
    /// Events are missing here.
    Lagged,
    #[cfg_attr(not(feature = "net"), expect(dead_code, reason = "only connections read replies"))]
    Reply {
        ticket: u64,
        zxid: Zxid,
        result: Result<Reply>,
    },
}

/// A connection's replies and events in the order they are to be sent, or one watcher's events.
pub(crate) struct Mailbox {
    pub(super) id: u64,
    backlog_limit: usize,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    letters: VecDeque<Letter>,
    event_bytes: usize,
    reader: Option<Waker>,
    ended: Option<Error>,
}

impl Mailbox {
    pub(crate) fn new(id: u64, backlog_limit: usize) -> Arc<Self> {
        Arc::new(Self { id, backlog_limit, contents: Mutex::default() })
    }

    pub(crate) fn post(&self, mut letter: Letter, wakeups: &mut Wakeups) {
        let mut contents = self.contents.lock();
        if contents.ended.is_some() {
            return;
        }
        if let Letter::Event(event) = &letter {
            if contents.event_bytes > self.backlog_limit {
                letter = Letter::Lagged;
            } else {
                contents.event_bytes += Self::weight(event);
            }
        }
        match letter {
            Letter::Reply { .. } => wakeups.add_urgent(contents.reader.take()),
            _ => wakeups.add(contents.reader.take()),
        }
        if !matches!((&letter, contents.letters.back()), (Letter::Lagged, Some(Letter::Lagged))) {
            contents.letters.push_back(letter);
        }
    }

    fn weight(event: &WatchedEvent) -> usize {
        size_of::<Letter>() + event.weight()
    }

    /// Takes no more. The reader gets what is there, and then `cause`.
    pub(crate) fn end(&self, cause: &Error, wakeups: &mut Wakeups) {
        let mut contents = self.contents.lock();
        contents.ended.get_or_insert_with(|| cause.clone());
        wakeups.add(contents.reader.take());
    }

    pub(super) fn has_ended(&self) -> bool {
        self.contents.lock().ended.is_some()
    }

    /// The next letter. If there is none, `reader` is woken when there is.
    pub(crate) fn poll(&self, reader: &Waker) -> Poll<Result<Letter>> {
        let mut contents = self.contents.lock();
        match contents.letters.pop_front() {
            Some(letter) => {
                if let Letter::Event(event) = &letter {
                    contents.event_bytes -= Self::weight(event);
                }
                Poll::Ready(Ok(letter))
            }
            None => {
                contents.reader = Some(reader.clone());
                contents.ended.clone().map_or(Poll::Pending, |cause| Poll::Ready(Err(cause)))
            }
        }
    }

    /// Moves every letter to the empty `letters`, and has `reader` woken for the next.
    /// Fails if no more will come.
    #[cfg(feature = "net")]
    pub(crate) fn take_all(&self, letters: &mut VecDeque<Letter>, reader: &Waker) -> Result<()> {
        const KEPT_CAPACITY: usize = 64;
        let mut contents = self.contents.lock();
        if !contents.letters.is_empty() {
            std::mem::swap(letters, &mut contents.letters);
            contents.letters.shrink_to(KEPT_CAPACITY);
            contents.event_bytes = 0;
        }
        contents.reader.get_or_insert_with(|| reader.clone());
        contents.ended.clone().map_or(Ok(()), Err)
    }
}
