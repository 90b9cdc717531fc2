//! How a node is created.

use std::fmt;
use std::time::Duration;

use super::Acls;

/// How long a new node lives, and whether its name gets a number.
///
/// [`with_ttl`](Self::with_ttl) on either persistent mode gives ZooKeeper's two TTL modes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum CreateMode {
    /// Lives until it is deleted.
    #[default]
    Persistent,
    /// Persistent, with ten digits appended to its name.
    PersistentSequential,
    /// Deleted when its session ends. It can have no children.
    Ephemeral,
    /// Ephemeral, with ten digits appended to its name.
    EphemeralSequential,
    /// Deleted some time after its last child is.
    Container,
    /// A container, with ten digits appended to its name.
    ContainerSequential,
}

impl CreateMode {
    /// This mode with an ACL other than the open one.
    pub fn with_acls(self, acls: Acls) -> CreateOptions {
        CreateOptions::from(self).with_acls(acls)
    }

    /// This mode for a node that is deleted once it is childless and unmodified for `ttl`.
    pub fn with_ttl(self, ttl: Duration) -> CreateOptions {
        CreateOptions::from(self).with_ttl(ttl)
    }

    /// Whether a number is appended to the name.
    pub fn is_sequential(self) -> bool {
        matches!(
            self,
            Self::PersistentSequential | Self::EphemeralSequential | Self::ContainerSequential
        )
    }
}

/// A [`CreateMode`] with its extras.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct CreateOptions {
    /// The mode.
    pub mode: CreateMode,
    /// The new node's ACL.
    pub acls: Acls,
    /// From 1 ms to about 34 years. Only persistent modes take one.
    pub ttl: Option<Duration>,
}

impl CreateOptions {
    /// Sets the ACL.
    pub fn with_acls(self, acls: Acls) -> Self {
        Self { acls, ..self }
    }

    /// Sets the time to live.
    pub fn with_ttl(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }
}

impl From<CreateMode> for CreateOptions {
    fn from(mode: CreateMode) -> Self {
        Self { mode, ..Self::default() }
    }
}

impl From<&CreateOptions> for CreateOptions {
    fn from(options: &CreateOptions) -> Self {
        options.clone()
    }
}

/// The number that a sequential node was given.
///
/// It displays as the text that was appended, which is nothing for other modes, so
/// `format!("{path}{sequence}")` is always the new node's path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CreateSequence(pub(crate) Option<i32>);

impl CreateSequence {
    /// The number, or -1 if the node is not sequential.
    pub fn into_i64(self) -> i64 {
        self.0.map_or(-1, i64::from)
    }
}

impl fmt::Display for CreateSequence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |number| write!(formatter, "{number:010}"))
    }
}
