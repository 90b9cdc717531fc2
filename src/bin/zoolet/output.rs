//! A command's results, for a person or as JSON.

use std::fmt::Display;
use std::io::{self, BufWriter, Stdout, Write};

use serde_json::Value;

pub(crate) struct Output {
    stdout: BufWriter<Stdout>,
    as_json: bool,
    /// The command did its work, and what it found is bad.
    pub(crate) has_trouble: bool,
}

impl Output {
    pub(crate) fn new(as_json: bool) -> Self {
        Self { stdout: BufWriter::new(io::stdout()), as_json, has_trouble: false }
    }

    /// Writes one result, in whichever of its two forms was asked for.
    pub(crate) fn report(&mut self, json: &Value, text: impl Display) -> io::Result<()> {
        self.report_lazily(|| json.clone(), text)
    }

    /// The same, for one of millions.
    pub(crate) fn report_lazily(
        &mut self,
        json: impl FnOnce() -> Value,
        text: impl Display,
    ) -> io::Result<()> {
        match self.as_json {
            true => writeln!(self.stdout, "{}", json()),
            false => writeln!(self.stdout, "{text}"),
        }
    }

    /// Writes what only a person needs.
    pub(crate) fn remark(&mut self, text: impl Display) -> io::Result<()> {
        if self.as_json { Ok(()) } else { writeln!(self.stdout, "{text}") }
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stdout.write_all(bytes)
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}
