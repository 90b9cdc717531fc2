//! The four-letter words, in the shapes that monitoring tools parse.

use std::fmt::{self, Display, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use super::environment::environment_facts;
use super::facts::{ConnectionFacts, Fact, Facts, WatchSummary, abbreviate, znode_count};
use super::{Gauges, ZOOKEEPER_VERSION};
use crate::net::Monitor;

const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";

pub(super) struct Words {
    pub(super) gauges: Arc<Gauges>,
    pub(super) allowed: Vec<String>,
}

impl Monitor for Words {
    fn answer(&self, word: &str, asker: SocketAddr) -> Option<String> {
        let write: fn(&mut Page<'_>) -> fmt::Result = match word {
            "conf" => conf,
            "cons" => cons,
            "crst" => crst,
            "dirs" => dirs,
            "dump" => dump,
            "envi" => envi,
            "isro" => isro,
            "mntr" => |page| page.facts("zk_", '\t', page.gauges.monitor_facts()),
            "ruok" => |page| page.write_str("imok"),
            "srst" => srst,
            "srvr" => |page| srvr(page, false),
            "stat" => |page| srvr(page, true),
            "wchc" => wchc,
            "wchp" => wchp,
            "wchs" => wchs,
            _ => return None,
        };
        if word != "srvr" && !self.allowed.iter().any(|it| it == word || it == "*") {
            return Some(format!("{word} is not executed because it is not in the whitelist.\n"));
        }
        if !self.gauges.is_serving() && !matches!(word, "ruok" | "isro" | "envi") {
            return Some(NOT_SERVING.into());
        }
        let mut page = Page { gauges: &self.gauges, asker, text: String::new() };
        write(&mut page).ok().map(|()| page.text)
    }
}

/// An answer that is being written.
struct Page<'a> {
    gauges: &'a Gauges,
    asker: SocketAddr,
    text: String,
}

impl Write for Page<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.write_str(text)
    }
}

impl Page<'_> {
    fn facts(&mut self, prefix: &str, separator: char, facts: Facts) -> fmt::Result {
        facts.into_iter().try_for_each(|(name, fact)| {
            write!(self, "{prefix}{name}{separator}")?;
            match fact {
                Fact::Whole(number) => writeln!(self, "{number}"),
                Fact::Decimal(number) => writeln!(self, "{number:.4}"),
                Fact::Text(text) => writeln!(self, "{}", OneLine(&text)),
            }
        })
    }

    fn connections(&mut self, in_full: bool) -> fmt::Result {
        for connection in self.gauges.connection_facts() {
            let ConnectionFacts { peer, outstanding, traffic, session, .. } = connection;
            let (is_read, received, sent) = (peer != self.asker, traffic.received, traffic.sent);
            write!(self, " /{peer}[{}]", u8::from(is_read))?;
            write!(self, "(queued={outstanding},recved={received},sent={sent}")?;
            if let Some((id, timeout)) = session.filter(|_| in_full) {
                let operation = traffic.last.map_or("NA".into(), |it| abbreviate(it.operation));
                let (established, timeout) = (connection.established_millis, timeout.as_millis());
                write!(self, ",sid={id},lop={operation},est={established},to={timeout}")?;
                let (xid, zxid, time, latency) = traffic.last.map_or((0, -1, 0, 0), |it| {
                    (it.xid.max(0), it.zxid, it.time.as_millis(), it.latency.as_millis())
                });
                write!(self, ",lcxid={xid:#x},lzxid={zxid:#x},lresp={time},llat={latency}")?;
                let least = traffic.least_latency.unwrap_or_default().as_millis();
                let (mean, most) =
                    (traffic.mean_latency_millis() as u64, traffic.most_latency.as_millis());
                write!(self, ",minlat={least},avglat={mean},maxlat={most}")?;
            }
            writeln!(self, ")")?;
        }
        writeln!(self)
    }

    /// Each first item of the sorted `pairs` once, with its second items indented below.
    fn groups(&mut self, pairs: &[(impl Display + PartialEq, impl Display)]) -> fmt::Result {
        for group in pairs.chunk_by(|left, right| left.0 == right.0) {
            writeln!(self, "{}", group[0].0)?;
            group.iter().try_for_each(|(_, item)| writeln!(self, "\t{item}"))?;
        }
        writeln!(self)
    }
}

/// A watch can be set on any text, which must not pass for further lines of a report.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OneLine<'a>(&'a str);

