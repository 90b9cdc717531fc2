//! The keys of zoo.cfg that make a server a member of a cluster.

use std::net::SocketAddr;

use super::properties::{Properties, Result};
use crate::server::ServerBuilder;

/// Also gives the address for clients that the member's own line has, if it has one.
pub(super) fn ensemble(
    file: &mut Properties,
    builder: ServerBuilder,
) -> Result<(ServerBuilder, Option<SocketAddr>)> {
    let mut dynamic =
        file.file("dynamicConfigFile")?.map(|it| Properties::read(&it)).transpose()?;
    if let (Some(_), Some(key)) = (&dynamic, file.keys_under("server.").pop()) {
        let value = file.text(&key)?.unwrap_or_default();
        return Err(file.bad(&key, &value, "in the `dynamicConfigFile`, as one is named"));
    }
    let list = dynamic.as_mut().unwrap_or(file);
    let mut lines = Vec::new();
    for key in list.keys_under("server.") {
        lines.extend(list.text(&key)?.map(|value| (key, value)));
    }
    let members = cluster::members(list, &lines);
    dynamic.iter_mut().chain([&mut *file]).try_for_each(refuse_other_quorums)?;
    if let Some(mut dynamic) = dynamic {
        dynamic.ignore(["version"]);
        dynamic.finish();
    }
    cluster::configure(file, builder, members?)
}

fn refuse_other_quorums(file: &mut Properties) -> Result<()> {
    for key in [file.keys_under("group."), file.keys_under("weight.")].concat() {
        file.refuse(&key, "quorums by groups and weights")?;
    }
    file.refuse("oraclePath", "an oracle for quorums")?;
    for key in ["enableSasl", "learnerRequireSasl", "serverRequireSasl"] {
        file.refuse_flag(&format!("quorum.auth.{key}"), "SASL between members (use `sslQuorum`)")?;
    }
    file.ignore(file.keys_under("quorum.auth."));
    file.refuse_flag("multiAddress.enabled", "several addresses for one member")?;
    file.refuse_flag("portUnification", "members with and without TLS in one cluster")
}

#[cfg(not(feature = "cluster"))]
mod cluster {
    use super::{Properties, Result, ServerBuilder, SocketAddr};

    pub(super) fn members(file: &Properties, lines: &[(String, String)]) -> Result<()> {
        let refuse = |(key, _): &(String, _)| {
            file.unsupported(key, "a cluster in a build without `cluster`")
        };
        lines.first().map(refuse).map_or(Ok(()), Err)
    }

    pub(super) fn configure(
        _: &mut Properties,
        builder: ServerBuilder,
        (): (),
    ) -> Result<(ServerBuilder, Option<SocketAddr>)> {
        Ok((builder, None))
    }
}

#[cfg(feature = "cluster")]
use super::members as cluster;
