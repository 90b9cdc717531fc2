//! Sends the leader what Observer has for it.

use std::future::poll_fn;

use crate::cluster::leader::Intake;
use crate::cluster::peers::{Call, Forwarded};
use crate::cluster::types::NodeId;
use crate::cluster::{Replica, runtime};

const MESSAGE_BYTES: usize = 1 << 20;

impl Replica {
    pub(in crate::cluster) async fn forward(&self) {
        loop {
            let (first, requests) =
                poll_fn(|context| self.uplink.poll_unsent(MESSAGE_BYTES, context.waker())).await;
            let Some(reign) = self.applied.lock().reign else { continue };
            let (settled, _) = self.uplink.progress();
            let forwarded =
                Forwarded { reign: reign.start, origin: self.origin, settled, first, requests };
            if reign.leader == self.id.server {
                self.intake.lock().accept(forwarded);
            } else {
                self.tell(NodeId::any_of(reign.leader), Call::Forward(forwarded.pack()));
            }
        }
    }

    /// A message may have been lost. The leader ignores whatever it has had before.
    pub(in crate::cluster) async fn resend_when_stalled(&self) {
        loop {
            let (settled, last) = self.uplink.progress();
            runtime::sleep(self.timing.call / 2).await;
            if settled < last && self.uplink.progress().0 == settled {
                self.uplink.send_again();
            }
        }
    }

    /// Called when the reign or Raft's members may have changed.
    ///
    /// What has not committed before a barrier never will, so it is safe to send it to the new
    /// leader.
    pub(in crate::cluster) fn follow_reign(&self) {
        let reign = self.applied.lock().reign;
        if std::mem::replace(&mut self.contact.lock().reign, reign) != reign {
            let own = reign.filter(|reign| reign.leader == self.id.server);
            *self.intake.lock() = Intake::new(own.map(|reign| reign.start));
            self.uplink.send_again();
        }
        self.nudge();
    }
}
