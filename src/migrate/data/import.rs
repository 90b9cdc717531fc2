//! Finds the files in ZooKeeper's directory that make up its state, and converts them.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::format::FOLDER;
use super::source::Source;
use super::{Progress, Report, Result, Transfer, TransferError};
use super::{begin, copy_myid, log, read_number_file, snapshot};
use crate::host::OsDisk;
use crate::model::Zxid;
use crate::storage::{DataDir, During, entries};

/// Converts the data directory of a ZooKeeper that has been stopped.
///
/// Sessions keep the passwords that ZooKeeper derives from their ids, so their clients resume.
///
/// ```no_run
/// let imported = zoolet::migrate::Import::new("/var/lib/zookeeper").run("/var/lib/zoolet")?;
/// println!("{} nodes", imported.nodes);
/// # Ok::<(), zoolet::migrate::TransferError>(())
/// ```
#[must_use = "nothing is imported until `run`"]
pub struct Import<'a> {
    data: PathBuf,
    logs: Option<PathBuf>,
    checks_digest: bool,
    report: Report<'a>,
}

/// A snapshot or log, with the zxid in its name.
type Numbered = (Zxid, PathBuf);

impl<'a> Import<'a> {
    /// From ZooKeeper's `dataDir`, which is only read.
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self { data: data_dir.into(), logs: None, checks_digest: true, report: Box::new(drop) }
    }

    /// ZooKeeper's `dataLogDir`, if it has one.
    pub fn with_log_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { logs: Some(path.into()), ..self }
    }

    /// Whether a tree that differs from the digest in ZooKeeper's files is refused. Default true.
    pub fn with_digest_check(self, checks_digest: bool) -> Self {
        Self { checks_digest, ..self }
    }

    /// Tells `report` how the work is going, many times a second.
    pub fn with_progress(self, report: impl FnMut(Progress) + 'a) -> Self {
        Self { report: Box::new(report), ..self }
    }

    /// Writes the state, and a copy of `myid`, to a directory that is empty or does not exist.
    pub fn run(mut self, target: impl Into<DataDir>) -> Result<Transfer> {
        let target = target.into();
        target.check_empty()?;
        let draft = self.recover()?;
        begin(&mut self.report, "checking the tree");
        let is_digest_verified = self.checks_digest && draft.check_digest()?;
        let tree = draft.into_tree()?;
        let transfer = Transfer { is_digest_verified, ..Transfer::of(&tree) };
        begin(&mut self.report, "writing");
        copy_myid(&self.data, target.path())?;
        target.seed(tree)?;
        Ok(transfer)
    }

    fn recover(&mut self) -> Result<Draft> {
        let data = files_folder(&self.data)?;
        let log_folder = self.logs.as_deref().map_or(Ok(data.clone()), files_folder)?;
        let (snapshots, logs) = (numbered(&data, "snapshot.")?, numbered(&log_folder, "log.")?);
        let epoch = current_epoch(&data)?;
        let (mut draft, mut passed_over) = self.load(&snapshots, &logs)?;
        let is_vouched_for = match self.logs {
            Some(_) => log_folder == data || log_folder.ends_with(FOLDER),
            None => draft.is_exported && epoch.is_none(),
        };
        if logs.is_empty() && !is_vouched_for {
            return Err(TransferError::NoLogs { path: log_folder });
        }

        let first = logs.partition_point(|&(zxid, _)| zxid <= draft.zxid).saturating_sub(1);
        let mut meter = Meter::new(&mut self.report, "replaying the log", &logs[first..]);
        let replayed = (first..logs.len()).try_for_each(|place| {
            let (path, is_last) = (&logs[place].1, place + 1 == logs.len());
            log::replay(&mut meter.open(path)?, &mut draft, is_last)
        });
        // A leader starts its epoch at a zxid that is in no log, and clients have seen it.
        let named = snapshots.last().map_or(0, |&(zxid, _)| zxid);
        let reached = draft.latest_mark().max(if named as u32 == 0 { 0 } else { named });
        let checked = replayed.and(match draft.zxid {
            after if after < reached => Err(TransferError::Gap { after, reached }),
            _ => Ok(()),
        });
        // The damaged snapshot is the cause, if the older files cannot stand in for it.
        checked.map_err(|error| match error {
            TransferError::Gap { .. } => passed_over.take().unwrap_or(error),
            error => error,
        })?;
        if let Some(error) = passed_over {
            tracing::warn!(%error, "used an older snapshot and its log instead");
        }
        draft.zxid = draft.zxid.max(named).max(i64::from(epoch.unwrap_or(0)) << 32);
        Ok(draft)
    }

    /// The newest snapshot that is whole, and what is wrong with the newest if that is another.
    fn load(
        &mut self,
        snapshots: &[Numbered],
        logs: &[Numbered],
    ) -> Result<(Draft, Option<TransferError>)> {
        let mut newest_error = None;
        for file @ (zxid, path) in snapshots.iter().rev() {
            let step = "reading the snapshot";
            let mut meter = Meter::new(&mut self.report, step, std::slice::from_ref(file));
            match snapshot::read(&mut meter.open(path)?, *zxid) {
                Ok(draft) => return Ok((draft, newest_error)),
                Err(error @ TransferError::Damaged { .. }) => newest_error.get_or_insert(error),
                Err(error) => return Err(error),
            };
        }
        match (logs.first(), newest_error) {
            // Before 3.5 a server wrote no snapshot at its first start.
            (Some((1 | 0x1_0000_0001, _)), error) => Ok((Draft::fresh(), error)),
            (_, Some(error)) => Err(error),
            (_, None) => Err(TransferError::NoData { path: self.data.clone() }),
        }
    }
}

