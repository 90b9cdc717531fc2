//! Leader election, in Curator's layout.

use std::collections::VecDeque;
use std::sync::Arc;

use super::feed::{Feed, Source};
use super::guard::follow;
use super::link::child;
use super::place::Place;
use super::ticket::Ticket;
use super::{Attempt, line};
use crate::{Client, Data, Error, SessionState, Zxid};

const KIND: &str = "latch-";
const KEPT_CHANGES: usize = 1024;

/// Makes the longest-standing candidate the leader. Curator's `LeaderLatch` can stand in it too.
///
/// ```
/// use zoolet::recipes::{Election, Leadership};
///
/// # let server = zoolet::Server::in_memory()?;
/// let election = Election::new(&server.connect()?, "/scheduler");
/// let first = election.join("host-1").wait()?;
/// let mut second = election.join("host-2").wait()?;
/// assert_eq!(election.leader().wait()?.unwrap(), "host-1");
/// drop(first);
/// assert!(matches!(second.changed().wait()?, Leadership::Leader { .. }));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Election(Place);

/// Where a [`Candidate`] stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Leadership {
    /// It does not lead. Every candidate starts so.
    #[default]
    Follower,
    /// It leads.
    Leader {
        /// A fencing token, greater than that of every earlier leader.
        token: Zxid,
    },
    /// It led, but its session is cut off, so another may have taken over. Stop leading.
    InDoubt,
}

impl Election {
    /// The election at `path`.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(Place::new(client, path))
    }

    /// Stands for election. `id` is what [`leader`](Self::leader) tells others, such as an address.
    pub fn join(&self, id: impl AsRef<[u8]>) -> Attempt<'static, Candidate> {
        let id = Data::from(id.as_ref());
        self.0.attempt(|link, folder| async move {
            let ticket = Ticket::take(&link, &folder, KIND, &id).await?;
            let history = Feed::start(History::default(), |it| stand(ticket, folder, id, it));
            Ok(Candidate { history, given: 0, client: link.client()? })
        })
    }

    /// The leader's id, if there is any candidate.
    pub fn leader(&self) -> Attempt<'static, Option<Data>> {
        self.0.attempt(|link, folder| async move {
            while let Some(first) = line::sorted(link.list(&folder).await?).first() {
                if let Some((id, _)) = link.read(&child(&folder, first)).await? {
                    return Ok(Some(id));
                }
            }
            Ok(None)
        })
    }
}

#[derive(Default)]
struct History {
    latest: VecDeque<Leadership>,
    forgotten: usize,
}

impl History {
    fn now(&self) -> Leadership {
        self.latest.back().copied().unwrap_or_default()
    }

    fn record(&mut self, leadership: Leadership) {
        if leadership != self.now() {
            self.latest.push_back(leadership);
        }
        if self.latest.len() > KEPT_CHANGES {
            self.latest.pop_front();
            self.forgotten += 1;
        }
    }
}

async fn stand(
    mut ticket: Ticket,
    folder: Arc<str>,
    id: Data,
    history: Arc<Source<History>>,
) -> Error {
    let record = |leadership| history.update(|it| it.record(leadership));
    loop {
        let leader = Leadership::Leader { token: ticket.created };
        let report = |is_sure| record(if is_sure { leader } else { Leadership::InDoubt });
        let cause = match ticket.wait_turn().await {
            Ok(()) => follow(ticket.link(), &ticket.path, report).await,
            Err(cause) => cause,
        };
        record(Leadership::Follower);
        if cause != ticket.gone() {
            return cause;
        }
        match Ticket::take(ticket.link(), &folder, KIND, &id).await {
            Ok(next) => ticket = next,
            Err(cause) => return cause,
        }
    }
}

/// Stands in an [`Election`] until it is dropped. If someone deletes its node, it stands again.
///
/// It keeps its session open.
#[derive(Debug)]
#[must_use = "dropping it withdraws from the election"]
pub struct Candidate {
    history: Feed<History>,
    /// How many changes `changed` has given or skipped.
    given: usize,
    client: Client,
}

impl Candidate {
    /// Where it stands now. This makes no call.
    pub fn leadership(&self) -> Leadership {
        match (self.history.read().now(), self.client.state()) {
            (_, state) if state.is_terminated() => Leadership::Follower,
            (Leadership::Leader { .. }, SessionState::Disconnected) => Leadership::InDoubt,
            (leadership, _) => leadership,
        }
    }

    /// Whether it leads now.
    pub fn is_leader(&self) -> bool {
        matches!(self.leadership(), Leadership::Leader { .. })
    }

    /// The next change, in order, from the latest 1024. None is lost to a timeout or a `select!`.
    ///
    /// When the session ends, a leader is given `Follower`, and then this fails with the cause.
    pub fn changed(&mut self) -> Attempt<'_, Leadership> {
        let (history, given) = (&self.history, &mut self.given);
        let from = *given;
        let next = history.until(move |history| {
            let place = from.saturating_sub(history.forgotten);
            history.latest.get(place).map(|it| (*it, history.forgotten + place + 1))
        });
        Attempt::of_stream(&self.client, async move {
            let (leadership, place) = next.await?;
            Ok(move || {
                *given = place;
                leadership
            })
        })
    }

    /// Waits until it leads, and gives the fencing token.
    pub fn elected(&self) -> Attempt<'_, Zxid> {
        let token = |history: &History| match history.now() {
            Leadership::Leader { token } => Some(token),
            _ => None,
        };
        Attempt::new(&self.client, self.history.until(token))
    }
}
