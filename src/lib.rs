//! ZooKeeper as a Rust crate.
//!
//! ```
//! use zoolet::{CreateMode, Server};
//!
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! let server = Server::builder().data_dir("./data").start()?; // or Server::in_memory()?
//! let zk = server.connect()?; // a session; no socket
//! zk.create("/config", b"v1", CreateMode::Persistent)?;
//! let (data, stat, watcher) = zk.get_and_watch_data("/config")?;
//! zk.set_data("/config", b"v2", Some(stat.version))?;
//! watcher.changed()?;
//! zk.delete("/config", None)?;
//! # assert_eq!(data, b"v1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Keep data on disk, or serve network clients | [`ServerBuilder`] |
//! | Read, write and watch | [`Client`] |
//! | Lock, elect, queue or cache | [`recipes`] |
//! | Check, refuse or follow requests in your own code | [`processor`], which teaches the chain |
//! | Audit writes, or limit a session's rate | [`hooks`] |
//! | Monitor, back up or repair | [`Server::status`], [`Server::backup`], [`DataDir`] |
//!
//! The default build opens no socket. Items that need a feature are labelled with it.

#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "admin")]
mod admin;
mod client;
#[cfg(feature = "cluster")]
mod cluster;
pub mod hooks;
pub mod host;
#[cfg(feature = "migrate")]
pub mod migrate;
mod model;
#[cfg(feature = "net")]
mod net;
pub mod processor;
pub mod recipes;
mod server;
mod session;
mod storage;
#[cfg(feature = "testing")]
pub mod testing;
mod tree;
#[cfg(feature = "net")]
mod wire;

pub use client::{
    AddWatchMode, Client, MultiReadResult, MultiReader, MultiWriteResult, MultiWriter,
    OneshotWatcher, Pending, PersistentWatcher, Pipeline, StateWatcher, WeakClient,
};
#[cfg(feature = "cluster")]
pub use cluster::{Cluster, MemberStatus};
#[cfg(feature = "cluster")]
pub use model::Member;
pub use model::{
    Acl, Acls, AuthId, AuthScheme, AuthUser, CreateMode, CreateOptions, CreateSequence, Data,
    Error, EventType, Fault, Limits, Permission, Result, Role, SessionId, SessionState, Stat,
    WatchedEvent, Zxid,
};
#[cfg(feature = "tls")]
pub use net::tls::{ClientAuth, Tls, TlsError, TlsStore};
pub use server::{Health, Server, ServerBuilder, StartError, Status};
pub use storage::{
    Backup, Contents, DataDir, Salvage, StorageError, StorageOptions, StoredNode, Verification,
};

/// Runs the code in the manual as doctests.
#[cfg(all(doctest, feature = "cluster", feature = "testing"))]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/architecture.md")]
    struct Architecture;
    #[doc = include_str!("../docs/cluster.md")]
    struct Cluster;
    #[doc = include_str!("../docs/durability.md")]
    struct Durability;
    #[doc = include_str!("../docs/limits.md")]
    struct Limits;
    #[cfg(feature = "admin")]
    #[doc = include_str!("../docs/operating.md")]
    struct Operating;
    #[doc = include_str!("../docs/recipes.md")]
    struct Recipes;
    #[doc = include_str!("../docs/testing.md")]
    struct Testing;
}
