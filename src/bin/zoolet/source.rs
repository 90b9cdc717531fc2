//! The two ways to name a data directory that is only read.

use std::path::PathBuf;

use zoolet::DataDir;

/// For a command that looks at it.
#[derive(clap::Args)]
pub(crate) struct Subject {
    /// zoolet's dataDir, which is only read
    #[arg(value_name = "DIR")]
    dir: PathBuf,
    /// Its dataLogDir, if it has one
    #[arg(long, value_name = "LOG_DIR")]
    logs: Option<PathBuf>,
}

/// For a command that makes something else of it.
#[derive(clap::Args)]
pub(crate) struct Source {
    /// zoolet's dataDir, which is only read
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// Its dataLogDir, if it has one
    #[arg(long, value_name = "LOG_DIR")]
    from_logs: Option<PathBuf>,
}

impl Subject {
    pub(crate) fn data_dir(self) -> DataDir {
        match self.logs {
            Some(logs) => DataDir::new(self.dir).with_log_dir(logs),
            None => DataDir::new(self.dir),
        }
    }
}

impl Source {
    pub(crate) fn data_dir(self) -> DataDir {
        Subject { dir: self.from, logs: self.from_logs }.data_dir()
    }
}
