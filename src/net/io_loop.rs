//! One I/O thread: it waits for traffic, gives sockets their turns, and submits what they bring.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use event_listener::EventListener;
use mio::{Events, Interest, Token};
use parking_lot::Mutex;
use slab::Slab;

use super::acceptor::{ACCEPT, Acceptor};
use super::connection::{Connection, Phase, Round};
use super::overload::Buffers;
use super::poller::{Expected, Poller};
use super::socket::{Next, Scratch, Socket};
use super::stream::Stream;
use super::{ConnectionInfo, Service};
use crate::host::{Sleep, waker_from};
use crate::model::Fault;
use crate::processor::Bringer;

const WAKE: Token = Token(usize::MAX);
/// How long a connection may take over its handshake, or over reading its last replies.
const PATIENCE: Duration = Duration::from_secs(10);
/// Sockets with more to do get this many turns before the thread looks for other traffic.
const REPEAT_TURNS: usize = 16;
/// Sockets with letters get this many, so a change with thousands of watchers holds up no one else.
const WOKEN_TURNS: usize = 128;
const SUBMIT_BYTES: usize = 256 << 10;
/// While every pass brings more requests, they are kept this long at most, to share a flush.
const GATHERING: Duration = Duration::from_micros(100);
const IDLE: u64 = u64::MAX;

/// How other threads reach this one.
pub(super) struct Inbox {
    waker: mio::Waker,
    mail: Mutex<Mail>,
    is_stopping: AtomicBool,
    busy_since_nanos: AtomicU64,
}

#[derive(Default)]
struct Mail {
    woken: Vec<usize>,
    accepted: Vec<(Stream, Arc<ConnectionInfo>)>,
    is_unread: bool,
    is_asleep: bool,
}

impl Inbox {
    fn post(&self, write: impl FnOnce(&mut Mail)) {
        let mut mail = self.mail.lock();
        write(&mut mail);
        mail.is_unread = true;
        if std::mem::take(&mut mail.is_asleep) {
            drop(mail);
            let _ = self.waker.wake();
        }
    }

    pub(super) fn hand(&self, stream: Stream, info: Arc<ConnectionInfo>) {
        self.post(|mail| mail.accepted.push((stream, info)));
    }

    pub(super) fn stop(&self) {
        self.is_stopping.store(true, Ordering::Release);
        self.post(|_| {});
    }

    pub(super) fn busy_since(&self) -> Option<Duration> {
        Some(self.busy_since_nanos.load(Ordering::Relaxed))
            .filter(|&it| it != IDLE)
            .map(Duration::from_nanos)
    }
}

pub(super) struct IoLoop {
    pub(super) poll: Poller,
    pub(super) inbox: Arc<Inbox>,
    pub(super) acceptor: Option<Acceptor>,
    waker: Waker,
    sockets: Slab<Socket>,
    round: Round,
    scratch: Scratch,
    buffers: Buffers,
    /// Sockets that have traffic, those that have letters, and those with more to do after a turn.
    fresh: Vec<usize>,
    woken: VecDeque<usize>,
    repeat: VecDeque<usize>,
    room: Option<EventListener>,
    waiting_for_room: Vec<usize>,
    /// When to close a connection, with its token and id, unless it is open by then.
    deadlines: VecDeque<(Sleep, usize, u64)>,
    next_eviction: Option<Sleep>,
}

fn is_ready(future: &mut (impl Future + Unpin), waker: &Waker) -> bool {
    Pin::new(future).poll(&mut Context::from_waker(waker)).is_ready()
}

impl IoLoop {
    pub(super) fn new(service: Arc<Service>, threads: usize) -> io::Result<Self> {
        let poll = Poller::new()?;
        let inbox = Arc::new(Inbox {
            waker: mio::Waker::new(poll.registry(), WAKE)?,
            mail: Mutex::default(),
            is_stopping: AtomicBool::new(false),
            busy_since_nanos: AtomicU64::new(IDLE),
        });
        let own_inbox = inbox.clone();
        Ok(Self {
            poll,
            inbox,
            acceptor: None,
            waker: waker_from(move || own_inbox.post(|_| {})),
            sockets: Slab::new(),
            buffers: Buffers::new(service.chain.engine.settings.limits.listener_bytes / threads),
            round: Round::new(service),
            scratch: Scratch::default(),
            fresh: Vec::new(),
            woken: VecDeque::new(),
            repeat: VecDeque::new(),
            room: None,
            waiting_for_room: Vec::new(),
            deadlines: VecDeque::new(),
            next_eviction: None,
        })
    }

