//! Embeds a durable server, uses it in process, and finds the data again after a reopen.

use zoolet::{CreateMode, Server};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;

    let server = Server::builder().data_dir(folder.path()).start()?;
    let zk = server.connect()?;
    zk.create("/config", b"v1", CreateMode::Persistent)?;
    zk.create("/online", b"", CreateMode::Ephemeral)?;
    let (data, stat, watcher) = zk.get_and_watch_data("/config")?;
    println!("/config is {data:?} at version {}", stat.version);

    zk.set_data("/config", b"v2", Some(stat.version))?;
    println!("the watcher saw {:?}", watcher.changed()?.event_type);
    if let Err(error) = zk.set_data("/config", b"v3", Some(stat.version)) {
        println!("a stale write is refused: {error}");
    }
    server.stop();

    let server = Server::builder().data_dir(folder.path()).start()?;
    let zk = server.connect()?;
    println!("after a reopen /config is {:?}", zk.get_data("/config")?.0);
    println!("and the ephemeral node is gone: {:?}", zk.list_children("/")?);
    zk.delete("/config", None)?;
    Ok(())
}
