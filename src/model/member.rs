//! The members of a cluster, in the text of zoo.cfg and `/zookeeper/config`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use super::{Data, Error, MembersChange, Result, Zxid, path};

/// One server of a cluster.
///
/// It displays as, and is parsed from, a line of ZooKeeper's configuration.
///
/// ```
/// use zoolet::Member;
///
/// let member: Member = "server.4=zk4.example:2888:3888:observer;2181".parse()?;
/// assert_eq!((member.id(), member.address(), member.is_voter()), (4, "zk4.example:2888", false));
/// # Ok::<(), zoolet::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    id: u64,
    address: String,
    /// Unused, but clients that follow the configuration expect one.
    election_port: u16,
    is_voter: bool,
    client_address: Option<String>,
}

impl Member {
    /// A member that votes. The others reach it at `address`, which is `host:port`.
    pub fn voter(id: u64, address: impl ToString) -> Self {
        let address = address.to_string();
        Self { id, address, election_port: 0, is_voter: true, client_address: None }
    }

    /// A member that serves clients, but does not vote and so slows no write.
    pub fn observer(id: u64, address: impl ToString) -> Self {
        Self { is_voter: false, ..Self::voter(id, address) }
    }

    /// ZooKeeper's `myid`.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Where the other members reach it.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether it votes.
    pub fn is_voter(&self) -> bool {
        self.is_voter
    }

    /// Where clients reach it, if its line says.
    pub fn client_address(&self) -> Option<&str> {
        self.client_address.as_deref()
    }

    /// The same member, promoted or demoted.
    #[must_use]
    pub fn with_vote(self, is_voter: bool) -> Self {
        Self { is_voter, ..self }
    }

    /// The port that members use, and the one that ZooKeeper would hold elections on.
    pub(crate) fn ports(&self) -> (u16, u16) {
        (split_port(&self.address).map_or(0, |(_, port)| port), self.election_port)
    }

    fn parse(line: &str) -> Option<Self> {
        let (key, value) = line.split_once('=')?;
        let id = key.trim().strip_prefix("server.")?.parse().ok()?;
        let mut parts = value.split(';').map(str::trim);
        let server = parts.next()?;
        let (server, is_voter) = match server.rsplit_once(':')? {
            (rest, role) if role.eq_ignore_ascii_case("participant") => (rest, true),
            (rest, role) if role.eq_ignore_ascii_case("observer") => (rest, false),
            _ => (server, true),
        };
        let (address, election_port) = split_port(server)?;
        let client_address = match parts.next().filter(|it| !it.is_empty()) {
            Some(port) if port.parse::<u16>().is_ok() => Some(format!("0.0.0.0:{port}")),
            Some(address) => Some(is_address(address).then(|| address.into())?),
            None => None,
        };
        (is_address(address) && parts.next().is_none()).then(|| Self {
            id,
            address: address.into(),
            election_port,
            is_voter,
            client_address,
        })
    }
}

fn split_port(text: &str) -> Option<(&str, u16)> {
    text.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)))
}

/// The host of `host:port`, without the brackets of an IPv6 address.
pub(crate) fn bare_host(address: &str) -> &str {
    split_port(address).map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}

/// Whether the host is `0.0.0.0` or `::`, which is how a member in a container names itself.
pub(crate) fn is_wildcard(address: &str) -> bool {
    bare_host(address).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified())
}

fn is_address(text: &str) -> bool {
    let is_name = |host: &str| {
        (1..=253).contains(&host.len())
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    split_port(text).is_some_and(|(host, port)| {
        port > 0 && (is_name(host) || text.parse::<std::net::SocketAddr>().is_ok())
    })
}

fn bad_members(reason: impl fmt::Display) -> Error {
    Error::bad_arguments(path::CONFIG, &reason.to_string())
}

impl FromStr for Member {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        const FORM: &str = "server.ID=HOST:PORT:PORT[:participant|:observer][;[HOST:]PORT]";
        Self::parse(line).ok_or_else(|| bad_members(format_args!("{line:?} is not {FORM}")))
    }
}

