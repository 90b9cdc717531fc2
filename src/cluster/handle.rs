//! Starts a member, and is the server's hold on it.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;

use super::member::Contact;
use super::peers::{Calls, Links};
use super::replica::Life;
use super::settings::Settings;
use super::storage::{Recovered, Writer};
use super::{Driver, Replica, View};
use crate::host::{self, catch_panic};
use crate::model::{Error, Result};
use crate::processor::{Chain, LeaderPrep, Uplink};
use crate::storage::StorageOptions;

/// A member that logs in memory has no need of a long log.
const MEMORY_LOG_BYTES: u64 = 8 << 20;

/// What runs a member's [`Driver`].
pub(crate) enum Hosting {
    Thread(Box<Links>),
    #[cfg(feature = "testing")]
    Simulation(Box<dyn FnOnce(Driver) + Send>),
}

/// All that a member is made from.
pub(crate) struct Parts {
    pub(crate) settings: Settings,
    pub(crate) options: StorageOptions,
    pub(crate) recovered: Recovered,
    pub(crate) chain: Arc<Chain>,
    pub(crate) uplink: Arc<Uplink>,
    pub(crate) prep: LeaderPrep,
}

/// Dropping it has the member leave, and joins its threads.
pub(crate) struct Handle {
    replica: Arc<Replica>,
    threads: Vec<JoinHandle<()>>,
}

impl Handle {
    pub(crate) fn start(parts: Parts, hosting: Hosting) -> io::Result<Self> {
        let Parts { settings, mut options, recovered, chain, uplink, prep } = parts;
        let (Recovered { identity, applied, entries, log }, engine) = (recovered, &chain.engine);
        if log.is_none() {
            options.snapshot_log_bytes = options.snapshot_log_bytes.min(MEMORY_LOG_BYTES);
        }
        let writer = Writer::new(log, entries, chain.clone());
        let origin = engine.random.u64()? | 1;
        let replica = Arc::new(Replica {
            id: identity.node,
            origin,
            started: engine.clock.monotonic(),
            timing: settings.timing(*engine.settings.session_timeouts.start()),
            settings,
            options,
            chain: chain.clone(),
            uplink,
            nobody: Arc::default(),
            raft: Default::default(),
            identity: Mutex::new(identity),
            contact: Mutex::new(Contact::new(applied.reign)),
            applied: Mutex::new(applied),
            writer,
            snapshot_turn: Arc::default(),
            incoming: Mutex::default(),
            calls: Mutex::new(Calls::new(origin)),
            served_bytes: 0.into(),
            survey: Mutex::default(),
            stops: 0.into(),
            intake: Mutex::default(),
            roster: Mutex::default(),
            view: Arc::default(),
            changed: Default::default(),
            nudged: async_channel::bounded(1),
            warned: Mutex::default(),
            life: Mutex::new(Life::Running),
        });
        replica.publish();
        let scribe = replica.writer.serve();
        let main = replica.clone().run(prep);
        let mut handle = Self { replica: replica.clone(), threads: Vec::new() };
        match hosting {
            Hosting::Thread(links) => {
                let mut driver = Driver::new(replica, main);
                if let Some(scribe) = scribe {
                    handle
                        .spawn("sync", || host::block_on(scribe.map(Ok), None).unwrap_or(Ok(())))?;
                }
                handle.spawn("raft", move || links.run(&mut driver))?;
            }
            #[cfg(feature = "testing")]
            Hosting::Simulation(host) => host(Driver::new(replica.clone(), async move {
                let main = async {
                    main.await;
                    replica.writer.close();
                };
                futures_util::future::join(main, futures_util::future::OptionFuture::from(scribe))
                    .await;
            })),
        }
        Ok(handle)
    }

    fn spawn(
        &mut self,
        name: &'static str,
        body: impl FnOnce() -> Result<(), crate::model::Fault> + Send + 'static,
    ) -> io::Result<()> {
        let chain = self.replica.chain.clone();
        let body = move || catch_panic(name, body).unwrap_or_else(|fault| chain.fail(fault, false));
        host::spawn(name, body).map(|thread| self.threads.push(thread))
    }

    pub(crate) fn view(&self) -> Arc<Mutex<View>> {
        self.replica.view.clone()
    }

    fn wait_until(&self, timeout: Duration, holds: impl Fn() -> bool) -> Result<()> {
        let (chain, engine) = (&self.replica.chain, &self.replica.chain.engine);
        if chain.is_inside() {
            return Err(Error::WouldDeadlock);
        }
        let outcome = || engine.refusal().map(Err).or_else(|| holds().then_some(Ok(())));
        engine.wait(self.replica.until(outcome), Some(timeout)).unwrap_or(Err(Error::Timeout))
    }

    pub(crate) fn wait_until_serving(&self, timeout: Duration) -> Result<()> {
        self.wait_until(timeout, || self.replica.chain.engine.role.load().is_serving())
    }

    pub(crate) fn transfer_leadership(&self, to: u64) -> Result<()> {
        let replica = &self.replica;
        replica.contact.lock().wanted_leader = Some(to);
        replica.nudge();
        let result =
            self.wait_until(5 * replica.timing.call, || replica.view.lock().leader == Some(to));
        replica.contact.lock().wanted_leader.take_if(|wanted| *wanted == to);
        result
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let replica = &self.replica;
        replica.enter(Life::Leaving);
        replica.chain.engine.wait(replica.reaches(Life::Stopped), None);
        self.threads.drain(..).for_each(host::join);
    }
}
