//! A running server: how it is built, how it is doing, and how it stops.

#[cfg(feature = "admin")]
pub(crate) mod admin;
mod auth;
mod builder;
#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "net")]
pub(crate) mod environment;
#[cfg(feature = "net")]
pub(crate) mod facts;
mod keeper;
#[cfg(feature = "net")]
mod listen;
mod start;
mod status;
#[cfg(feature = "net")]
mod words;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use builder::ServerBuilder;
#[cfg(all(feature = "cluster", feature = "migrate"))]
pub(crate) use builder::Storage;
pub use start::StartError;
pub use status::{Health, Status};

use crate::client::Client;
use crate::host;
use crate::model::Result;
use crate::processor::Chain;
use crate::storage::{self, Backup, StorageError, Store};
pub(crate) use keeper::Keeper;
pub(crate) use status::Gauges;

/// The version that clients are told. They choose features by its first three numbers.
#[cfg(feature = "net")]
pub(crate) const ZOOKEEPER_VERSION: &str = concat!("3.9.0-zoolet-", env!("CARGO_PKG_VERSION"));

const SESSION_TIMEOUT: Duration = Duration::from_secs(10);

/// A ZooKeeper server inside this process.
///
/// Dropping it finishes the writes that are queued, ends every client, joins every thread and frees
/// the data directory.
///
/// ```
/// use zoolet::{CreateMode, Server};
///
/// # let folder = tempfile::tempdir()?;
/// let server = Server::builder().data_dir(folder.path()).start()?;
/// server.connect()?.create("/kept", "yes", CreateMode::Persistent)?;
/// drop(server);
///
/// let server = Server::builder().data_dir(folder.path()).start()?;
/// assert_eq!(server.connect()?.get_data("/kept")?.0, "yes");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Server {
    pub(crate) chain: Arc<Chain>,
    pub(crate) keeper: Arc<Keeper>,
    pub(crate) gauges: Arc<Gauges>,
    /// Holds the directory's lock.
    store: Option<Arc<Store>>,
    #[cfg(feature = "net")]
    listener: Option<crate::net::Listener>,
    #[cfg(feature = "admin")]
    admin: Option<admin::Running>,
    #[cfg(feature = "cluster")]
    member: Option<crate::cluster::Handle>,
}

impl Server {
    /// Starts on the settings for a server.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    /// A server that touches no disk or socket, and keeps nothing once it is dropped.
    pub fn in_memory() -> Result<Self, StartError> {
        Self::builder().in_memory().start()
    }

    /// Opens a session, which stays alive for as long as the client is held and connected.
    pub fn connect(&self) -> Result<Client> {
        self.connect_with_timeout(SESSION_TIMEOUT)
    }

    /// The same, with another timeout than 10 s. That runs only while the session is cut off.
    pub fn connect_with_timeout(&self, timeout: Duration) -> Result<Client> {
        self.open_session(timeout, false)
    }

    /// Opens a session as the super user, to whom no ACL applies.
    pub fn connect_as_super(&self) -> Result<Client> {
        self.open_session(SESSION_TIMEOUT, true)
    }

    fn open_session(&self, timeout: Duration, is_super: bool) -> Result<Client> {
        #[cfg(feature = "cluster")]
        self.wait_until_serving(timeout)?;
        Client::connect(&self.chain, timeout, is_super).wait()
    }

    /// Whether all is well.
    pub fn health(&self) -> Health {
        self.gauges.health()
    }

    /// Health, role, counts and latencies. It is cheap enough to call many times a second.
    pub fn status(&self) -> Status {
        self.gauges.status()
    }

    /// Writes the exact state at one zxid to a new `file`, while requests go on.
    ///
    /// It holds every write that this server had answered when the call began. The file appears
    /// only when it is whole, and is private to its owner.
    ///
    /// ```
    /// use zoolet::{CreateMode, DataDir, Server};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let (file, new_dir) = (folder.path().join("monday"), folder.path().join("new"));
    /// let server = Server::in_memory()?;
    /// server.connect()?.create("/kept", "yes", CreateMode::Persistent)?;
    /// server.backup(&file)?;
    ///
    /// DataDir::new(&new_dir).restore(&file)?;
    /// let restored = Server::builder().data_dir(&new_dir).start()?;
    /// assert_eq!(restored.connect()?.get_data("/kept")?.0, "yes");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn backup(&self, file: impl AsRef<Path>) -> Result<Backup, StorageError> {
        storage::backup::write(file.as_ref(), || Ok(self.chain.engine.tree.freeze()))
    }

    /// The same as dropping it.
    pub fn stop(self) {}
}

impl Drop for Server {
    fn drop(&mut self) {
        #[cfg(feature = "net")]
        let listener = self.listener.take();
        #[cfg(feature = "admin")]
        let admin = self.admin.take();
        #[cfg(feature = "cluster")]
        let member = self.member.take();
        let (chain, keeper, store) = (self.chain.clone(), self.keeper.clone(), self.store.take());
        let stop = move || {
            #[cfg(feature = "net")]
            drop(listener);
            keeper.stop();
            #[cfg(feature = "cluster")]
            drop(member);
            chain.stop();
            chain.engine.end_attachments();
            // After the chain, whose end answers any read that a page is waiting for.
            #[cfg(feature = "admin")]
            drop(admin);
            drop(store);
        };
        if self.chain.is_inside() {
            // A hook has dropped its own server, and the chain cannot wait for itself.
            let _ = host::spawn("stop", stop);
        } else {
            stop();
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Server").field("health", &self.health()).finish_non_exhaustive()
    }
}
