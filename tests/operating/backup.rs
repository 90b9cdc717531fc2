use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use zoolet::{Acls, Backup, CreateMode, DataDir, Error, Server, StorageError, StorageOptions};

use crate::support::wire;
use crate::{Outcome, create_all};

fn restored(file: &Path) -> Outcome<Server> {
    let dir = file.with_extension("restored");
    DataDir::new(&dir).restore(file)?;
    Ok(Server::builder().data_dir(dir).listen("127.0.0.1:0").start()?)
}

#[test]
fn a_restored_server_has_the_data_stats_and_acls() -> Outcome {
    let (home, server) = (tempfile::tempdir()?, Server::in_memory()?);
    let (zk, file) = (server.connect()?, home.path().join("backup"));
    zk.auth("digest", "ops:secret")?;
    zk.create("/a", [0, 255], CreateMode::Persistent.with_acls(Acls::creator_all()))?;
    zk.create("/a/n-", b"", CreateMode::PersistentSequential)?;
    let backup = server.backup(&file)?;
    assert_eq!((backup.zxid, backup.nodes), (server.status().zxid, 6));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o777, 0o600);

    let copy = restored(&file)?;
    let other = copy.connect()?;
    assert!(matches!(other.get_data("/a"), Err(Error::NoAuth { .. })));
    other.auth("digest", "ops:secret")?;
    assert_eq!(other.get_data("/a")?, zk.get_data("/a")?);
    assert_eq!(other.create("/a/n-", b"", CreateMode::PersistentSequential)?.1.into_i64(), 1);
    Ok(())
}

#[test]
fn a_restore_ends_sessions_and_forgets_the_old_members() -> Outcome {
    let home = tempfile::tempdir()?;
    let server = Server::builder().in_memory().listen("127.0.0.1:0").start()?;
    let (_connection, session) = wire::Connection::with_session(server.local_addr().unwrap())?;
    let (zk, file) = (server.connect_as_super()?, home.path().join("backup"));
    zk.create("/lock", b"", CreateMode::Ephemeral)?;
    zk.set_data("/zookeeper/config", "server.1=old:2888:3888", None)?;
    assert_eq!(server.backup(&file)?.ephemerals, 1);

    let copy = restored(&file)?;
    assert_eq!((copy.status().sessions, copy.status().ephemerals), (0, 0));
    let resumed = wire::Connection::open(copy.local_addr().unwrap())?.handshake(&session, 0)?;
    assert_eq!(resumed.timeout, Duration::ZERO, "that is how a client is told of expiry");
    assert_eq!(copy.connect()?.get_data("/zookeeper/config")?.0, "");
    Ok(())
}

/// Each multi raises the versions of the first node and the last, with many frames between them.
fn check_backups_under_load(
    take: impl Fn(&Server, &Path, &Path) -> Result<Backup, StorageError>,
) -> Outcome {
    let (home, mut options) = (tempfile::tempdir()?, StorageOptions::default());
    (options.segment_bytes, options.snapshot_transactions) = (64 << 10, Some(2000));
    let dir = home.path().join("data");
    let server = Server::builder().data_dir(&dir).storage(options).start()?;
    let zk = server.connect()?;
    create_all(&zk, (0..5000).map(|number| format!("/{number}")))?;
    let (is_done, acknowledged) = (AtomicBool::new(false), AtomicI32::new(0));
    let back_up = |round| -> Outcome {
        let (file, before) =
            (home.path().join(format!("backup{round}")), acknowledged.load(SeqCst));
        take(&server, &dir, &file)?;
        let copy = restored(&file)?;
        let version = |path| copy.connect()?.get_data(path).map(|(_, stat)| stat.version);
        match (version("/0")?, version("/4999")?) {
            (first, last) if first == last && first >= before => Ok(()),
            versions => Err(format!("{versions:?} after {before} were acknowledged").into()),
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                let mut multi = zk.new_multi_writer();
                multi.add_set_data("/0", b"", None).unwrap();
                multi.add_set_data("/4999", b"", None).unwrap();
                multi.commit().unwrap();
                acknowledged.fetch_add(1, SeqCst);
            }
        });
        let outcome = (0..6).try_for_each(back_up);
        is_done.store(true, SeqCst);
        outcome
    })
}

#[test]
fn a_server_backs_up_one_moment_while_writes_go_on() -> Outcome {
    check_backups_under_load(|server, _, file| server.backup(file))
}

#[test]
fn a_directory_is_backed_up_while_its_server_writes() -> Outcome {
    check_backups_under_load(|_, dir, file| DataDir::new(dir).backup(file))
}

#[test]
fn nothing_is_overwritten_and_no_draft_is_left() -> Outcome {
    let (home, server) = (tempfile::tempdir()?, Server::in_memory()?);
    let (taken, file) = (home.path().join("taken"), home.path().join("backup"));
    fs::write(&taken, "mine")?;
    assert!(matches!(server.backup(&taken), Err(StorageError::Exists { .. })));
    assert!(matches!(DataDir::new(home.path()).backup(&file), Err(StorageError::NoData { .. })));
    server.backup(&file)?;
    assert!(matches!(DataDir::new(home.path()).restore(&file), Err(StorageError::NotEmpty { .. })));
    assert_eq!(fs::read_to_string(taken)?, "mine");
    assert_eq!(fs::read_dir(home.path())?.count(), 2);
    Ok(())
}

#[test]
fn a_backup_that_is_cut_or_changed_anywhere_is_refused() -> Outcome {
    let (home, server) = (tempfile::tempdir()?, Server::in_memory()?);
    let (file, target) = (home.path().join("backup"), home.path().join("target"));
    server.connect()?.create("/a", "data", CreateMode::Persistent)?;
    server.backup(&file)?;
    let whole = fs::read(&file)?;
    for place in 0..whole.len() {
        let mut changed = whole.clone();
        changed[place] ^= 1;
        for bytes in [&whole[..place], &changed] {
            fs::write(&file, bytes)?;
            let error = DataDir::new(&target).restore(&file).unwrap_err();
            use StorageError::{BadBackup, UnknownVersion};
            assert!(matches!(error, BadBackup { .. } | UnknownVersion { .. }), "{error}");
            assert!(!target.exists());
        }
    }
    Ok(())
}
