//! Who changed what.

use std::fmt;
use std::io::{self, Write};

use crate::processor::{Change, Request, RequestProcessor, Txn};
use crate::{Fault, Zxid};

/// A commit hook that writes a line for each change, and for each write that Prep refused.
///
/// ```text
/// time=1893456000000 zxid=0x2 session=0x1a5 users="digest:ops" operation=create path="/a" result=ok
/// time=1893456000007 zxid=0x3 session=0x1a5 users="digest:ops" operation=delete path="/b" result=refused error="node \"/b\" does not exist"
/// ```
///
/// `time` is in Unix milliseconds, and a network client's lines have its address as `client`. Data
/// and passwords are never written. Text from clients is quoted and escaped, so it cannot forge a
/// line. A line `gap zxid=…` says that the tree reached that zxid unseen, as at every start.
///
/// Lines are written after the reply, so a crash can lose the last few. If one cannot be written
/// the server fails, and takes no writes that would go unrecorded. In a cluster every member
/// records every change, but only the one that a client is attached to knows its users and its
/// refused writes.
///
/// ```
/// use std::fs::File;
/// use zoolet::hooks::AuditLog;
/// use zoolet::processor::Stage;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("audit.log");
/// let file = File::options().create(true).append(true).open(&path)?;
/// // A file can block, so the hook gets a thread of its own.
/// let audit = Stage::threaded(AuditLog::new(file));
/// let server = zoolet::Server::builder().in_memory().commit_hook(audit).start()?;
/// server.connect()?.create("/a", b"", zoolet::CreateMode::Persistent)?;
/// server.stop();
/// assert!(std::fs::read_to_string(path)?.contains(r#"operation=create path="/a" result=ok"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct AuditLog<W> {
    output: W,
    /// [`RequestProcessor::gap`] cannot fail, so its line goes out with the next batch.
    gaps: Vec<Zxid>,
}

impl AuditLog<Box<dyn Write + Send>> {
    /// Makes each line a `tracing` event, at the info level with the target `zoolet::audit`.
    pub fn traced() -> Self {
        Self::new(Box::new(Traced::default()))
    }
}

#[derive(Default)]
struct Traced {
    unfinished: Vec<u8>,
}

impl Write for Traced {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend(piece);
            if let Some(line) = self.unfinished.strip_suffix(b"\n") {
                tracing::info!(target: "zoolet::audit", "{}", String::from_utf8_lossy(line));
                self.unfinished.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<W: Write> AuditLog<W> {
    /// Writes to `output`, and flushes it after each batch.
    pub fn new(output: W) -> Self {
        Self { output, gaps: Vec::new() }
    }

    fn record(&mut self, batch: &[Request]) -> io::Result<()> {
        let mut output = io::BufWriter::new(&mut self.output);
        self.gaps.drain(..).try_for_each(|zxid| writeln!(output, "gap zxid={zxid:#x}"))?;
        for request in batch {
            if let Some(txn) = request.txn() {
                write_lines(&mut output, request, txn)?;
            }
        }
        output.flush()
    }
}

fn write_lines(output: &mut impl Write, request: &Request, txn: &Txn) -> io::Result<()> {
    let users = request.users().into_iter().map(|it| format!("{}:{}", it.scheme, it.user));
    let users = Vec::from_iter(users).join(",");
    let mut line = |operation: &str, path: Option<&str>, result: fmt::Arguments<'_>| {
        write!(output, "time={} zxid={:#x} session={}", txn.time, txn.zxid, txn.session)?;
        if let Some(peer) = request.peer() {
            write!(output, " client={peer}")?;
        }
        write!(output, " users={users:?} operation={operation}")?;
        if let Some(path) = path {
            write!(output, " path={path:?}")?;
        }
        writeln!(output, " result={result}")
    };
    if let Some(error) = request.error() {
        let operation = request.operation();
        // One line, since a failed multi's error names the part at fault.
        let result = format_args!("refused error={:?}", error.to_string());
        return line(operation.name(), operation.path(), result);
    }
    let mut changes = txn.change.parts().iter().filter(|it| **it != Change::Nothing);
    changes.try_for_each(|change| line(change.name(), change.path(), format_args!("ok")))
}

impl<W: Write + Send + 'static> RequestProcessor for AuditLog<W> {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        self.record(batch)
            .map_err(|error| Fault::new(format_args!("cannot write the audit log: {error}")))
    }

    fn gap(&mut self, zxid: Zxid) {
        self.gaps.push(zxid);
    }
}

impl<W> fmt::Debug for AuditLog<W> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AuditLog").finish_non_exhaustive()
    }
}
