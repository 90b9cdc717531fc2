//! A blocking client for ZooKeeper's wire protocol that shares no code with the server.
//!
//! It does nothing unasked: no pings, retries or reconnects.

use std::collections::VecDeque;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// How long a read waits before a test gives up on the server.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The version that matches every node.
pub const ANY_VERSION: i32 = -1;
/// The create flag for a node that outlives its session.
pub const PERSISTENT: i32 = 0;
/// The create flag for a node that ends with its session.
pub const EPHEMERAL: i32 = 1;
/// The create flag that appends a sequence number. It combines with [`EPHEMERAL`].
pub const SEQUENTIAL: i32 = 2;

const EVENT_XID: i32 = -1;
const ALL_PERMISSIONS: i32 = 31;
const STAT_BYTES: usize = 68;

/// A request, with fields named as in ZooKeeper.
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    /// Creates a node that is open to everyone.
    Create {
        /// The node's path.
        path: &'a str,
        /// The node's data.
        data: &'a [u8],
        /// [`PERSISTENT`], [`EPHEMERAL`] or [`SEQUENTIAL`].
        flags: i32,
    },
    /// Deletes a node.
    Delete {
        /// The node's path.
        path: &'a str,
        /// The version it must have, or [`ANY_VERSION`].
        version: i32,
    },
    /// Replaces a node's data.
    SetData {
        /// The node's path.
        path: &'a str,
        /// The new data.
        data: &'a [u8],
        /// The version it must have, or [`ANY_VERSION`].
        version: i32,
    },
    /// Replaces a node's ACL, of any version.
    SetAcl {
        /// The node's path.
        path: &'a str,
        /// The schemes and ids that get every permission.
        ids: &'a [(&'a str, &'a str)],
    },
    /// Reads a node's [`Stat`].
    Exists {
        /// The node's path.
        path: &'a str,
        /// Whether to leave a one-shot watch.
        watch: bool,
    },
    /// Reads a node's data and [`Stat`].
    GetData {
        /// The node's path.
        path: &'a str,
        /// Whether to leave a one-shot watch.
        watch: bool,
    },
    /// Lists a node's children.
    GetChildren {
        /// The node's path.
        path: &'a str,
        /// Whether to leave a one-shot watch.
        watch: bool,
    },
    /// Leaves a persistent watch.
    AddWatch {
        /// The path to watch.
        path: &'a str,
        /// Whether it covers descendants too.
        recursive: bool,
    },
    /// Adds an identity to the connection.
    Auth {
        /// Such as `digest`.
        scheme: &'a str,
        /// Such as `user:password`.
        credentials: &'a [u8],
    },
    /// Applies all of these writes or none.
    Multi(&'a [Request<'a>]),
    /// Makes the server catch up with its leader.
    Sync,
    /// Renews the session.
    Ping,
    /// Ends the session.
    Close,
}

impl<'a> Request<'a> {
    /// Creates a persistent node.
    pub fn create(path: &'a str, data: &'a [u8]) -> Self {
        Self::Create { path, data, flags: PERSISTENT }
    }

    /// Deletes a node of any version.
    pub fn delete(path: &'a str) -> Self {
        Self::Delete { path, version: ANY_VERSION }
    }

    /// Replaces the data of a node of any version.
    pub fn set(path: &'a str, data: &'a [u8]) -> Self {
        Self::SetData { path, data, version: ANY_VERSION }
    }

    /// Reads a node without watching it.
    pub fn get(path: &'a str) -> Self {
        Self::GetData { path, watch: false }
    }

    /// Appends the request to `out` as one frame.
    pub fn encode(&self, xid: i32, out: &mut Vec<u8>) {
        put_frame(out, |out| {
            put_int(out, xid);
            put_int(out, self.opcode());
            self.encode_body(out);
        });
    }

    fn opcode(&self) -> i32 {
        match self {
            Self::Create { .. } => 1,
            Self::Delete { .. } => 2,
            Self::Exists { .. } => 3,
            Self::GetData { .. } => 4,
            Self::SetData { .. } => 5,
            Self::SetAcl { .. } => 7,
            Self::GetChildren { .. } => 8,
            Self::Sync => 9,
            Self::Ping => 11,
            Self::Multi(_) => 14,
            Self::Auth { .. } => 100,
            Self::AddWatch { .. } => 106,
            Self::Close => -11,
        }
    }

    fn encode_body(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Create { path, data, flags } => {
                put_buffer(out, path);
                put_buffer(out, data);
                put_acl(out, &[("world", "anyone")]);
                put_int(out, flags);
            }
            Self::Delete { path, version } => {
                put_buffer(out, path);
                put_int(out, version);
            }
            Self::SetData { path, data, version } => {
                put_buffer(out, path);
                put_buffer(out, data);
                put_int(out, version);
            }
            Self::SetAcl { path, ids } => {
                put_buffer(out, path);
                put_acl(out, ids);
                put_int(out, ANY_VERSION);
            }
            Self::Exists { path, watch }
            | Self::GetData { path, watch }
            | Self::GetChildren { path, watch } => {
                put_buffer(out, path);
                out.push(watch.into());
            }
            Self::AddWatch { path, recursive } => {
                put_buffer(out, path);
                put_int(out, recursive.into());
            }
            Self::Auth { scheme, credentials } => {
                put_int(out, 0);
                put_buffer(out, scheme);
                put_buffer(out, credentials);
            }
            Self::Multi(parts) => {
                for part in parts {
                    put_part_header(out, Some(part.opcode()));
                    part.encode_body(out);
                }
                put_part_header(out, None);
            }
            Self::Sync => put_buffer(out, "/"),
            Self::Ping | Self::Close => {}
        }
    }
}

