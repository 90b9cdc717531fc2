//! A server's settings.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use crate::host::{Clock, OsRandom, Random, SystemClock};
use crate::model::{Authenticator, Limits};
use crate::processor::{FinalProcessor, PrepProcessor, Settings, Stage, SyncProcessor};
use crate::storage::{DataDir, StorageOptions};

pub(super) type Wrap<P> = Option<Box<dyn FnOnce(P) -> Stage + Send>>;

pub(crate) enum Storage {
    Unchosen,
    Memory,
    Dir(DataDir),
}

/// The settings for a [`Server`](crate::Server). Choose [`data_dir`](Self::data_dir) or
/// [`in_memory`](Self::in_memory); all else has a default.
#[must_use = "a server starts only with `start`"]
pub struct ServerBuilder {
    pub(crate) settings: Settings,
    pub(crate) storage: Storage,
    pub(crate) storage_options: StorageOptions,
    pub(crate) clock: Arc<dyn Clock>,
    pub(super) random: Arc<dyn Random>,
    pub(crate) front_hooks: Vec<Stage>,
    pub(super) commit_hooks: Vec<Stage>,
    pub(super) wrap_prep: Wrap<PrepProcessor>,
    pub(super) wrap_sync: Wrap<SyncProcessor>,
    pub(super) wrap_final: Wrap<FinalProcessor>,
    #[cfg(feature = "net")]
    pub(crate) listen: super::listen::ListenSettings,
    #[cfg(feature = "cluster")]
    pub(crate) cluster: super::cluster::ClusterSettings,
    #[cfg(feature = "admin")]
    pub(crate) admin: super::admin::AdminSettings,
}

impl Default for ServerBuilder {
    fn default() -> Self {
        Self {
            settings: Settings {
                server_id: 1,
                limits: Limits::default(),
                authenticator: Authenticator::default(),
                session_timeouts: Duration::from_secs(4)..=Duration::from_secs(40),
                container_sweep: Duration::from_secs(60),
                enforces_quotas: true,
                checks_acls: true,
                allows_reconfig: false,
                #[cfg(feature = "cluster")]
                fewest_voters: 1,
                has_manual_clock: false,
                #[cfg(all(feature = "cluster", feature = "testing"))]
                simulation: None,
            },
            storage: Storage::Unchosen,
            storage_options: StorageOptions::default(),
            clock: Arc::new(SystemClock::default()),
            random: Arc::new(OsRandom),
            front_hooks: Vec::new(),
            commit_hooks: Vec::new(),
            wrap_prep: None,
            wrap_sync: None,
            wrap_final: None,
            #[cfg(feature = "net")]
            listen: Default::default(),
            #[cfg(feature = "cluster")]
            cluster: Default::default(),
            #[cfg(feature = "admin")]
            admin: Default::default(),
        }
    }
}

impl ServerBuilder {
    /// Keeps the data in this directory, which is made if need be. Give a path, or a [`DataDir`].
    pub fn data_dir(self, dir: impl Into<DataDir>) -> Self {
        Self { storage: Storage::Dir(dir.into()), ..self }
    }

    /// Keeps the data in memory alone.
    pub fn in_memory(self) -> Self {
        Self { storage: Storage::Memory, ..self }
    }

    /// Tunes the log and snapshots.
    pub fn storage(self, storage_options: StorageOptions) -> Self {
        Self { storage_options, ..self }
    }

    /// Sets the limits on requests, watches and buffers.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// The range that a session's timeout is brought into. Default 4 s to 40 s.
    pub fn session_timeouts(mut self, range: RangeInclusive<Duration>) -> Self {
        self.settings.session_timeouts = range;
        self
    }

    /// How often containers that have lost their last child are deleted. Default 60 s.
    pub fn container_sweep(mut self, interval: Duration) -> Self {
        self.settings.container_sweep = interval;
        self
    }

    /// Whether a write that would break a hard quota is refused. Default true.
    pub fn enforce_quotas(mut self, enforce: bool) -> Self {
        self.settings.enforces_quotas = enforce;
        self
    }

    /// Whether ACLs are checked. Default true.
    pub fn check_acls(mut self, check: bool) -> Self {
        self.settings.checks_acls = check;
        self
    }

    /// Adds a processor that sees every client's request first, reads too, and may answer, refuse
    /// or rewrite it. Hooks run in the order in which they are added.
    pub fn front_hook(mut self, hook: impl Into<Stage>) -> Self {
        self.front_hooks.push(hook.into());
        self
    }

    /// Adds a processor that sees every committed transaction, in order, once it has been applied.
    /// It should leave the batch as it is, for the hooks after it.
    pub fn commit_hook(mut self, hook: impl Into<Stage>) -> Self {
        self.commit_hooks.push(hook.into());
        self
    }

    /// Puts what `wrap` returns in Prep's place: a processor around it, or a [`Stage`] to move it.
    ///
    /// In a cluster it runs on the leader's Raft thread, and must keep back no request.
    pub fn wrap_prep<S: Into<Stage>>(
        self,
        wrap: impl FnOnce(PrepProcessor) -> S + Send + 'static,
    ) -> Self {
        Self { wrap_prep: Some(Box::new(|prep| wrap(prep).into())), ..self }
    }

    /// The same for Sync, which only a standalone server with a data directory has.
    pub fn wrap_sync<S: Into<Stage>>(
        self,
        wrap: impl FnOnce(SyncProcessor) -> S + Send + 'static,
    ) -> Self {
        Self { wrap_sync: Some(Box::new(|sync| wrap(sync).into())), ..self }
    }

    /// The same for Final.
    pub fn wrap_final<S: Into<Stage>>(
        self,
        wrap: impl FnOnce(FinalProcessor) -> S + Send + 'static,
    ) -> Self {
        Self { wrap_final: Some(Box::new(|last| wrap(last).into())), ..self }
    }

    /// Uses another clock than the system's.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Uses another source of randomness than the system's. Session passwords come from it.
    pub fn random(self, random: impl Random) -> Self {
        Self { random: Arc::new(random), ..self }
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dir = if let Storage::Dir(dir) = &self.storage { Some(dir) } else { None };
        formatter
            .debug_struct("ServerBuilder")
            .field("data_dir", &dir)
            .field("storage", &self.storage_options)
            .field("limits", &self.settings.limits)
            .field("session_timeouts", &self.settings.session_timeouts)
            .finish_non_exhaustive()
    }
}
