//! A connection with no socket, for fuzzing. Its chain must run inline.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::task::Waker;

use super::connection::{Connection, Round};
use super::{Monitor, Service};
use crate::processor::{Bringer, Chain};

struct NoWords;

impl Monitor for NoWords {
    fn answer(&self, _word: &str, _asker: SocketAddr) -> Option<String> {
        None
    }
}

/// Sends `pieces` one at a time and hangs up. Returns all that the server sent.
pub(crate) fn converse<'a>(chain: &Arc<Chain>, pieces: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let service =
        Service { chain: chain.clone(), registry: Arc::default(), monitor: Arc::new(NoWords) };
    let Some(info) = service.registry.enter((Ipv4Addr::LOCALHOST, 1).into(), false, 0, 0) else {
        return Vec::new();
    };
    let mut connection = Connection::new(info, Waker::noop().clone());
    let (mut round, mut input, mut sent) = (Round::new(Arc::new(service)), Vec::new(), Vec::new());
    for piece in pieces {
        input.extend_from_slice(piece);
        loop {
            let taken = connection.receive(&input, &mut round);
            input.drain(..taken);
            let is_quiet = taken == 0 && round.batch.is_empty() && connection.output.is_empty();
            chain.submit(std::mem::take(&mut round.batch), Bringer::Leaves);
            connection.collect(&mut round);
            sent.extend(connection.output.take_bytes());
            if is_quiet {
                break;
            }
        }
    }
    if let Some(attachment) = connection.attachment() {
        chain.engine.disconnect(attachment);
    }
    sent
}
