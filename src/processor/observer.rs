//! Observer: where a member's writes leave for the leader.

use std::sync::Arc;
use std::task::Waker;

use super::uplink::{Forward, Outbound, Uplink};
use super::{Engine, Request, RequestProcessor};
use crate::model::{Error, Fault, Operation, Reply, Result, Role, SessionTerms};
use crate::session::Wakeups;

/// Sends a copy of each write and `sync` to the leader, be that this member or another. The
/// requests themselves go on to [Commit](super::CommitProcessor), to wait there.
///
/// While the member has no leader, Observer refuses them.
pub struct ObserverProcessor {
    engine: Arc<Engine>,
    uplink: Arc<Uplink>,
}

impl RequestProcessor for ObserverProcessor {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let is_for_leader = |request: &&mut Request| {
            request.needs_prep()
                || matches!(request.operation, Operation::Sync { .. }) && !request.is_answered()
        };
        let mut requests = batch.iter_mut().filter(is_for_leader).peekable();
        if requests.peek().is_none() {
            return Ok(());
        }
        let mut outbound = self.uplink.0.lock();
        let role = self.engine.role.load();
        for request in requests {
            match self.answer_here(request, role, &mut outbound) {
                Some(answer) => request.answer(answer),
                None => {
                    request.forwarded = outbound.push(Forward {
                        caller: request.caller.clone(),
                        generation: request.generation,
                        operation: request.operation.clone(),
                    });
                }
            }
        }
        let sender = outbound.sender.take();
        drop(outbound);
        sender.into_iter().for_each(Waker::wake);
        Ok(())
    }
}

impl ObserverProcessor {
    pub(crate) fn new(engine: Arc<Engine>, uplink: Arc<Uplink>) -> Self {
        Self { engine, uplink }
    }

    fn answer_here(
        &self,
        request: &Request,
        role: Role,
        outbound: &mut Outbound,
    ) -> Option<Result<Reply>> {
        let (caller, is_read_only) = (&request.caller, role == Role::ReadOnly);
        Some(match request.operation {
            _ if caller.is_internal() => return None,
            Operation::OpenSession { .. } | Operation::ResumeSession { .. } => match caller.peer {
                _ if role.is_serving() => return None,
                Some(_) if is_read_only => self.admit_guest(request, outbound),
                _ => Err(Error::ConnectionLoss),
            },
            _ if request.generation > outbound.cutoff => return None,
            _ if request.generation > 0 || !is_read_only => Err(Error::ConnectionLoss),
            Operation::CloseSession => Ok(Reply::Done),
            _ => Err(Error::NotReadOnly),
        })
    }

    /// Lets a client read. No leader hears of this, so it keeps no session alive.
    fn admit_guest(&self, request: &Request, outbound: &mut Outbound) -> Result<Reply> {
        let caller = &request.caller;
        let known = self.engine.read_tree()?.session(caller.session).map(|terms| terms.password);
        let (timeout, password) = match request.operation {
            Operation::OpenSession { timeout } => (timeout, self.engine.new_password()?),
            Operation::ResumeSession { timeout, password }
                if known.is_none_or(|known| known == password) =>
            {
                (timeout, password)
            }
            _ => return Err(Error::ConnectionLoss),
        };
        caller.set_connected(true, &mut Wakeups::default());
        if outbound.guests.len() == outbound.guests.capacity() {
            outbound.guests.retain(|guest| guest.strong_count() > 0);
        }
        outbound.guests.push(Arc::downgrade(caller));
        let timeout = self.engine.allowed_timeout(timeout);
        Ok(Reply::Session(
            caller.session,
            SessionTerms { timeout, password, generation: 0, home: None },
        ))
    }
}
