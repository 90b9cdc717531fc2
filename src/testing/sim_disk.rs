//! A disk in memory that keeps no more of its promises than a real one must.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use crate::host::{Disk, DiskFile};

const SECTOR: usize = 512;

/// A simulated disk. Clones share it.
///
/// At a [crash](Self::crash) each unsynced write is kept, dropped or torn, sector by sector, and
/// each unsynced change to a directory is kept or forgotten. After a failed sync, as on Linux, the
/// writes stay readable but never become durable.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

type Entries = BTreeMap<PathBuf, Arc<Mutex<File>>>;

#[derive(Default)]
struct State {
    entries: Entries,
    durable_entries: Entries,
    /// Each is one step: the names that it removes and sets.
    unsynced_entries: Vec<(Option<PathBuf>, Entries)>,
    locked: BTreeSet<PathBuf>,
    random: Rng,
    calls: u64,
    /// The calls that fail, by number.
    failing: Option<(std::ops::Range<u64>, ErrorKind)>,
    capacity: Option<u64>,
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Edit>,
}

enum Edit {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

fn write(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    file.resize(file.len().max(offset + bytes.len()), 0);
    file[offset..offset + bytes.len()].copy_from_slice(bytes);
}

impl Edit {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => write(file, *offset, bytes),
            Self::Truncate(size) => file.resize(*size, 0),
        }
    }

    fn apply_partly(&self, file: &mut Vec<u8>, random: &mut Rng) {
        let is_torn = random.u8(..3) == 2;
        let (Self::Write(offset, bytes), true) = (self, is_torn) else {
            if random.bool() {
                self.apply(file);
            }
            return;
        };
        let (first, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
        let mut offset = *offset;
        for sector in [first].into_iter().chain(rest.chunks(SECTOR)) {
            let kept =
                [0, sector.len(), sector.len(), random.usize(..=sector.len())][random.usize(..4)];
            if kept > 0 {
                write(file, offset, &sector[..kept]);
            }
            offset += sector.len();
        }
    }
}

impl File {
    fn holding(bytes: Vec<u8>) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self { durable: bytes.clone(), bytes, unsynced: Vec::new() }))
    }

    fn edit(&mut self, edit: Edit) {
        edit.apply(&mut self.bytes);
        self.unsynced.push(edit);
    }
}

impl State {
    fn count_call(&mut self) -> io::Result<()> {
        self.calls += 1;
        match self.failing.as_ref().filter(|(calls, _)| calls.contains(&(self.calls - 1))) {
            Some((_, ErrorKind::Other)) => Err(io::Error::other("simulated I/O error")),
            Some((_, kind)) => Err((*kind).into()),
            None => Ok(()),
        }
    }

    fn change_entries(&mut self, removed: Option<&Path>, added: Entries) {
        let step = (removed.map(PathBuf::from), added);
        Self::apply_entries(&mut self.entries, &step);
        self.unsynced_entries.push(step);
    }

    fn apply_entries(entries: &mut Entries, (removed, added): &(Option<PathBuf>, Entries)) {
        if let Some(path) = removed {
            entries.remove(path);
        }
        entries.extend(added.clone());
    }

    fn find(&self, path: &Path) -> io::Result<Arc<Mutex<File>>> {
        self.entries.get(path).cloned().ok_or(ErrorKind::NotFound.into())
    }

    fn used_bytes(&self) -> u64 {
        self.entries.values().map(|file| file.lock().bytes.len() as u64).sum()
    }
}

