//! A meeting point at the start and at the end of some work.
//!
//! Each party has a node. Whoever sees enough of them waiting sets their data in one multi, so the
//! parties of a round are the nodes that share an `mzxid`, and rounds cannot mix.

use std::sync::Arc;

use super::commit::commit;
use super::link::{Link, child};
use super::place::Place;
use super::ticket::Ticket;
use super::{Attempt, line};
use crate::{Client, Error, MultiWriter, Result, Stat, Zxid};

/// Lets parties in together, a fixed number a round, and lets those of a round out together.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// let barrier = zoolet::recipes::DoubleBarrier::new(&server.connect()?, "/step", 2);
/// let (first, second) = (barrier.enter(), barrier.enter());
/// let (first, second) = (first.wait()?, second.wait()?);
/// let mut leaving = first.leave();
/// assert!(!leaving.is_ready());
/// second.leave().wait()?;
/// leaving.wait()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct DoubleBarrier {
    place: Place,
    parties: usize,
}

impl DoubleBarrier {
    /// The barrier at `path`. All its users must give the same number of parties.
    pub fn new(client: &Client, path: &str, parties: usize) -> Self {
        Self { place: Place::new(client, path), parties }
    }

    /// Waits until a full round of parties is waiting.
    ///
    /// A party that gives up just as its round starts counts as having entered and left.
    pub fn enter(&self) -> Attempt<'static, Participant> {
        let parties = self.parties;
        self.place.attempt(|link, folder| async move {
            if parties == 0 {
                return Err(Error::bad_arguments(&folder, "a barrier needs at least one party"));
            }
            let ticket = Ticket::take(&link, &folder, "party-", &[]).await?;
            admit(&link, &folder, parties).await?;
            loop {
                let (_, stat, watcher) =
                    link.call(|zk| zk.get_and_watch_data(&ticket.path)).await?;
                if stat.version > 0 {
                    let (round, client) = (stat.mzxid, link.client()?);
                    return Ok(Participant { ticket, folder, round, client });
                }
                watcher.await?;
            }
        })
    }
}

/// Starts rounds until too few are waiting for one.
async fn admit(link: &Link, folder: &str, parties: usize) -> Result<()> {
    let mut retry = link.retry();
    loop {
        let names = link.list(folder).await?;
        if names.len() < parties {
            return Ok(());
        }
        let waiting = parties_where(link, folder, names, |stat| stat.version == 0).await?;
        let Some(round) = waiting.get(..parties) else { return Ok(()) };
        let fill = |multi: &mut MultiWriter| {
            round.iter().try_for_each(|path| multi.add_set_data(path, "entered", Some(0)))
        };
        match commit(link, fill).await {
            Ok(()) | Err(Error::NoNode { .. } | Error::BadVersion { .. }) => {}
            Err(error) => retry.after(error).await?,
        }
    }
}

/// The paths of some of these parties, oldest first.
async fn parties_where(
    link: &Link,
    folder: &str,
    names: Vec<String>,
    is_wanted: impl Fn(&Stat) -> bool,
) -> Result<Vec<String>> {
    let paths = Vec::from_iter(line::sorted(names).iter().map(|name| child(folder, name)));
    let nodes = link.read_each(&paths).await?.into_iter().zip(paths);
    let wanted = nodes.filter(|(node, _)| node.as_ref().is_ok_and(|(_, stat)| is_wanted(stat)));
    Ok(wanted.map(|(_, path)| path).collect())
}

/// A party inside a [`DoubleBarrier`]. If it is dropped or its session ends, it has left.
#[derive(Debug)]
#[must_use = "dropping it leaves without waiting"]
pub struct Participant {
    ticket: Ticket,
    folder: Arc<str>,
    round: Zxid,
    client: Client,
}

impl Participant {
    /// Names the round: the same for all its parties, and greater for later rounds.
    pub fn round(&self) -> Zxid {
        self.round
    }

    /// Leaves, and waits until the rest of the round has too.
    pub fn leave(self) -> Attempt<'static, ()> {
        let Self { ticket, folder, round, client } = self;
        Attempt::new(&client, async move {
            let link = ticket.link().clone();
            ticket.cleanup.finish().await?;
            let names = link.list(&folder).await?;
            let is_peer = |stat: &Stat| stat.version > 0 && stat.mzxid == round;
            for peer in parties_where(&link, &folder, names, is_peer).await? {
                link.outlast(&peer).await?;
            }
            Ok(())
        })
    }
}
