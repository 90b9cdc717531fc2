//! Runs the `zoolet` binary or ZooKeeper on loopback, from the same zoo.cfg.
//!
//! `ZK_CLASSPATH` names ZooKeeper's jars; the default is where Debian installs them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};
use std::{env, fmt, io, thread};

use tempfile::TempDir;

use super::wire::{PATIENCE, four_letter_word};

/// Lines of zoo.cfg, which add to the defaults or replace them.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

const DEFAULTS: Settings<'_> = &[
    ("tickTime", "2000"),
    ("initLimit", "10"),
    ("syncLimit", "5"),
    ("clientPortAddress", "127.0.0.1"),
    ("maxClientCnxns", "0"),
    ("admin.enableServer", "false"),
    ("4lw.commands.whitelist", "*"),
    ("extendedTypesEnabled", "true"),
];
/// A ZooKeeper that is still starting can accept a connection and then ignore it.
const PROBE_TIMEOUT: Duration = Duration::from_millis(100);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Which server to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// Apache ZooKeeper, which needs Java.
    ZooKeeper,
    /// The binary that Cargo built.
    Zoolet,
    /// The benchmark's own executable, as a server that does only what none can avoid.
    Bare,
}

impl Product {
    fn command(self) -> io::Result<Command> {
        let (program, arguments): (PathBuf, &[&str]) = match self {
            Self::Zoolet => (env!("CARGO_BIN_EXE_zoolet").into(), &["serve", "--config"]),
            Self::Bare => (env::current_exe()?, &["--serve-bare"]),
            Self::ZooKeeper => {
                let main = "org.apache.zookeeper.server.quorum.QuorumPeerMain";
                let flag = "-Dzookeeper.jmx.log4j.disable=true";
                ("java".into(), &[flag, "-cp", &zookeeper_classpath()?, main])
            }
        };
        let mut command = Command::new(program);
        command.args(arguments);
        Ok(command)
    }
}

impl fmt::Display for Product {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::ZooKeeper => "ZooKeeper",
            Self::Zoolet => "zoolet",
            Self::Bare => "bare",
        })
    }
}

fn zookeeper_classpath() -> io::Result<String> {
    const DEBIAN_JAR: &str = "/usr/share/java/zookeeper.jar";
    // Its manifest leaves out the parts of Netty that TLS needs.
    const NETTY_JARS: &str = "/usr/share/java/netty-codec.jar:/usr/share/java/netty-resolver.jar";
    match env::var("ZK_CLASSPATH") {
        Ok(classpath) => Ok(classpath),
        Err(_) if Path::new(DEBIAN_JAR).exists() => Ok(format!("{DEBIAN_JAR}:{NETTY_JARS}")),
        Err(_) => Err(io::Error::other(
            "ZooKeeper is missing: install Debian's `zookeeper` package or set ZK_CLASSPATH",
        )),
    }
}

/// Stays below the kernel's range for outgoing connections, which could take a stopped server's
/// port.
pub fn unused_address() -> SocketAddr {
    static NEXT_PORT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(10_000..30_000).into());
    loop {
        let address = (Ipv4Addr::LOCALHOST, NEXT_PORT.fetch_add(1, Ordering::Relaxed)).into();
        if TcpListener::bind(address).is_ok() {
            return address;
        }
    }
}

/// Polls until `attempt` yields a value or fails, for at most [`PATIENCE`].
pub fn wait_for<T>(
    what: &str,
    mut attempt: impl FnMut() -> io::Result<Option<T>>,
) -> io::Result<T> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        thread::sleep(POLL_INTERVAL);
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("gave up waiting for {what}")))
}

/// One server process. It keeps its port and data across restarts, and is killed on drop.
#[derive(Debug)]
pub struct ServerProcess {
    product: Product,
    address: SocketAddr,
    child: Option<Child>,
    home: TempDir,
}

impl ServerProcess {
    /// Starts a standalone server and waits until it serves.
    pub fn standalone(product: Product, settings: Settings<'_>) -> io::Result<Self> {
        let mut server = Self::configure(product, 1, settings)?;
        server.restart()?;
        Ok(server)
    }

    fn configure(product: Product, id: usize, settings: Settings<'_>) -> io::Result<Self> {
        // The system's temporary directory may be in memory, where fsync costs nothing.
        let home = TempDir::with_prefix_in(format!("{product}-"), env!("CARGO_TARGET_TMPDIR"))?;
        let server = Self { product, address: unused_address(), child: None, home };
        fs::create_dir(server.data_dir())?;
        fs::write(server.data_dir().join("myid"), id.to_string())?;

        let (data, port) =
            (server.data_dir().display().to_string(), server.address.port().to_string());
        let own = [("dataDir", data.as_str()), ("clientPort", port.as_str())];
        let merged: BTreeMap<_, _> = DEFAULTS.iter().chain(&own).chain(settings).copied().collect();
        let lines: String = merged.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
        fs::write(server.home.path().join("zoo.cfg"), lines)?;
        Ok(server)
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The `dataDir` of its zoo.cfg.
    pub fn data_dir(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// All that it has written to stdout and stderr.
    pub fn output(&self) -> io::Result<String> {
        fs::read_to_string(self.home.path().join("output.log"))
    }

    /// Starts the process, killing any earlier one, and returns at once.
    pub fn spawn(&mut self) -> io::Result<()> {
        self.kill()?;
        let log =
            File::options().create(true).append(true).open(self.home.path().join("output.log"))?;
        let mut command = self.product.command()?;
        command.arg(self.home.path().join("zoo.cfg")).current_dir(self.home.path());
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        self.child = Some(command.spawn().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot run {:?}: {error}", command.get_program()))
        })?);
        Ok(())
    }

