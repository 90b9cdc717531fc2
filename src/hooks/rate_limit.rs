//! Keeps one session from crowding out the rest.

use std::collections::HashMap;
use std::num::NonZero;
use std::time::Duration;

use crate::processor::{Context, Operation, Request, RequestProcessor};
use crate::{Error, Fault, SessionId};

/// A front hook that refuses a session's requests past a rate, with [`Error::Throttled`].
///
/// Each operation of a multi counts, up to the whole burst. Pings, opening, resuming and closing a
/// session, and restoring or removing watches are free, so a throttled session stays alive and can
/// leave. A refused request costs nothing.
///
/// ```
/// use std::num::NonZero;
/// use zoolet::hooks::RateLimit;
///
/// let limit = RateLimit::per_second(NonZero::new(500).unwrap());
/// let server = zoolet::Server::builder().in_memory().front_hook(limit).start()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct RateLimit {
    /// The time that one operation uses up.
    interval: Duration,
    burst: u32,
    /// When each session has its whole burst again. It is then the same as one that is not here.
    rested_at: HashMap<SessionId, Duration>,
    /// How many sessions there may be before those that have rested are forgotten.
    sweep_above: usize,
    context: Option<Context>,
}

impl RateLimit {
    /// Allows each session this many operations a second, and as many at once.
    pub fn per_second(operations: NonZero<u32>) -> Self {
        Self {
            interval: Duration::from_secs(1) / operations.get(),
            burst: operations.get(),
            rested_at: HashMap::new(),
            sweep_above: 0,
            context: None,
        }
    }

    /// How many operations a session that has been idle may send at once.
    pub fn with_burst(self, operations: NonZero<u32>) -> Self {
        Self { burst: operations.get(), ..self }
    }

    fn admits(&mut self, request: &Request, now: Duration) -> bool {
        let operations = request.operation().parts().len().clamp(1, self.burst as usize) as u32;
        let rested_at = self.rested_at.entry(request.session()).or_default();
        let later = now.max(*rested_at) + self.interval * operations;
        let is_admitted = later <= now + self.interval * self.burst;
        if is_admitted {
            *rested_at = later;
        }
        is_admitted
    }
}

fn is_free(request: &Request) -> bool {
    use Operation::*;
    let is_upkeep = matches!(
        request.operation(),
        Ping | OpenSession { .. }
            | ResumeSession { .. }
            | CloseSession
            | SetWatches { .. }
            | RemoveWatches { .. }
    );
    // The admin page reads without a session.
    is_upkeep || request.is_answered() || request.session() == SessionId(0)
}

impl RequestProcessor for RateLimit {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let unstarted = || Fault::new("RateLimit's wrapper did not pass on `start`");
        let now = self.context.as_ref().ok_or_else(unstarted)?.clock().monotonic();
        for request in batch {
            if !is_free(request) && !self.admits(request, now) {
                request.answer(Err(Error::Throttled));
            }
        }
        if self.rested_at.len() > self.sweep_above {
            self.rested_at.retain(|_, rested_at| *rested_at > now);
            self.sweep_above = 2 * self.rested_at.len();
        }
        Ok(())
    }

    fn start(&mut self, context: &Context) {
        self.context = Some(context.clone());
    }
}
