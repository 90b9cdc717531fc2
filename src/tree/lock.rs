//! A read-write lock that is cheap for writers, and whose readers share no cache line.
//!
//! A plain lock has the first merit and a sharded one the second. This is a plain lock that, while
//! writes are rare, lends each reading thread's shard a reference. A writer takes back only those.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use parking_lot::{
    MappedRwLockReadGuard, MappedRwLockWriteGuard, Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard,
};
use triomphe::Arc;

const SHARDS: usize = u32::BITS as usize;
/// With more writes than one to this many reads, lending costs more than it saves.
const READS_BEFORE_LENDING: u32 = 16;

pub(super) struct LendingLock<T> {
    main: RwLock<Arc<T>>,
    /// Through `main`, since the last write. Readers race on it, so it may count too few.
    reads: AtomicU32,
    /// A bit for each shard that has a reference. It changes only under `main`.
    lent: AtomicU32,
    shards: Box<[Shard<T>; SHARDS]>,
}

type Shard<T> = CachePadded<RwLock<Option<Arc<T>>>>;

/// How many live threads have each shard's number.
static SEATED: Mutex<[usize; SHARDS]> = Mutex::new([0; SHARDS]);

/// A thread's shard in every lock. It is given back, so threads share one only if there are many.
struct Seat(usize);

impl Seat {
    fn least_taken() -> Self {
        let mut seated = SEATED.lock();
        let least = (0..SHARDS).min_by_key(|&shard| seated[shard]).unwrap_or(0);
        seated[least] += 1;
        Self(least)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        SEATED.lock()[self.0] -= 1;
    }
}

#[inline]
fn own_shard() -> usize {
    thread_local!(static SEAT: Seat = Seat::least_taken());
    SEAT.try_with(|seat| seat.0).unwrap_or(0)
}

impl<T> LendingLock<T> {
    pub(super) fn new(value: T) -> Self {
        let (reads, lent, shards) = Default::default();
        Self { main: RwLock::new(Arc::new(value)), reads, lent, shards }
    }

    #[inline]
    pub(super) fn read(&self) -> MappedRwLockReadGuard<'_, T> {
        let shard = own_shard();
        if self.lent.load(Relaxed) & 1 << shard != 0
            && let Ok(guard) = RwLockReadGuard::try_map(self.shards[shard].read(), Option::as_deref)
        {
            return guard;
        }
        self.read_main(shard)
    }

    fn read_main(&self, shard: usize) -> MappedRwLockReadGuard<'_, T> {
        let (main, reads) = (self.main.read(), self.reads.load(Relaxed));
        if reads < READS_BEFORE_LENDING {
            self.reads.store(reads + 1, Relaxed);
        } else if let Some(mut reference) = self.shards[shard].try_write() {
            *reference = Some(main.clone());
            self.lent.fetch_or(1 << shard, Relaxed);
        }
        RwLockReadGuard::map(main, |value| &**value)
    }

    pub(super) fn write(&self) -> MappedRwLockWriteGuard<'_, T> {
        let main = self.main.write();
        let mut lent = self.lent.load(Relaxed);
        self.lent.store(0, Relaxed);
        self.reads.store(0, Relaxed);
        while lent != 0 {
            *self.shards[lent.trailing_zeros() as usize].write() = None;
            lent &= lent - 1;
        }
        RwLockWriteGuard::map(main, |it| Arc::get_mut(it).expect("every reference is back"))
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_write_takes_back_what_many_reads_were_lent() {
        let lock = LendingLock::new(1);
        (0..=READS_BEFORE_LENDING).for_each(|_| assert_eq!(*lock.read(), 1));
        let borrowed = lock.read();
        assert!(!lock.main.is_locked());
        drop(borrowed);
        *lock.write() = 2;
        assert_eq!((*lock.read(), lock.lent.load(Relaxed)), (2, 0));
    }

    #[test]
    fn no_reader_sees_half_a_write_or_goes_back() {
        const WRITES: u32 = 200;
        let lock = LendingLock::new([0, 0]);
        let read_to_the_end = || {
            let mut seen = 0;
            while seen < WRITES {
                let [first, second] = *lock.read();
                assert!(first == second && first >= seen);
                seen = first;
                thread::yield_now();
            }
        };
        thread::scope(|scope| {
            (0..SHARDS + 2).for_each(|_| drop(scope.spawn(read_to_the_end)));
            for number in 1..=WRITES {
                let mut pair = lock.write();
                pair[0] = number;
                thread::yield_now();
                pair[1] = number;
                drop(pair);
                (0..2 * READS_BEFORE_LENDING).for_each(|_| assert_eq!(*lock.read(), [number; 2]));
            }
        });
    }
}
