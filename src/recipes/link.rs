//! Calls that outlast lost replies and disconnects.

use std::time::Duration;

use futures_lite::future::or;

use crate::{
    Client, CreateMode, Data, Error, EventType, Pending, Pipeline, Result, SessionState, Stat,
    WeakClient,
};

/// Tries in a row that need no pause. A test that injects a few faults need not move its clock.
const PROMPT_TRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const READS_IN_FLIGHT: usize = 256;

/// A session that is not kept open by this, so that clean-up cannot outlive its users.
#[derive(Clone, Debug)]
pub(super) struct Link(WeakClient);

/// Counts the failures of one step.
pub(super) struct Retry<'a> {
    link: &'a Link,
    failures: u32,
}

impl Link {
    pub(super) fn new(client: &Client) -> Self {
        Self(client.downgrade())
    }

    /// Not to be kept over an `await`.
    pub(super) fn client(&self) -> Result<Client> {
        self.0.upgrade().ok_or(Error::SessionClosed)
    }

    pub(super) fn retry(&self) -> Retry<'_> {
        Retry { link: self, failures: 0 }
    }

    /// Makes a call once.
    pub(super) async fn send<T>(&self, call: impl FnOnce(Pipeline) -> Pending<T>) -> Result<T> {
        let pending = call(self.client()?.pipeline());
        pending.await
    }

    /// Makes a call until it is answered. Repeating it must do no harm.
    pub(super) async fn call<T>(&self, call: impl Fn(Pipeline) -> Pending<T>) -> Result<T> {
        let mut retry = self.retry();
        loop {
            match self.send(&call).await {
                Err(error) => retry.after(error).await?,
                answer => return answer,
            }
        }
    }

    pub(super) async fn mkdir(&self, path: &str, mode: CreateMode) -> Result<()> {
        self.call(|zk| zk.mkdir(path, mode)).await
    }

    pub(super) async fn read(&self, path: &str) -> Result<Option<(Data, Stat)>> {
        if_present(self.call(|zk| zk.get_data(path)).await)
    }

    /// What `get_data` answers for each path.
    pub(super) async fn read_each(&self, paths: &[String]) -> Result<Vec<Result<(Data, Stat)>>> {
        let (mut answers, mut retry) = (Vec::with_capacity(paths.len()), self.retry());
        while answers.len() < paths.len() {
            let window = paths[answers.len()..].iter().take(READS_IN_FLIGHT);
            let read = |zk: Client| Vec::from_iter(window.map(|it| zk.pipeline().get_data(it)));
            let reads = self.client().map(read)?;
            for pending in reads {
                match pending.await {
                    answer @ (Ok(_) | Err(Error::NoNode { .. } | Error::NoAuth { .. })) => {
                        answers.push(answer);
                        retry = self.retry();
                    }
                    Err(error) => {
                        retry.after(error).await?;
                        break;
                    }
                }
            }
        }
        Ok(answers)
    }

    /// A node's children, or none if it is missing.
    pub(super) async fn list(&self, path: &str) -> Result<Vec<String>> {
        if_present(self.call(|zk| zk.list_children(path)).await).map(Option::unwrap_or_default)
    }

    /// Waits until the node that is there now, if any, has been deleted.
    pub(super) async fn outlast(&self, path: &str) -> Result<()> {
        let mut created = None;
        loop {
            // Unlike `check_and_watch_stat`, it sets no watch on a missing node.
            match if_present(self.call(|zk| zk.get_and_watch_data(path)).await)? {
                Some((_, stat, watcher)) if *created.get_or_insert(stat.czxid) == stat.czxid => {
                    if watcher.await?.event_type == EventType::NodeDeleted {
                        return Ok(());
                    }
                }
                _ => return Ok(()),
            }
        }
    }
}

impl Retry<'_> {
    /// Gives `error` back unless it may pass. Otherwise waits until the session is connected and
    /// its reads show whether the failed call took effect.
    pub(super) async fn after(&mut self, mut error: Error) -> Result<()> {
        use Error::{ConnectionLoss, SessionMoved, Throttled};
        while matches!(error, ConnectionLoss | SessionMoved | Throttled) {
            let mut states = self.link.client()?.state_watcher();
            self.failures = self.failures.saturating_add(1);
            if let Some(doublings) = self.failures.checked_sub(PROMPT_TRIES + 1)
                && states.state() == SessionState::Connected
            {
                let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings));
                let pause = self.link.client()?.sleep(pause.min(LONGEST_PAUSE));
                // A stopped server's timers never ring.
                or(pause, async { _ = states.changed_async().await }).await;
            }
            while states.state() == SessionState::Disconnected {
                states.changed_async().await;
            }
            // A cluster member may be behind the leader that took the call. A session that has
            // ended refuses this with the cause.
            let has_ended = states.state().is_terminated();
            match self.link.send(|zk| zk.sync("/")).await {
                Err(next) if !has_ended => error = next,
                outcome => return outcome,
            }
        }
        Err(error)
    }
}

pub(super) fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NoNode { .. }) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn child(parent: &str, name: &str) -> String {
    [parent.trim_end_matches('/'), "/", name].concat()
}

pub(super) fn parent_and_name(path: &str) -> (&str, &str) {
    match path.rsplit_once('/').unwrap_or_default() {
        ("", name) => ("/", name),
        parts => parts,
    }
}
