//! A service reads its settings from a cache, and hears when an operator changes them.
//!
//! `cargo run --example hot_config`

use std::time::Duration;

use zoolet::recipes::Cache;
use zoolet::{CreateMode, Server};

fn show(config: &Cache) {
    println!("settings:");
    for (name, (value, _)) in config.children("/config") {
        println!("  {name} = {}", value.escape_ascii());
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Server::in_memory()?;
    let operator = server.connect()?;
    operator.mkdir("/config", CreateMode::Persistent)?;
    operator.create("/config/log_level", "info", CreateMode::Persistent)?;

    // A clone for each thread that needs settings would share these contents.
    let mut config = Cache::load(&server.connect()?, "/config").wait()?;
    show(&config);

    operator.set_data("/config/log_level", "debug", None)?;
    config.changed().timeout(Duration::from_secs(10)).wait()?;
    show(&config);

    operator.create("/config/workers", "8", CreateMode::Persistent)?;
    config.changed().timeout(Duration::from_secs(10)).wait()?;
    show(&config);
    Ok(())
}
