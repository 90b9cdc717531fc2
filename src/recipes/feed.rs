//! A value that a background task keeps up to date.

use std::fmt;
use std::sync::{Arc, OnceLock};

use event_listener::Event;
use parking_lot::{RwLock, RwLockReadGuard};

use super::task::Task;
use crate::{Error, Result};

/// The reading end. Dropping it cancels the task.
pub(super) struct Feed<T> {
    source: Arc<Source<T>>,
    task: Arc<Task>,
}

/// The task's end.
pub(super) struct Source<T> {
    value: RwLock<T>,
    end: OnceLock<Error>,
    changed: Event,
}

impl<T> Source<T> {
    pub(super) fn update(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.value.write());
        self.changed.notify(usize::MAX);
    }
}

impl<T: Send + Sync + 'static> Feed<T> {
    /// Starts the task, which runs until it gives the reason why it cannot go on.
    pub(super) fn start<F>(value: T, keep_up: impl FnOnce(Arc<Source<T>>) -> F) -> Self
    where
        F: Future<Output = Error> + Send + 'static,
    {
        let source =
            Arc::new(Source { value: value.into(), end: OnceLock::new(), changed: Event::new() });
        let (work, ending) = (keep_up(source.clone()), source.clone());
        let task = Task::spawn(async move {
            let cause = work.await;
            ending.end.get_or_init(|| cause);
            ending.changed.notify(usize::MAX);
        });
        Self { source, task }
    }

    pub(super) fn read(&self) -> RwLockReadGuard<'_, T> {
        self.source.value.read()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.source.end.get().is_some()
    }

    /// Waits until `pick` finds something, or fails with the reason why the task has ended.
    pub(super) async fn until<R>(&self, mut pick: impl FnMut(&T) -> Option<R>) -> Result<R> {
        loop {
            let (changed, end) = (self.source.changed.listen(), self.source.end.get());
            if let Some(outcome) = pick(&self.read()).map(Ok).or_else(|| end.cloned().map(Err)) {
                return outcome;
            }
            changed.await;
        }
    }
}

impl<T> Drop for Feed<T> {
    fn drop(&mut self) {
        self.task.cancel();
    }
}

impl<T> fmt::Debug for Feed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Feed").field("end", &self.source.end.get()).finish_non_exhaustive()
    }
}