    pub(super) fn run(mut self) -> Result<(), Fault> {
        let (mut events, mut gathering_since) = (Events::with_capacity(1024), Instant::now());
        while !self.inbox.is_stopping.load(Ordering::Acquire) {
            self.wait(&mut events)
                .map_err(|error| Fault::new(format_args!("cannot poll: {error}")))?;
            let gathered = self.round.batch.len();
            if gathered == 0 {
                gathering_since = Instant::now();
            }
            self.notice(&events);
            self.take_turns();
            if self.round.batch.len() == gathered || gathering_since.elapsed() > GATHERING {
                self.submit();
            }
            self.close_overdue();
        }
        Ok(())
    }

    fn take_turns(&mut self) {
        let mut fresh = std::mem::take(&mut self.fresh);
        self.scratch.written = 0;
        fresh.drain(..).for_each(|token| self.take_turn(token));
        self.fresh = fresh;
        for _ in 0..self.woken.len().min(WOKEN_TURNS) {
            self.woken.pop_front().into_iter().for_each(|token| self.take_turn(token));
        }
        self.scratch.written = 0;
        for _ in 0..self.repeat.len().min(REPEAT_TURNS) {
            self.repeat.pop_front().into_iter().for_each(|token| self.take_turn(token));
        }
    }

    fn wait(&mut self, events: &mut Events) -> io::Result<()> {
        let mut mail = self.inbox.mail.lock();
        let has_turns = !(self.fresh.is_empty() && self.woken.is_empty() && self.repeat.is_empty());
        mail.is_asleep = !mail.is_unread && !has_turns && self.round.batch.is_empty();
        let retry_at = self.acceptor.as_ref().and_then(|acceptor| acceptor.retry_at);
        let retry = retry_at.map(|time| time.saturating_duration_since(Instant::now()));
        let timeout = if mail.is_asleep { retry } else { Some(Duration::ZERO) };
        drop(mail);
        self.inbox.busy_since_nanos.store(IDLE, Ordering::Relaxed);
        let is_empty = self.round.service.chain.engine.budget.used() == 0;
        let expected = if is_empty { Expected::Request } else { Expected::Reply };
        self.poll.wait(events, timeout, expected)?;
        self.round.now = self.round.service.chain.engine.session_time();
        self.inbox.busy_since_nanos.store(self.round.now.as_nanos() as u64, Ordering::Relaxed);
        Ok(())
    }

    fn notice(&mut self, events: &Events) {
        self.inbox.mail.lock().is_asleep = false;
        if let Some(acceptor) = &mut self.acceptor
            && acceptor.retry_at.map_or_else(
                || events.iter().any(|it| it.token() == ACCEPT),
                |it| it <= Instant::now(),
            )
        {
            acceptor.accept(&self.round.service);
        }
        self.inbox.mail.lock().is_unread = false;
        self.round.service.chain.finish();
        let mut mail = self.inbox.mail.lock();
        let (woken, accepted) =
            (std::mem::take(&mut mail.woken), std::mem::take(&mut mail.accepted));
        drop(mail);
        for event in events {
            if let Some(socket) = self.sockets.get_mut(event.token().0) {
                socket.notice(event);
                self.schedule(event.token().0);
            }
        }
        for token in woken {
            if self.claim_turn(token) {
                self.woken.push_back(token);
            }
        }
        accepted.into_iter().for_each(|(stream, info)| self.adopt(stream, info));
        if self.room.as_mut().is_some_and(|room| is_ready(room, &self.waker)) {
            self.look_for_room();
        }
    }

    /// False if the socket is gone, or has a turn coming already.
    fn claim_turn(&mut self, token: usize) -> bool {
        self.sockets.get_mut(token).is_some_and(|it| !std::mem::replace(&mut it.is_scheduled, true))
    }

    fn schedule(&mut self, token: usize) {
        if self.claim_turn(token) {
            self.fresh.push(token);
        }
    }

    fn adopt(&mut self, mut stream: Stream, info: Arc<ConnectionInfo>) {
        let (token, inbox) = (self.sockets.vacant_key(), self.inbox.clone());
        let registered = self.poll.registry().register(
            &mut stream.tcp,
            Token(token),
            Interest::READABLE | Interest::WRITABLE,
        );
        if let Err(error) = registered.and_then(|()| stream.tcp.set_nodelay(true)) {
            tracing::warn!(client = %info.peer, %error, "cannot serve a connection");
            return self.round.service.registry.leave(&info);
        }
        self.set_deadline(token, info.id);
        let connection =
            Connection::new(info, waker_from(move || inbox.post(|mail| mail.woken.push(token))));
        self.sockets.insert(Socket::new(stream, connection, self.round.now));
        self.schedule(token);
    }

