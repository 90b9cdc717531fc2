//! The first frame each way.

use std::time::Duration;

use super::{Input, Output};
use crate::model::{Password, Result, SessionId, SessionTerms, Zxid};

pub(crate) struct Greeting {
    pub(crate) seen: Zxid,
    pub(crate) timeout: Duration,
    /// The session to resume, with its password.
    pub(crate) resume: Option<(SessionId, Password)>,
    /// Whether it would take a read-only server. Old clients do not say, and are not told.
    pub(crate) read_only: Option<bool>,
}

impl Greeting {
    pub(crate) fn decode(frame: &[u8]) -> Result<Self> {
        let mut input = Input(frame);
        let (_protocol, seen, timeout) = (input.int()?, input.long()?, input.int()?);
        let session = SessionId(input.long()?);
        let password = input.buffer()?.and_then(|bytes| bytes.try_into().ok()).map(Password);
        Ok(Self {
            seen,
            timeout: Duration::from_millis(timeout.max(0) as u64),
            resume: (session.0 != 0).then_some((session, password.unwrap_or_default())),
            read_only: input.bool().ok(),
        })
    }
}

impl Output {
    /// With no session it says that the session has expired.
    pub(crate) fn welcome(
        &mut self,
        session: Option<(SessionId, SessionTerms)>,
        read_only: Option<bool>,
    ) {
        let (id, timeout, password) = session.map_or(Default::default(), |(id, terms)| {
            (id.0, i32::try_from(terms.timeout.as_millis()).unwrap_or(i32::MAX), terms.password)
        });
        self.frame(|out| {
            out.int(0).int(timeout).long(id).buffer(password.0);
            if let Some(read_only) = read_only {
                out.bool(read_only);
            }
        });
    }
}
