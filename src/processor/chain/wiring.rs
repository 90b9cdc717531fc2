//! Groups stages into sections, and starts and stops them.

use std::io;
use std::sync::{Arc, Weak};

use super::{Chain, Handback, Queue, Section};
use crate::host::{self, waker_from};
use crate::model::Error;
use crate::processor::router::Router;
use crate::processor::{Context, Engine, Stage};

impl Chain {
    /// Runs `front`, the router and `core`. With no `front` at all, every request goes to `core`.
    pub(crate) fn start(
        engine: Arc<Engine>,
        front: Option<Vec<Stage>>,
        core: Vec<Stage>,
    ) -> io::Result<Arc<Self>> {
        let has_front_hooks = front.as_ref().is_some_and(|hooks| !hooks.is_empty());
        let router = Stage::from(Router { engine: engine.clone() }).standing_for("router", false);
        let front = front.map_or(Vec::new(), |hooks| hooks.into_iter().chain([router]).collect());
        let (front_stages, mut sections, mut outlets) =
            (front.len(), vec![Section::default()], Vec::new());
        let handback = core.last().filter(|it| it.is_handed_back).map(|_| Handback::default());
        let mut first_core = 0;
        for (place, stage) in front.into_iter().chain(core).enumerate() {
            if stage.is_threaded == Some(true) {
                let (queue, outlet) = Queue::new();
                outlets.push((sections.len(), stage.name, outlet));
                sections.push(Section { queue: Some(queue), ..Section::default() });
            } else if place == front_stages || stage.is_handed_back {
                sections.push(Section::default());
            }
            let last = sections.len() - 1;
            first_core = if place == front_stages { last } else { first_core };
            sections[last].figures.push((stage.name, stage.figures.clone()));
            sections[last].stages.get_mut().get_or_insert_default().push(stage);
        }
        sections[0].stages.get_mut().get_or_insert_default();
        let (deferred, is_unsettled, threads) = Default::default();
        let core = first_core;
        let chain = Arc::new(Self {
            engine,
            sections,
            core,
            has_front_hooks,
            handback,
            deferred,
            is_unsettled,
            threads,
        });
        chain.start_stages();
        for (section, name, outlet) in outlets {
            let worker = chain.clone();
            let thread = host::spawn(name, move || worker.serve(section, outlet));
            let thread = thread.inspect_err(|_| chain.stop())?;
            chain.threads.lock().push(thread);
        }
        Ok(chain)
    }

    fn start_stages(self: &Arc<Self>) {
        let inside = self.enter();
        for (place, section) in self.sections.iter().enumerate() {
            let chain = Arc::downgrade(self);
            let waker =
                waker_from(move || Weak::upgrade(&chain).iter().for_each(|it| it.wake(place)));
            let context = Context { waker, engine: self.engine.clone() };
            for stage in section.stages.lock().iter_mut().flatten() {
                stage.start(&context).unwrap_or_else(|fault| self.fail(fault, false));
            }
        }
        drop(inside);
        self.settle();
    }

    /// Lets queued requests finish, then shuts each stage down. Not to be called from inside.
    pub(crate) fn stop(&self) {
        self.engine.close();
        let mut threads = std::mem::take(&mut *self.threads.lock()).into_iter();
        let inside = self.enter();
        for section in &self.sections {
            if let Some((queue, thread)) =
                section.queue.as_ref().and_then(|it| Some((it, threads.next()?)))
            {
                queue.stop();
                host::join(thread);
                self.finish();
            }
            Self::shut_down(&mut section.stages.lock());
        }
        drop(inside);
        let mut unsent = std::mem::take(&mut *self.deferred.lock());
        self.refuse(&mut unsent, &Error::ServerStopped);
    }
}
