//! Processors that are ready to use. They stand on the public [`processor`](crate::processor) API
//! alone, so their source is a pattern for your own.

mod audit;
mod rate_limit;

pub use audit::AuditLog;
pub use rate_limit::RateLimit;
