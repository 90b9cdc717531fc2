//! Keeps the buffers of one thread's connections within their share of the limit.

use std::time::Duration;

use slab::Slab;

use super::socket::Socket;

/// Node data in a reply is shared with the tree, so many healthy readers of one large node cost
/// little. It counts against a connection only once that has been stuck for this long.
const STUCK: Duration = Duration::from_secs(5);

pub(super) struct Buffers {
    limit: usize,
    own: usize,
    shared: usize,
}

impl Buffers {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, own: 0, shared: 0 }
    }

    pub(super) fn recount(&mut self, socket: &mut Socket, memory: (usize, usize)) {
        let (own, shared) = std::mem::replace(&mut socket.counted, memory);
        (self.own, self.shared) = (self.own - own + memory.0, self.shared - shared + memory.1);
    }

    pub(super) fn are_half_full(&self) -> bool {
        self.own > self.limit / 2
    }

    pub(super) fn are_over(&self, with_shared: bool) -> bool {
        self.own + if with_shared { self.shared } else { 0 } > self.limit
    }

    /// The connections to close: those that have been stuck longest.
    pub(super) fn victims(&self, sockets: &Slab<Socket>, now: Duration) -> Vec<usize> {
        let is_stuck = |socket: &Socket| now.saturating_sub(socket.progressed) >= STUCK;
        let cost = |socket: &Socket| {
            socket.counted.0 + if is_stuck(socket) { socket.counted.1 } else { 0 }
        };
        let mut holders = Vec::from_iter(sockets.iter().filter(|(_, socket)| cost(socket) > 0));
        // One reply may be larger than the limit, as long as it is being read.
        let largest = (0..holders.len()).max_by_key(|&place| cost(holders[place].1));
        if let Some(place) = largest.filter(|&place| !is_stuck(holders[place].1)) {
            holders.swap_remove(place);
        }
        holders.sort_by_key(|(_, socket)| socket.progressed);
        let mut total: usize = holders.iter().map(|(_, socket)| cost(socket)).sum();
        let is_too_much = |&(_, socket): &(usize, &Socket)| {
            total -= cost(socket);
            total + cost(socket) > self.limit
        };
        holders.into_iter().take_while(is_too_much).map(|(token, _)| token).collect()
    }
}
