//! The chain of processors that every request passes through.
//!
//! ```text
//!              ┌─────────────┐   ┌────────┐   ┌─────────┐   ┌─────────┐   ┌──────────────┐
//!  request ──▶ │ front hooks │─▶ │  Prep  │─▶ │  Sync   │─▶ │  Final  │─▶ │ commit hooks │
//!              │   (yours)   │   │ decide │   │ persist │   │  apply  │   │   (yours)    │
//!              └──────┬──────┘   └────────┘   └─────────┘   └────┬────┘   └──────────────┘
//!                     │ a read, if its session                   │
//!                     ▼ has nothing in flight                    ▼
//!                   reply                              reply and watch events
//! ```
//!
//! Every box is a [`RequestProcessor`]: it is handed a batch of [`Request`]s, and what it leaves in
//! the batch goes on. In-process and network clients share all of it.
//!
//! - [Prep](PrepProcessor) checks a write's [`Operation`] and turns it into a [`Txn`], which needs
//!   no further decision.
//! - [Sync](SyncProcessor) logs a whole batch with one fsync. A server in memory has none, and in a
//!   cluster replication takes its place.
//! - [Final](FinalProcessor) applies the transaction, fires watches and replies. Only now can
//!   anyone see the write.
//!
//! # A processor from nothing
//!
//! Say that nodes below `/ports` must hold numbers, and that the program wants to hear of each one
//! that is set.
//!
//! **1. Refuse what is bad.** A front hook sees each request before it has any effect. To refuse
//! one, answer it and leave it in the batch, so that the answer goes out in its turn. Look at
//! [`parts`](Operation::parts), or a multi would slip past.
//!
//! ```
//! use zoolet::processor::{Operation, Request, RequestProcessor};
//! use zoolet::{CreateMode, Error, Fault, Server};
//!
//! struct PortsAreNumbers;
//!
//! fn bad_port(operation: &Operation) -> Option<Error> {
//!     let (path, data) = match operation {
//!         Operation::Create { path, data, .. } => (path, data),
//!         Operation::SetData { path, data, .. } => (path, data),
//!         _ => return None,
//!     };
//!     let is_port = str::from_utf8(data).is_ok_and(|text| text.parse::<u16>().is_ok());
//!     (path.starts_with("/ports/") && !is_port)
//!         .then(|| Error::BadArguments { path: path.to_string(), reason: "not a port".into() })
//! }
//!
//! impl RequestProcessor for PortsAreNumbers {
//!     fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
//!         for request in batch {
//!             if let Some(error) = request.operation().parts().iter().find_map(bad_port) {
//!                 request.answer(Err(error));
//!             }
//!         }
//!         Ok(()) // an `Err` here would fail the whole server
//!     }
//! }
//!
//! let server = Server::builder().in_memory().front_hook(PortsAreNumbers).start()?;
//! let zk = server.connect()?;
//! zk.mkdir("/ports", CreateMode::Persistent)?;
//! zk.create("/ports/web", "8080", CreateMode::Persistent)?;
//! assert!(matches!(zk.set_data("/ports/web", "eighty", None), Err(Error::BadArguments { .. })));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! **2. Follow what happened.** A request that passes the front can still fail, on a version or an
//! ACL. A commit hook reads the transaction instead, which is what did happen: a sequential node's
//! path is final there, and a refused write is [`Change::Nothing`].
//!
//! **3. Choose its thread.** A bare hook runs on the thread that brings the batch, and holds up
//! the requests behind it. One that can block, as this one does on a full channel, goes in
//! [`Stage::threaded`]. Its code stays the same.
//!
//! ```
//! use std::sync::mpsc::{SyncSender, sync_channel};
//! use zoolet::processor::{Change, Request, RequestProcessor, Stage};
//! use zoolet::{CreateMode, Fault, Server};
//!
//! struct AnnouncePorts(SyncSender<String>);
//!
//! impl RequestProcessor for AnnouncePorts {
//!     fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
//!         for change in batch.iter().filter_map(Request::txn).flat_map(|txn| txn.change.parts()) {
//!             if let Change::Create { path, .. } | Change::SetData { path, .. } = change
//!                 && path.starts_with("/ports/")
//!             {
//!                 self.0.send(path.to_string()).map_err(Fault::new)?;
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//!
//! let (sender, announced) = sync_channel(100);
//! let hook = Stage::threaded(AnnouncePorts(sender));
//! let server = Server::builder().in_memory().commit_hook(hook).start()?;
//! let zk = server.connect()?;
//! zk.mkdir("/ports", CreateMode::Persistent)?;
//! zk.create("/ports/web-", "8080", CreateMode::PersistentSequential)?;
//! assert_eq!(announced.recv()?, "/ports/web-0000000000");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each hook now shows in [`Server::status`](crate::Server::status) under its type's name, with its
//! throughput and latency. [`RequestProcessor`] has the rules on order, backpressure and shutdown,
//! [`wrap_prep`](crate::ServerBuilder::wrap_prep) and its kin put code around a built-in processor,
//! and [`hooks`](crate::hooks) has two finished ones.

mod chain;
#[cfg(feature = "cluster")]
mod commit;
mod commit_hook;
mod engine;
mod finalize;
mod metrics;
#[cfg(feature = "cluster")]
mod observer;
mod prep;
mod read;
mod request;
mod router;
mod stage;
mod sync;
#[cfg(feature = "cluster")]
mod uplink;

use std::fmt;
use std::sync::Arc;
use std::task::Waker;

pub(crate) use chain::{Bringer, Chain};
#[cfg(feature = "cluster")]
pub use commit::CommitProcessor;
pub(crate) use commit_hook::CommitHook;
pub(crate) use engine::{Engine, Settings};
pub use finalize::FinalProcessor;
pub use metrics::{Histogram, StageStatus};
#[cfg(feature = "cluster")]
pub use observer::ObserverProcessor;
pub use prep::PrepProcessor;
#[cfg(feature = "cluster")]
pub(crate) use prep::{Candidates, LeaderPrep};
pub(crate) use read::Reader;
pub(crate) use request::Destination;
pub use request::Request;
pub use stage::Stage;
pub use sync::SyncProcessor;
#[cfg(feature = "cluster")]
pub(crate) use uplink::{Forward, Uplink};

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
#[cfg(feature = "cluster")]
debug_by_name!(ObserverProcessor, CommitProcessor);
