"""Runs ZooKeeper or zoolet on loopback, from the same zoo.cfg."""

import os
import re
import secrets
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import NamedTuple

from harness.connection import LOOPBACK, four_letter_word
from harness.credentials import JAAS_KEY
from harness.java import ZK_CLASSPATH
from harness.protocol import digest_id
from harness.waiting import PATIENCE_SECONDS, wait_until

Settings = Mapping[str, object]

TICK_MS = 2000
SUPER_CREDENTIALS = "super:interop"
SUPER_DIGEST_KEY = "DigestAuthenticationProvider.superDigest"
COMMON_SETTINGS: Settings = {
    "tickTime": TICK_MS,
    "initLimit": 10,
    "syncLimit": 5,
    "clientPortAddress": LOOPBACK,
    "maxClientCnxns": 0,
    "admin.enableServer": "false",
    "4lw.commands.whitelist": "*",
    "extendedTypesEnabled": "true",
    "enforceQuota": "true",
    SUPER_DIGEST_KEY: digest_id(SUPER_CREDENTIALS),
    # Two servers would sweep at different moments, so neither does during a test.
    "znode.container.checkIntervalMs": 3_600_000,
}
# ZooKeeper reads these from JVM flags only.
JVM_PROPERTIES = ("jute.maxbuffer", "znode.container.checkIntervalMs", JAAS_KEY)

# Below the kernel's range for outgoing connections, which could take a stopped server's port.
_candidate_ports = count(10_000 + secrets.randbelow(20_000))


class Product(StrEnum):
    ZOOKEEPER = "zookeeper"
    ZOOLET = "zoolet"


class Topology(NamedTuple):
    voters: int = 1
    observers: int = 0


STANDALONE = Topology()


def unused_port() -> int:
    while True:
        with socket.socket() as probe:
            port = next(_candidate_ports)
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
            return port


class Server:
    """One process and its directory. It keeps its port and data, even if `product` changes."""

    def __init__(self, product: Product, home: Path, server_id: int, settings: Settings) -> None:
        self.port = unused_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.product = product
        self._home = home
        self._process: subprocess.Popen[bytes] | None = None
        self.data = data = home / "data"
        self._settings = {**COMMON_SETTINGS, "dataDir": data, "clientPort": self.port, **settings}
        data.mkdir(parents=True)
        (data / "myid").write_text(str(server_id))
        lines = (f"{key}={value}\n" for key, value in self._settings.items())
        (home / "zoo.cfg").write_text("".join(lines))

    def spawn(self) -> None:
        with (self._home / "output.log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command(), cwd=self._home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait_until_serving(self) -> None:
        def serving() -> bool:
            if self._process is None or self._process.poll() is not None:
                output = (self._home / "output.log").read_text()
                raise RuntimeError(f"{self.product} is not running. It wrote:\n{output}")
            return self.mode() is not None

        wait_until(serving, f"{self.product} in {self._home} serves")

    def start(self) -> None:
        self.spawn()
        self.wait_until_serving()

    def mode(self) -> str | None:
        """The role that `srvr` reports, if the server is serving."""
        try:
            # A ZooKeeper that is still starting can accept a connection and then ignore it.
            report = four_letter_word(self.port, "srvr", timeout_seconds=0.5)
        except OSError:
            return None
        found = re.search(r"^Mode: (\S+)", report, re.MULTILINE)
        return found[1] if found else None

    def admin_url(self) -> str:
        """Where zoolet has said that its admin endpoint is."""

        def announced() -> list[str]:
            return re.findall(r"admin_address=(\S+)", (self._home / "output.log").read_text())

        wait_until(lambda: bool(announced()), "the admin endpoint is announced")
        return f"http://{announced()[-1]}"

    def stop(self, how: signal.Signals = signal.SIGKILL) -> int | None:
        """Returns the exit code, or None if the server was not running."""
        if self._process is None:
            return None
        self._process.send_signal(how)
        exit_code = self._process.wait(PATIENCE_SECONDS)
        self._process = None
        return exit_code

    def _command(self) -> list[str]:
        config = str(self._home / "zoo.cfg")
        if self.product is Product.ZOOLET:
            return [os.environ["ZOOLET_BIN"], "serve", "--config", config]
        return [
            "java",
            # The optimising compiler costs more than it gains in a run of seconds.
            "-XX:TieredStopAtLevel=1",
            "-Dzookeeper.jmx.log4j.disable=true",
            *(f"-D{key}={value}" for key, value in self._settings.items() if key in JVM_PROPERTIES),
            "-cp",
            ZK_CLASSPATH,
            "org.apache.zookeeper.server.quorum.QuorumPeerMain",
            config,
        ]


@contextmanager
def launch(
    product: Product, home: Path, topology: Topology = STANDALONE, settings: Settings | None = None
) -> Iterator[list[Server]]:
    """Yields the servers once all are serving, voters first, and kills them afterwards."""
    roles = dict(
        enumerate(["participant"] * topology.voters + ["observer"] * topology.observers, 1)
    )
    membership = {
        f"server.{server_id}": f"{LOOPBACK}:{unused_port()}:{unused_port()}:{role}"
        for server_id, role in roles.items()
    }
    with ExitStack() as cleanup:
        servers = []
        for server_id, role in roles.items():
            peers = {} if topology == STANDALONE else {**membership, "peerType": role}
            server = Server(
                product, home / str(server_id), server_id, {**peers, **(settings or {})}
            )
            cleanup.callback(server.stop)
            server.spawn()
            servers.append(server)
        for server in servers:
            server.wait_until_serving()
        yield servers