impl SimDisk {
    /// An empty disk. The seed decides what crashes keep.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State { random: Rng::with_seed(seed), ..State::default() })))
    }

    /// A disk on which these files are durable.
    pub fn with_files(seed: u64, files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) -> Self {
        let disk = Self::new(seed);
        let entries =
            Entries::from_iter(files.into_iter().map(|(path, bytes)| (path, File::holding(bytes))));
        let mut state = disk.0.lock();
        (state.durable_entries, state.entries) = (entries.clone(), entries);
        drop(state);
        disk
    }

    /// Every file, as a reader would find it now.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.0
            .lock()
            .entries
            .iter()
            .map(|(path, file)| (path.clone(), file.lock().bytes.clone()))
            .collect()
    }

    /// Cuts the power: every call on this disk fails from now on. Returns the disk as it comes
    /// back.
    pub fn crash(&self) -> Self {
        let state = &mut *self.0.lock();
        state.failing = Some((0..u64::MAX, ErrorKind::Other));
        let mut entries = state.durable_entries.clone();
        for step in state.unsynced_entries.iter().filter(|_| state.random.bool()) {
            State::apply_entries(&mut entries, step);
        }
        let seed = state.random.u64(..);
        let kept = |(path, file): (PathBuf, Arc<Mutex<File>>)| {
            let file = file.lock();
            let mut bytes = file.durable.clone();
            file.unsynced.iter().for_each(|edit| edit.apply_partly(&mut bytes, &mut state.random));
            (path, bytes)
        };
        Self::with_files(seed, entries.into_iter().map(kept))
    }

    /// How many calls have been made, on the disk and on its files.
    pub fn calls(&self) -> u64 {
        self.0.lock().calls
    }

    /// Lets `after` more calls succeed, and fails the `count` after those: with
    /// [`StorageFull`](ErrorKind::StorageFull) for ENOSPC, say, or [`Other`](ErrorKind::Other) for
    /// EIO.
    pub fn fail(&self, after: u64, count: u64, kind: ErrorKind) {
        let mut state = self.0.lock();
        let first = state.calls.saturating_add(after);
        state.failing = Some((first..first.saturating_add(count), kind));
    }

    /// Makes writes fail that would take the files' total size past `bytes`.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.0.lock().capacity = bytes;
    }

    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        state.count_call().map(|()| state)
    }
}

impl Disk for SimDisk {
    fn create_dir(&self, _dir: &Path) -> io::Result<()> {
        self.call().map(drop)
    }

    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        struct Lock(SimDisk, PathBuf);
        impl Drop for Lock {
            fn drop(&mut self) {
                self.0.0.lock().locked.remove(&self.1);
            }
        }
        let is_free = self.call()?.locked.insert(dir.into());
        if is_free {
            Ok(Box::new(Lock(self.clone(), dir.into())))
        } else {
            Err(ErrorKind::WouldBlock.into())
        }
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let state = self.call()?;
        let names =
            state.entries.keys().filter_map(|path| path.strip_prefix(dir).ok()?.iter().next());
        Ok(BTreeSet::from_iter(names)
            .into_iter()
            .map(|name| name.to_string_lossy().into())
            .collect())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.call()?;
        let file = match state.find(path) {
            Ok(file) => {
                file.lock().edit(Edit::Truncate(0));
                file
            }
            Err(_) => {
                let file = File::holding(Vec::new());
                state.change_entries(None, [(path.into(), file.clone())].into());
                file
            }
        };
        Ok(Box::new(Handle { disk: self.clone(), file }))
    }

    fn open(&self, path: &Path, _writable: bool) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(Handle { disk: self.clone(), file: self.call()?.find(path)? }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.find(from).map(|file| state.change_entries(Some(from), [(to.into(), file)].into()))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.find(path).map(|_| state.change_entries(Some(path), Entries::new()))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let State { unsynced_entries, durable_entries, .. } = &mut *self.call()?;
        let is_here = |(removed, added): &mut (Option<PathBuf>, Entries)| {
            removed.iter().chain(added.keys()).any(|path| path.parent() == Some(dir))
        };
        unsynced_entries
            .extract_if(.., is_here)
            .for_each(|step| State::apply_entries(durable_entries, &step));
        Ok(())
    }
}

struct Handle {
    disk: SimDisk,
    file: Arc<Mutex<File>>,
}

impl DiskFile for Handle {
    fn size(&self) -> io::Result<u64> {
        self.disk.call().map(|_| self.file.lock().bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let _state = self.disk.call()?;
        io::Read::read(
            &mut self.file.lock().bytes.get(offset as usize..).unwrap_or_default(),
            buffer,
        )
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let state = self.disk.call()?;
        let room =
            state.capacity.map_or(u64::MAX, |capacity| capacity.saturating_sub(state.used_bytes()));
        let mut file = self.file.lock();
        let fits = (file.bytes.len() as u64)
            .saturating_add(room)
            .saturating_sub(offset)
            .min(bytes.len() as u64);
        if fits > 0 {
            file.edit(Edit::Write(offset as usize, bytes[..fits as usize].into()));
        }
        if fits == bytes.len() as u64 { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.disk.call().map(|_| self.file.lock().edit(Edit::Truncate(size as usize)))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        let result = state.count_call();
        let File { unsynced, durable, .. } = &mut *self.file.lock();
        for edit in unsynced.drain(..) {
            match result {
                Ok(()) => edit.apply(durable),
                // Some may have reached the disk. No later sync will write the rest.
                Err(_) => edit.apply_partly(durable, &mut state.random),
            }
        }
        result
    }
}

impl fmt::Debug for SimDisk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.0.lock().entries.keys()).finish()
    }
}
