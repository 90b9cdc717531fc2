//! Turns zoo.cfg into a server's settings. `docs/configuration.md` lists the keys.

use std::path::Path;
use std::time::Duration;

use super::properties::{Properties, Result};
use crate::server::ServerBuilder;
use crate::storage::DataDir;

const LARGEST_INT: u64 = i32::MAX as u64;

/// Reads ZooKeeper's configuration file. More can be set on the builder before it is started.
pub fn read_config(path: impl AsRef<Path>) -> Result<ServerBuilder> {
    let mut file = Properties::read(path.as_ref())?;
    let mut builder = ServerBuilder::default();
    for section in [storage, sessions, clients, security] {
        builder = section(&mut file, builder)?;
    }
    file.finish();
    Ok(builder)
}

fn storage(file: &mut Properties, mut builder: ServerBuilder) -> Result<ServerBuilder> {
    let dir = file
        .file("dataDir")?
        .ok_or_else(|| file.missing("dataDir", "it says where the data is kept"))?;
    let dir = file.file("dataLogDir")?.into_iter().fold(DataDir::new(dir), DataDir::with_log_dir);
    let options = &mut builder.storage_options;
    options.fsync = file.flag("forceSync")?.unwrap_or(options.fsync);
    options.snapshot_transactions = file.number("snapCount", 1..=LARGEST_INT)?;
    let kib = file.number("preAllocSize", 1..=LARGEST_INT)?;
    options.segment_bytes = kib.map_or(options.segment_bytes, |kib| kib << 10);
    options.snapshots_kept =
        file.number("autopurge.snapRetainCount", 0..=1 << 20)?.unwrap_or(options.snapshots_kept);
    builder.settings.enforces_quotas = file.flag("enforceQuota")?.unwrap_or(true);
    // TTL nodes need no switch.
    file.flag("extendedTypesEnabled")?;
    let sweep =
        file.number("znode.container.checkIntervalMs", 1..=LARGEST_INT)?.map(Duration::from_millis);
    Ok(sweep.into_iter().fold(builder.data_dir(dir), ServerBuilder::container_sweep))
}

fn sessions(file: &mut Properties, builder: ServerBuilder) -> Result<ServerBuilder> {
    let tick = file.number("tickTime", 1..=LARGEST_INT)?.unwrap_or(3000);
    let mut timeout = |key, ticks: u64| {
        let convert = |value: &str| {
            if value == "-1" { Some(ticks * tick) } else { value.parse().ok().filter(|&it| it > 0) }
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

fn clients(file: &mut Properties, mut builder: ServerBuilder) -> Result<ServerBuilder> {
    let limits = &mut builder.settings.limits;
    limits.connections_per_address =
        file.number("maxClientCnxns", 0..=i32::MAX as usize)?.unwrap_or(60);
    limits.request_bytes =
        file.number("jute.maxbuffer", 64..=256 << 20)?.unwrap_or(limits.request_bytes);
    let words = file.text("4lw.commands.whitelist")?.unwrap_or_default();
    file.flag("admin.enableServer")?;
    let host = file.text("clientPortAddress")?.unwrap_or("0.0.0.0".into());
    let port: u16 = file
        .number("clientPort", 0..=u16::MAX)?
        .ok_or_else(|| file.missing("clientPort", "clients need a port"))?;
    Ok(builder.four_letter_words(words.split(',').map(str::trim)).listen((host, port)))
}

fn security(file: &mut Properties, builder: ServerBuilder) -> Result<ServerBuilder> {
    let digest = file.text("DigestAuthenticationProvider.superDigest")?;
    Ok(digest.into_iter().fold(builder, ServerBuilder::super_digest))
}
