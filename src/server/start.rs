//! Recovers the data, wires the chain and starts serving.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use super::builder::{Storage, Wrap};
use super::{Gauges, Keeper, Server, ServerBuilder};
use crate::model::{Error, Limits};
use crate::processor::{
    Chain, CommitHook, Engine, FinalProcessor, PrepProcessor, Request, RequestProcessor, Stage,
    SyncProcessor,
};
use crate::storage::{DataDir, Log, Recovery, StorageError, Store};
use crate::tree::Tree;

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum StartError {
    /// A setting is missing, or cannot be used.
    #[error("{0}")]
    Settings(String),
    /// The data directory cannot be used.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// An address cannot be listened on.
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    /// The operating system refused a thread or the like.
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    /// The server failed as it started.
    #[error(transparent)]
    Failed(#[from] Error),
}

pub(super) fn stage<P: RequestProcessor>(
    processor: P,
    wrap: Wrap<P>,
    name: &'static str,
    is_threaded: bool,
) -> Stage {
    let stage = match wrap {
        Some(wrap) => wrap(processor),
        None => Stage::from(processor),
    };
    stage.standing_for(name, is_threaded)
}

impl ServerBuilder {
    /// Recovers the data, if there is any, and starts serving.
    pub fn start(mut self) -> Result<Server, StartError> {
        self.check().map_err(|problem| StartError::Settings(problem.into()))?;
        self.settings.authenticator.check().map_err(StartError::Settings)?;
        #[cfg(feature = "net")]
        let sockets = self.listen.bind()?;
        #[cfg(feature = "cluster")]
        let server = match self.cluster.cluster.take() {
            Some(cluster) => self.start_member(&cluster)?,
            None => self.start_standalone()?,
        };
        #[cfg(not(feature = "cluster"))]
        let server = self.start_standalone()?;
        #[cfg(feature = "net")]
        let server = self.listen.start(server, sockets)?;
        #[cfg(feature = "admin")]
        let server = self.admin.start(server)?;
        Ok(server)
    }

    fn check(&self) -> Result<(), &'static str> {
        let settings = &self.settings;
        if matches!(self.storage, Storage::Unchosen) {
            Err("choose `data_dir` or `in_memory`")
        } else if settings.session_timeouts.is_empty() {
            Err("the least session timeout is above the most")
        } else if settings.session_timeouts.start().as_millis() == 0 {
            Err("a session timeout must be 1 ms or more")
        } else if settings.container_sweep.as_millis() == 0 {
            Err("the container sweep must be 1 ms or more")
        } else if settings.limits.request_bytes > Limits::LARGEST_REQUEST_BYTES {
            Err("`request_bytes` (jute.maxbuffer) can be 256 MiB at most")
        } else {
            Ok(())
        }
    }

    pub(super) fn engine(&self, tree: Tree) -> Arc<Engine> {
        Engine::new(self.settings.clone(), self.clock.clone(), self.random.clone(), tree)
    }

    fn start_standalone(&mut self) -> Result<Server, StartError> {
        let (tree, log) = match &self.storage {
            Storage::Dir(dir) => self.recover(dir).map(|(tree, log)| (tree, Some(log)))?,
            _ => (Tree::default(), None),
        };
        let (engine, store) = (self.engine(tree), log.as_ref().map(|(log, _)| log.store.clone()));
        let has_threads = store.as_ref().is_some_and(|store| !store.options.inline);
        let is_plain = self.front_hooks.is_empty()
            && self.commit_hooks.is_empty()
            && self.wrap_prep.is_none()
            && self.wrap_sync.is_none()
            && self.wrap_final.is_none();
        let mut core =
            vec![stage(PrepProcessor::new(engine.clone()), self.wrap_prep.take(), "prep", false)];
        // Users' code may block, and a thread that does must owe no one a read or a reply.
        let hands_back = has_threads && is_plain;
        if let Some((log, snapshot_zxid)) = log {
            let mut sync = SyncProcessor::new(engine.clone(), log, snapshot_zxid);
            let encode = hands_back.then(|| sync.split_off_encode()).flatten();
            core.extend(encode.map(|encode| stage(encode, None, "encode", false)));
            core.push(stage(sync, self.wrap_sync.take(), "sync", has_threads));
        }
        let server = Server::new(self.start_chain(engine, core, hands_back)?, store);
        server.close_earlier_sessions()?;
        server.chain.engine.take_lead();
        Ok(server)
    }

    /// Puts the hooks and Final around `core`.
    pub(super) fn start_chain(
        &mut self,
        engine: Arc<Engine>,
        mut core: Vec<Stage>,
        hands_back: bool,
    ) -> io::Result<Arc<Chain>> {
        let zxid = engine.tree.read().zxid();
        let last = FinalProcessor::new(engine.clone());
        core.push(stage(last, self.wrap_final.take(), "final", false).handed_back(hands_back));
        core.extend(
            self.commit_hooks.drain(..).map(|it| it.wrapped(|hook| CommitHook { hook, zxid })),
        );
        Chain::start(engine, Some(std::mem::take(&mut self.front_hooks)), core)
    }

    /// The tree, and the log with the zxid of the snapshot that it follows.
    fn recover(&self, dir: &DataDir) -> Result<(Tree, (Log, i64)), StorageError> {
        let mut recovery = Recovery::open_or_create(dir, &self.storage_options, &*self.random)?;
        recovery.check_standalone()?;
        let (mut state, scan) = recovery.load()?;
        let snapshot_zxid = state.tree.zxid();
        recovery.replay(&mut state.tree, &scan)?;
        let log = recovery.resume(&scan, state.tree.zxid(), self.storage_options.clone())?;
        Ok((state.tree, (log, snapshot_zxid)))
    }
}

impl Server {
    pub(super) fn new(chain: Arc<Chain>, store: Option<Arc<Store>>) -> Self {
        Self {
            keeper: Keeper::new(chain.clone()),
            gauges: Gauges::new(chain.clone(), store.as_ref()),
            chain,
            store,
            #[cfg(feature = "net")]
            listener: None,
            #[cfg(feature = "admin")]
            admin: None,
            #[cfg(feature = "cluster")]
            member: None,
        }
    }

    /// In-process sessions died with the last run, and their ephemerals must not be served.
    fn close_earlier_sessions(&self) -> Result<(), Error> {
        let engine = &self.chain.engine;
        let mut closes = Request::closes(&engine.tree.read(), |_, terms| terms.home.is_some());
        if let Some(last) = closes.last_mut() {
            let slot = last.reply_to_slot();
            self.chain.submit_internal(closes, true);
            engine.wait(slot.filled(), None).transpose()?;
        }
        engine.refusal().map_or(Ok(()), Err)
    }
}
