//! Moves batches from stage to stage.
//!
//! Stages are grouped into sections, each under one mutex. A section starts at every threaded
//! stage, behind the router, and where batches are handed back. A batch takes the next section's
//! mutex, or joins its queue, before it lets go of the last, so no batch overtakes another.

mod handback;
mod queue;
mod wiring;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, fence};
use std::thread::JoinHandle;

use event_listener::EventListener;
use parking_lot::{Mutex, MutexGuard};

use super::router::skips_queue;
use super::stage::Figures;
use super::{Engine, Request, Stage, StageStatus};
use crate::host::catch_panic;
use crate::model::{Error, Fault, Operation};
use crate::session::{Attachment, Wakeups};
pub(crate) use handback::Bringer;
use handback::Handback;
use queue::{Outlet, Queue};

thread_local! {
    /// The address of the engine whose processors this thread is running.
    static INSIDE: Cell<usize> = const { Cell::new(0) };
}

pub(crate) struct Chain {
    pub(crate) engine: Arc<Engine>,
    sections: Vec<Section>,
    /// The first section behind the router.
    core: usize,
    has_front_hooks: bool,
    /// The way into the last section, if that is handed back.
    handback: Option<Handback>,
    /// Requests made from inside the chain. They go in when their thread has left it.
    deferred: Mutex<Vec<Request>>,
    /// There are deferred requests, or an inline section has been woken.
    is_unsettled: AtomicBool,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

#[derive(Default)]
struct Section {
    stages: Stages,
    figures: Vec<(&'static str, Arc<Figures>)>,
    /// Its thread takes from it only under the mutex.
    queue: Option<Queue>,
    is_woken: AtomicBool,
}

/// `None` once they have been shut down.
type Stages = Mutex<Option<Vec<Stage>>>;
type Held<'a> = MutexGuard<'a, Option<Vec<Stage>>>;

impl Chain {
    /// Whether this thread is running one of the server's processors.
    #[inline]
    pub(crate) fn is_inside(&self) -> bool {
        INSIDE.get() == Arc::as_ptr(&self.engine).addr()
    }

    fn enter(&self) -> impl Drop {
        struct Leave(usize);
        impl Drop for Leave {
            fn drop(&mut self) {
                INSIDE.set(self.0);
            }
        }
        Leave(INSIDE.replace(Arc::as_ptr(&self.engine).addr()))
    }

    /// Runs what may wake clients, on a thread that they must not block.
    #[cfg(feature = "cluster")]
    pub(crate) fn as_processor<T>(&self, work: impl FnOnce() -> T) -> T {
        let inside = self.enter();
        let result = work();
        drop(inside);
        self.settle();
        result
    }

    /// Whether the caller's next plain read may be answered on the spot.
    #[inline]
    pub(crate) fn lets_read(&self, caller: &Attachment) -> bool {
        !self.has_front_hooks && caller.is_idle()
    }

    #[inline]
    pub(crate) fn lets_skip(&self, caller: &Attachment, operation: &Operation) -> bool {
        !self.has_front_hooks && skips_queue(caller, operation)
    }

    fn has_queue_room(&self) -> bool {
        self.sections.iter().find_map(|section| section.queue.as_ref()).is_none_or(Queue::has_room)
    }

    /// `None` if more may be submitted now, or else what to wait on before asking again.
    pub(crate) fn room(&self) -> Option<EventListener> {
        let has_room = || {
            self.engine.budget.is_under(1) && self.has_queue_room()
                || self.engine.refusal().is_some()
        };
        if has_room() { None } else { Some(self.engine.budget.listen()).filter(|_| !has_room()) }
    }

    /// Takes requests from clients.
    pub(crate) fn submit(&self, mut batch: Vec<Request>, bringer: Bringer) {
        let budget = &self.engine.budget;
        budget.take(batch.iter_mut().map(Request::take_credit).sum());
        if !self.is_inside() {
            self.handback.iter().for_each(|it| it.expect(bringer));
            self.run(0, self.sections[0].stages.lock(), batch, matches!(bringer, Bringer::Waits));
            self.finish_under(Mutex::try_lock);
            return self.settle();
        }
        // The chain cannot wait for itself to make room.
        if !budget.is_under(4) {
            return self.refuse(&mut batch, &Error::Throttled);
        }
        self.deferred.lock().append(&mut batch);
        self.is_unsettled.store(true, SeqCst);
    }

    /// Takes the server's own requests, which no front hook sees. With `carry`, this thread takes
    /// them through idle stages itself.
    pub(crate) fn submit_internal(&self, mut batch: Vec<Request>, carry: bool) {
        // They hold no credit, so nothing would bound how many wait for a taker.
        self.handback.iter().for_each(|it| it.expect(Bringer::Leaves));
        if let Some(held) = self.hand_over(self.core, &mut batch, carry) {
            self.run(self.core, held, batch, carry);
        }
        self.settle();
    }

    /// Gives the section's mutex if this thread is to run it, and queues the batch otherwise.
    fn hand_over(&self, place: usize, batch: &mut Vec<Request>, carry: bool) -> Option<Held<'_>> {
        let section = &self.sections[place];
        if let Some(handback) = self.handback.as_ref().filter(|_| place + 1 == self.sections.len())
        {
            let held = (!handback.put(batch)).then(|| section.stages.lock())?;
            *batch = handback.take();
            return Some(held);
        }
        let Some(queue) = &section.queue else { return Some(section.stages.lock()) };
        if carry
            && let Some(held) = section.stages.try_lock()
            && queue.len() == 0
        {
            return Some(held);
        }
        queue.push(batch);
        if !batch.is_empty() {
            self.refuse(batch, &Error::ServerStopped);
        }
        None
    }

