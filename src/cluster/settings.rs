//! A member's settings.

use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::time::Duration;

use openraft::{Config, SnapshotPolicy};

use crate::model::{Member, Members};
use crate::net::Security;
use crate::net::tls::{ClientAuth, Tls};

pub(super) const NEEDS_TLS: &str = "links between members need mutual TLS unless they stay on \
    loopback. Set `sslQuorum=true` and `ssl.quorum.*` (`Cluster::with_tls`) or, if no one else can \
    reach the members' ports, `quorum.trustedNetwork=true` (`Cluster::on_trusted_network`)";

/// Makes a server a member of a cluster. Give it to
/// [`ServerBuilder::cluster`](crate::ServerBuilder::cluster).
///
/// ```no_run
/// use zoolet::{Cluster, Member, Server, Tls};
///
/// let members = (1..=3).map(|id| Member::voter(id, format!("app-{id}.internal:2888")));
/// let tls = Tls::new("app-1.pem").with_trust_store("authority.pem");
/// let cluster = Cluster::new(1, members).with_tls(tls);
/// let server = Server::builder().data_dir("./data").cluster(cluster).start()?;
/// let zk = server.connect()?; // once the member has a leader
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cluster {
    pub(crate) id: u64,
    members: Vec<Member>,
    tls: Option<Tls>,
    is_network_trusted: bool,
    listen_address: Option<SocketAddr>,
    election_timeout: Duration,
    has_read_only_mode: bool,
    pub(crate) allows_reconfig: bool,
}

impl Cluster {
    /// This server is the one with this `id` among `members`.
    ///
    /// A new cluster starts once all its voters are up. To change the members, restart them one by
    /// one with the new list, or see [`with_reconfig`](Self::with_reconfig).
    pub fn new(id: u64, members: impl IntoIterator<Item = Member>) -> Self {
        Self {
            id,
            members: members.into_iter().collect(),
            tls: None,
            is_network_trusted: false,
            listen_address: None,
            election_timeout: Duration::from_millis(500),
            has_read_only_mode: false,
            allows_reconfig: false,
        }
    }

    /// Encrypts the links between members, each of which must show a trusted certificate.
    pub fn with_tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls.with_client_auth(ClientAuth::Need)), ..self }
    }

    /// Allows links without TLS off loopback. Whoever can reach a member's port can then read and
    /// change all data.
    pub fn on_trusted_network(self) -> Self {
        Self { is_network_trusted: true, ..self }
    }

    /// Listens for the other members here, not at the address that they know this one by.
    pub fn with_listen_address(self, address: SocketAddr) -> Self {
        Self { listen_address: Some(address), ..self }
    }

    /// Voters replace a leader that has been silent for about twice this long. Default 500 ms,
    /// which suits round trips of up to some tens of milliseconds. Give all members the same.
    ///
    /// No session's timeout is less than six times this, so that a client which is cut off hears
    /// of that before its session can expire.
    pub fn with_election_timeout(self, election_timeout: Duration) -> Self {
        Self { election_timeout, ..self }
    }

    /// While it has no leader, the member serves reads to network clients that ask for that.
    pub fn with_read_only_mode(self) -> Self {
        Self { has_read_only_mode: true, ..self }
    }

    /// Lets the members be changed while they run, through
    /// [`Server::put_member`](crate::Server::put_member) and ZooKeeper's `reconfig`. The list given
    /// here then serves only to find or found the cluster.
    pub fn with_reconfig(self) -> Self {
        Self { allows_reconfig: true, ..self }
    }

    pub(crate) fn check(&self) -> Result<Settings, String> {
        let members = Members::new(self.members.iter().cloned()).map_err(|error| match error {
            crate::model::Error::BadArguments { reason, .. } => reason,
            other => other.to_string(),
        })?;
        let own = members.0.get(&self.id).cloned();
        let own =
            own.ok_or_else(|| format!("this server's id, {}, is not among the members", self.id))?;
        if !(50..=60_000).contains(&self.election_timeout.as_millis()) {
            return Err("the election timeout must be from 50 ms to 60 s".into());
        }
        let (election_timeout, has_read_only_mode) =
            (self.election_timeout, self.has_read_only_mode);
        Ok(Settings { own, members, election_timeout, has_read_only_mode })
    }

    pub(crate) fn may_leave_host(&self) -> bool {
        self.tls.is_some() || self.is_network_trusted
    }

    /// Where to listen, and how.
    pub(crate) fn port(&self, own: &Member) -> Result<(SocketAddr, Security), String> {
        let is_local = |member: &Member| {
            member
                .address()
                .to_socket_addrs()
                .is_ok_and(|mut all| all.all(|it| it.ip().is_loopback()))
        };
        if !self.may_leave_host()
            && (self.listen_address.is_some_and(|it| !it.ip().is_loopback())
                || !self.members.iter().all(is_local))
        {
            return Err(NEEDS_TLS.into());
        }
        let look_up = || {
            crate::net::resolve(own.address())
                .map_err(|error| format!("cannot look up {}: {error}", own.address()))
        };
        let address = self.listen_address.map_or_else(look_up, Ok)?;
        let Some(tls) = &self.tls else { return Ok((address, Security::Plain)) };
        tls.client_config().map_err(|error| error.to_string())?;
        Ok((address, Security::Tls(Box::new(tls.clone()))))
    }
}

