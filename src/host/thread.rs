//! Starting threads and joining them.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, JoinHandle};

use crate::model::Fault;

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    named(name).spawn(body)
}

pub(super) fn named(name: &str) -> thread::Builder {
    thread::Builder::new().name(format!("zoolet-{name}"))
}

/// Waits for a thread, unless it is this one: a hook may drop the last handle to its own server.
pub(crate) fn join(thread: JoinHandle<()>) {
    if thread.thread().id() != thread::current().id() {
        // Each thread reports its own panic as a fault.
        let _ = thread.join();
    }
}

/// Runs `body`, turning a panic into a fault that names `place`.
pub(crate) fn catch_panic<T>(
    place: &str,
    body: impl FnOnce() -> Result<T, Fault>,
) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = (panic.downcast_ref::<&str>().copied())
            .or(panic.downcast_ref::<String>().map(String::as_str));
        Err(Fault::new(format_args!("{place} panicked: {}", message.unwrap_or("no message"))))
    })
}

/// Work on a thread of its own or, where a test wants one order of events, done on the spot.
pub(crate) enum Job<T> {
    Running(JoinHandle<Result<T, Fault>>),
    Done(Result<T, Fault>),
}

impl<T: Send + 'static> Job<T> {
    pub(crate) fn start(
        name: &'static str,
        inline: bool,
        work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
    ) -> Self {
        let work = move || catch_panic(name, work);
        if inline {
            return Self::Done(work());
        }
        spawn(name, work).map_or_else(|error| Self::Done(Err(Fault::new(error))), Self::Running)
    }

    pub(crate) fn is_done(&self) -> bool {
        !matches!(self, Self::Running(thread) if !thread.is_finished())
    }

    pub(crate) fn wait(self) -> Result<T, Fault> {
        match self {
            Self::Running(thread) => thread.join().unwrap_or_else(|_| Err(Fault::new("a panic"))),
            Self::Done(result) => result,
        }
    }
}
