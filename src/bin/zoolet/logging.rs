//! Sends the library's events to stderr.

use std::io::{IsTerminal, stderr};

use anyhow::Context;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub(crate) fn start(as_json: bool) -> anyhow::Result<()> {
    let filter = match std::env::var("RUST_LOG").ok().filter(|text| !text.trim().is_empty()) {
        Some(text) => text.parse().with_context(|| format!("RUST_LOG is {text:?}"))?,
        // It warns at every message to a member that is down. zoolet says what matters itself.
        None => Targets::new().with_default(Level::INFO).with_target("openraft", LevelFilter::OFF),
    };
    // An audit log that zoo.cfg asks for is not switched off by a wish for less noise.
    let filter = filter.with_target("zoolet::audit", Level::INFO);
    let format = tracing_subscriber::fmt::layer().with_writer(stderr);
    let format = match as_json {
        true => format.json().flatten_event(true).boxed(),
        false => format.with_ansi(stderr().is_terminal()).boxed(),
    };
    Ok(tracing_subscriber::registry().with(format).with(filter).try_init()?)
}
