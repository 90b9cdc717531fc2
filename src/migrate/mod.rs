//! Coming from Apache ZooKeeper, and going back: its configuration and its data files.

mod properties;
mod zoo_cfg;

pub use properties::ConfigError;
pub use zoo_cfg::read_config;
