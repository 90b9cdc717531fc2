//! Coming from Apache ZooKeeper, and going back: its configuration and its data files.

mod clients;
mod inert;
mod jaas;
mod properties;
mod security;
#[cfg(feature = "tls")]
mod ssl;
mod zoo_cfg;

pub use properties::ConfigError;
pub use zoo_cfg::read_config;
