//! The `zoolet` command.

mod export;
mod import;
mod progress;
mod serve;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;

/// A server for ZooKeeper clients.
#[derive(Parser)]
#[command(name = "zoolet", version)]
enum Command {
    Serve(serve::Serve),
    Import(import::Import),
    Export(export::Export),
}

fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    let result = match command {
        Command::Serve(serve) => serve.run(),
        Command::Import(import) => import.run(),
        Command::Export(export) => export.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "zoolet: {error:#}");
            ExitCode::FAILURE
        }
    }
}
