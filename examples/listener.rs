//! One tree, shared by the host in process and by an ordinary ZooKeeper client over TCP.

use zookeeper_client as remote;
use zoolet::{CreateMode, Server};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Server::builder().in_memory().listen("127.0.0.1:0").start()?;
    let address = server.local_addr().ok_or("not listening")?;
    println!("listening on {address}");

    let host = server.connect()?;
    host.create("/greeting", "hello from the host", CreateMode::Persistent)?;
    let (_, _, watcher) = host.get_and_watch_data("/greeting")?;

    let client = remote::Client::connect(&address.to_string()).await?;
    let (greeting, _) = client.get_data("/greeting").await?;
    println!("the client read {:?}", String::from_utf8(greeting)?);
    client.set_data("/greeting", b"hello from the network", None).await?;

    watcher.await?;
    println!("the host read {:?}", host.get_data("/greeting")?.0);
    Ok(())
}
