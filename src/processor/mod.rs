//! The chain of processors that every request passes through.
//!
//! ```text
//! front hooks -> Prep -> Sync -> Final -> commit hooks
//! ```
//!
//! Start at [`RequestProcessor`].

mod budget;
mod chain;
mod commit_hook;
mod engine;
mod finalize;
mod metrics;
mod prep;
mod read;
mod request;
mod router;
mod stage;
mod sync;

use std::fmt;
use std::sync::Arc;
use std::task::Waker;

pub(crate) use chain::Chain;
pub(crate) use commit_hook::CommitHook;
pub(crate) use engine::{Engine, Settings};
pub use finalize::FinalProcessor;
pub use metrics::{Histogram, StageStatus};
pub use prep::PrepProcessor;
pub(crate) use read::Reader;
pub(crate) use request::Destination;
pub use request::Request;
pub use stage::Stage;
pub use sync::SyncProcessor;

use crate::host::{Clock, Sleep};
pub use crate::model::{
    Change, Lifetime, MembersChange, Names, Operation, Password, Reply, SessionTerms, Txn,
    WatchKinds, WatchList,
};
use crate::model::{Fault, Zxid};

/// One step of the chain. Hooks and the built-in processors all implement it.
///
/// ```
/// use zoolet::processor::{Request, RequestProcessor};
/// use zoolet::{CreateMode, Error, Fault, Server};
///
/// /// Refuses every write below `/frozen`.
/// struct Freeze;
///
/// impl RequestProcessor for Freeze {
///     fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
///         for request in batch.iter_mut().filter(|request| request.operation().is_write()) {
///             let mut paths = request.operation().parts().iter().filter_map(|part| part.path());
///             if let Some(path) = paths.find(|path| path.starts_with("/frozen/")) {
///                 request.answer(Err(Error::NoAuth { path: path.into() }));
///             }
///         }
///         Ok(())
///     }
/// }
///
/// let server = Server::builder().in_memory().front_hook(Freeze).start()?;
/// let refused = server.connect()?.create("/frozen/x", b"", CreateMode::Persistent);
/// assert!(matches!(refused, Err(Error::NoAuth { .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Order
///
/// Requests come in the order in which each session sent them. Whatever is in the batch when
/// `process` returns goes on to the next processor, answered or not, and replies leave in that
/// order. A processor may keep requests back and put them into a later batch. It must then keep
/// back that session's later requests too. A request that is dropped fails with
/// [`ConnectionLoss`](crate::Error::ConnectionLoss).
///
/// # Threads
///
/// Calls never overlap, but they come from whichever thread brings the batch: a caller's, the
/// listener's, or one of the server's. A processor that may block belongs on a
/// [thread of its own](Stage::threaded). No lock on the tree is held during a call. A blocking
/// [`Client`](crate::Client) call from inside the chain fails with
/// [`WouldDeadlock`](crate::Error::WouldDeadlock); a pipelined one works.
///
/// # Backpressure
///
/// A request holds its share of [`Limits::queued_bytes`](crate::Limits::queued_bytes) until it is
/// dropped. So a slow processor, or one that keeps requests, slows callers down.
///
/// # Faults and shutdown
///
/// An error or a panic fails the server: waiting and later writes get
/// [`ServerFailed`](crate::Error::ServerFailed) with the cause. After an error behind the front
/// hooks reads go on. When the server stops, queued requests are processed, and then each processor
/// is shut down and dropped, in chain order.
pub trait RequestProcessor: Send + 'static {
    /// Handles a batch. It is empty only after [`Context::waker`] has been woken.
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault>;

    /// Called once, before any batch. A wrapper must pass this on, and the two calls below.
    fn start(&mut self, context: &Context) {
        let _ = context;
    }

    /// Tells a commit hook that the tree is now at `zxid` through transactions that it will not be
    /// shown: at every start, and when a cluster member catches up from a snapshot.
    fn gap(&mut self, zxid: Zxid) {
        let _ = zxid;
    }

    /// Called once, when the server stops or fails.
    fn shutdown(&mut self) {}
}

/// What a processor is given by its server.
#[derive(Clone)]
pub struct Context {
    waker: Waker,
    engine: Arc<Engine>,
}

impl Context {
    /// Waking it has `process` called soon, so that requests that were kept back can go on.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// The server's clock.
    pub fn clock(&self) -> &dyn Clock {
        &*self.engine.clock
    }

    /// A future that is ready after `duration` on that clock.
    pub fn sleep(&self, duration: std::time::Duration) -> Sleep {
        self.engine.timers.sleep(duration)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Context").finish_non_exhaustive()
    }
}

/// The built-in processors have nothing to show but their names.
macro_rules! debug_by_name {
    ($($name:ident),*) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}
debug_by_name!(PrepProcessor, SyncProcessor, FinalProcessor, Stage);
