//! The real file system.

use std::any::Any;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

use super::{Disk, DiskFile};

/// The operating system's file system.
#[derive(Debug, Default)]
pub struct OsDisk;

/// Files hold session passwords, so they are private even in a directory that is not.
fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true);
    options
}

/// The bytes of a file of settings, which is refused if it is larger than `most_mib` MiB.
#[cfg(any(feature = "migrate", feature = "tls"))]
pub(crate) fn read_small_file(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    use std::io::Read;

    let (most, mut bytes) = (most_mib << 20, Vec::new());
    if File::open(path)?.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!("it is larger than {most_mib} MiB")));
    }
    Ok(bytes)
}

impl Disk for OsDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let dir = std::path::absolute(dir)?;
        let missing = dir.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&dir)?;
        dir.ancestors().skip(1).take(missing).try_for_each(|parent| self.sync_dir(parent))
    }

    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        let file = private_file().open(dir.join("lock"))?;
        file.try_lock()?;
        Ok(Box::new(Lock(file)))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn create(&self, file: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(private_file().truncate(true).open(file)?))
    }

    fn open(&self, file: &Path, writable: bool) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OpenOptions::new().read(true).write(writable).open(file)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(file)
    }

    /// The blocks are freed a few at a time, unless another name still leads to them.
    #[cfg(unix)]
    fn remove_gently(&self, file: &Path) -> io::Result<()> {
        use std::os::unix::fs::MetadataExt;
        const STEP: u64 = 4 << 20;

        let opened = OpenOptions::new().write(true).open(file);
        self.remove(file)?;
        let Ok(orphan) = opened else { return Ok(()) };
        let metadata = orphan.metadata()?;
        let steps = if metadata.nlink() == 0 { metadata.len() / STEP } else { 0 };
        (1..steps).rev().try_for_each(|step| orphan.set_len(step * STEP).and(orphan.sync_data()))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        // Windows cannot open a directory as a file; NTFS journals the entries itself.
        if cfg!(unix) { File::open(dir)?.sync_all() } else { Ok(()) }
    }
}

struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that the host is forking shares the descriptor.
        let _ = self.0.unlock();
    }
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_at(self, buffer, offset);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_read(self, buffer, offset);
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::write_all_at(self, bytes, offset);
        #[cfg(windows)]
        return io::Seek::seek(&mut &*self, io::SeekFrom::Start(offset))
            .and_then(|_| io::Write::write_all(&mut &*self, bytes));
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_gentle_removal_frees_a_file_in_steps_and_spares_one_with_a_link() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let [first, second] = ["first", "second"].map(|name| folder.path().join(name));
        let file = OsDisk.create(&first)?;
        file.truncate(20 << 20)?;
        fs::hard_link(&first, &second)?;
        OsDisk.remove_gently(&first)?;
        assert_eq!((first.exists(), file.size()?), (false, 20 << 20));
        OsDisk.remove_gently(&second)?;
        assert_eq!((second.exists(), file.size()?), (false, 4 << 20));
        Ok(())
    }
}
