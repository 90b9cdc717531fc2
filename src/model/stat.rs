//! A node's metadata, and the ids that appear in it.

use std::fmt;

/// The number of a transaction. Each is one more than the one before.
pub type Zxid = i64;

/// Names a session. 0 stands for none, as when the server itself acts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct SessionId(pub i64);

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

/// A node's metadata, under ZooKeeper's names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    /// The transaction that created the node.
    pub czxid: Zxid,
    /// The transaction that last set its data.
    pub mzxid: Zxid,
    /// The transaction that last created or deleted one of its children.
    pub pzxid: Zxid,
    /// When it was created, in milliseconds since the Unix epoch.
    pub ctime: i64,
    /// When its data was last set, in milliseconds since the Unix epoch.
    pub mtime: i64,
    /// How often its data has been set.
    pub version: i32,
    /// How often a child has been created or deleted.
    pub cversion: i32,
    /// How often its ACL has been set.
    pub aversion: i32,
    /// The session that owns it if it is ephemeral, else 0.
    pub ephemeral_owner: i64,
    /// The length of its data in bytes.
    pub data_length: i32,
    /// How many children it has.
    pub num_children: i32,
}

impl Stat {
    /// Each field's name and value, for a report.
    pub fn fields(&self) -> [(&'static str, i64); 11] {
        [
            ("czxid", self.czxid),
            ("mzxid", self.mzxid),
            ("pzxid", self.pzxid),
            ("ctime", self.ctime),
            ("mtime", self.mtime),
            ("version", self.version.into()),
            ("cversion", self.cversion.into()),
            ("aversion", self.aversion.into()),
            ("ephemeral_owner", self.ephemeral_owner),
            ("data_length", self.data_length.into()),
            ("num_children", self.num_children.into()),
        ]
    }
}
