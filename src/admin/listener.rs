//! Gives each HTTP connection a thread, for a bounded time.
//!
//! Ready-made blocking HTTP servers cannot be stopped and joined, or put no bound on threads, and a
//! library has to do both.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token, Waker};

use crate::host;

/// Past this many the oldest is cut off, so that idle connections cannot keep a probe out.
const CONNECTIONS: usize = 32;
/// One that was cut off keeps its thread until its answer has been worked out.
const THREADS: usize = 4 * CONNECTIONS;
const CONNECTION_TIME: Duration = Duration::from_secs(15);
/// The pause after an error, such as having no file descriptor left.
const BACK_OFF: Duration = Duration::from_millis(50);

/// Closes the port and every connection when it is dropped.
pub(super) struct Listener {
    is_stopping: Arc<AtomicBool>,
    waker: Waker,
    thread: Option<JoinHandle<()>>,
}

struct Acceptor {
    socket: mio::net::TcpListener,
    serve: Arc<dyn Fn(&TcpStream) + Send + Sync>,
    /// Oldest first.
    connections: Vec<Connection>,
}

struct Connection {
    stream: Arc<TcpStream>,
    thread: JoinHandle<()>,
    /// `None` once it has been cut off.
    deadline: Option<Instant>,
}

impl Listener {
    pub(super) fn start(
        socket: TcpListener,
        serve: impl Fn(&TcpStream) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (poll, mut socket) = (Poll::new()?, mio::net::TcpListener::from_std(socket));
        poll.registry().register(&mut socket, Token(0), Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), Token(1))?;
        let acceptor = Acceptor { socket, serve: Arc::new(serve), connections: Vec::new() };
        let is_stopping = Arc::new(AtomicBool::new(false));
        let shared = is_stopping.clone();
        let thread = host::spawn("admin", move || acceptor.run(poll, &shared))?;
        Ok(Self { is_stopping, waker, thread: Some(thread) })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_stopping.store(true, SeqCst);
        if self.waker.wake().is_ok()
            && let Some(thread) = self.thread.take()
        {
            host::join(thread);
        }
    }
}

impl Acceptor {
    fn run(mut self, mut poll: Poll, is_stopping: &AtomicBool) {
        let mut events = Events::with_capacity(2);
        while !is_stopping.load(SeqCst) {
            let pause = match self.accept() {
                Ok(()) => Some(Duration::ZERO),
                Err(error) if error.kind() == ErrorKind::WouldBlock => None,
                Err(error) => {
                    tracing::debug!(%error, "cannot accept an admin connection");
                    Some(BACK_OFF)
                }
            };
            let timeout = self.cut_off_overdue().into_iter().chain(pause).min();
            if poll.poll(&mut events, timeout).is_err() {
                std::thread::sleep(BACK_OFF);
            }
        }
        drop(self.socket);
        self.connections.iter_mut().for_each(Connection::cut_off);
        self.connections.into_iter().for_each(|connection| host::join(connection.thread));
    }

    fn accept(&mut self) -> io::Result<()> {
        let stream = Arc::new(TcpStream::from(self.socket.accept()?.0));
        if self.connections.len() >= THREADS {
            return Ok(());
        }
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        let (serve, served) = (self.serve.clone(), stream.clone());
        let thread = host::spawn("admin-client", move || {
            serve(&served);
            let _ = served.shutdown(Shutdown::Both);
        })?;
        let deadline = Some(Instant::now() + CONNECTION_TIME);
        self.connections.push(Connection { stream, thread, deadline });
        Ok(())
    }

    /// Returns how long it is until the next one is overdue.
    fn cut_off_overdue(&mut self) -> Option<Duration> {
        let finished = self.connections.extract_if(.., |it| it.thread.is_finished());
        finished.for_each(|connection| host::join(connection.thread));
        let (now, mut soonest) = (Instant::now(), None);
        let open = self.connections.iter_mut().filter(|it| it.deadline.is_some());
        for (newer, connection) in open.rev().enumerate() {
            match connection.deadline.and_then(|deadline| deadline.checked_duration_since(now)) {
                Some(left) if newer < CONNECTIONS => soonest = Some(left),
                _ => connection.cut_off(),
            }
        }
        soonest
    }
}

impl Connection {
    fn cut_off(&mut self) {
        self.deadline = None;
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