impl fmt::Debug for Import<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Import")
            .field("data", &self.data)
            .field("logs", &self.logs)
            .finish_non_exhaustive()
    }
}

/// People give the folder in zoo.cfg, or the one inside it where they see the files.
fn files_folder(dir: &Path) -> Result<PathBuf> {
    std::fs::metadata(dir).during("open", dir)?;
    let has_folder = entries(&OsDisk, dir)?.iter().any(|name| name == FOLDER);
    Ok(if has_folder { dir.join(FOLDER) } else { dir.into() })
}

/// Oldest first.
fn numbered(folder: &Path, prefix: &str) -> Result<Vec<Numbered>> {
    let parse = |name: String| {
        let rest = name.strip_prefix(prefix)?;
        let digits = rest.strip_suffix(".gz").or(rest.strip_suffix(".snappy")).unwrap_or(rest);
        Some((Zxid::from_str_radix(digits, 16).ok().filter(|&it| it >= 0)?, folder.join(name)))
    };
    let mut files = Vec::from_iter(entries(&OsDisk, folder)?.into_iter().filter_map(parse));
    files.sort();
    Ok(files)
}

/// Only the members of an ensemble have one.
fn current_epoch(folder: &Path) -> Result<Option<i32>> {
    let path = folder.join("currentEpoch");
    let epoch = read_number_file(&path)?.map(|text| text.trim().parse()).transpose();
    epoch.map_err(|_| TransferError::Damaged { path, offset: 0, problem: "it is no number".into() })
}

/// Reports how much of some files has been read.
struct Meter<'r, 'a> {
    report: &'r mut Report<'a>,
    progress: Progress,
}

impl<'r, 'a> Meter<'r, 'a> {
    fn new(report: &'r mut Report<'a>, step: &'static str, files: &[Numbered]) -> Self {
        let total = files.iter().filter_map(|(_, it)| it.metadata().ok()).map(|it| it.len()).sum();
        Self { report, progress: Progress { step, done: 0, total } }
    }

    fn open<'s>(&'s mut self, path: &'s Path) -> Result<Source<'s>> {
        let file = File::open(path).during("open", path)?;
        let count = |bytes| {
            self.progress.done += bytes as u64;
            (self.report)(self.progress);
        };
        Ok(Source::new(path, Counted(file, count)))
    }
}

struct Counted<F>(File, F);

impl<F: FnMut(usize)> Read for Counted<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1(count))
    }
}
