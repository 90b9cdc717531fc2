//! Starting threads and waiting on them.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::model::Fault;

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    thread::Builder::new().name(format!("zoolet-{name}")).spawn(body)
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

pub(crate) fn waker_from(wake: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Call<F>(F);
    impl<F: Fn()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            self.wake_by_ref();
        }

        fn wake_by_ref(self: &Arc<Self>) {
            self.0();
        }
    }
    Waker::from(Arc::new(Call(wake)))
}

/// Parks this thread until `future` is ready, or gives `None` after `timeout` of real time.
pub(crate) fn block_on<T>(future: impl Future<Output = T>, timeout: Option<Duration>) -> Option<T> {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let this_thread = thread::current();
    let waker = waker_from(move || this_thread.unpark());
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        match deadline {
            None => thread::park(),
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
        }
    }
}

/// Like [`block_on`], in a simulation that moves only by calls of `step`.
#[cfg(all(feature = "cluster", feature = "testing"))]
pub(crate) fn step_until<T>(
    future: impl Future<Output = T>,
    timeout: Option<Duration>,
    clock: &dyn super::Clock,
    step: &dyn Fn(Duration),
) -> Option<T> {
    /// Heartbeats never end, so a wait that nothing will end needs a bound.
    const LONGEST_WAIT: Duration = Duration::from_secs(600);
    let deadline = clock.monotonic().saturating_add(timeout.unwrap_or(LONGEST_WAIT));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(value) => return Some(value),
            Poll::Pending if clock.monotonic() >= deadline => return None,
            Poll::Pending => step(deadline),
        }
    }
}
