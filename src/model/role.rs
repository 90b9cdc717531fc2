//! What a server is to its clients.

use std::fmt;

/// A server's part in serving clients. It displays as in ZooKeeper's `Mode:` line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It is in no cluster.
    Standalone,
    /// The voter that decides writes.
    Leader,
    /// A voter that has a leader.
    Follower,
    /// A member that does not vote, and has a leader.
    Observer,
    /// A member without a leader, which serves reads to clients that ask for that.
    ReadOnly,
    /// A member that cannot serve now.
    Looking,
}

impl Role {
    /// Whether the server takes writes, and sessions that may write.
    pub fn is_serving(self) -> bool {
        !matches!(self, Self::ReadOnly | Self::Looking)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Standalone => "standalone",
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::Observer => "observer",
            Self::ReadOnly => "read-only",
            Self::Looking => "looking",
        })
    }
}
