//! Prep in a cluster, where it is in no member's chain but runs for all of them on the leader.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;

use super::PrepProcessor;
use crate::host::catch_panic;
use crate::model::Fault;
use crate::processor::{Context, Engine, Request, Stage, StageStatus};

pub(crate) struct LeaderPrep {
    stage: Stage,
    is_stale: Arc<AtomicBool>,
}

impl LeaderPrep {
    pub(crate) fn start(
        engine: &Arc<Engine>,
        wrap: impl FnOnce(PrepProcessor) -> Stage,
    ) -> Result<Self, Fault> {
        let prep = PrepProcessor::new(engine.clone());
        let (is_stale, mut stage) = (prep.is_stale.clone(), wrap(prep));
        let context = Context { waker: Waker::noop().clone(), engine: engine.clone() };
        stage.start(&context).map(|()| Self { stage, is_stale })
    }

    pub(crate) fn discard_outstanding(&self) {
        self.is_stale.store(true, Relaxed);
    }

    pub(crate) fn decide(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let count = batch.len();
        catch_panic("prep", || self.stage.process(batch))?;
        if batch.len() == count {
            Ok(())
        } else {
            Err(Fault::new("in a cluster, Prep must return every request at once"))
        }
    }

    pub(crate) fn gauge(&self) -> impl Fn() -> StageStatus + Send + Sync + use<> {
        let figures = self.stage.figures.clone();
        move || figures.status("prep", None)
    }

    pub(crate) fn shut_down(self) {
        self.stage.shut_down();
    }
}
