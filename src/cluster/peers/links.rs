//! The thread that runs a member's Raft and its sockets.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::task::Waker;
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Token};

use super::Route;
use super::link::{Link, largest_frame};
use crate::cluster::Driver;
use crate::host::{Job, waker_from};
use crate::model::{Fault, Limits, bare_host};
use crate::net::{Expected, Poller, Port, Security, Stream};

const WAKE: Token = Token(0);
const ACCEPT: Token = Token(1);
const MOST_LINKS: usize = 1024;
const READ_BYTES: usize = 256 << 10;
const LOOK_AROUND: Duration = Duration::from_millis(500);
const QUIET_AFTER_WARNING: Duration = Duration::from_secs(30);

const AWAKE: u8 = 0;
const WOKEN: u8 = 1;
const ASLEEP: u8 = 2;

pub(crate) struct Links {
    poll: Poller,
    port: Port<TcpListener>,
    /// Whether a host that is not this one may be dialled.
    may_leave_host: bool,
    largest_frame: usize,
    links: BTreeMap<u64, Link>,
    last_number: u64,
    lookups: Vec<(Arc<str>, Job<Vec<SocketAddr>>)>,
    /// How often each address has been dialled, to try all that its name stands for in turn.
    dialled: BTreeMap<Arc<str>, usize>,
    warned_at: Option<Instant>,
    state: Arc<AtomicU8>,
    waker: Waker,
}

impl Links {
    pub(crate) fn new(port: Port, may_leave_host: bool, limits: &Limits) -> io::Result<Self> {
        port.socket.set_nonblocking(true)?;
        let (poll, mut socket) = (Poller::new()?, TcpListener::from_std(port.socket));
        poll.registry().register(&mut socket, ACCEPT, Interest::READABLE)?;
        let (alarm, state) =
            (mio::Waker::new(poll.registry(), WAKE)?, Arc::new(AtomicU8::new(AWAKE)));
        let shared = state.clone();
        Ok(Self {
            poll,
            port: Port { socket, security: port.security },
            may_leave_host,
            largest_frame: largest_frame(limits),
            links: BTreeMap::new(),
            last_number: ACCEPT.0 as u64,
            lookups: Vec::new(),
            dialled: BTreeMap::new(),
            warned_at: None,
            state,
            waker: waker_from(move || {
                if shared.swap(WOKEN, SeqCst) == ASLEEP {
                    let _ = alarm.wake();
                }
            }),
        })
    }

    pub(in crate::cluster) fn run(mut self, driver: &mut Driver) -> Result<(), Fault> {
        let (mut events, mut scratch) = (Events::with_capacity(64), vec![0; READ_BYTES]);
        let mut looked_around = Instant::now();
        loop {
            self.state.store(AWAKE, SeqCst);
            let is_done = driver.poll(&self.waker).is_ready();
            driver
                .take_outgoing()
                .into_iter()
                .for_each(|(route, frame)| self.send(route, &frame, driver));
            self.each_link(driver, |_, link, _| link.write());
            if is_done {
                return Ok(());
            }
            driver.flush_held();
            self.wait(&mut events, driver.pause())
                .map_err(|error| Fault::new(format_args!("cannot poll: {error}")))?;
            for event in &events {
                let number = event.token().0 as u64;
                match self.links.get_mut(&number).map(|link| link.notice(event)) {
                    Some(Err(error)) => self.close(number, &error, driver),
                    None if event.token() == ACCEPT => self.accept(),
                    _ => {}
                }
            }
            let largest = self.largest_frame;
            self.each_link(driver, |number, link, driver| {
                link.read(&mut scratch, largest, |frame| driver.receive(number, frame))
            });
            self.finish_lookups(driver);
            let now = Instant::now();
            if now > looked_around + LOOK_AROUND {
                looked_around = now;
                // An accept that failed for want of descriptors is not announced again.
                self.accept();
                self.each_link(driver, |_, link, _| {
                    if link.is_dead(now) { Err(ErrorKind::TimedOut.into()) } else { Ok(()) }
                });
            }
        }
    }

    fn wait(&mut self, events: &mut Events, pause: Option<Duration>) -> io::Result<()> {
        const LOOKUP_PAUSE: Duration = Duration::from_millis(2);
        let is_idle = self.links.values().all(|link| !link.is_readable)
            && self.state.compare_exchange(AWAKE, ASLEEP, SeqCst, SeqCst).is_ok();
        let longest = if self.lookups.is_empty() { LOOK_AROUND } else { LOOKUP_PAUSE };
        let longest = if is_idle { longest } else { Duration::ZERO };
        let limit = pause.map_or(longest, |it| it.min(longest));
        let polled = self.poll.wait(events, Some(limit), Expected::Reply);
        self.state.store(AWAKE, SeqCst);
        polled
    }

