//! The keys of zoo.cfg for the admin endpoint.

use super::properties::{Properties, Result};
use crate::server::ServerBuilder;

#[cfg(feature = "admin")]
pub(super) fn admin(file: &mut Properties, mut builder: ServerBuilder) -> Result<ServerBuilder> {
    use std::net::{IpAddr, Ipv4Addr};

    const DEFAULT_PORT: u16 = 8080;
    let is_enabled = file.flag("admin.enableServer")?;
    if is_enabled == Some(false) {
        builder.admin.endpoint = crate::server::admin::Endpoint::Off;
        return Ok(builder);
    }
    file.refuse_flag("admin.forceHttps", "HTTPS on the admin port")?;
    file.refuse_flag("admin.needClientAuth", "client certificates on the admin port")?;
    file.value("admin.commandURL", "/commands", |url| (url == "/commands").then_some(()))?;
    let (name, address) = super::clients::host(file, "admin.serverAddress")?.unzip();
    let names = file.list("admin.allowedHosts")?.into_iter().flatten().chain(name);
    let builder = builder.admin_hosts(names);
    let ip = address.map_or(IpAddr::from(Ipv4Addr::LOCALHOST), |address| address.ip());
    Ok(match file.number("admin.serverPort", 0..=u16::MAX)? {
        Some(port) => builder.admin((ip, port)),
        None if is_enabled.is_some() || address.is_some() => {
            builder.admin_by_default((ip, DEFAULT_PORT))
        }
        None => builder,
    })
}

#[cfg(not(feature = "admin"))]
pub(super) fn admin(file: &mut Properties, builder: ServerBuilder) -> Result<ServerBuilder> {
    if file.flag("admin.enableServer")? == Some(true) {
        tracing::warn!(key = "admin.enableServer", "this build has no admin endpoint");
    }
    Ok(builder)
}