impl fmt::Display for Member {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, address, election_port, .. } = self;
        let role = if self.is_voter { "participant" } else { "observer" };
        write!(formatter, "server.{id}={address}:{election_port}:{role}")?;
        self.client_address.iter().try_for_each(|address| write!(formatter, ";{address}"))
    }
}

/// All the members of a cluster, by id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Members(pub(crate) BTreeMap<u64, Member>);

/// Whether more than half of these voters say yes.
pub(crate) fn is_majority(answers: impl Iterator<Item = bool>) -> bool {
    answers.map(|is_yes| if is_yes { 1 } else { -1 }).sum::<i64>() > 0
}

impl Members {
    const MOST: usize = 255;

    /// Fails unless they can form a cluster.
    pub(crate) fn new(list: impl IntoIterator<Item = Member>) -> Result<Self> {
        let (mut members, mut addresses) = (BTreeMap::new(), BTreeSet::new());
        for member in list {
            if !is_address(&member.address) {
                return Err(bad_members(format_args!("{:?} is not HOST:PORT", member.address)));
            }
            if !addresses.insert(member.address.clone()) {
                return Err(bad_members(format_args!("two members are at {}", member.address)));
            }
            if let Some(other) = members.insert(member.id, member) {
                return Err(bad_members(format_args!("two members have the id {}", other.id)));
            }
        }
        match Self(members) {
            members if members.voters().next().is_none() => Err(bad_members("no member votes")),
            members if members.0.len() > Self::MOST => {
                Err(bad_members(format_args!("there are more than {} members", Self::MOST)))
            }
            members => Ok(members),
        }
    }

    /// The inverse of [`text`](Self::text).
    pub(crate) fn read(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        Self(text.lines().filter_map(Member::parse).map(|member| (member.id, member)).collect())
    }

    /// The data of `/zookeeper/config` once this transaction has set it.
    pub(crate) fn text(&self, zxid: Zxid) -> Data {
        let lines = String::from_iter(self.0.values().map(|member| format!("{member}\n")));
        format!("{lines}version={zxid:x}").as_bytes().into()
    }

    /// The zxid that was given to [`text`](Self::text).
    pub(crate) fn version(text: &[u8]) -> Zxid {
        let digits = text.rsplit(|&byte| byte == b'=').next().unwrap_or_default();
        Zxid::from_str_radix(&String::from_utf8_lossy(digits), 16).unwrap_or(0)
    }

    pub(crate) fn voters(&self) -> impl Iterator<Item = u64> {
        self.0.values().filter(|member| member.is_voter).map(Member::id)
    }

    pub(crate) fn has_voter(&self, id: u64) -> bool {
        self.0.get(&id).is_some_and(Member::is_voter)
    }

    /// These members, but one at a wildcard address keeps the line that `known` has for it.
    pub(crate) fn with_wildcards_from(&self, known: &Self) -> Self {
        let line = |member: &Member| match known.0.get(&member.id) {
            Some(line) if is_wildcard(&member.address) => line.clone().with_vote(member.is_voter),
            _ => member.clone(),
        };
        Self(self.0.iter().map(|(&id, member)| (id, line(member))).collect())
    }

    pub(crate) fn changed(mut self, change: &MembersChange) -> Result<Self> {
        let joining = match change {
            MembersChange::Replace(members) => {
                self.0.clear();
                members
            }
            MembersChange::Amend { joining, leaving } => {
                leaving.iter().for_each(|id| drop(self.0.remove(id)));
                joining
            }
        };
        let joining = joining.iter().map(|line| line.parse()).collect::<Result<Vec<Member>>>()?;
        joining.iter().for_each(|member| drop(self.0.remove(&member.id)));
        Self::new(self.0.into_values().chain(joining))
    }
}
