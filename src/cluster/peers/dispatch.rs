//! Handles what other members send.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Route;
use super::message::{Answer, Call, CallError, Envelope, Message};
use crate::cluster::types::encode;
use crate::cluster::{Replica, runtime};

const SERVED_BYTES: usize = 128 << 20;
const TASK_BYTES: usize = 2 << 10;

impl Replica {
    pub(in crate::cluster) fn receive(
        self: &Arc<Self>,
        link: u64,
        frame: &[u8],
    ) -> postcard::Result<()> {
        let (envelope, call) = match postcard::from_bytes(frame)? {
            Message::Call(envelope, call) => (envelope, call),
            Message::Answer(number, answer) => {
                self.calls.lock().answer(number, answer);
                return Ok(());
            }
        };
        let Envelope { number, from, .. } = envelope;
        match (self.admit(&envelope, &call), call) {
            (Err(error), _) => self.answer(link, number, Err(error)),
            (Ok(()), Call::Forward(forwarded)) => self.intake.lock().accept(forwarded.unpack()),
            (Ok(()), Call::Report(report)) => {
                self.answer(link, number, Ok(Answer::Standing(self.hear_report(from, &report))));
            }
            // A leader sends again what is not answered, as when this member's disk hangs.
            (Ok(()), _) if self.served_bytes.load(Relaxed) > SERVED_BYTES => {
                self.answer(link, number, Err(CallError::Busy));
            }
            // Tasks start in the order in which they are spawned, which keeps appends in theirs.
            (Ok(()), call) => {
                let (replica, bytes) = (self.clone(), frame.len() + TASK_BYTES);
                self.served_bytes.fetch_add(bytes, Relaxed);
                runtime::spawn(async move {
                    replica.answer(link, number, replica.serve(call).await);
                    replica.served_bytes.fetch_sub(bytes, Relaxed);
                });
            }
        }
        Ok(())
    }

    fn admit(&self, envelope: &Envelope, call: &Call) -> Result<(), CallError> {
        let own_cluster = self.identity.lock().cluster;
        match call {
            _ if envelope.to.server != self.id.server => Err(CallError::OtherServer),
            _ if own_cluster.zip(envelope.cluster).is_some_and(|(ours, theirs)| ours != theirs) => {
                self.warn_of(envelope.from.server, CallError::OtherCluster);
                Err(CallError::OtherCluster)
            }
            Call::Report(_) | Call::Forward(_) => Ok(()),
            _ if envelope.to != self.id => Err(CallError::OtherIncarnation),
            _ if own_cluster.is_some() && envelope.cluster.is_some() => Ok(()),
            _ => envelope.cluster.filter(|&it| self.join(it)).map(drop).ok_or(CallError::Busy),
        }
    }

    async fn serve(&self, call: Call) -> Result<Answer, CallError> {
        let raft = self.raft().await;
        Ok(match call {
            Call::Append(request) => Answer::appended(raft.append_entries(request).await?),
            Call::Vote(request) => Answer::Voted(raft.vote(request).await?),
            Call::PreVote(request) => Answer::Voted(raft.pre_vote(request).await?),
            Call::TransferLeader(request) => {
                Answer::Transferred(raft.handle_transfer_leader(request).await?)
            }
            Call::BeginSnapshot { transfer } => self.begin_snapshot(transfer).await?,
            Call::SnapshotChunk { transfer, offset, bytes } => {
                self.receive_chunk(transfer, offset, bytes).await?
            }
            Call::InstallSnapshot { transfer, vote } => {
                self.finish_snapshot(transfer, vote).await?
            }
            Call::Report(_) | Call::Forward(_) => Answer::Done,
        })
    }

    fn answer(&self, link: u64, number: u64, answer: Result<Answer, CallError>) {
        if number != 0 {
            let frame = encode(&Message::Answer(number, answer));
            self.calls.lock().outbox.push((Route::Back(link), frame));
        }
    }
}
