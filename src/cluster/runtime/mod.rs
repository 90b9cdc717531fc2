//! What openraft runs on: one executor for each member, with the server's clock and randomness.
//!
//! openraft asks for these through functions that take no argument. So the member whose tasks are
//! being run is noted in a thread-local, for just that long.

mod channels;
mod time;
pub(super) mod watch;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_executor::Executor;
use futures_channel::oneshot;
pub(super) use futures_lite::future::or as race;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use openraft::AsyncRuntime;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::host::{self, Clock, Job, OsRandom, Random, Sleep, SystemClock, Timers, catch_panic};
use crate::model::Fault;
pub(super) use time::Moment;

thread_local! {
    static CURRENT: RefCell<Option<Arc<Host>>> = const { RefCell::new(None) };
}

struct Host {
    executor: Weak<Executor<'static>>,
    clock: Arc<dyn Clock>,
    random: Arc<dyn Random>,
    timers: Arc<Timers>,
    on_panic: Box<dyn Fn(Fault) + Send + Sync>,
}

fn with_host<T>(call: impl FnOnce(&Host) -> T) -> T {
    CURRENT.with_borrow(|host| call(host.as_ref().expect("only a member's driver runs its tasks")))
}

/// Dropping it drops every task.
pub(crate) struct Runtime {
    executor: Option<Arc<Executor<'static>>>,
    host: Arc<Host>,
}

impl Runtime {
    pub(super) fn on(
        clock: Arc<dyn Clock>,
        random: Arc<dyn Random>,
        on_panic: impl Fn(Fault) + Send + Sync + 'static,
    ) -> Self {
        let (executor, timers) = (Arc::new(Executor::new()), Timers::new(clock.clone()));
        let (weak, on_panic) = (Arc::downgrade(&executor), Box::new(on_panic));
        let host = Arc::new(Host { executor: weak, clock, random, timers, on_panic });
        Self { executor: Some(executor), host }
    }

    /// The functions of this module work on this thread until the result is dropped.
    pub(super) fn enter(&self) -> impl Drop + use<> {
        struct Leave(Option<Arc<Host>>);
        impl Drop for Leave {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        Leave(CURRENT.replace(Some(self.host.clone())))
    }

    /// A future that runs all tasks until `main` is done.
    pub(super) fn run<F: Future>(&self, main: F) -> impl Future<Output = F::Output> + use<F> {
        let executor = self.executor.clone().unwrap_or_default();
        async move { executor.run(main).await }
    }

    /// Wakes the tasks whose time has come, and says when that is next needed.
    pub(super) fn fire_timers(&self) -> Option<Duration> {
        let Host { timers, clock, .. } = &*self.host;
        if timers.planned().is_some_and(|planned| planned <= clock.monotonic()) {
            timers.fire_due();
        }
        timers.planned()
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let _entered = self.enter();
        self.executor = None;
    }
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Runtime")
    }
}

/// Runs a task to its end. Should it panic, the member fails.
pub(super) fn spawn(task: impl Future<Output = ()> + Send + 'static) {
    let guarded = AssertUnwindSafe(task).catch_unwind().map(|result| {
        let ended = catch_panic("the cluster", || result.map_err(|panic| resume_unwind(panic)));
        ended.unwrap_or_else(|fault| with_host(|host| (host.on_panic)(fault)));
    });
    if let Some(executor) = with_host(|host| host.executor.upgrade()) {
        executor.spawn(guarded).detach();
    }
}

pub(super) fn now() -> Duration {
    with_host(|host| host.clock.monotonic())
}

pub(super) fn sleep(duration: Duration) -> Sleep {
    with_host(|host| host.timers.sleep(duration))
}

/// For jitter and labels. It need not be secret.
pub(super) fn random() -> u64 {
    with_host(|host| host.random.u64().unwrap_or_else(|_| host.clock.monotonic().as_nanos() as u64))
}

pub(super) async fn within<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    race(future.map(Some), sleep(limit).map(|()| None)).await
}

/// Does slow work on a thread of its own, or on the spot if `inline`. Dropping the future joins it.
pub(super) async fn in_background<T: Send + 'static>(
    name: &'static str,
    inline: bool,
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    struct Joined<T: Send + 'static>(Option<Job<T>>);
    impl<T: Send + 'static> Drop for Joined<T> {
        fn drop(&mut self) {
            let _ = self.0.take().map(Job::wait);
        }
    }
    let (running, ended) = oneshot::channel::<()>();
    let mut job = Joined(Some(Job::start(name, inline, move || {
        let _running = running;
        work()
    })));
    let _ = ended.await;
    job.0.take().map_or_else(|| Err(Fault::new("the work is gone")), Job::wait)
}

#[derive(Debug, thiserror::Error)]
#[error("timed out")]
pub(crate) struct Elapsed;

impl AsyncRuntime for Runtime {
    type JoinError = oneshot::Canceled;
    type JoinHandle<T: Send + 'static> = oneshot::Receiver<T>;
    type Sleep = Sleep;
    type Instant = Moment;
    type TimeoutError = Elapsed;
    type Timeout<R, F: Future<Output = R> + Send> = time::Timeout<F>;
    type ThreadLocalRng = SmallRng;
    type Mpsc = channels::Channels;
    type Watch = channels::Channels;
    type Oneshot = channels::Channels;
    type Mutex<T: Send + 'static> = channels::Lock<T>;

    fn spawn<F: Future<Output: Send + 'static> + Send + 'static>(
        future: F,
    ) -> oneshot::Receiver<F::Output> {
        let (sender, receiver) = oneshot::channel();
        let task: BoxFuture<()> = Box::pin(future.map(|output| drop(sender.send(output))));
        spawn(task);
        receiver
    }

    fn sleep(duration: Duration) -> Sleep {
        sleep(duration)
    }

    fn sleep_until(deadline: Moment) -> Sleep {
        with_host(|host| host.timers.sleep_until(deadline.on_clock()))
    }

    fn timeout<R, F: Future<Output = R> + Send>(limit: Duration, future: F) -> time::Timeout<F> {
        time::Timeout(Box::pin(future), sleep(limit))
    }

    fn timeout_at<R, F: Future<Output = R> + Send>(limit: Moment, future: F) -> time::Timeout<F> {
        time::Timeout(Box::pin(future), Self::sleep_until(limit))
    }

    fn is_panic(_: &oneshot::Canceled) -> bool {
        true
    }

    fn thread_rng() -> SmallRng {
        SmallRng::seed_from_u64(random())
    }

    fn new(_threads: usize) -> Self {
        Self::on(Arc::new(SystemClock::default()), Arc::new(OsRandom), drop)
    }

    fn block_on<F: Future<Output = T>, T>(&mut self, future: F) -> T {
        let (_entered, mut main) = (self.enter(), Box::pin(self.run(future)));
        loop {
            self.fire_timers();
            if let Some(output) = host::block_on(&mut main, Some(Duration::from_millis(1))) {
                return output;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn passes_the_suite_of_openraft() {
        openraft_rt::testing::Suite::<super::Runtime>::test_all();
    }
}
