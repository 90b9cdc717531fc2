//! Background work with no thread: whoever wakes a task runs it.
//!
//! That may be a thread inside the processor chain, so a task makes only pipelined calls. Those are
//! deferred there, which keeps one task's step from nesting inside another's without bound.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use parking_lot::Mutex;

pub(super) struct Task(Mutex<State>);

#[derive(Default)]
struct State {
    /// `None` while a thread is polling it, and after its end.
    work: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    is_woken: bool,
    is_cancelled: bool,
}

impl Task {
    /// Runs `work` as far as it goes. Whatever it then waits for keeps it alive.
    pub(super) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Arc<Self> {
        let state = State { work: Some(Box::pin(work)), ..State::default() };
        let task = Arc::new(Self(Mutex::new(state)));
        task.wake_by_ref();
        task
    }

    pub(super) fn cancel(&self) {
        let mut state = self.0.lock();
        state.is_cancelled = true;
        // Dropping it may wake this task.
        let _work = state.work.take();
        drop(state);
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let mut state = self.0.lock();
        let Some(mut work) = state.work.take() else {
            state.is_woken = true;
            return;
        };
        let waker = Waker::from(self.clone());
        loop {
            state.is_woken = false;
            drop(state);
            let is_done = work.as_mut().poll(&mut Context::from_waker(&waker)).is_ready();
            state = self.0.lock();
            if is_done || state.is_cancelled {
                return drop(state);
            }
            if !state.is_woken {
                state.work = Some(work);
                return;
            }
        }
    }
}
