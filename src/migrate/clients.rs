//! The keys of zoo.cfg that say where clients connect, and how many.

use std::net::SocketAddr;

use super::properties::{Properties, Result};
use crate::net::resolve;
use crate::server::ServerBuilder;

/// `fallback` is the plain address to use if the file has no `clientPort`.
pub(super) fn clients(
    file: &mut Properties,
    mut builder: ServerBuilder,
    fallback: Option<SocketAddr>,
) -> Result<ServerBuilder> {
    let limits = &mut builder.settings.limits;
    if let Some(most) = file.number("maxClientCnxns", 0..=i32::MAX as usize)? {
        limits.connections_per_address = most;
    }
    if let Some(most) = file.value("jute.maxbuffer", "from 64 to 268435456 bytes", bytes)? {
        limits.request_bytes = most;
    }
    if file.number("maxCnxns", 0..=i32::MAX)?.is_some_and(|most| most > 0) {
        tracing::warn!(key = "maxCnxns", "the key has no effect; open files bound connections");
    }
    if let Some(backlog @ 1..) = file.number("clientPortListenBacklog", -1..=i32::MAX)? {
        builder = builder.listen_backlog(backlog.try_into().unwrap_or(u16::MAX));
    }
    let key = "4lw.commands.whitelist";
    let words = file.list(key)?.unwrap_or_default();
    for item in words.iter().filter(|word| word.len() != 4 && *word != "*") {
        tracing::warn!(key, ?item, "the key takes words between commas, or `*`");
    }
    builder = builder.four_letter_words(words);
    file.refuse_flag("client.portUnification", "TLS and plain clients on one port")?;

    let (plain, secure) =
        (address(file, "clientPort", fallback)?, address(file, "secureClientPort", None)?);
    if plain.is_none() && secure.is_none() {
        return Err(file.missing("clientPort", "clients need a port"));
    }
    if let Some(address) = plain {
        builder = builder.listen(address);
    }
    listen_securely(file, builder, secure)
}

/// Java reads this one in hexadecimal too, and its manual gives it so.
fn bytes(value: &str) -> Option<usize> {
    let number = match value.to_lowercase().strip_prefix("0x") {
        Some(digits) => usize::from_str_radix(digits, 16),
        None => value.parse(),
    };
    number.ok().filter(|number| (64..=256 << 20).contains(number))
}

/// A host as it is written, and its address.
pub(super) fn host(file: &mut Properties, key: &str) -> Result<Option<(String, SocketAddr)>> {
    file.value(key, "an IP address, or a host name that resolves", |host| {
        let address = resolve((host.trim_start_matches('[').trim_end_matches(']'), 0)).ok()?;
        Some((host.into(), address))
    })
}

fn address(
    file: &mut Properties,
    port_key: &str,
    fallback: Option<SocketAddr>,
) -> Result<Option<SocketAddr>> {
    let host = host(file, &format!("{port_key}Address"))?.map(|(_, address)| address);
    let port = file.number(port_key, 0..=u16::MAX)?;
    match (host.or(fallback), port.or(fallback.map(|it| it.port()))) {
        (Some(host), Some(port)) => Ok(Some(SocketAddr::new(host.ip(), port))),
        (None, Some(port)) => Ok(Some(crate::net::every_interface(port))),
        (Some(_), None) => Err(file.missing(port_key, "its address is given")),
        (None, None) => Ok(None),
    }
}

#[cfg(feature = "tls")]
fn listen_securely(
    file: &mut Properties,
    builder: ServerBuilder,
    address: Option<SocketAddr>,
) -> Result<ServerBuilder> {
    if let Some(scheme) = file.text("ssl.authProvider")?.filter(|scheme| scheme != "x509") {
        return Err(file.unsupported("ssl.authProvider", format_args!("the scheme {scheme:?}")));
    }
    match (address, super::ssl::read_tls(file, "ssl.")?) {
        (Some(address), Some(tls)) => Ok(builder.listen_tls(address, tls)),
        (Some(_), None) => Err(file.missing("ssl.keyStore.location", "`secureClientPort` is set")),
        (None, _) => Ok(builder),
    }
}

#[cfg(not(feature = "tls"))]
fn listen_securely(
    file: &mut Properties,
    builder: ServerBuilder,
    address: Option<SocketAddr>,
) -> Result<ServerBuilder> {
    match address {
        Some(_) => Err(file.unsupported("secureClientPort", "TLS in a build without `tls`")),
        None => Ok(builder),
    }
}
