//! The `zoolet` command.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use zoolet::Server;

/// A server for ZooKeeper clients.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve clients until SIGTERM or Ctrl-C
    Serve {
        /// ZooKeeper's zoo.cfg. Without it: 127.0.0.1:2181 and ./zoolet-data
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    let Command::Serve { config } = arguments.command;
    match serve(config) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("zoolet: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn serve(config: Option<PathBuf>) -> anyhow::Result<()> {
    let builder = match config {
        Some(path) => zoolet::migrate::read_config(path)?,
        None => Server::builder().data_dir("zoolet-data").listen("127.0.0.1:2181"),
    };
    let (stop, stopped) = std::sync::mpsc::channel();
    ctrlc::set_handler(move || stop.send(()).unwrap_or_default())?;
    let server = builder.start()?;
    tracing::info!(address = ?server.local_addr(), zxid = server.status().zxid, "serving");
    stopped.recv()?;
    server.stop();
    Ok(())
}
