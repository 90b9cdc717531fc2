//! Nothing acknowledged is lost: not to a crash, a damaged file or a failing disk.

#![cfg(feature = "testing")]

mod crash;
mod damage;
mod failing_disk;
#[cfg(feature = "cli")]
mod kill;
mod ledger;
mod long_files;
#[path = "../support/mod.rs"]
pub mod support;
mod tripwire;
