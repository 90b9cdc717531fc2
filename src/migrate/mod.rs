//! Coming from Apache ZooKeeper, and going back: its configuration and its data files.

mod admin;
mod clients;
mod data;
mod ensemble;
mod inert;
mod jaas;
#[cfg(feature = "cluster")]
mod members;
mod properties;
mod property_syntax;
mod security;
#[cfg(feature = "tls")]
mod ssl;
mod zoo_cfg;

#[cfg(feature = "testing")]
#[doc(hidden)]
pub use data::fuzz;
pub use data::{Export, Import, Progress, Transfer, TransferError};
pub use properties::ConfigError;
pub use zoo_cfg::read_config;
