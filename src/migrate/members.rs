//! Turns `server.N` lines, `myid` and the keys beside them into a [`Cluster`].

use std::net::SocketAddr;
use std::time::Duration;

use super::properties::{Properties, Result, read_text, unreadable};
use super::ssl::read_tls;
use crate::cluster::Cluster;
use crate::model::Member;
use crate::net::{every_interface, resolve};
use crate::server::{ServerBuilder, Storage};

pub(super) fn members(file: &Properties, lines: &[(String, String)]) -> Result<Vec<Member>> {
    let expected =
        "HOST:PORT:PORT[:participant|:observer][;[HOST:]PORT], under a key `server.NUMBER`";
    let parse = |(key, value): &(String, String)| {
        format!("{key}={value}").parse().map_err(|_| file.bad(key, value, expected))
    };
    lines.iter().map(parse).collect()
}

pub(super) fn configure(
    file: &mut Properties,
    mut builder: ServerBuilder,
    members: Vec<Member>,
) -> Result<(ServerBuilder, Option<SocketAddr>)> {
    let may_stand_alone = file.flag("standaloneEnabled")?.unwrap_or(true);
    let allows_reconfig = file.flag("reconfigEnabled")?.unwrap_or(false);
    let keeps_log =
        file.flag("syncEnabled")?.or(file.flag("observer.syncEnabled")?).unwrap_or(true);
    let is_read_only = file.flag("readonlymode.enabled")?.unwrap_or(false);
    let listens_everywhere = file.flag("quorumListenOnAllIPs")?.unwrap_or(false);
    let is_trusted = file.flag("quorum.trustedNetwork")?.unwrap_or(false);
    let election_millis = file.number("quorum.electionTimeout", 50..=60_000)?;
    let wants_tls = file.flag("sslQuorum")?.unwrap_or(false);
    let tls = read_tls(file, "ssl.quorum.")?.filter(|_| wants_tls);
    // The server's own line decides.
    let is_type = |value: &str| ["participant", "observer"].contains(&&*value.to_lowercase());
    file.value("peerType", "participant or observer", |value| is_type(value).then_some(()))?;

    builder.settings.allows_reconfig = allows_reconfig;
    if members.len() <= usize::from(may_stand_alone) {
        let address = members.first().map_or(Ok(None), |only| client_address(file, only))?;
        return Ok((builder, address));
    }
    let own = own_member(&builder, &members)?;
    let mut cluster = Cluster::new(own.id(), members);
    if let Some(millis) = election_millis {
        cluster = cluster.with_election_timeout(Duration::from_millis(millis));
    }
    if wants_tls {
        let missing = || file.missing("ssl.quorum.keyStore.location", "`sslQuorum` is set");
        cluster = cluster.with_tls(tls.ok_or_else(missing)?);
    }
    if listens_everywhere {
        cluster = cluster.with_listen_address(every_interface(own.ports().0));
    }
    if allows_reconfig {
        cluster = cluster.with_reconfig();
    }
    if is_read_only {
        cluster = cluster.with_read_only_mode();
    }
    if is_trusted {
        cluster = cluster.on_trusted_network();
    }
    builder.settings.fewest_voters = 1 + usize::from(may_stand_alone);
    if !keeps_log && !own.is_voter() {
        builder = builder.in_memory();
    }
    Ok((builder.cluster(cluster), client_address(file, &own)?))
}

fn own_member(builder: &ServerBuilder, members: &[Member]) -> Result<Member> {
    let path = match &builder.storage {
        Storage::Dir(dir) => dir.path().join("myid"),
        _ => "myid".into(),
    };
    let text = read_text(&path)?;
    let id = text.trim().parse::<u64>();
    let id =
        id.map_err(|_| unreadable(&path, "it must hold this server's number and nothing else"))?;
    let own = members.iter().find(|member| member.id() == id).cloned();
    own.ok_or_else(|| {
        unreadable(&path, format_args!("it says {id}, but there is no `server.{id}`"))
    })
}

fn client_address(file: &Properties, member: &Member) -> Result<Option<SocketAddr>> {
    let look_up = |address: &str| {
        let key = format!("server.{}", member.id());
        let found =
            resolve(address).map_err(|_| file.bad(&key, address, "at a host that resolves"))?;
        Ok(if found.ip().is_unspecified() { every_interface(found.port()) } else { found })
    };
    member.client_address().map(look_up).transpose()
}
