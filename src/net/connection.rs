//! One connection's side of the protocol: bytes in, requests to the chain, bytes out.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::Service;
use super::login::Login;
use super::registry::{ConnectionInfo, LastReply, Traffic};
use crate::model::{Data, Error, Limits, Operation, Reply, Result, Role, Zxid};
use crate::processor::{Destination, Reader, Request};
use crate::session::{Attachment, Letter, Wakeups};
use crate::tree::Tree;
use crate::wire::{self, Greeting, Input, Message, Output, PING_XID, Shape};

/// Reads answered under one hold of the tree's lock.
const READS_PER_GUARD: usize = 64;

/// What the connections of one thread share while they take their turns.
pub(super) struct Round {
    pub(super) service: Arc<Service>,
    /// To be submitted once no lock is held.
    pub(super) batch: Vec<Request>,
    pub(super) batch_bytes: usize,
    pub(super) has_room: bool,
    /// In session time.
    pub(super) now: Duration,
    /// That of the connection whose turn it is.
    pub(super) traffic: Traffic,
    letters: VecDeque<Letter>,
}

impl Round {
    pub(super) fn new(service: Arc<Service>) -> Self {
        let (batch, batch_bytes, now, traffic, letters) = Default::default();
        Self { service, batch, batch_bytes, has_room: true, now, traffic, letters }
    }

    fn limits(&self) -> &Limits {
        &self.service.chain.engine.settings.limits
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Greeting,
    Attaching {
        read_only: Option<bool>,
    },
    Open,
    /// It takes no more, and ends once its output has been sent.
    Closing,
}

/// A request that is to be answered.
struct Ticket {
    xid: i32,
    shape: Shape,
    name: &'static str,
    weight: usize,
    received: Duration,
}

pub(super) struct Connection {
    pub(super) info: Arc<ConnectionInfo>,
    pub(super) phase: Phase,
    pub(super) output: Output,
    pub(super) login: Login,
    /// Woken when there are letters.
    waker: Waker,
    tickets: VecDeque<Ticket>,
    /// The number of the first ticket.
    answered: u64,
    unanswered_bytes: usize,
    unsent_event_bytes: usize,
    /// A request that has been decoded and cannot go on yet.
    held: Option<(i32, Message)>,
    /// A whole handshake has arrived, and like any write it needs room in the chain.
    has_greeting: bool,
}

impl Connection {
    pub(super) fn new(info: Arc<ConnectionInfo>, waker: Waker) -> Self {
        let (output, tickets, answered, unanswered_bytes, unsent_event_bytes, held) =
            Default::default();
        let phase = Phase::Greeting;
        Self {
            info,
            phase,
            output,
            login: Login::default(),
            waker,
            tickets,
            answered,
            unanswered_bytes,
            unsent_event_bytes,
            held,
            has_greeting: false,
        }
    }

    pub(super) fn attachment(&self) -> Option<&Arc<Attachment>> {
        self.info.attachment.get()
    }

    pub(super) fn wants_input(&self, round: &Round) -> bool {
        matches!(self.phase, Phase::Greeting | Phase::Open)
            && self.held.is_none()
            && !self.waits_for_room(round)
            && self.output.len() + self.unanswered_bytes <= round.limits().connection_bytes
    }

    pub(super) fn waits_for_room(&self, round: &Round) -> bool {
        !round.has_room
            && (self.held.is_some() || self.phase == Phase::Greeting && self.has_greeting)
    }

    /// Whether the server owes it a reply.
    pub(super) fn awaits_reply(&self) -> bool {
        !self.tickets.is_empty()
    }

    pub(super) fn held_bytes(&self) -> usize {
        match &self.held {
            Some((_, Message::Call(operation, _))) => operation.weight(),
            _ => 0,
        }
    }

    /// Handles the whole frames in `bytes` for as long as it may. Returns how many bytes it took.
    pub(super) fn receive(&mut self, bytes: &[u8], round: &mut Round) -> usize {
        let (service, mut rest) = (round.service.clone(), bytes);
        let (mut tree, mut frames) = (None, 0);
        if let Some((xid, message)) = self.held.take().filter(|_| self.phase == Phase::Open) {
            self.dispatch(xid, message, &mut tree, || service.chain.engine.read_tree(), round);
        }
        while self.wants_input(round)
            && let Some(frame) = self.next_frame(&mut rest, round)
        {
            round.traffic.received += 1;
            let mut input = Input(frame);
            match (self.phase, input.int(), input.int()) {
                (Phase::Greeting, ..) => self.greet(frame, round).unwrap_or_else(|_| self.close()),
                (_, Ok(xid), Ok(opcode)) => {
                    let message = wire::decode(opcode, &mut input);
                    self.dispatch(
                        xid,
                        message,
                        &mut tree,
                        || service.chain.engine.read_tree(),
                        round,
                    );
                }
                _ => self.close(),
            }
            if let Some(tree) = tree.as_deref().filter(|_| frames % READS_PER_GUARD == 0)
                && tree.outgrows_cache()
            {
                tree.warm(wire::leading_reads(rest).take(READS_PER_GUARD));
            }
            frames += 1;
            tree = tree.filter(|_| frames % READS_PER_GUARD != 0);
        }
        bytes.len() - rest.len()
    }

