//! openraft's view of the log: the latest entries from memory, and older ones from the disk.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use openraft::storage::{IOFlushed, LogState, RaftLogReader, RaftLogStorage};

use super::notes;
use crate::cluster::Replica;
use crate::cluster::types::{Entry, LogId, Types, Vote, encode, weight};
use crate::storage::{RecordAt, Store};

/// The most that is kept in memory for a member that lags.
const CACHE_BYTES: usize = 16 << 20;
/// What is sent to a follower at once, unless one entry is larger.
const MESSAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(in crate::cluster) struct Entries {
    pub(super) purged: Option<LogId>,
    pub(super) last: Option<LogId>,
    /// The end of the log. It has all that is not yet on disk.
    recent: VecDeque<Entry>,
    recent_bytes: usize,
    /// No one is expected to read the entries up to this index again.
    spent: Option<u64>,
    /// What is on disk, with each entry's weight.
    written: VecDeque<(RecordAt, usize)>,
    /// The weight of all that was found at the start or added since.
    pub(super) total_bytes: u64,
}

impl Entries {
    fn add_recent(&mut self, new: &[Entry], spent: Option<u64>) {
        let bytes = new.iter().map(weight).sum::<usize>();
        (self.last, self.spent) = (new.last().map(|entry| entry.log_id).or(self.last), spent);
        self.recent.extend(new.iter().cloned());
        self.recent_bytes += bytes;
        self.total_bytes += bytes as u64;
    }

    pub(super) fn add_written(&mut self, records: impl IntoIterator<Item = (RecordAt, usize)>) {
        self.written.extend(records);
        let (written, spent) = (self.written.back().map(|(record, _)| record.index), self.spent);
        self.forget_recent(|entry, bytes| {
            let index = Some(entry.log_id.index);
            index <= written && (index <= spent || bytes > CACHE_BYTES)
        });
    }

    fn forget_recent(&mut self, is_spare: impl Fn(&Entry, usize) -> bool) {
        while let Some(entry) = self.recent.pop_front_if(|it| is_spare(it, self.recent_bytes)) {
            self.recent_bytes -= weight(&entry);
        }
    }

    pub(super) fn purge(&mut self, last: LogId) {
        (self.purged, self.last) = (Some(last), self.last.max(Some(last)));
        self.forget_recent(|entry, _| entry.log_id.index <= last.index);
        let count = self.written.partition_point(|(record, _)| record.index <= last.index);
        self.written.drain(..count);
    }

    /// The first entries in `range` that weigh about `bytes`: those to read, and those at hand.
    fn find(&self, range: Range<u64>, bytes: usize) -> (Vec<RecordAt>, Vec<Entry>) {
        let mut total = 0;
        let mut fits = |weight: usize| {
            total += weight;
            total == weight || total <= bytes
        };
        let start = range.start.max(self.purged.map_or(0, |purged| purged.index + 1));
        let first_recent = self.recent.front().map_or(u64::MAX, |entry| entry.log_id.index);
        let old = (self.written.range(self.written.partition_point(|it| it.0.index < start)..))
            .take_while(|(it, weight)| it.index < range.end.min(first_recent) && fits(*weight))
            .map(|&(record, _)| record)
            .collect();
        let skipped = (start.saturating_sub(first_recent) as usize).min(self.recent.len());
        let recent = (self.recent.range(skipped..))
            .take_while(|entry| entry.log_id.index < range.end && fits(weight(entry)))
            .cloned()
            .collect();
        (old, recent)
    }
}

fn read_old(store: &Store, records: &[RecordAt]) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::with_capacity(records.len());
    let read = store.read_records(records, |record| {
        notes::read_entry(&record).map(|entry| entries.extend(entry))
    });
    read.map(|()| entries).map_err(io::Error::other)
}

#[derive(Clone)]
pub(in crate::cluster) struct LogStore(pub(in crate::cluster) Arc<Replica>);

