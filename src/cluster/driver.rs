//! A member with no thread and no socket. Whoever holds it polls it and carries its frames: the
//! [thread with the real links](super::peers::Links), or a simulation.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::replica::Life;
use super::runtime::Runtime;
use super::{Replica, Route};
use crate::model::Role;

pub(crate) struct Driver {
    main: BoxFuture<'static, ()>,
    runtime: Runtime,
    replica: Arc<Replica>,
}

impl Driver {
    pub(super) fn new(
        replica: Arc<Replica>,
        main: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let (chain, engine) = (replica.chain.clone(), &replica.chain.engine);
        let runtime = Runtime::on(engine.clock.clone(), engine.random.clone(), move |it| {
            chain.fail(it, false)
        });
        Self { main: runtime.run(main).boxed(), runtime, replica }
    }

    /// Runs what is ready. Once it has returned `Ready`, the member has stopped: drop it.
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let _entered = self.runtime.enter();
        self.runtime.fire_timers();
        self.main.poll_unpin(&mut Context::from_waker(waker))
    }

    /// How long it can do without being polled, unless it is woken.
    pub(crate) fn pause(&self) -> Option<Duration> {
        Some(
            self.runtime.fire_timers()?.saturating_sub(self.replica.chain.engine.clock.monotonic()),
        )
    }

    /// Call it once the outgoing frames are sent, since it may wait for the disk.
    pub(crate) fn flush_held(&self) {
        self.replica.writer.flush_held();
    }

    pub(crate) fn take_outgoing(&mut self) -> Vec<(Route, Vec<u8>)> {
        std::mem::take(&mut self.replica.calls.lock().outbox)
    }

    /// Whether a real link would carry it.
    #[cfg(feature = "testing")]
    pub(crate) fn takes(&self, frame: &[u8]) -> bool {
        frame.len() <= super::peers::largest_frame(&self.replica.chain.engine.settings.limits)
    }

    /// Any answer goes [back](Route::Back) over `link`.
    pub(crate) fn receive(&mut self, link: u64, frame: &[u8]) -> postcard::Result<()> {
        let _entered = self.runtime.enter();
        self.replica.receive(link, frame)
    }

    pub(crate) fn link_closed(&mut self, address: &str, was_refused: bool) {
        let _entered = self.runtime.enter();
        self.replica.link_closed(address, was_refused);
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let replica = &self.replica;
        replica.chain.engine.role.store(Role::Looking);
        replica.view.lock().leader = None;
        replica.writer.close();
        replica.enter(Life::Stopped);
    }
}
