//! Holding something for as long as a node of ours exists.

use futures_lite::future::or;

use super::Attempt;
use super::feed::Feed;
use super::link::Link;
use super::ticket::Ticket;
use crate::{Client, Error, EventType, Result, SessionState, Zxid};

/// Whether a [`Guard`] still holds what it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenure {
    /// The session is connected, and the node is there.
    Held,
    /// The session is cut off, so another may have taken over. Stop until it is `Held` again.
    InDoubt,
    /// The session has ended, or someone has deleted the node. This is final.
    Lost,
}

/// A lock, a semaphore's permit or a place in a group. Dropping it lets go.
///
/// It keeps its session open.
#[derive(Debug)]
#[must_use = "dropping it lets go at once"]
pub struct Guard {
    doubts: Feed<Doubts>,
    ticket: Ticket,
    client: Client,
}

#[derive(Default)]
struct Doubts {
    /// How often the session has been cut off.
    raised: u64,
    /// How often it had been when the node was last seen.
    settled: u64,
}

impl Doubts {
    fn report(&mut self, is_sure: bool) {
        match is_sure {
            true => self.settled = self.raised,
            false => self.raised += 1,
        }
    }
}

impl Guard {
    pub(super) fn new(ticket: Ticket) -> Result<Self> {
        let (link, path) = (ticket.link().clone(), ticket.path.clone());
        let client = link.client()?;
        let doubts = Feed::start(Doubts::default(), |source| async move {
            follow(&link, &path, |is_sure| source.update(|it| it.report(is_sure))).await
        });
        Ok(Self { doubts, ticket, client })
    }

    /// The fencing token. A holder of a lock has a greater one than all whom it had to wait for, so
    /// a resource that refuses tokens below the greatest it has seen shuts out a stale holder.
    pub fn token(&self) -> Zxid {
        self.ticket.created
    }

    /// The path of the node that stands for this guard.
    pub fn path(&self) -> &str {
        &self.ticket.path
    }

    /// Where it stands now. This makes no call.
    pub fn tenure(&self) -> Tenure {
        self.tenure_given(&self.doubts.read())
    }

    fn tenure_given(&self, doubts: &Doubts) -> Tenure {
        match self.client.state() {
            state if state.is_terminated() || self.doubts.has_ended() => Tenure::Lost,
            SessionState::Connected if doubts.settled == doubts.raised => Tenure::Held,
            _ => Tenure::InDoubt,
        }
    }

    /// Whether the tenure is [`Held`](Tenure::Held).
    pub fn is_held(&self) -> bool {
        self.tenure() == Tenure::Held
    }

    /// Waits until it is lost or has been in doubt, however briefly, and tells which.
    pub fn lost(&self) -> Attempt<'_, Tenure> {
        let settled = self.doubts.read().settled;
        Attempt::new(&self.client, async move {
            let doubt = self.doubts.until(|doubts| (doubts.raised > settled).then_some(())).await;
            Ok(match (doubt, self.tenure()) {
                (Err(_), _) | (_, Tenure::Lost) => Tenure::Lost,
                _ => Tenure::InDoubt,
            })
        })
    }

    /// Waits until it is no longer in doubt. If it is lost, this fails with the cause.
    pub fn regained(&self) -> Attempt<'_, ()> {
        let held = |doubts: &Doubts| (self.tenure_given(doubts) == Tenure::Held).then_some(());
        Attempt::new(&self.client, self.doubts.until(held))
    }

    /// Lets go as dropping does, and tells when the node is gone.
    pub fn release(self) -> Attempt<'static, ()> {
        drop(self.doubts);
        Attempt::new(&self.client, self.ticket.cleanup.finish())
    }
}

/// Reports whether the node is sure to exist, until it is gone or the session ends.
pub(super) async fn follow(link: &Link, path: &str, report: impl Fn(bool)) -> Error {
    loop {
        if let Err(cause) = follow_one_connection(link, path, &report).await {
            return cause;
        }
    }
}

/// Returns once the session has been cut off and is back.
async fn follow_one_connection(link: &Link, path: &str, report: &impl Fn(bool)) -> Result<()> {
    let mut states = link.client()?.state_watcher();
    if states.state() == SessionState::Connected {
        let cut_off = async {
            states.changed_async().await;
            Ok(())
        };
        let watch = async {
            loop {
                let (_, _, watcher) = link.call(|zk| zk.get_and_watch_data(path)).await?;
                report(true);
                if watcher.await?.event_type == EventType::NodeDeleted {
                    return Err(Error::NoNode { path: path.into() });
                }
            }
        };
        or(cut_off, watch).await?;
    }
    if !states.state().is_terminated() {
        report(false);
    }
    link.retry().after(Error::ConnectionLoss).await
}
