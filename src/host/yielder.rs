//! Letting another thread have this core for a moment.

use std::time::{Duration, Instant};

/// A yield that lasts this long has lost the core to a thread that keeps it.
const LOST_CORE: Duration = Duration::from_millis(1);
/// Then there are no yields for this many times as long.
const SHYNESS: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Yields only while that is cheap. On a busy host each yield would cost a whole time slice.
#[derive(Default)]
pub(crate) struct Yielder {
    paused_until: Option<Instant>,
}

impl Yielder {
    pub(crate) fn is_willing(&self, now: Instant) -> bool {
        self.paused_until.is_none_or(|time| time <= now)
    }

    pub(crate) fn yield_if_willing(&mut self) {
        let start = Instant::now();
        if self.is_willing(start) {
            std::thread::yield_now();
            self.note_yield(start, start.elapsed());
        }
    }

    fn note_yield(&mut self, start: Instant, length: Duration) {
        if length > LOST_CORE {
            self.paused_until = Some(start + LONGEST_PAUSE.min(SHYNESS * length));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_time_slice_stops_yields_for_a_while() {
        let (mut yielder, start) = (Yielder::default(), Instant::now());
        for (yield_micros, pause_millis) in [(50, 0), (3_000, 60), (5_000_000, 200)] {
            yielder.note_yield(start, Duration::from_micros(yield_micros));
            let is_willing =
                |&millis: &u64| yielder.is_willing(start + Duration::from_millis(millis));
            assert_eq!((0..1000).find(is_willing), Some(pause_millis));
        }
    }
}
