//! The in-process client.

mod blocking;
mod chroot;
mod multi;
mod pending;
mod pipeline;
mod subtree;
mod watcher;

use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use multi::{MultiReadResult, MultiReader, MultiWriteResult, MultiWriter};
pub use pending::Pending;
pub use pipeline::Pipeline;
pub use watcher::{AddWatchMode, OneshotWatcher, PersistentWatcher, StateWatcher};

use crate::host::Sleep;
use crate::model::{Error, Operation, Reply, Result, SessionId, SessionState};
use crate::processor::{Bringer, Chain, Destination, Request};
use crate::session::Attachment;
use chroot::Chroot;

/// A session with a [`Server`](crate::Server) in the same process.
///
/// Clones and [`chroot`](Self::chroot) views share the session, and dropping the last of them
/// closes it. Calls block; [`pipeline`](Self::pipeline) has forms that do not. Calls take effect
/// in the order in which they are made.
///
/// ```
/// use zoolet::{CreateMode, Error, Server};
///
/// let server = Server::in_memory()?;
/// let zk = server.connect()?;
/// let (stat, _) = zk.create("/greeting", "hello", CreateMode::Persistent)?;
/// zk.set_data("/greeting", "goodbye", Some(stat.version))?;
/// let stale = zk.set_data("/greeting", "again", Some(stat.version));
/// assert!(matches!(stale, Err(Error::BadVersion { actual: 1, .. })));
/// assert_eq!(zk.get_data("/greeting")?.0, "goodbye");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Client {
    pub(crate) session: Arc<Session>,
    root: Chroot,
}

/// A [`Client`] that does not keep its session open. See [`Client::downgrade`].
#[derive(Clone, Debug)]
pub struct WeakClient {
    session: Weak<Session>,
    root: Chroot,
}

impl WeakClient {
    /// The client, unless its last clone has been dropped.
    pub fn upgrade(&self) -> Option<Client> {
        Some(Client { session: self.session.upgrade()?, root: self.root.clone() })
    }
}

pub(crate) struct Session {
    pub(crate) chain: Arc<Chain>,
    pub(crate) attachment: Arc<Attachment>,
}

impl Client {
    pub(crate) fn connect(chain: &Arc<Chain>, timeout: Duration, is_super: bool) -> Pending<Self> {
        let attachment = match chain.engine.new_attachment(None, None) {
            Ok(attachment) => Arc::new(attachment),
            Err(error) => return Pending::ready(chain, Err(error)),
        };
        attachment.identities.write().is_super = is_super;
        let session = Arc::new(Session { chain: chain.clone(), attachment });
        let client = Self { session, root: Chroot::default() };
        let opened = client.clone();
        let open = Ok(Operation::OpenSession { timeout });
        client
            .blocking()
            .call(open, None, |reply| matches!(reply, Reply::Session(..)).then_some(opened))
    }

    /// Calls that return at once, with a [`Pending`] result to wait for or to await.
    ///
    /// Many pipelined writes share one fsync. A call blocks only while the server's queue is full,
    /// though it may apply earlier writes that have reached the disk.
    ///
    /// ```
    /// # let server = zoolet::Server::in_memory()?;
    /// # let zk = server.connect()?;
    /// # use zoolet::CreateMode;
    /// let create = |n| zk.pipeline().create(&format!("/job-{n}"), "", CreateMode::Persistent);
    /// let created: Vec<_> = (0..1000).map(create).collect();
    /// for pending in created {
    ///     pending.wait()?;
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn pipeline(&self) -> Pipeline<'_> {
        Pipeline { client: self, blocks: false }
    }

    fn blocking(&self) -> Pipeline<'_> {
        Pipeline { client: self, blocks: true }
    }

    /// A view of the same session in which `path` is the root. The node need not exist.
    pub fn chroot(&self, path: &str) -> Result<Self> {
        Ok(Self { session: self.session.clone(), root: self.root.descend(path)? })
    }

    /// The node that this view has as its root.
    pub fn path(&self) -> &str {
        self.root.as_str()
    }

    /// The session's id, which its ephemerals have as their owner.
    pub fn session_id(&self) -> SessionId {
        self.session.attachment.session
    }

    /// A handle for background work, which should not keep the session open.
    pub fn downgrade(&self) -> WeakClient {
        WeakClient { session: Arc::downgrade(&self.session), root: self.root.clone() }
    }

    /// A number that no other call gives, in this session or another. A node that has it in its
    /// name can be found again after a lost reply.
    pub fn unique_id(&self) -> u128 {
        let session = self.session_id().0.cast_unsigned();
        u128::from(session) << 64 | u128::from(self.session.chain.engine.new_key())
    }

    /// Where the session stands now.
    pub fn state(&self) -> SessionState {
        self.session.attachment.state().0
    }

    /// Follows the session's state from now on.
    pub fn state_watcher(&self) -> StateWatcher {
        StateWatcher::new(&self.session)
    }

    /// Adds an identity to the session, as `auth("digest", "user:password")` does.
    ///
    /// It counts at once, even for pipelined calls that are still in flight.
    pub fn auth(&self, scheme: &str, credentials: impl AsRef<[u8]>) -> Result<()> {
        self.session.chain.engine.authenticate(
            &self.session.attachment,
            scheme,
            credentials.as_ref(),
        )
    }

    /// A future that is ready after `duration` on the server's clock, which a test can move.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        self.session.chain.engine.timers.sleep(duration)
    }

    /// Runs a future on this thread, for combining pipelined calls where there is no executor.
    pub fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        pending::wait(&self.session.chain, future, None)
    }

    /// The same, but fails with [`Timeout`](crate::Error::Timeout) after `timeout` of real time.
    pub fn block_on_timeout<T>(
        &self,
        future: impl Future<Output = Result<T>>,
        timeout: Duration,
    ) -> Result<T> {
        pending::wait(&self.session.chain, future, Some(timeout))
    }
}

impl From<&Client> for SessionId {
    fn from(client: &Client) -> Self {
        client.session_id()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let (chain, attachment) = (&self.chain, &self.attachment);
        if attachment.ending().is_some() {
            return;
        }
        if attachment.is_connected() {
            let close =
                Request::new(attachment.clone(), Operation::CloseSession, Destination::Nowhere);
            chain.submit(vec![close], Bringer::Leaves);
        }
        // Should the close be lost or refused, the session times out.
        attachment.needs_no_pings.store(false, Ordering::Release);
        chain.engine.renew(attachment.session);
        if !attachment.is_connected() {
            chain.engine.end(attachment, &Error::SessionClosed, &mut Default::default());
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Client")
            .field("session", &format_args!("{}", self.session_id()))
            .field("path", &self.path())
            .field("state", &self.state())
            .finish()
    }
}
