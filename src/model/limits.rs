//! Every limit that a server enforces.

use super::{Error, Operation, Result};

const MIB: usize = 1 << 20;

/// The limits of one server. Going past one gives [`Error::LimitExceeded`], which names the field.
///
/// ```
/// let mut limits = zoolet::Limits::default();
/// limits.request_bytes = 16 << 20;
/// let server = zoolet::Server::builder().in_memory().limits(limits).start()?;
/// server.connect()?.create("/big", vec![0; 8 << 20], zoolet::CreateMode::Persistent)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of one request: ZooKeeper's `jute.maxbuffer`. Replies may be larger.
    /// Default 1 MiB less a byte, at most 256 MiB.
    pub request_bytes: usize,
    /// The length of one path. Default 512 KiB.
    pub path_bytes: usize,
    /// Entries in one ACL, after `auth` is expanded. Default 10,000.
    pub acl_entries: usize,
    /// Operations in one multi. Default 100,000.
    pub multi_operations: usize,
    /// Watches that one session holds. A watch counts once more for each 256 bytes of its path.
    /// Default 2,000,000.
    pub watches: usize,
    /// The total length of one session's authenticated ids. Default 64 KiB.
    pub identity_bytes: usize,
    /// The size of the data and listings in one multi-read. Default 64 MiB.
    pub multi_read_bytes: usize,
    /// Unread events of one watcher. Past it a watcher is told that it lagged, and a connection is
    /// closed. Default 32 MiB.
    pub event_backlog_bytes: usize,
    /// Requests admitted to the chain and not yet answered. Past it callers wait and the listener
    /// stops reading. Default 16 MiB.
    pub queued_bytes: usize,
    /// One connection's unanswered requests and unsent replies. Past it the listener stops reading
    /// that connection. Default 1 MiB.
    pub connection_bytes: usize,
    /// Buffers of all connections together. Past it the listener closes those that have been stuck
    /// longest. Default 48 MiB.
    pub listener_bytes: usize,
    /// Connections from one address: ZooKeeper's `maxClientCnxns`. 0 means any number. Default 60.
    pub connections_per_address: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: MIB - 1,
            path_bytes: MIB / 2,
            acl_entries: 10_000,
            multi_operations: 100_000,
            watches: 2_000_000,
            identity_bytes: 64 << 10,
            multi_read_bytes: 64 * MIB,
            event_backlog_bytes: 32 * MIB,
            queued_bytes: 16 * MIB,
            connection_bytes: MIB,
            listener_bytes: 48 * MIB,
            connections_per_address: 60,
        }
    }
}

impl Limits {
    /// Keeps every transaction far inside the log's 32-bit lengths.
    pub(crate) const LARGEST_REQUEST_BYTES: usize = 256 * MIB;

    pub(crate) fn check(limit: &str, actual: usize, allowed: usize) -> Result<()> {
        if actual > allowed {
            return Err(Error::LimitExceeded { limit: limit.into(), actual, allowed });
        }
        Ok(())
    }

    /// Checks what can be told from the request alone.
    pub(crate) fn admit(&self, operation: &Operation) -> Result<()> {
        Self::check("request_bytes", operation.payload_bytes(), self.request_bytes)?;
        Self::check("multi_operations", operation.parts().len(), self.multi_operations)?;
        let longest = operation.paths().map(str::len).max();
        Self::check("path_bytes", longest.unwrap_or(0), self.path_bytes)
    }
}
