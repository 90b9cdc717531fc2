//! What ZooKeeper's snapshots and logs have in common.

use std::time::Duration;

use crate::model::{Lifetime, Password, SessionId, SessionTerms, path};
use crate::tree::Node;

pub(super) const FOLDER: &str = "version-2";
pub(super) const VERSION: i32 = 2;
pub(super) const DIGEST_VERSION: i32 = 2;
pub(super) const SNAPSHOT_MAGIC: i32 = i32::from_be_bytes(*b"ZKSN");
pub(super) const LOG_MAGIC: i32 = i32::from_be_bytes(*b"ZKLG");
/// In a header field that ZooKeeper never reads, it says that no log belongs to the snapshot.
pub(super) const EXPORTED: i64 = i64::from_be_bytes(*b"\0\0zoolet");
/// The key of the open ACL, which the table does not list.
pub(super) const OPEN_ACL: i64 = -1;

const CONTAINER: i64 = i64::MIN;
const TTL: i64 = -1 << 56;
pub(super) const TTL_MILLIS: i64 = (1 << 40) - 1;

pub(super) fn lifetime(owner: i64) -> Lifetime {
    match owner {
        0 => Lifetime::Persistent,
        CONTAINER => Lifetime::Container,
        _ if owner & !TTL_MILLIS == TTL => Lifetime::Ttl(owner & TTL_MILLIS),
        _ => Lifetime::Ephemeral(SessionId(owner)),
    }
}

pub(super) fn owner(lifetime: Lifetime) -> i64 {
    match lifetime {
        Lifetime::Persistent => 0,
        Lifetime::Container => CONTAINER,
        Lifetime::Ttl(millis) => TTL | millis & TTL_MILLIS,
        Lifetime::Ephemeral(SessionId(id)) => id,
    }
}

pub(super) fn stored_path(path: &str) -> &str {
    if path == path::ROOT { "" } else { path }
}

/// A node's share of the tree's digest, which is the wrapping sum of them all.
pub(super) fn digest(path: &str, node: &Node) -> i64 {
    if path.starts_with("/zookeeper/") {
        return 0;
    }
    let mut stat = [0; 60];
    let longs = [node.czxid, node.mzxid, node.pzxid(), node.ctime, node.mtime];
    stat[..40].copy_from_slice(longs.map(i64::to_be_bytes).as_flattened());
    let ints = [node.version, node.created(), node.aversion()];
    stat[40..52].copy_from_slice(ints.map(i32::to_be_bytes).as_flattened());
    stat[52..].copy_from_slice(&owner(node.lifetime()).to_be_bytes());
    let mut crc = crc32fast::Hasher::new();
    [stored_path(path).as_bytes(), &node.data, &stat].iter().for_each(|part| crc.update(part));
    crc.finalize().into()
}

/// ZooKeeper stores no password: it draws one from `java.util.Random`, seeded by the id.
pub(super) fn password(SessionId(id): SessionId) -> Password {
    const MULTIPLIER: i64 = 0x5_DEEC_E66D;
    let mut state = id ^ 0xB341_5C00 ^ MULTIPLIER;
    let mut password = Password::default();
    for bytes in password.0.as_chunks_mut().0 {
        state = state.wrapping_mul(MULTIPLIER).wrapping_add(11);
        *bytes = ((state >> 16) as u32).to_le_bytes();
    }
    password
}

pub(super) fn session_terms(id: SessionId, timeout_millis: i32) -> SessionTerms {
    let timeout = Duration::from_millis(timeout_millis.max(1) as u64);
    SessionTerms { timeout, password: password(id), generation: 0, home: None }
}
