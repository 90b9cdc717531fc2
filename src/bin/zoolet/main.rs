//! The `zoolet` command.

mod backup;
mod export;
mod import;
mod inspect;
mod logging;
mod output;
mod progress;
mod repair;
mod serve;
mod source;
mod status;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use output::Output;

/// Requests are made on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXIT_CODES: &str = "\
Exit codes:
  0  Done, and all is well
  1  It could not be done, or the server failed
  2  The arguments are wrong
  3  Done, and it found trouble: a server that is unwell, damage, or lost writes";

/// A server for ZooKeeper clients, and the tools for its data.
#[derive(Parser)]
#[command(name = "zoolet", version, after_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Write results, errors and logs as JSON, one object to a line
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Serve(serve::Serve),
    Status(status::Status),
    #[command(subcommand)]
    Inspect(inspect::Inspect),
    Verify(repair::Verify),
    Salvage(repair::Salvage),
    Rebuild(repair::Rebuild),
    Backup(backup::Backup),
    Restore(backup::Restore),
    Import(import::Import),
    Export(export::Export),
    /// Print a shell's completion script
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, output: &mut Output) -> anyhow::Result<()> {
        match self {
            Self::Serve(serve) => serve.run(),
            Self::Status(status) => status.run(output),
            Self::Inspect(inspect) => inspect.run(output),
            Self::Verify(verify) => verify.run(output),
            Self::Salvage(salvage) => salvage.run(output),
            Self::Rebuild(rebuild) => rebuild.run(output),
            Self::Backup(backup) => backup.run(output),
            Self::Restore(restore) => restore.run(output),
            Self::Import(import) => import.run(output),
            Self::Export(export) => export.run(output),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "zoolet", &mut script);
                Ok(output.bytes(&script)?)
            }
        }
    }
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let mut output = Output::new(json);
    let result = logging::start(json).and_then(|()| command.run(&mut output));
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match result.and(output.flush().map_err(Into::into)) {
        // A reader such as `head` may stop early.
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            let message = format!("{error:#}");
            let _ = match json {
                true => writeln!(io::stderr(), "{}", serde_json::json!({ "error": message })),
                false => writeln!(io::stderr(), "zoolet: {message}"),
            };
            ExitCode::FAILURE
        }
        _ if output.has_trouble => ExitCode::from(3),
        _ => ExitCode::SUCCESS,
    }
}
