//! `zoolet inspect log`.

use std::fmt::{self, Write};
use std::num::ParseIntError;
use std::ops::ControlFlow;

use serde_json::{Value, json};
use zoolet::Zxid;
use zoolet::processor::{Change, Lifetime, Txn};

use super::{
    PREVIEW_CHARACTERS, acl_entries, acl_text, add_data, data_text, is_within, node_path, timestamp,
};
use crate::output::Output;
use crate::source::Subject;

/// List the transactions that the log still holds, oldest first
#[derive(clap::Args)]
pub(crate) struct Log {
    #[command(flatten)]
    subject: Subject,
    /// Only those that name this node or one below it
    #[arg(value_parser = node_path)]
    path: Option<String>,
    /// Only this one and later ones, such as 0x1f or 31
    #[arg(long, value_name = "ZXID", value_parser = number)]
    since: Option<Zxid>,
    /// Only this session's
    #[arg(long, value_name = "ID", value_parser = number)]
    session: Option<i64>,
}

fn number(text: &str) -> Result<i64, ParseIntError> {
    match text.to_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).map(u64::cast_signed),
        None => text.parse(),
    }
}

impl Log {
    pub(super) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let is_wanted = |txn: &Txn| {
            let mut paths = txn.change.parts().iter().filter_map(Change::path);
            self.since.is_none_or(|since| txn.zxid >= since)
                && self.session.is_none_or(|session| txn.session.0 == session)
                && self.path.as_ref().is_none_or(|top| paths.any(|path| is_within(path, top)))
        };
        let flow = self.subject.data_dir().read_log(|txn| {
            if is_wanted(txn)
                && let Err(error) = output.report_lazily(|| to_json(txn), Lines(txn))
            {
                return ControlFlow::Break(error);
            }
            ControlFlow::Continue(())
        })?;
        flow.break_value().map_or(Ok(()), |error| Err(error.into()))
    }
}

fn to_json(txn: &Txn) -> Value {
    let describe = |change: &Change| {
        let mut json = json!({ "operation": change.name() });
        if let Some(path) = change.path() {
            json["path"] = path.into();
        }
        if let Change::Create { data, .. } | Change::SetData { data, .. } = change {
            add_data(&mut json, data);
        }
        if let Change::Create { acls, .. } | Change::SetAcl { acls, .. } = change {
            json["acl"] = acl_entries(acls).into();
        }
        match change {
            Change::Create { lifetime, .. } => json["lifetime"] = lifetime.to_string().into(),
            Change::AttachSession(terms) => {
                json["timeout_millis"] = json!(terms.timeout.as_millis())
            }
            _ => {}
        }
        json
    };
    let changes = Value::from_iter(txn.change.parts().iter().map(describe));
    let session = txn.session.to_string();
    json!({ "zxid": txn.zxid, "time": txn.time, "session": session, "changes": changes })
}

/// One line, and one more for each part of a multi.
struct Lines<'a>(&'a Txn);

impl fmt::Display for Lines<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Txn { zxid, time, session, change, .. } = self.0;
        write!(formatter, "{zxid:#x} {} {session} ", timestamp(*time))?;
        write_change(formatter, change)
    }
}

fn write_change(out: &mut impl Write, change: &Change) -> fmt::Result {
    out.write_str(change.name())?;
    if let Some(path) = change.path() {
        write!(out, " {path}")?;
    }
    if let Change::Create { data, .. } | Change::SetData { data, .. } = change {
        write!(out, " = {}", data_text(data, PREVIEW_CHARACTERS))?;
    }
    if let Change::Create { acls, .. } | Change::SetAcl { acls, .. } = change {
        write!(out, " {}", acl_text(acls))?;
    }
    match change {
        Change::Create { lifetime: Lifetime::Persistent, .. } => Ok(()),
        Change::Create { lifetime, .. } => write!(out, " [{lifetime}]"),
        Change::AttachSession(terms) => write!(out, " with a timeout of {:?}", terms.timeout),
        Change::Multi(parts) => parts
            .iter()
            .try_for_each(|part| out.write_str("\n    ").and_then(|()| write_change(out, part))),
        _ => Ok(()),
    }
}
