//! Turns zoo.cfg into a server's settings. `docs/configuration.md` lists the keys.

use std::path::Path;
use std::time::Duration;

use super::admin::admin;
use super::clients::clients;
use super::ensemble::ensemble;
use super::inert;
use super::properties::{Properties, Result};
use super::security::security;
use crate::server::ServerBuilder;
use crate::storage::DataDir;

const LARGEST_INT: u64 = i32::MAX as u64;

/// Reads ZooKeeper's configuration file. More can be set on the builder before it is started.
pub fn read_config(path: impl AsRef<Path>) -> Result<ServerBuilder> {
    let mut file = Properties::read(path.as_ref())?;
    let mut builder = ServerBuilder::default();
    for section in [storage, sessions, security, admin] {
        builder = section(&mut file, builder)?;
    }
    let (builder, client_address) = ensemble(&mut file, builder)?;
    let builder = clients(&mut file, builder, client_address)?;
    inert::accept(&mut file);
    file.finish();
    Ok(builder)
}

fn storage(file: &mut Properties, mut builder: ServerBuilder) -> Result<ServerBuilder> {
    let dir = file
        .file("dataDir")?
        .ok_or_else(|| file.missing("dataDir", "it says where the data is kept"))?;
    let dir = match file.file("dataLogDir")? {
        Some(logs) => DataDir::new(dir).with_log_dir(logs),
        None => DataDir::new(dir),
    };
    let options = &mut builder.storage_options;
    options.fsync = !file.waiver("forceSync", "no")?;
    options.snapshot_transactions = file.number("snapCount", 1..=LARGEST_INT)?;
    let kib = file.number("preAllocSize", 1..=LARGEST_INT)?;
    options.segment_bytes = kib.map_or(options.segment_bytes, |kib| kib << 10);
    options.snapshots_kept =
        file.number("autopurge.snapRetainCount", 0..=1 << 20)?.unwrap_or(options.snapshots_kept);
    builder.settings.enforces_quotas = file.flag("enforceQuota")?.unwrap_or(true);
    // TTL nodes need no switch.
    file.flag("extendedTypesEnabled")?;
    if let Some(millis) = file.number("znode.container.checkIntervalMs", 1..=LARGEST_INT)? {
        builder = builder.container_sweep(Duration::from_millis(millis));
    }
    Ok(builder.data_dir(dir))
}

fn sessions(file: &mut Properties, mut builder: ServerBuilder) -> Result<ServerBuilder> {
    let tick = file.number("tickTime", 1..=LARGEST_INT)?.unwrap_or(3000);
    builder.listen.tick = Some(Duration::from_millis(tick));
    let mut timeout = |key, ticks: u64| {
        let convert = |value: &str| {
            if value == "-1" {
                Some(ticks * tick)
            } else {
                value.parse().ok().filter(|it| (1..=LARGEST_INT).contains(it))
            }
        };
        Ok(file.value(key, "a number of milliseconds, or -1", convert)?.unwrap_or(ticks * tick))
    };
    let (least, most) = (timeout("minSessionTimeout", 2)?, timeout("maxSessionTimeout", 20)?);
    if least > most {
        return Err(file.bad(
            "minSessionTimeout",
            &least.to_string(),
            format_args!("at most maxSessionTimeout, {most}"),
        ));
    }
    file.number("initLimit", 0..=LARGEST_INT)?;
    file.number("syncLimit", 0..=LARGEST_INT)?;
    Ok(builder.session_timeouts(Duration::from_millis(least)..=Duration::from_millis(most)))
}