    fn set_deadline(&mut self, token: usize, id: u64) {
        self.deadlines.push_back((
            self.round.service.chain.engine.timers.sleep(PATIENCE),
            token,
            id,
        ));
    }

    fn take_turn(&mut self, token: usize) {
        let Some(socket) = self.sockets.get_mut(token) else { return };
        let was_closing = socket.connection.phase == Phase::Closing;
        let mut next = socket.turn(&mut self.round, &mut self.scratch);
        // When memory is short, finishing with one large message beats starting on many.
        for _ in 0..REPEAT_TURNS {
            if next == Next::Again && self.buffers.are_half_full() {
                next = socket.turn(&mut self.round, &mut self.scratch);
            }
        }
        self.buffers.recount(socket, socket.memory());
        let (connection, traffic) = (&socket.connection, std::mem::take(&mut self.round.traffic));
        connection.info.traffic.lock().add(&traffic);
        self.round.service.registry.traffic.lock().add(&traffic);
        socket.is_scheduled = next == Next::Again;
        let needs_room = next == Next::WaitForRoom;
        if let Some(attachment) = connection.attachment() {
            attachment.set_held_up(needs_room || connection.awaits_reply(), self.round.now);
        }
        if needs_room && !std::mem::replace(&mut socket.is_listed_for_room, true) {
            self.waiting_for_room.push(token);
        }
        if connection.phase == Phase::Closing && !was_closing && next != Next::Close {
            let id = connection.info.id;
            self.set_deadline(token, id);
        }
        match next {
            Next::Again => self.repeat.push_back(token),
            Next::Close => self.close(token),
            Next::Wait | Next::WaitForRoom => {}
        }
        if self.round.batch_bytes >= SUBMIT_BYTES {
            self.submit();
        }
        if self.buffers.are_over(false) {
            self.evict();
        }
    }

    fn submit(&mut self) {
        if !self.round.batch.is_empty() {
            let next = Vec::with_capacity(self.round.batch.len());
            let batch = std::mem::replace(&mut self.round.batch, next);
            self.round.service.chain.submit(batch, Bringer::Returns(&self.waker));
            self.round.batch_bytes = 0;
            self.look_for_room();
        }
    }

    fn look_for_room(&mut self) {
        self.room = self.round.service.chain.room();
        self.round.has_room = self.room.is_none();
        if self.room.is_some() {
            // The next round registers for the wake-up.
            return self.waker.wake_by_ref();
        }
        for token in std::mem::take(&mut self.waiting_for_room) {
            if let Some(socket) = self.sockets.get_mut(token) {
                socket.is_listed_for_room = false;
            }
            if self.claim_turn(token) {
                self.repeat.push_back(token);
            }
        }
    }

    fn close_overdue(&mut self) {
        while let Some((_, token, id)) =
            self.deadlines.pop_front_if(|it| is_ready(&mut it.0, &self.waker))
        {
            let connection = self.sockets.get(token).map(|socket| &socket.connection);
            if connection.is_some_and(|it| it.info.id == id && it.phase != Phase::Open) {
                self.close(token);
            }
        }
        if self.next_eviction.take_if(|sleep| is_ready(sleep, &self.waker)).is_some() {
            self.evict();
        }
        if self.next_eviction.is_none() && self.buffers.are_over(true) {
            self.next_eviction =
                Some(self.round.service.chain.engine.timers.sleep(Duration::from_secs(1)));
            self.waker.wake_by_ref();
        }
    }

    fn evict(&mut self) {
        for token in self.buffers.victims(&self.sockets, self.round.now) {
            let client = self.sockets[token].connection.info.peer;
            tracing::warn!(%client, limit = "listener_bytes", "closing a connection");
            self.close(token);
        }
    }

    fn close(&mut self, token: usize) {
        let (mut socket, service) = (self.sockets.remove(token), &self.round.service);
        self.buffers.recount(&mut socket, (0, 0));
        service.registry.leave(&socket.connection.info);
        if let Some(attachment) = socket.connection.attachment() {
            attachment.set_held_up(false, self.round.now);
            service.chain.engine.disconnect(attachment);
        }
    }
}

impl Drop for IoLoop {
    fn drop(&mut self) {
        self.round.service.chain.stand_down();
    }
}