/// A [`Cluster`] that has been checked.
pub(crate) struct Settings {
    pub(crate) own: Member,
    pub(super) members: Members,
    election_timeout: Duration,
    pub(super) has_read_only_mode: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    /// Between heartbeats, and between reports.
    pub(super) tick: Duration,
    /// How long an answer may take.
    pub(super) call: Duration,
    /// How long a member serves without hearing from a leader.
    pub(super) patience: Duration,
}

impl Settings {
    /// Addresses are left out, since a member may know itself by another than the rest do.
    pub(super) fn checksum(&self) -> u32 {
        let roles = Vec::from_iter(self.members.0.values().map(|it| (it.id(), it.is_voter())));
        crc32fast::hash(&super::types::encode(&roles))
    }

    /// Raises timeouts that would let a session expire while its client still seems connected.
    ///
    /// A leader that is cut off goes on for [`Timing::call`], and its members for their patience.
    pub(crate) fn safe_timeouts(
        &self,
        asked: &RangeInclusive<Duration>,
    ) -> RangeInclusive<Duration> {
        let least = 6 * self.election_timeout;
        if *asked.start() < least {
            tracing::warn!(?least, "raising the least session timeout to six election timeouts");
        }
        least.max(*asked.start())..=least.max(*asked.end())
    }

    pub(super) fn timing(&self, least_session_timeout: Duration) -> Timing {
        let election = self.election_timeout;
        let patience = (least_session_timeout / 2).clamp(3 * election, 4 * election);
        Timing { tick: election / 5, call: 2 * election, patience }
    }

    pub(super) fn raft(&self) -> Config {
        const CHANNEL_MESSAGES: Option<u64> = Some(256);
        let millis = self.election_timeout.as_millis() as u64;
        Config {
            cluster_name: "zoolet".into(),
            election_timeout_min: millis * 7 / 10,
            election_timeout_max: millis,
            heartbeat_interval: millis / 5,
            backoff: Some(format!("{}ms", millis / 10)),
            enable_pre_vote: Some(true),
            broadcast_submitted_on_append: Some(true),
            install_snapshot_timeout: 3_600_000,
            // Messages are bounded in bytes, and members take their own snapshots and purge by
            // them.
            max_payload_entries: 8192,
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: u64::MAX,
            api_channel_size: CHANNEL_MESSAGES,
            notification_channel_size: CHANNEL_MESSAGES,
            state_machine_channel_size: CHANNEL_MESSAGES,
            ..Config::default()
        }
    }
}