    fn next_frame<'a>(&mut self, rest: &mut &'a [u8], round: &Round) -> Option<&'a [u8]> {
        let (&prefix, body) = rest.split_first_chunk::<4>()?;
        let (length, client) = (u32::from_be_bytes(prefix) as usize, self.info.peer);
        if self.phase == Phase::Greeting && prefix.iter().all(u8::is_ascii_lowercase) {
            let answer = round.service.monitor.answer(&String::from_utf8_lossy(&prefix), client);
            self.output.raw(answer.unwrap_or_default().as_bytes());
            self.close();
            return None;
        }
        if let Err(error) = Limits::check("request_bytes", length, round.limits().request_bytes) {
            tracing::warn!(%client, %error, "closing a connection");
            self.close();
            return None;
        }
        let (frame, later) = body.split_at_checked(length)?;
        self.has_greeting = true;
        if self.waits_for_room(round) {
            return None;
        }
        *rest = later;
        Some(frame)
    }

    fn greet(&mut self, frame: &[u8], round: &mut Round) -> Result<()> {
        let Greeting { seen, timeout, resume, read_only } = Greeting::decode(frame)?;
        let engine = &round.service.chain.engine;
        let zxid = engine.read_tree()?.zxid();
        if seen > zxid {
            tracing::info!(client = %self.info.peer, seen, zxid, "a client has seen more than this server");
            return Err(Error::ConnectionLoss);
        }
        let role = engine.role.load();
        if !role.is_serving() && (role, read_only) != (Role::ReadOnly, Some(true)) {
            return Err(Error::ConnectionLoss);
        }
        let attachment = engine.new_attachment(resume.map(|(id, _)| id), Some(self.info.peer))?;
        self.login.show_certificate(engine, &attachment)?;
        self.info.attachment.get_or_init(|| Arc::new(attachment));
        self.phase = Phase::Attaching { read_only };
        let operation = match resume {
            Some((_, password)) => Operation::ResumeSession { timeout, password },
            None => Operation::OpenSession { timeout },
        };
        self.enqueue(0, operation, Shape::Plain, None, round);
        self.collect(round);
        Ok(())
    }

    fn dispatch<Guard: Deref<Target = Tree>>(
        &mut self,
        xid: i32,
        message: Message,
        tree: &mut Option<Guard>,
        lock_tree: impl FnOnce() -> Result<Guard>,
        round: &mut Round,
    ) {
        let (is_idle, Some(caller)) = (self.tickets.is_empty(), self.info.attachment.get()) else {
            return;
        };
        let chain = &round.service.chain;
        match message {
            Message::Call(..) if !self.login.is_admitted(&chain.engine, caller) => {
                tracing::warn!(client = %self.info.peer, "closing a connection that has not logged in");
                self.output.reply(xid, 0, &Shape::Plain, &Err(Error::AuthRequired));
                self.close();
            }
            Message::Call(operation, shape) => {
                let xid = if matches!(operation, Operation::Ping) { PING_XID } else { xid };
                let refusal = round.limits().admit(&operation).err();
                if is_idle && refusal.is_none() && chain.lets_skip(caller, &operation) {
                    let Ok(guard) = tree.take().map_or_else(lock_tree, Ok) else {
                        return self.close();
                    };
                    let (engine, tree) = (&*chain.engine, &**tree.insert(guard));
                    // This connection's is the only waker that a read can touch, and it only
                    // signals.
                    let result = Reader { engine, tree, caller, watcher: None }
                        .read(&operation, &mut Wakeups::default());
                    // Events for all that the reply shows go first.
                    self.collect(round);
                    let ticket = Ticket {
                        xid,
                        shape,
                        name: operation.name(),
                        weight: 0,
                        received: round.now,
                    };
                    self.send_reply(&ticket, tree.zxid(), &result, round);
                } else if round.has_room && (is_idle || !has_large_reply(&operation)) {
                    self.enqueue(xid, operation, shape, refusal, round);
                } else {
                    self.held = Some((xid, Message::Call(operation, shape)));
                }
            }
            // The rest are rare, and are simplest with nothing in flight.
            message if !is_idle => self.held = Some((xid, message)),
            Message::Refused(error) => {
                let zxid = tree.take().map_or_else(lock_tree, Ok).map_or(0, |tree| tree.zxid());
                self.collect(round);
                self.output.reply(xid, zxid, &Shape::Plain, &Err(error));
            }
            Message::Auth { scheme, credentials } => {
                *tree = None;
                self.authenticate(xid, &scheme, &credentials, round);
            }
            Message::Sasl(token) if token.is_null() => self.close(),
            Message::Sasl(token) => {
                let answer = self.login.sasl(&chain.engine, caller, &token);
                let answer = answer.map_err(|error| self.fail_login("sasl", &error));
                self.output.sasl(xid, &answer);
            }
            Message::Unknown => {
                self.output.reply(xid, -1, &Shape::Plain, &Err(Error::Unimplemented));
                self.close();
            }
        }
    }

    fn authenticate(&mut self, xid: i32, scheme: &str, credentials: &Data, round: &Round) {
        let result = match self.attachment() {
            Some(caller) if scheme == "ip" || !credentials.is_null() => {
                round.service.chain.engine.authenticate(caller, scheme, credentials)
            }
            _ => Err(Error::AuthFailed { scheme: scheme.into() }),
        };
        let result = result.map(|()| Reply::Done).map_err(|error| self.fail_login(scheme, &error));
        self.output.reply(xid, 0, &Shape::Plain, &result);
    }

    /// Returns all that the client is told.
    fn fail_login(&mut self, scheme: &str, cause: &Error) -> Error {
        tracing::warn!(client = %self.info.peer, error = %cause, "closing a connection");
        self.close();
        Error::AuthFailed { scheme: scheme.into() }
    }

    fn enqueue(
        &mut self,
        xid: i32,
        operation: Operation,
        shape: Shape,
        refusal: Option<Error>,
        round: &mut Round,
    ) {
        let Some(caller) = self.attachment().cloned() else { return };
        let (name, weight) = (operation.name(), operation.weight());
        let mut request = Request::new(caller, operation, Destination::Outbox);
        request.ticket = self.answered + self.tickets.len() as u64;
        request.answer = refusal.map(|error| Box::new(Err(error)));
        self.tickets.push_back(Ticket { xid, shape, name, weight, received: round.now });
        self.unanswered_bytes += weight;
        round.batch.push(request);
        round.batch_bytes += weight;
    }

    /// Encodes the replies and events that have been posted.
    pub(super) fn collect(&mut self, round: &mut Round) {
        let Some(outbox) = self.attachment().and_then(|it| it.outbox.as_ref()) else { return };
        let has_ended = outbox.take_all(&mut round.letters, &self.waker).is_err();
        self.unsent_event_bytes = self.unsent_event_bytes.min(self.output.len());
        while let Some(letter) = round.letters.pop_front() {
            match letter {
                _ if self.phase == Phase::Closing => {}
                Letter::Event(event)
                    if self.unsent_event_bytes <= round.limits().event_backlog_bytes =>
                {
                    let before = self.output.len();
                    self.output.event(&event);
                    self.unsent_event_bytes += self.output.len() - before;
                    round.traffic.sent += 1;
                }
                Letter::Event(_) | Letter::Lagged => {
                    tracing::warn!(client = %self.info.peer, limit = "event_backlog_bytes", "closing a connection");
                    self.close();
                }
                Letter::Reply { ticket, zxid, result } => match self.tickets.pop_front() {
                    Some(first) if ticket == self.answered => {
                        self.answered += 1;
                        self.unanswered_bytes -= first.weight;
                        self.send_reply(&first, zxid, &result, round);
                    }
                    // A processor has lost or reordered a request.
                    _ => self.close(),
                },
            }
        }
        if has_ended {
            self.close();
        }
    }

    fn send_reply(
        &mut self,
        ticket: &Ticket,
        zxid: Zxid,
        result: &Result<Reply>,
        round: &mut Round,
    ) {
        match (self.phase, result) {
            (Phase::Attaching { read_only }, Ok(Reply::Session(id, terms)))
                if !terms.is_guest() || read_only == Some(true) =>
            {
                tracing::debug!(client = %self.info.peer, session = %id, "session attached");
                self.output.welcome(Some((*id, *terms)), read_only.map(|_| terms.is_guest()));
                self.phase = Phase::Open;
            }
            (Phase::Attaching { read_only }, Err(Error::SessionExpired)) => {
                self.output.welcome(None, read_only.map(|_| false));
                self.close();
            }
            (Phase::Attaching { .. } | Phase::Closing, _)
            | (_, Err(Error::ConnectionLoss | Error::SessionMoved | Error::ServerStopped)) => {
                return self.close();
            }
            (_, result) => {
                if let Err(error) = result
                    && error.is_limit()
                {
                    tracing::warn!(client = %self.info.peer, %error, "request refused");
                }
                self.output.reply(ticket.xid, zxid, &ticket.shape, result);
            }
        }
        let (time, latency) = (round.now, round.now.saturating_sub(ticket.received));
        round.traffic.count_reply(LastReply {
            operation: ticket.name,
            xid: ticket.xid,
            zxid,
            time,
            latency,
        });
    }

    pub(super) fn close(&mut self) {
        (self.phase, self.held) = (Phase::Closing, None);
    }
}

/// Such a request waits until those before it are answered, so that few of these replies exist at
/// once.
fn has_large_reply(operation: &Operation) -> bool {
    use Operation::*;
    matches!(
        operation,
        GetChildren { .. } | GetAcl { .. } | GetEphemerals { .. } | MultiRead(_) | WhoAmI
    )
}