    /// Waits until `srvr` reports a mode. Fails with the server's output if it exits first.
    pub fn wait_until_serving(&mut self) -> io::Result<()> {
        wait_for("the server to serve", || match self.running()?.try_wait()? {
            Some(status) => Err(io::Error::other(format!("{status}:\n{}", self.output()?))),
            None => Ok(self.mode().map(drop)),
        })
    }

    /// [`Self::spawn`], then [`Self::wait_until_serving`].
    pub fn restart(&mut self) -> io::Result<()> {
        self.spawn()?;
        self.wait_until_serving()
    }

    /// Ends the process as `kill -9` does, if it is running.
    pub fn kill(&mut self) -> io::Result<()> {
        if let Some(mut child) = self.child.take() {
            child.kill()?;
            child.wait()?;
        }
        Ok(())
    }

    /// Kills the process, and leaves nothing in its `dataDir` but `myid`.
    pub fn wipe(&mut self) -> io::Result<()> {
        self.kill()?;
        let id = fs::read(self.data_dir().join("myid"))?;
        fs::remove_dir_all(self.data_dir())?;
        fs::create_dir(self.data_dir())?;
        fs::write(self.data_dir().join("myid"), id)
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&mut self, name: &str) -> io::Result<()> {
        let pid = self.running()?.id().to_string();
        let status = Command::new("kill").args(["-s", name, &pid]).status()?;
        if status.success() { Ok(()) } else { Err(io::Error::other(format!("kill: {status}"))) }
    }

    /// Waits for the process to end by itself.
    pub fn wait_for_exit(&mut self) -> io::Result<ExitStatus> {
        let status = wait_for("the server to exit", || self.running()?.try_wait())?;
        self.child = None;
        Ok(status)
    }

    /// `standalone`, `leader`, `follower` or `observer`; `None` while it does not serve.
    pub fn mode(&self) -> Option<String> {
        self.srvr_field("Mode", PROBE_TIMEOUT)
    }

    /// The number of nodes that `srvr` reports; `None` while it does not serve.
    pub fn node_count(&self) -> Option<usize> {
        self.srvr_field("Node count", PATIENCE)?.parse().ok()
    }

    /// Its resident memory. Linux only.
    pub fn rss_bytes(&mut self) -> io::Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.running()?.id()))?;
        let kib = field(&status, "VmRSS").and_then(|text| text.strip_suffix(" kB")?.parse().ok());
        kib.map(|kib: u64| kib * 1024).ok_or_else(|| io::Error::other("the process has no VmRSS"))
    }

    fn srvr_field(&self, name: &str, timeout: Duration) -> Option<String> {
        let report = four_letter_word(self.address, "srvr", timeout).ok()?;
        field(&report, name).map(str::to_owned)
    }

    fn running(&mut self) -> io::Result<&mut Child> {
        self.child.as_mut().ok_or_else(|| io::Error::other("the server is not running"))
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        if let Err(error) = self.kill() {
            eprintln!("cannot kill {} on {}: {error}", self.product, self.address);
        }
    }
}

fn field<'a>(report: &'a str, name: &str) -> Option<&'a str> {
    report.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

/// Servers that replicate one tree.
#[derive(Debug)]
pub struct Ensemble {
    /// Voters, then observers. A server's id is its index plus one.
    pub servers: Vec<ServerProcess>,
}

impl Ensemble {
    /// Starts every member and waits until all of them serve.
    pub fn start(
        product: Product,
        voters: usize,
        observers: usize,
        settings: Settings<'_>,
    ) -> io::Result<Self> {
        let ids = 1..=voters + observers;
        let role = |id| if id <= voters { "participant" } else { "observer" };
        let member_line = |id| {
            let (quorum, election) = (unused_address(), unused_address().port());
            (format!("server.{id}"), format!("{quorum}:{election}:{}", role(id)))
        };
        let members: Vec<_> = ids.clone().map(member_line).collect();

        let mut servers = Vec::new();
        for id in ids {
            let mut lines = vec![("peerType", role(id))];
            lines.extend(members.iter().map(|(key, value)| (key.as_str(), value.as_str())));
            lines.extend(settings);
            let mut server = ServerProcess::configure(product, id, &lines)?;
            server.spawn()?;
            servers.push(server);
        }
        servers.iter_mut().try_for_each(ServerProcess::wait_until_serving)?;
        Ok(Self { servers })
    }

    /// Where clients connect, in the order of [`Self::servers`].
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.servers.iter().map(ServerProcess::address).collect()
    }

    /// Waits for a member to lead, and returns its index.
    pub fn leader(&self) -> io::Result<usize> {
        let leads = |server: &ServerProcess| server.mode().is_some_and(|mode| mode == "leader");
        wait_for("a leader", || Ok(self.servers.iter().position(leads)))
    }
}
