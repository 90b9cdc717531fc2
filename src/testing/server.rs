//! One server for one test.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Faults, ManualClock, SimDisk, listing};
use crate::host::Clock;
use crate::model::{CreateMode, Operation, Result, SessionId};
use crate::processor::Request;
use crate::server::{Server, ServerBuilder, StartError};
use crate::storage::DataDir;

/// A [`Server`], which it dereferences to, on a manual clock, a seed and a simulated disk.
///
/// It has no thread: each call runs to its end on the caller's. So the same seed and the same calls
/// give the same ids and history, and thousands can run side by side.
#[derive(Debug)]
pub struct TestServer {
    server: Server,
    setup: TestServerBuilder,
    advancing: Mutex<()>,
}

/// The settings for a [`TestServer`].
#[must_use = "a server starts only with `start`"]
pub struct TestServerBuilder {
    seed: u64,
    disk: Option<SimDisk>,
    configure: Box<dyn Fn(ServerBuilder) -> ServerBuilder + Send + Sync>,
    clock: ManualClock,
    faults: Faults,
    /// Kept, so that a restart has the same port.
    #[cfg(feature = "net")]
    socket: Option<std::io::Result<std::net::TcpListener>>,
}

impl TestServerBuilder {
    /// Decides session ids and passwords, and what a crash keeps. Default 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Starts from what is in `/data` on this disk, not from nothing.
    pub fn disk(self, disk: SimDisk) -> Self {
        Self { disk: Some(disk), ..self }
    }

    /// Adds limits, hooks and so on, at each start.
    pub fn configure(
        self,
        configure: impl Fn(ServerBuilder) -> ServerBuilder + Send + Sync + 'static,
    ) -> Self {
        Self { configure: Box::new(configure), ..self }
    }

    /// Serves network clients too, on a free loopback port: see [`TestServer::connect_string`].
    #[cfg(feature = "net")]
    pub fn listen(self) -> Self {
        Self { socket: Some(std::net::TcpListener::bind("127.0.0.1:0")), ..self }
    }

    /// Starts the server. It fails only through a setting or the disk.
    pub fn start(mut self) -> Result<TestServer, StartError> {
        let disk = self.disk.get_or_insert_with(|| SimDisk::new(self.seed)).clone();
        let mut builder = small_storage(disk).front_hook(self.faults.clone());
        #[cfg(feature = "net")]
        if let Some(socket) = self.socket.take().transpose()? {
            builder.listen.sockets.push(socket.try_clone()?);
            builder.settings.limits.connections_per_address = 0;
            self.socket = Some(Ok(socket));
        }
        builder = self.clock.govern((self.configure)(builder), self.seed);
        // A restart must not draw the same session ids again.
        self.seed = fastrand::Rng::with_seed(self.seed).u64(..);
        Ok(TestServer { server: builder.start()?, setup: self, advancing: Mutex::new(()) })
    }
}

/// Settings that keep a simulated disk small.
pub(super) fn small_storage(disk: SimDisk) -> ServerBuilder {
    let mut builder = Server::builder().data_dir(DataDir::new("/data").with_disk(disk));
    builder.storage_options.segment_bytes = 16 << 10;
    builder.storage_options.snapshot_log_bytes = 256 << 10;
    builder
}