impl Display for OneLine<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character.is_control() {
            true => character.escape_default().fmt(formatter),
            false => formatter.write_char(character),
        })
    }
}

fn isro(page: &mut Page<'_>) -> fmt::Result {
    page.write_str(match (page.gauges.is_serving(), page.gauges.is_read_only()) {
        (false, _) => "null",
        (true, true) => "ro",
        (true, false) => "rw",
    })
}

fn srvr(page: &mut Page<'_>, lists_clients: bool) -> fmt::Result {
    let gauges = page.gauges;
    let (status, traffic) = (gauges.status(), gauges.traffic());
    writeln!(page, "Zookeeper version: {ZOOKEEPER_VERSION}")?;
    if lists_clients {
        writeln!(page, "Clients:")?;
        page.connections(false)?;
    }
    let least = traffic.least_latency.unwrap_or_default().as_millis();
    let (mean, most) = (traffic.mean_latency_millis(), traffic.most_latency.as_millis());
    writeln!(page, "Latency min/avg/max: {least}/{mean:.4}/{most}")?;
    writeln!(page, "Received: {}\nSent: {}", traffic.received, traffic.sent)?;
    writeln!(page, "Connections: {}\nOutstanding: {}", status.connections, gauges.outstanding())?;
    writeln!(page, "Zxid: {:#x}\nMode: {}", status.zxid, status.role)?;
    writeln!(page, "Node count: {}", znode_count(status.nodes))
}

fn conf(page: &mut Page<'_>) -> fmt::Result {
    page.facts("", '=', page.gauges.config_facts())?;
    #[cfg(feature = "cluster")]
    if let Some((facts, members)) = page.gauges.membership_facts() {
        page.facts("", '=', facts)?;
        write!(page, "membership: \n{members}")?;
    }
    Ok(())
}

fn cons(page: &mut Page<'_>) -> fmt::Result {
    page.connections(true)
}

fn envi(page: &mut Page<'_>) -> fmt::Result {
    writeln!(page, "Environment:")?;
    page.facts("", '=', environment_facts())
}

fn dirs(page: &mut Page<'_>) -> fmt::Result {
    let [data, logs] = page.gauges.folders();
    writeln!(page, "datadir_size: {}\nlogdir_size: {}", data.bytes, logs.bytes)
}

fn srst(page: &mut Page<'_>) -> fmt::Result {
    page.gauges.connections.reset_totals();
    writeln!(page, "Server stats reset.")
}

fn crst(page: &mut Page<'_>) -> fmt::Result {
    page.gauges.connections.reset_each();
    writeln!(page, "Connection stats reset.")
}

fn wchs(page: &mut Page<'_>) -> fmt::Result {
    let WatchSummary { sessions, paths, watches } = page.gauges.watch_summary();
    writeln!(page, "{sessions} connections watching {paths} paths")?;
    writeln!(page, "Total watches:{watches}")
}

fn wchc(page: &mut Page<'_>) -> fmt::Result {
    let watches = page.gauges.data_watches();
    page.groups(&Vec::from_iter(watches.iter().map(|(id, path)| (*id, OneLine(path)))))
}

fn wchp(page: &mut Page<'_>) -> fmt::Result {
    let watches = page.gauges.data_watches();
    let mut pairs = Vec::from_iter(watches.iter().map(|(id, path)| (OneLine(path), *id)));
    pairs.sort_unstable();
    page.groups(&pairs)
}

fn dump(page: &mut Page<'_>) -> fmt::Result {
    let (mut sessions, connections) = (page.gauges.session_facts(), page.gauges.connection_facts());
    writeln!(page, "SessionTracker dump:\nGlobal Sessions({}):", sessions.len())?;
    for session in &sessions {
        writeln!(page, "{}\t{}ms", session.id, session.timeout.as_millis())?;
    }
    sessions.retain(|session| !session.ephemerals.is_empty());
    writeln!(page, "ephemeral nodes dump:\nSessions with Ephemerals ({}):", sessions.len())?;
    for session in &sessions {
        writeln!(page, "{}:", session.id)?;
        session.ephemerals.iter().try_for_each(|path| writeln!(page, "\t{}", OneLine(path)))?;
    }
    writeln!(page, "Connections dump:\nConnections Sets (1)/({}):", connections.len())?;
    connections.iter().try_for_each(|connection| {
        let id = connection.session.map(|(id, _)| id).unwrap_or_default();
        writeln!(page, "\tip: /{} sessionId: {id}", connection.peer)
    })
}
