//! Waiting for sockets, without the cost of a sleep when the wait is very short.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Registry};

pub(crate) struct Poller {
    poll: Poll,
    /// How long the last wait for a request took, and the last one for a reply.
    last_waits: [Duration; 2],
}

/// What is likely to end a wait.
#[derive(Clone, Copy)]
pub(crate) enum Expected {
    Request,
    Reply,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { poll: Poll::new()?, last_waits: [Duration::MAX; 2] })
    }

    pub(crate) fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    pub(crate) fn wait(&mut self, events: &mut Events, limit: Option<Duration>) -> io::Result<()> {
        match self.poll.poll(events, limit) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            polled => polled,
        }
    }

    /// The same, but it stays awake for a moment if the last wait of this kind was that short.
    /// Waking a sleeping core takes as long as a whole round trip on loopback.
    pub(crate) fn wait_alertly(
        &mut self,
        events: &mut Events,
        limit: Option<Duration>,
        expected: Expected,
    ) -> io::Result<()> {
        let (start, moment) = match expected {
            Expected::Request => (Instant::now(), Duration::from_micros(60)),
            Expected::Reply => (Instant::now(), Duration::from_micros(250)),
        };
        events.clear();
        let was_brief = self.last_waits[expected as usize] < moment;
        while was_brief && events.is_empty() && start.elapsed() < moment {
            std::thread::yield_now();
            self.wait(events, Some(Duration::ZERO))?;
        }
        if events.is_empty() {
            self.wait(events, limit)?;
        }
        self.last_waits[expected as usize] = start.elapsed();
        Ok(())
    }
}
