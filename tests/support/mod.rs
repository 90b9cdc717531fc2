//! What integration tests and benchmarks share.
//!
//! Include it as `pub mod support;`, so that the parts a target leaves unused are not dead code.

#[cfg(feature = "cli")]
pub mod process;
pub mod wire;
