//! The bodies of the fuzz targets in `fuzz/`. Seeded tests run them too.

mod files;
mod protocol;

/// Code that must stand any input.
#[derive(Debug)]
pub struct Target {
    /// Its name for `cargo fuzz run`.
    pub name: &'static str,
    /// Panics on finding a fault. Returns whether the input was taken as sound.
    pub run: fn(&[u8]) -> bool,
    /// Sound inputs to start from.
    pub samples: fn() -> Vec<Vec<u8>>,
}

/// The request decoder.
pub const REQUEST: Target =
    Target { name: "request", run: protocol::request, samples: protocol::requests };
/// A connection, from its handshake on, with a server behind it.
pub const CONNECTION: Target =
    Target { name: "connection", run: protocol::connection, samples: protocol::conversations };
/// Recovery from a log.
pub const LOG: Target = Target { name: "log", run: files::log, samples: files::logs };
/// Recovery from a snapshot.
pub const SNAPSHOT: Target =
    Target { name: "snapshot", run: files::snapshot, samples: files::snapshots };