    fn run<'a>(
        &'a self,
        mut place: usize,
        mut held: Held<'a>,
        mut batch: Vec<Request>,
        carry: bool,
    ) {
        let _inside = self.enter();
        loop {
            self.process(place, &mut held, &mut batch);
            place += 1;
            if batch.is_empty() || place == self.sections.len() {
                break;
            }
            let Some(next) = self.hand_over(place, &mut batch, carry) else { return };
            held = next;
        }
        // Those that a fault has let through unanswered fail here, and so in order.
        if let Some(cause) = self.engine.refusal() {
            self.refuse(&mut batch, &cause);
        }
    }

    fn process(&self, place: usize, held: &mut Held, batch: &mut Vec<Request>) {
        let is_front = place < self.core;
        let section = &self.sections[place];
        let is_woken = section.is_woken.load(SeqCst) && section.is_woken.swap(false, SeqCst);
        if is_front && (held.is_none() || place == 0 && self.engine.is_closed()) {
            return self.refuse(batch, &self.engine.refusal().unwrap_or(Error::ServerStopped));
        }
        for stage in held.iter_mut().flatten().filter(|_| is_front || self.engine.fault().is_none())
        {
            if batch.is_empty() && !is_woken {
                return;
            }
            let result = catch_panic(stage.name, || Ok(stage.process(batch)));
            let reads_go_on = result.is_ok() && !is_front;
            if let Err(fault) = result.flatten() {
                self.fail(fault.clone(), reads_go_on);
                if is_front {
                    self.refuse(batch, &Error::ServerFailed(fault));
                    return Self::shut_down(held);
                }
            }
        }
        if !is_front && self.engine.fault().is_some() {
            Self::shut_down(held);
        }
    }

    fn refuse(&self, batch: &mut Vec<Request>, cause: &Error) {
        let mut wakeups = Wakeups::default();
        let zxid = self.engine.tree.read().zxid();
        batch.iter_mut().for_each(|request| request.reply(Err(cause.clone()), zxid, &mut wakeups));
        batch.clear();
    }

    pub(crate) fn fail(&self, fault: Fault, reads_go_on: bool) {
        self.engine.fail(fault);
        if !reads_go_on || self.engine.read_tree().is_err() {
            self.engine.close();
            self.engine.end_attachments();
        }
        // Each section lets go of the requests that it holds.
        (self.core..self.sections.len()).for_each(|place| self.wake(place));
    }

    fn shut_down(held: &mut Held) {
        held.take().into_iter().flatten().for_each(Stage::shut_down);
    }

    fn wake(&self, place: usize) {
        let section = &self.sections[place];
        if section.is_woken.swap(true, SeqCst) {
            return;
        }
        if let Some(queue) = &section.queue {
            queue.wake();
        } else {
            self.is_unsettled.store(true, SeqCst);
            self.settle();
        }
    }

    /// Does what could not be done from inside the chain. It never waits for a mutex or for room:
    /// whoever holds the one or makes the other comes here afterwards.
    fn settle(&self) {
        fence(SeqCst);
        while self.is_unsettled.load(SeqCst)
            && !self.is_inside()
            && self.is_unsettled.swap(false, SeqCst)
        {
            for (place, section) in
                self.sections.iter().enumerate().filter(|(_, it)| it.queue.is_none())
            {
                if !section.is_woken.load(SeqCst) && (place > 0 || self.deferred.lock().is_empty())
                {
                    continue;
                }
                let try_enter = || section.stages.try_lock().filter(|_| self.has_queue_room());
                // The second try closes the gap in which the holder could have missed the flag.
                let Some(held) = try_enter().or_else(|| {
                    self.is_unsettled.store(true, SeqCst);
                    try_enter()
                }) else {
                    return;
                };
                let batch = if place == 0 {
                    std::mem::take(&mut *self.deferred.lock())
                } else {
                    Vec::new()
                };
                self.run(place, held, batch, false);
            }
        }
    }

    fn serve(&self, place: usize, mut outlet: Outlet) {
        let Section { stages, queue: Some(queue), .. } = &self.sections[place] else { return };
        while outlet.wait() {
            let held = stages.lock();
            let batch = outlet.take(queue);
            self.engine.budget.wake_waiters();
            self.run(place, held, batch, false);
            self.settle();
        }
    }

    pub(crate) fn stage_statuses(&self) -> Vec<StageStatus> {
        let stages = self.sections.iter().flat_map(|section| {
            section.figures.iter().enumerate().map(|(place, (name, figures))| {
                let queue = section.queue.as_ref().filter(|_| place == 0);
                figures.status(name, queue.map(Queue::len))
            })
        });
        let mut stages = Vec::from_iter(stages);
        if let Some(last) = stages.last_mut() {
            last.is_handed_back = self.handback.is_some();
        }
        stages
    }

    /// Blocks an in-process caller that has outrun the chain.
    pub(crate) fn wait_for_room(&self) {
        while !self.is_inside()
            && let Some(room) = self.room()
        {
            self.help_until(room, None);
        }
    }
}
