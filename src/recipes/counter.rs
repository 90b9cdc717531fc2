//! A number that many can change.

use super::Attempt;
use super::commit::commit_once;
use super::place::Place;
use crate::{Client, CreateMode, Error, MultiWriter, Result};

/// An `i64` that starts at 0, kept as eight big-endian bytes.
///
/// A change that succeeds was applied exactly once. One that is cancelled, times out or loses its
/// session was applied once or not at all.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// let invoices = zoolet::recipes::Counter::new(&server.connect()?, "/invoices");
/// assert_eq!(invoices.add(5).wait()?, 5);
/// assert!(invoices.compare_and_set(5, 100).wait()?);
/// assert_eq!(invoices.get().wait()?, 100);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Counter(Place);

impl Counter {
    /// The counter at `path`.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(Place::new(client, path))
    }

    /// The value.
    pub fn get(&self) -> Attempt<'static, i64> {
        self.0.attempt(|link, path| async move {
            link.read(&path).await?.map_or(Ok(0), |(data, _)| decode(&path, &data))
        })
    }

    /// Adds `amount`, and gives the new value. An overflow fails with `BadArguments`.
    pub fn add(&self, amount: i64) -> Attempt<'static, i64> {
        self.update(move |path, value| match value.checked_add(amount) {
            Some(sum) => Ok((Some(sum), sum)),
            None => Err(Error::bad_arguments(path, "the counter would overflow")),
        })
    }

    /// Sets the value to `new` if it is `expected`, and tells whether it was.
    pub fn compare_and_set(&self, expected: i64, new: i64) -> Attempt<'static, bool> {
        self.update(move |_, value| Ok(((value == expected).then_some(new), value == expected)))
    }

    /// `decide` gives the value to write, if any, and the result.
    fn update<T: Send + 'static>(
        &self,
        decide: impl Fn(&str, i64) -> Result<(Option<i64>, T)> + Send + 'static,
    ) -> Attempt<'static, T> {
        self.0.attempt(|link, path| async move {
            loop {
                // A member that lags could otherwise refuse a comparison on a stale value.
                link.call(|zk| zk.sync(&path)).await?;
                let Some((data, stat)) = link.read(&path).await? else {
                    link.mkdir(&path, CreateMode::Persistent).await?;
                    continue;
                };
                let (new, result) = decide(&path, decode(&path, &data)?)?;
                let Some(new) = new else { return Ok(result) };
                let fill = |multi: &mut MultiWriter| {
                    multi.add_set_data(&path, new.to_be_bytes(), Some(stat.version))
                };
                match commit_once(&link, &path, fill).await {
                    Err(Error::BadVersion { .. } | Error::NoNode { .. }) => {}
                    outcome => return outcome.map(|()| result),
                }
            }
        })
    }
}

fn decode(path: &str, data: &[u8]) -> Result<i64> {
    match data.try_into() {
        Ok(bytes) => Ok(i64::from_be_bytes(bytes)),
        Err(_) if data.is_empty() => Ok(0),
        Err(_) => Err(Error::bad_arguments(path, "a counter's node must hold eight bytes or none")),
    }
}