fn put_int(out: &mut Vec<u8>, value: i32) {
    out.extend(value.to_be_bytes());
}

fn put_buffer(out: &mut Vec<u8>, value: impl AsRef<[u8]>) {
    put_int(out, value.as_ref().len() as i32);
    out.extend_from_slice(value.as_ref());
}

fn put_frame(out: &mut Vec<u8>, contents: impl FnOnce(&mut Vec<u8>)) {
    put_int(out, 0);
    let start = out.len();
    contents(out);
    let length = (out.len() - start) as i32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

fn put_acl(out: &mut Vec<u8>, ids: &[(&str, &str)]) {
    put_int(out, ids.len() as i32);
    for (scheme, id) in ids {
        put_int(out, ALL_PERMISSIONS);
        put_buffer(out, scheme);
        put_buffer(out, id);
    }
}

/// `None` ends a multi.
fn put_part_header(out: &mut Vec<u8>, opcode: Option<i32>) {
    put_int(out, opcode.unwrap_or(-1));
    out.push(opcode.is_none().into());
    put_int(out, -1);
}

/// Reads fields off the front of a frame. It panics if the frame is too short.
#[derive(Debug)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// The next 32-bit integer.
    pub fn int(&mut self) -> i32 {
        i32::from_be_bytes(self.array())
    }

    /// The next 64-bit integer.
    pub fn long(&mut self) -> i64 {
        i64::from_be_bytes(self.array())
    }

    /// The next buffer. Null reads as empty.
    pub fn buffer(&mut self) -> &'a [u8] {
        let length = self.int().max(0) as usize;
        self.0.split_off(..length).expect("the frame ends inside a buffer")
    }

    /// The next string.
    pub fn string(&mut self) -> String {
        String::from_utf8(self.buffer().to_vec()).expect("strings are UTF-8")
    }

    fn array<const N: usize>(&mut self) -> [u8; N] {
        let (head, rest) = self.0.split_first_chunk().expect("the frame ends inside a number");
        self.0 = rest;
        *head
    }
}

/// A node's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    /// The zxid of its creation.
    pub czxid: i64,
    /// The zxid of the last change to its data.
    pub mzxid: i64,
    /// When it was created, in milliseconds since 1970.
    pub ctime: i64,
    /// When its data last changed.
    pub mtime: i64,
    /// Changes to its data.
    pub version: i32,
    /// Changes to its children.
    pub cversion: i32,
    /// Changes to its ACL.
    pub aversion: i32,
    /// The session that it ends with, or 0.
    pub ephemeral_owner: i64,
    /// The length of its data.
    pub data_length: i32,
    /// The number of its children.
    pub num_children: i32,
    /// The zxid of the last change to its children.
    pub pzxid: i64,
}

/// The answer to a request. Its accessors panic if it is an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    /// The xid of the request.
    pub xid: i32,
    /// The last zxid that the server had applied.
    pub zxid: i64,
    /// ZooKeeper's error code, or 0.
    pub error: i32,
    /// Whatever follows the header.
    pub body: Vec<u8>,
}

impl Reply {
    /// The path that a create made.
    pub fn path(&self) -> String {
        self.fields().string()
    }

    /// The data that getData read.
    pub fn data(&self) -> &[u8] {
        self.fields().buffer()
    }

    /// The names that getChildren listed.
    pub fn children(&self) -> Vec<String> {
        let mut fields = self.fields();
        (0..fields.int()).map(|_| fields.string()).collect()
    }

    /// The metadata that ends a reply to exists, getData or setData.
    pub fn stat(&self) -> Stat {
        let mut fields = Fields(self.fields().0.last_chunk::<STAT_BYTES>().expect("a Stat"));
        Stat {
            czxid: fields.long(),
            mzxid: fields.long(),
            ctime: fields.long(),
            mtime: fields.long(),
            version: fields.int(),
            cversion: fields.int(),
            aversion: fields.int(),
            ephemeral_owner: fields.long(),
            data_length: fields.int(),
            num_children: fields.int(),
            pzxid: fields.long(),
        }
    }

    /// Whether a multi was applied. Its header reports success either way.
    pub fn multi_applied(&self) -> bool {
        self.fields().int() != -1
    }

    fn fields(&self) -> Fields<'_> {
        assert_eq!(self.error, 0, "request {} failed", self.xid);
        Fields(&self.body)
    }
}

/// A watch notification.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The zxid of the change, or -1.
    pub zxid: i64,
    /// 1 created, 2 deleted, 3 data changed, 4 children changed.
    pub kind: i32,
    /// The node that it concerns.
    pub path: String,
}