    fn each_link(
        &mut self,
        driver: &mut Driver,
        mut step: impl FnMut(u64, &mut Link, &mut Driver) -> io::Result<()>,
    ) {
        let steps =
            self.links.iter_mut().map(|(&number, link)| (number, step(number, link, driver)));
        for (number, error) in
            Vec::from_iter(steps.filter_map(|(number, it)| Some((number, it.err()?))))
        {
            self.close(number, &error, driver);
        }
    }

    fn send(&mut self, route: Route, frame: &[u8], driver: &mut Driver) {
        let number = match route {
            Route::Back(number) => number,
            Route::To(address) => self.link_to(&address).unwrap_or_else(|| self.dial(address)),
        };
        let pushed = self.links.get_mut(&number).map(|link| link.push(frame, self.largest_frame));
        pushed.and_then(Result::err).inspect(|error| self.close(number, error, driver));
    }

    fn link_to(&self, address: &str) -> Option<u64> {
        let leads_there = |(_, link): &(_, &Link)| link.address.as_deref() == Some(address);
        self.links.iter().find(leads_there).map(|(&number, _)| number)
    }

    fn add(&mut self, link: Link) -> u64 {
        self.last_number += 1;
        self.links.insert(self.last_number, link);
        self.last_number
    }

    /// A name is looked up each time, since the host behind it may be a new one.
    fn dial(&mut self, address: Arc<str>) -> u64 {
        if self.lookups.iter().all(|(other, _)| *other != address) {
            let (name, is_number) = (address.clone(), address.parse::<SocketAddr>().is_ok());
            let look_up = move || name.to_socket_addrs().map(Iterator::collect).map_err(Fault::new);
            self.lookups.push((address.clone(), Job::start("lookup", is_number, look_up)));
            self.waker.wake_by_ref();
        }
        self.add(Link::new(None, Some(address)))
    }

    fn finish_lookups(&mut self, driver: &mut Driver) {
        for (address, lookup) in Vec::from_iter(self.lookups.extract_if(.., |(_, it)| it.is_done()))
        {
            let Some(number) = self.link_to(&address) else { continue };
            let found = lookup.wait().map_err(io::Error::other);
            match found.and_then(|found| self.connect(number, &address, &found)) {
                Ok(stream) => {
                    self.links.entry(number).and_modify(|it| it.stream = Some(stream));
                }
                Err(error) => self.close(number, &error, driver),
            }
        }
    }

    fn connect(
        &mut self,
        number: u64,
        address: &Arc<str>,
        found: &[SocketAddr],
    ) -> io::Result<Stream> {
        let tries = self.dialled.entry(address.clone()).or_default();
        let target = *found.get(*tries % found.len().max(1)).ok_or(ErrorKind::NotFound)?;
        *tries += 1;
        if !self.may_leave_host && !target.ip().is_loopback() {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                crate::cluster::settings::NEEDS_TLS,
            ));
        }
        let tcp = self.register(TcpStream::connect(target)?, number)?;
        Stream::dialled(tcp, &self.port.security, bare_host(address))
    }

    fn register(&self, mut tcp: TcpStream, number: u64) -> io::Result<TcpStream> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(&mut tcp, Token(number as usize), interest)?;
        tcp.set_nodelay(true).map(|()| tcp)
    }

    fn accept(&mut self) {
        while let Ok((tcp, _)) = self.port.socket.accept() {
            let security: &Security = &self.port.security;
            let stream =
                self.register(tcp, self.last_number + 1).and_then(|tcp| Stream::new(tcp, security));
            if let Some(stream) = stream.ok().filter(|_| self.links.len() < MOST_LINKS) {
                self.add(Link::new(Some(stream), None));
            }
        }
    }

    fn close(&mut self, number: u64, error: &io::Error, driver: &mut Driver) {
        let Some(link) = self.links.remove(&number) else { return };
        if error.kind() == ErrorKind::InvalidData
            && self.warned_at.is_none_or(|time| time.elapsed() > QUIET_AFTER_WARNING)
        {
            self.warned_at = Some(Instant::now());
            let caller = || Some(link.stream.as_ref()?.tcp.peer_addr().ok()?.to_string());
            let address = link.address.as_deref().map(String::from).or_else(caller);
            tracing::warn!(address, %error, "closing a link to another member");
        }
        if let Some(address) = &link.address {
            driver.link_closed(address, error.kind() == ErrorKind::ConnectionRefused);
        }
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        self.lookups.drain(..).for_each(|(_, lookup)| drop(lookup.wait()));
    }
}