impl TestServer {
    /// A fresh server with seed 0.
    #[expect(
        clippy::new_without_default,
        reason = "starting a server is more than a default value"
    )]
    pub fn new() -> Self {
        Self::builder().start().expect("the default settings and a sound disk cannot fail")
    }

    /// Starts on the settings for a server.
    pub fn builder() -> TestServerBuilder {
        TestServerBuilder {
            seed: 0,
            disk: None,
            configure: Box::new(|builder| builder),
            clock: ManualClock::default(),
            faults: Faults::default(),
            #[cfg(feature = "net")]
            socket: None,
        }
    }

    /// Moves the clock, and returns once all that fell due has happened, each thing at its time.
    pub fn advance(&self, duration: Duration) {
        let (_one_at_a_time, clock) = (self.advancing.lock(), &self.setup.clock);
        let target = clock.monotonic().saturating_add(duration);
        while let Some(time) = self.chain.engine.timers.planned().filter(|&time| time <= target) {
            clock.move_to(time);
            self.keeper.run_due();
        }
        clock.move_to(target);
    }

    /// Cuts a session off until [`reconnect`](Self::reconnect). From now its timeout runs.
    /// Give a `&Client`, or a network client's [`SessionId`].
    pub fn disconnect(&self, session: impl Into<SessionId>) {
        let (session, engine) = (session.into(), &self.chain.engine);
        self.faults().bar(session, true);
        let attachment = engine.leases.lock().attachment(session).cloned();
        if let Some(attachment) = attachment {
            engine.disconnect(&attachment);
        }
    }

    /// Lets a session return, unless it has expired. An in-process client does so at once, and a
    /// network client when it next tries.
    pub fn reconnect(&self, session: impl Into<SessionId>) {
        let (session, engine) = (session.into(), &self.chain.engine);
        self.faults().bar(session, false);
        let attachment = engine.leases.lock().attachment(session).cloned();
        let cut_off = attachment.filter(|it| it.outbox.is_none() && !it.is_connected());
        let resume =
            cut_off.and_then(|attachment| Request::resume(&engine.tree.read(), &attachment));
        self.chain.submit_internal(Vec::from_iter(resume), true);
    }

    /// Expires a session now, connected or not.
    pub fn expire(&self, session: impl Into<SessionId>) {
        let session = session.into();
        let terms = self.chain.engine.tree.read().session(session).copied();
        let expire = terms
            .map(|terms| Request::internal(session, terms.generation, Operation::ExpireSession));
        self.chain.submit_internal(Vec::from_iter(expire), true);
        // So that a network client can come and hear of it.
        self.faults().bar(session, false);
    }

    /// The `host:port` to give a network client.
    ///
    /// # Panics
    ///
    /// If the server was built without [`listen`](TestServerBuilder::listen).
    #[cfg(feature = "net")]
    pub fn connect_string(&self) -> String {
        self.local_addr().expect("the server was built without `listen`").to_string()
    }

    /// The open sessions, sorted by id.
    pub fn sessions(&self) -> Vec<SessionId> {
        self.chain.engine.tree.read().sessions().map(|(id, _)| id).collect()
    }

    /// Injects faults, and tells which requests were made.
    pub fn faults(&self) -> &Faults {
        &self.setup.faults
    }

    /// The server's clock.
    pub fn clock(&self) -> &ManualClock {
        &self.setup.clock
    }

    /// The server's disk.
    pub fn disk(&self) -> &SimDisk {
        self.setup.disk.as_ref().expect("`start` has set it")
    }

    /// Cuts the power and starts again on what the disk has kept.
    ///
    /// In-process clients die with the server, so connect again. Network clients can resume.
    pub fn crash_and_restart(mut self) -> Result<Self, StartError> {
        self.setup.disk = Some(self.disk().crash());
        self.restart()
    }

    /// The same after a clean stop.
    pub fn restart(self) -> Result<Self, StartError> {
        drop(self.server);
        self.setup.start()
    }

    /// Gives these nodes this data, creating them and their parents as needed. Faults do not apply.
    ///
    /// ```
    /// let server = zoolet::testing::TestServer::new();
    /// server.populate([("/app/mode", "fast"), ("/app/workers/1", "")])?;
    /// assert_eq!(server.print_tree(), "/app\n/app/mode = fast\n/app/workers\n/app/workers/1\n");
    /// # Ok::<(), zoolet::Error>(())
    /// ```
    pub fn populate(
        &self,
        nodes: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
    ) -> Result<()> {
        let client = self.connect_as_super()?;
        self.faults().exempt(client.session_id());
        for (path, data) in nodes {
            let path = path.as_ref();
            if client.check_stat(path)?.is_some() {
                client.set_data(path, data, None)?;
            } else {
                client.mkdir(crate::model::path::parent(path), CreateMode::Persistent)?;
                client.create(path, data, CreateMode::Persistent)?;
            }
        }
        client.close()
    }

    /// The tree as text, for snapshot assertions: a sorted line for each node that is not built in,
    /// with its data and, unless it is persistent, its kind.
    pub fn print_tree(&self) -> String {
        listing::print(&self.chain.engine.tree.read())
    }
}

impl Deref for TestServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl fmt::Debug for TestServerBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("TestServerBuilder")
            .field("clock", &self.clock)
            .finish_non_exhaustive()
    }
}
