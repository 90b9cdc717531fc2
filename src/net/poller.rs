//! Waiting for sockets, without the cost of a sleep when the wait is very short.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Registry};

use crate::host::Yielder;

pub(crate) struct Poller {
    poll: Poll,
    /// How long the last wait for a request took, and the last one for a reply.
    last_waits: [Duration; 2],
    yielder: Yielder,
}

/// What is likely to end a wait.
#[derive(Clone, Copy)]
pub(crate) enum Expected {
    Request,
    Reply,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { poll: Poll::new()?, last_waits: [Duration::MAX; 2], yielder: Yielder::default() })
    }

    pub(crate) fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    fn poll(&mut self, events: &mut Events, limit: Option<Duration>) -> io::Result<()> {
        match self.poll.poll(events, limit) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            polled => polled,
        }
    }

    /// It stays awake for a moment if the last wait of this kind was that short, or `limit` is.
    /// Waking a sleeping core takes as long as a whole round trip on loopback, and a sleep is
    /// rounded up to a millisecond.
    pub(crate) fn wait(
        &mut self,
        events: &mut Events,
        limit: Option<Duration>,
        expected: Expected,
    ) -> io::Result<()> {
        if limit == Some(Duration::ZERO) {
            return self.poll(events, limit);
        }
        let (start, moment) = match expected {
            Expected::Request => (Instant::now(), Duration::from_micros(60)),
            Expected::Reply => (Instant::now(), Duration::from_micros(250)),
        };
        let may_yield = self.yielder.is_willing(start);
        let awake = match limit {
            Some(limit) if limit < moment => limit,
            _ if may_yield && self.last_waits[expected as usize] < moment => moment,
            _ => Duration::ZERO,
        };
        events.clear();
        let mut waited = Duration::ZERO;
        while events.is_empty() && waited < awake {
            self.yielder.yield_if_willing();
            self.poll(events, Some(Duration::ZERO))?;
            waited = start.elapsed();
        }
        if events.is_empty() {
            self.poll(events, limit.map(|limit| limit.saturating_sub(waited)))?;
        }
        if !events.is_empty() || limit.is_none_or(|limit| limit >= moment) {
            self.last_waits[expected as usize] = start.elapsed();
        }
        Ok(())
    }
}
