//! Which requests a fault strikes.

use std::fmt;

use crate::model::{Operation, SessionId, path};
use crate::processor::Request;

/// Picks requests by operation, path, session and count. It picks one unless told otherwise.
///
/// A multi is picked if any of its parts is.
///
/// ```
/// // The second and third create below /locks.
/// let aim = zoolet::testing::Aim::create().path("/locks").skip(1).times(2);
/// ```
#[must_use]
pub struct Aim {
    is_wanted: Box<dyn Fn(&Operation) -> bool + Send>,
    path: Option<String>,
    session: Option<SessionId>,
    skips: u64,
    times: u64,
}

/// Whether a program asks for it, as opposed to its client library.
pub(super) fn is_call(operation: &Operation) -> bool {
    use Operation::*;
    !matches!(
        operation,
        Ping | OpenSession { .. } | ResumeSession { .. } | CloseSession | SetWatches { .. }
    )
}

impl Aim {
    /// Operations for which `is_wanted` is true.
    pub fn matching(is_wanted: impl Fn(&Operation) -> bool + Send + 'static) -> Self {
        Self { is_wanted: Box::new(is_wanted), path: None, session: None, skips: 0, times: 1 }
    }

    /// Any call. Pings and the opening and closing of sessions are not calls.
    pub fn any() -> Self {
        Self::matching(is_call)
    }

    /// Any call that writes.
    pub fn write() -> Self {
        Self::matching(|operation| is_call(operation) && operation.is_write())
    }

    /// Any call that does not.
    pub fn read() -> Self {
        Self::matching(|operation| is_call(operation) && !operation.is_write())
    }

    /// `create`.
    pub fn create() -> Self {
        Self::matching(|operation| matches!(operation, Operation::Create { .. }))
    }

    /// `delete`.
    pub fn delete() -> Self {
        Self::matching(|operation| matches!(operation, Operation::Delete { .. }))
    }

    /// `set_data`.
    pub fn set_data() -> Self {
        Self::matching(|operation| matches!(operation, Operation::SetData { .. }))
    }

    /// `get_data`, with or without a watch.
    pub fn get_data() -> Self {
        Self::matching(|operation| matches!(operation, Operation::GetData { .. }))
    }

    /// Only on this node or below it.
    ///
    /// # Panics
    ///
    /// If the path is malformed, since the fault would never strike and its test prove nothing.
    #[track_caller]
    pub fn path(self, path: &str) -> Self {
        if let Err(error) = path::validate(path) {
            panic!("cannot aim: {error}");
        }
        Self { path: Some(path.into()), ..self }
    }

    /// Only from this session. Give a `&Client` or a [`SessionId`].
    pub fn session(self, session: impl Into<SessionId>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Lets this many pass first.
    pub fn skip(self, skips: u64) -> Self {
        Self { skips, ..self }
    }

    /// Picks this many.
    pub fn times(self, times: u64) -> Self {
        Self { times, ..self }
    }

    /// Picks all.
    pub fn always(self) -> Self {
        self.times(u64::MAX)
    }

    pub(super) fn picks(&mut self, request: &Request) -> bool {
        let operation = request.operation();
        let is_there = |part: &Operation| {
            self.path
                .as_ref()
                .is_none_or(|top| part.path().is_some_and(|it| path::is_within(it, top)))
        };
        let matches = self.times > 0
            && self.session.is_none_or(|session| session == request.session())
            && (operation.parts().iter().chain([operation]))
                .any(|part| (self.is_wanted)(part) && is_there(part));
        if !matches {
            return false;
        }
        if self.skips > 0 {
            self.skips -= 1;
            return false;
        }
        self.times -= 1;
        true
    }
}

impl fmt::Debug for Aim {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Aim")
            .field("path", &self.path)
            .field("session", &self.session)
            .field("skips", &self.skips)
            .field("times", &self.times)
            .finish_non_exhaustive()
    }
}
