//! When each session times out.
//!
//! Traffic only stamps the attachment. A deadline is looked at again when it falls due, so a busy
//! session costs nothing here and an idle one expires on time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::Attachment;
use crate::model::{SessionId, SessionTerms, Zxid};

#[derive(Default)]
pub(crate) struct Leases {
    leases: BTreeMap<SessionId, Lease>,
    deadlines: BTreeSet<(Duration, SessionId)>,
}

struct Lease {
    terms: SessionTerms,
    renewed: Duration,
    deadline: Option<Duration>,
    /// The latest on this server. It stays after a disconnect, for the sake of its last stamp.
    attachment: Option<Arc<Attachment>>,
}

impl Lease {
    fn expiry(&self, now: Duration) -> Option<Duration> {
        let heard = self.attachment.as_ref().map_or(Some(self.renewed), |it| it.heard(now))?;
        Some(heard.max(self.renewed).saturating_add(self.terms.timeout))
    }
}

impl Leases {
    /// Starts a full timeout. Returns the attachment that the session had before.
    pub(crate) fn grant(
        &mut self,
        id: SessionId,
        terms: SessionTerms,
        attachment: Option<Arc<Attachment>>,
        now: Duration,
    ) -> Option<Arc<Attachment>> {
        let previous = self.revoke(id);
        self.leases.insert(id, Lease { terms, renewed: now, deadline: None, attachment });
        self.renew(id, now);
        previous
    }

    /// Starts a full timeout for each of these, wherever it is attached.
    pub(crate) fn grant_all(
        &mut self,
        sessions: impl Iterator<Item = (SessionId, SessionTerms)>,
        now: Duration,
    ) {
        for (id, terms) in sessions {
            self.grant(id, terms, self.attachment(id).cloned(), now);
        }
    }

    /// The sessions attached to this server that have shown life since then.
    #[cfg(feature = "cluster")]
    pub(crate) fn alive_since(&self, then: Duration, now: Duration) -> Vec<SessionId> {
        let is_alive = |lease: &Lease| {
            let heard = lease.attachment.as_ref().map(|it| it.heard(now).unwrap_or(now));
            heard.is_some_and(|heard| heard.max(lease.renewed) >= then)
        };
        self.leases.iter().filter(|(_, lease)| is_alive(lease)).map(|(&id, _)| id).collect()
    }

    pub(crate) fn renew(&mut self, id: SessionId, now: Duration) {
        let Some(lease) = self.leases.get_mut(&id) else { return };
        lease.renewed = now;
        if lease.deadline.is_none() {
            lease.deadline = lease.expiry(now);
            self.deadlines.extend(lease.deadline.map(|deadline| (deadline, id)));
        }
    }

    /// Starts every timeout that is running again.
    pub(crate) fn renew_running(&mut self, now: Duration) {
        for (_, id) in &self.deadlines {
            self.leases.entry(*id).and_modify(|lease| lease.renewed = lease.renewed.max(now));
        }
    }

    pub(crate) fn revoke(&mut self, id: SessionId) -> Option<Arc<Attachment>> {
        let lease = self.leases.remove(&id)?;
        if let Some(deadline) = lease.deadline {
            self.deadlines.remove(&(deadline, id));
        }
        lease.attachment
    }

    pub(crate) fn attachment(&self, id: SessionId) -> Option<&Arc<Attachment>> {
        self.leases.get(&id)?.attachment.as_ref()
    }

    pub(crate) fn attachments(&self) -> impl Iterator<Item = &Arc<Attachment>> {
        self.leases.values().filter_map(|lease| lease.attachment.as_ref())
    }

    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// The sessions that have timed out, each with the generation that did. One that is still here
    /// a timeout later is reported again.
    pub(crate) fn take_expired(&mut self, now: Duration) -> Vec<(SessionId, Zxid)> {
        let mut expired = Vec::new();
        while self.next_deadline().is_some_and(|deadline| deadline <= now)
            && let Some((_, id)) = self.deadlines.pop_first()
            && let Some(lease) = self.leases.get_mut(&id)
        {
            lease.deadline = lease.expiry(now);
            if lease.deadline.is_some_and(|deadline| deadline <= now) {
                expired.push((id, lease.terms.generation));
                lease.deadline = Some(now + lease.terms.timeout.max(Duration::from_millis(1)));
            }
            self.deadlines.extend(lease.deadline.map(|deadline| (deadline, id)));
        }
        expired
    }
}