impl LogStore {
    fn read(&self, range: Range<u64>, bytes: usize) -> io::Result<Vec<Entry>> {
        let (old, recent) = self.0.writer.entries.lock().find(range, bytes);
        match &self.0.writer.store {
            Some(store) if !old.is_empty() => Ok([read_old(store, &old)?, recent].concat()),
            _ => Ok(recent),
        }
    }

    /// The last entry that is applied here and, if this member leads, that every other one has.
    fn last_spent(&self) -> Option<u64> {
        let watched = self.0.raft.get()?.metrics();
        let metrics = watched.borrow_watched();
        let matched = metrics.replication.iter().flat_map(|members| members.values().copied());
        matched.fold(metrics.last_applied, Option::min).map(|log_id| log_id.index)
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => index + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index + 1,
            Bound::Excluded(&index) => index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start..end, usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, MESSAGE_BYTES)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.0.identity.lock().vote())
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let entries = self.0.writer.entries.lock();
        Ok(LogState { last_purged_log_id: entries.purged, last_log_id: entries.last })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.0.identity.lock().set_vote(vote);
        let identity = encode(&*self.0.identity.lock());
        self.0.writer.run(move |log| log.store.set_member(identity)).await.map(drop)
    }

    async fn append<I>(&mut self, new: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry, IntoIter: Send> + Send,
    {
        let (new, spent) = (Vec::from_iter(new), self.last_spent());
        self.0.writer.entries.lock().add_recent(&new, spent);
        let is_leader =
            self.0.identity.lock().vote().is_some_and(|it| it.leader_id.voted_for == self.0.id);
        self.0.writer.append(new, flushed, is_leader).await
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let end = last.map_or(0, |last| last.index + 1);
        let ended = self.0.writer.run(move |log| {
            notes::append_end(log, end);
            log.commit()
        });
        ended.await?;
        let mut entries = self.0.writer.entries.lock();
        entries.last = last;
        while entries.written.pop_back_if(|(record, _)| record.index >= end).is_some() {}
        while let Some(entry) = entries.recent.pop_back_if(|entry| entry.log_id.index >= end) {
            entries.recent_bytes -= weight(&entry);
        }
        Ok(())
    }

    /// The files go later, with the snapshot that they follow.
    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.0.writer.entries.lock().purge(last);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use openraft::EntryPayload;

    use super::*;
    use crate::cluster::types::Batch;

    /// Of five entries of `bytes` each, those left in memory and those to be read from the disk.
    fn places(bytes: usize, written: u64, spent: Option<u64>) -> (Vec<u64>, Vec<u64>) {
        let batch = Arc::new(Batch { txns: vec![0; bytes], ..Batch::default() });
        let mut entries = Entries::default();
        for index in 1..=5 {
            let payload = EntryPayload::Normal(batch.clone());
            let entry = Entry { log_id: LogId::new_term_index(1, index), payload };
            entries.add_recent(&[entry], spent);
        }
        entries.add_written((1..=written).map(|index| {
            let mut record = RecordAt::default();
            record.index = index;
            (record, bytes)
        }));
        let (old, recent) = entries.find(1..6, usize::MAX);
        (recent.iter().map(|it| it.log_id.index).collect(), old.iter().map(|it| it.index).collect())
    }

    #[test]
    fn an_entry_leaves_memory_once_it_is_written_and_spent() {
        assert_eq!(places(100, 5, None), (vec![1, 2, 3, 4, 5], vec![]));
        assert_eq!(places(100, 5, Some(3)), (vec![4, 5], vec![1, 2, 3]));
        assert_eq!(places(100, 2, Some(3)), (vec![3, 4, 5], vec![1, 2]));
        assert_eq!(places(100, 0, Some(5)), (vec![1, 2, 3, 4, 5], vec![]));
    }

    #[test]
    fn only_so_much_is_kept_for_a_member_that_lags() {
        assert_eq!(places(CACHE_BYTES / 3, 5, None), (vec![4, 5], vec![1, 2, 3]));
        assert_eq!(places(CACHE_BYTES / 3, 1, None), (vec![2, 3, 4, 5], vec![1]));
    }
}
