//! A processor's place in the chain.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::metrics::Recorder;
use super::{Context, Request, RequestProcessor, StageStatus};
use crate::host::catch_panic;
use crate::model::Fault;

/// A processor, and the thread that runs it.
///
/// The builder takes a bare processor wherever it takes a `Stage`. A hook then runs inline, and a
/// wrapped built-in processor runs where the original would.
pub struct Stage {
    processor: Box<dyn RequestProcessor>,
    pub(super) name: &'static str,
    pub(super) is_threaded: Option<bool>,
    pub(super) is_handed_back: bool,
    pub(super) figures: Arc<Figures>,
    batches: u64,
}

#[derive(Default)]
pub(super) struct Figures {
    pub(super) requests: AtomicU64,
    pub(super) latency: Recorder,
}

impl Figures {
    /// `queued_batches` is `None` for a stage that heads no thread.
    pub(super) fn status(&self, name: &str, queued_batches: Option<usize>) -> StageStatus {
        StageStatus {
            name: name.into(),
            is_threaded: queued_batches.is_some(),
            is_handed_back: false,
            queued_batches: queued_batches.unwrap_or(0),
            requests: self.requests.load(Relaxed),
            latency: self.latency.histogram(),
        }
    }
}

impl Stage {
    /// Runs `processor` on a named thread behind a bounded queue. Inline stages after it share that
    /// thread. While the thread is idle, a blocking in-process call does the work itself.
    pub fn threaded(processor: impl RequestProcessor) -> Self {
        Self { is_threaded: Some(true), ..Self::from(processor) }
    }

    /// Runs `processor` on the same thread as the stage before it.
    pub fn inline(processor: impl RequestProcessor) -> Self {
        Self { is_threaded: Some(false), ..Self::from(processor) }
    }

    /// Takes a built-in stage's name and, unless it has chosen, that stage's place.
    pub(crate) fn standing_for(self, name: &'static str, is_threaded: bool) -> Self {
        Self { name, is_threaded: self.is_threaded.or(Some(is_threaded)), ..self }
    }

    /// Has the chain's last stage run by a thread that brings requests, if one is at hand.
    pub(crate) fn handed_back(self, is_handed_back: bool) -> Self {
        Self { is_handed_back, ..self }
    }

    pub(crate) fn wrapped<P: RequestProcessor>(
        self,
        wrap: impl FnOnce(Box<dyn RequestProcessor>) -> P,
    ) -> Self {
        Self { processor: Box::new(wrap(self.processor)), ..self }
    }

    pub(super) fn start(&mut self, context: &Context) -> Result<(), Fault> {
        catch_panic(self.name, || {
            self.processor.start(context);
            Ok(())
        })
    }

    pub(super) fn shut_down(mut self) {
        let stopped = catch_panic(self.name, || {
            self.processor.shutdown();
            drop(self);
            Ok(())
        });
        stopped.unwrap_or_else(|error| tracing::error!(%error, "a processor failed to shut down"));
    }

    pub(super) fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        // Reading the clock costs as much as some stages do.
        const TIMED_ONE_IN: u64 = 64;
        let requests = &self.figures.requests;
        requests.store(requests.load(Relaxed) + batch.len() as u64, Relaxed);
        self.batches += 1;
        if self.batches % TIMED_ONE_IN == 1 {
            self.figures.latency.time(|| self.processor.process(batch))
        } else {
            self.processor.process(batch)
        }
    }
}

impl<P: RequestProcessor> From<P> for Stage {
    fn from(processor: P) -> Self {
        let full_name = std::any::type_name::<P>();
        let name =
            full_name.split('<').next().and_then(|it| it.rsplit("::").next()).unwrap_or(full_name);
        Self {
            processor: Box::new(processor),
            name,
            is_threaded: None,
            is_handed_back: false,
            figures: Arc::default(),
            batches: 0,
        }
    }
}
