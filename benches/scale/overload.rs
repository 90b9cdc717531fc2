//! What a crowd of bad clients costs a good one, and how late sessions expire.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use zoolet::Server;

use crate::meter::{mebibytes, millis};
use crate::support::process::{Product, ServerProcess};
use crate::support::wire::{Connection, Request, Session};

const CROWD: usize = 500;
const MEGABYTE: usize = 1_000_000;
/// Long enough for the server to start closing connections.
const WATCHED_FOR: Duration = Duration::from_secs(7);

pub(crate) fn crowds() -> Result<()> {
    let (mut unfinished, mut reads) = (Vec::new(), Vec::new());
    Request::set("/big", &vec![7; MEGABYTE]).encode(1, &mut unfinished);
    unfinished.pop();
    (1..=1000).for_each(|xid| Request::get("/big").encode(xid, &mut reads));
    println!("\n| {CROWD} connections | Added MiB | A healthy session's worst read, ms |");
    println!("|---|---:|---:|");
    crowd("silent", &[&[]])?;
    crowd("each one byte short of a 1 MB request", &[&unfinished])?;
    crowd("each pipelining 1,000 reads of 1 MB, and never reading", &[&reads])?;
    crowd("a third of each", &[&[], &unfinished, &reads])
}

/// Each connection sends one of `inputs`, by turns. With nothing to send it has no handshake
/// either.
fn crowd(name: &str, inputs: &[&[u8]]) -> Result<()> {
    let mut server = ServerProcess::standalone(Product::Zoolet, &[("maxClientCnxns", "0")])?;
    let (address, before) = (server.address(), server.rss_bytes()?);
    let mut healthy = Connection::with_session(address)?.0;
    ensure!(healthy.call(Request::create("/big", &vec![7; MEGABYTE]))?.error == 0);
    let connect = |&input: &&[u8]| match input {
        [] => Connection::open(address),
        _ => Ok(Connection::with_session(address)?.0),
    };
    let mut crowd =
        inputs.iter().cycle().take(CROWD).map(connect).collect::<Result<Vec<_>, _>>()?;
    let (mut peak, mut worst) = (before, Duration::ZERO);
    thread::scope(|scope| -> Result<()> {
        scope.spawn(|| {
            for (connection, input) in crowd.iter_mut().zip(inputs.iter().cycle()) {
                // The server may close it first.
                let _ = connection.send_raw(input);
            }
        });
        let end = Instant::now() + WATCHED_FOR;
        while Instant::now() < end {
            let start = Instant::now();
            ensure!(healthy.call(Request::get("/"))?.error == 0);
            (worst, peak) = (worst.max(start.elapsed()), peak.max(server.rss_bytes()?));
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    })?;
    println!("| {name} | {:.1} | {:.1} |", mebibytes(peak - before), millis(worst));
    Ok(())
}

/// From sending the last ping to finding the connection closed, less the timeout.
pub(crate) fn expiry() -> Result<()> {
    const SESSIONS: usize = 500;
    const TIMEOUT: Duration = Duration::from_secs(4);
    let (dir, mut limits) = (crate::meter::scratch()?, zoolet::Limits::default());
    limits.connections_per_address = 0;
    let builder = Server::builder().data_dir(dir.path()).limits(limits);
    let server = builder.listen("127.0.0.1:0").start()?;
    let address = server.local_addr().expect("it listens");
    let (sender, silent) = mpsc::channel();
    let opener = thread::spawn(move || -> Result<()> {
        for _ in 0..SESSIONS {
            let mut connection = Connection::open(address)?;
            connection.handshake(&Session::fresh(TIMEOUT), 0)?;
            thread::sleep(Duration::from_millis(2));
            let sent = Instant::now();
            connection.call(Request::Ping)?;
            sender.send((connection, sent))?;
        }
        Ok(())
    });
    let mut lateness = Vec::new();
    for (mut connection, sent) in silent {
        ensure!(connection.is_closed()?);
        lateness.push(millis(sent.elapsed()) - millis(TIMEOUT));
    }
    opener.join().expect("it does not panic")?;
    lateness.sort_by(f64::total_cmp);
    let [least, median, most] = [0, SESSIONS / 2, SESSIONS - 1].map(|place| lateness[place]);
    println!("\n| Expiry | Least, ms | Median, ms | Most, ms |\n|---|---:|---:|---:|");
    println!("| Lateness of {SESSIONS} sessions | {least:.1} | {median:.1} | {most:.1} |");
    Ok(())
}