/// A frame from the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// An answer.
    Reply(Reply),
    /// A notification.
    Event(Event),
}

/// What a handshake asks for, and what it grants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// 0 asks for a new session. In an answer it means that the session has expired.
    pub id: i64,
    /// Proves ownership of the id.
    pub password: Vec<u8>,
    /// How long the session lasts without a request.
    pub timeout: Duration,
}

impl Session {
    /// Asks for a new session.
    pub fn fresh(timeout: Duration) -> Self {
        Self { id: 0, password: vec![0; 16], timeout }
    }
}

/// One TCP connection to a server.
#[derive(Debug)]
pub struct Connection<S = TcpStream> {
    stream: BufReader<S>,
    last_xid: i32,
    events: VecDeque<Event>,
}

impl Connection {
    /// Connects without a handshake.
    pub fn open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self::over(stream))
    }

    /// Connects and starts a session that is long enough to need no pings.
    pub fn with_session(address: SocketAddr) -> io::Result<(Self, Session)> {
        let mut connection = Self::open(address)?;
        let session = connection.handshake(&Session::fresh(PATIENCE), 0)?;
        Ok((connection, session))
    }

    /// The socket, for changing its timeouts or shutting it down.
    pub fn socket(&self) -> &TcpStream {
        self.stream.get_ref()
    }

    /// Gives up the socket. Nothing may be outstanding, as buffered input is lost.
    pub fn into_socket(self) -> TcpStream {
        self.stream.into_inner()
    }
}

impl<S: Read + Write> Connection<S> {
    /// Speaks over a stream that is already open, such as one with TLS.
    pub fn over(stream: S) -> Self {
        Self { stream: BufReader::new(stream), last_xid: 0, events: VecDeque::new() }
    }

    /// Starts or resumes a session, and returns what the server granted.
    pub fn handshake(&mut self, session: &Session, last_zxid: i64) -> io::Result<Session> {
        let mut frame = Vec::new();
        put_frame(&mut frame, |out| {
            put_int(out, 0);
            out.extend(last_zxid.to_be_bytes());
            put_int(out, session.timeout.as_millis() as i32);
            out.extend(session.id.to_be_bytes());
            put_buffer(out, &session.password);
            out.push(false.into());
        });
        self.send_raw(&frame)?;
        let response = self.receive_raw()?;
        let mut fields = Fields(&response);
        let (_protocol, timeout_ms, id) = (fields.int(), fields.int(), fields.long());
        let timeout = Duration::from_millis(timeout_ms as u64);
        Ok(Session { id, password: fields.buffer().to_vec(), timeout })
    }

    /// Sends the requests in one write, numbered on from 1, and waits for no reply.
    pub fn send(&mut self, requests: &[Request<'_>]) -> io::Result<()> {
        let mut frames = Vec::new();
        for request in requests {
            self.last_xid += 1;
            request.encode(self.last_xid, &mut frames);
        }
        self.send_raw(&frames)
    }

    /// Sends bytes as they are, with no length before them.
    pub fn send_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)
    }

    /// The next reply or event, in the order of arrival. A closed connection is an error.
    pub fn receive(&mut self) -> io::Result<Message> {
        match self.events.pop_front() {
            Some(event) => Ok(Message::Event(event)),
            None => self.read_message(),
        }
    }

    /// The next reply. Events that come before it are kept for [`Self::receive`].
    pub fn reply(&mut self) -> io::Result<Reply> {
        loop {
            match self.read_message()? {
                Message::Reply(reply) => return Ok(reply),
                Message::Event(event) => self.events.push_back(event),
            }
        }
    }

    /// Sends one request and waits for the next reply.
    pub fn call(&mut self, request: Request<'_>) -> io::Result<Reply> {
        self.send(&[request])?;
        self.reply()
    }

    /// The contents of the next frame.
    pub fn receive_raw(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut frame)?;
        Ok(frame)
    }

    /// Waits for the server to close the connection. False means that it sent something instead.
    pub fn is_closed(&mut self) -> io::Result<bool> {
        let ends = [ErrorKind::UnexpectedEof, ErrorKind::ConnectionReset];
        match self.receive_raw() {
            Err(error) if ends.contains(&error.kind()) => Ok(true),
            other => other.map(|_| false),
        }
    }

    fn read_message(&mut self) -> io::Result<Message> {
        let frame = self.receive_raw()?;
        let mut fields = Fields(&frame);
        let (xid, zxid, error) = (fields.int(), fields.long(), fields.int());
        if xid != EVENT_XID {
            return Ok(Message::Reply(Reply { xid, zxid, error, body: fields.0.to_vec() }));
        }
        let (kind, _state, path) = (fields.int(), fields.int(), fields.string());
        Ok(Message::Event(Event { zxid, kind, path }))
    }
}

/// Sends a four-letter word and returns the text that comes back.
pub fn four_letter_word(address: SocketAddr, word: &str, timeout: Duration) -> io::Result<String> {
    let mut stream = TcpStream::connect_timeout(&address, timeout)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.write_all(word.as_bytes())?;
    io::read_to_string(stream)
}
