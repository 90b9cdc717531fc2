"""ZooKeeper's data goes into zoolet and back out, under one zoo.cfg and with a client attached."""

import os
import random
import re
import secrets
import shutil
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import QuotaExceededError
from kazoo.protocol.states import ZnodeStat

from harness import calls
from harness.calls import Request
from harness.clients import kazoo
from harness.connection import Connection
from harness.launcher import SUPER_CREDENTIALS, Product, Server, Topology, launch
from harness.protocol import ALL_PERMS, Acl, Flags, Op, Status
from harness.waiting import wait_until

SUPER = [("digest", SUPER_CREDENTIALS)]
# Many snapshots, each taken while the writes go on.
BUSY = {"snapCount": 400, "preAllocSize": 256}
QUOTA = "/zookeeper/quota/limited"

Tree = dict[str, tuple[tuple[bytes | None, ZnodeStat], object]]


def zoolet(*arguments: str | Path) -> str:
    return subprocess.check_output([os.environ["ZOOLET_BIN"], *arguments], text=True)


def read_tree(address: str) -> Tree:
    """The data, whole stat and ACL of each node but the one that names the members."""
    tree: Tree = {}
    with kazoo(address, auth_data=SUPER) as client:
        client.sync("/")
        level = ["/"]
        while level:
            reads = (client.get_async, client.get_acls_async, client.get_children_async)
            answers = {path: [read(path) for read in reads] for path in level}
            level = []
            for path, (data, acls, children) in answers.items():
                tree[path] = (data.get(), acls.get()[0])
                level += [f"{path.rstrip('/')}/{name}" for name in children.get()]
    del tree["/zookeeper/config"]
    return tree


def lasting(tree: Tree) -> dict[str, object]:
    """What stays the same when every session is closed."""
    return {
        path: (data, stat.czxid, stat.mzxid, stat.version, acls)
        for path, ((data, stat), acls) in tree.items()
        if not stat.ephemeralOwner
    }


def read_files(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def any_write(rng: random.Random) -> Request:
    """On so few paths that nodes are often deleted and made again during one snapshot."""
    path = "".join(f"/n{rng.randrange(6)}" for _ in range(rng.randint(1, 3)))
    data = rng.choice([None, b"", rng.randbytes(rng.randrange(2000))])
    acl = [Acl(ALL_PERMS, "world", "anyone"), Acl(1, "ip", f"10.0.0.{rng.randrange(250)}")]
    delete = calls.with_number(Op.DELETE, path, -1)
    return rng.choice(
        [
            calls.create(path, data, acl=acl),
            calls.create(path, data, op=Op.CREATE2),
            calls.create(path, data, Flags.CONTAINER, op=Op.CREATE_CONTAINER),
            calls.create(path, data, Flags.TTL, op=Op.CREATE_TTL, ttl_ms=3_600_000),
            calls.create(f"{path}-é", data, Flags.SEQUENTIAL),
            calls.create(f"{path}-e", data, Flags.EPHEMERAL_SEQUENTIAL),
            calls.set_data(path, data),
            calls.set_acl(path, acl),
            calls.multi(Op.MULTI, [calls.set_data(path, data), delete, calls.create(path)]),
            delete,
        ]
    )


def write_until_killed(port: int, seed: int, acknowledged: list[str]) -> None:
    rng = random.Random(seed)
    # The kill can also cut a reply short.
    with suppress(OSError, ValueError):
        while True:
            with Connection(port) as connection:
                connection.handshake()
                for _ in range(5):
                    mark = f"/mark-{secrets.token_hex(8)}"
                    connection.send(*(any_write(rng) for _ in range(40)), calls.create(mark))
                    connection.receive_outstanding()
                    acknowledged.append(mark)
                if rng.random() < 0.5:
                    connection.call(Request(Op.CLOSE_SESSION))


def kill_under_load(servers: list[Server]) -> set[str]:
    """Returns some of the nodes whose creation was acknowledged, the last among them."""
    acknowledged: list[str] = []
    with ThreadPoolExecutor() as pool:
        port = servers[0].port
        writers = [pool.submit(write_until_killed, port, seed, acknowledged) for seed in range(3)]
        try:
            wait_until(lambda: len(acknowledged) >= 100, "there are several snapshots")
        finally:
            for server in servers:
                server.stop(signal.SIGKILL)
    for writer in writers:
        writer.result()
    return set(acknowledged)


def snapshots(data: Path) -> set[str]:
    return {path.name for path in data.glob("version-2/snapshot.*")}


def recovered_by_zookeeper(data: Path, calm: set[str], logs: Path, home: Path) -> Tree:
    """From the `calm` snapshots, taken before the load, and so by another way than zoolet's.

    ZooKeeper 3.8.0 cannot start from a snapshot that missed a new ACL, or from an empty log.
    """
    server = Server(Product.ZOOKEEPER, home, 1, {})
    (server.data / "version-2").mkdir()
    for path in [*(data / "version-2" / name for name in calm), *logs.glob("version-2/log.*")]:
        if path.stat().st_size:
            shutil.copy(path, server.data / "version-2")
    try:
        server.start()
        return read_tree(server.address)
    finally:
        server.stop()


@contextmanager
def resident(server: Server) -> Iterator[KazooClient]:
    """A client with an ephemeral, which has also set a quota that is full."""
    with kazoo(server.address) as client:
        client.create("/alive", ephemeral=True)
        client.create("/limited/only", makepath=True)
        client.create(
            f"{QUOTA}/zookeeper_limits", b"count=-1,bytes=-1=;countHardLimit=2", makepath=True
        )
        client.create(f"{QUOTA}/zookeeper_stats", b"count=0,bytes=0")
        yield client


def import_as_told(server: Server) -> str:
    """Runs the command that `serve` prints when it finds ZooKeeper's files."""
    with pytest.raises(RuntimeError, match="holds ZooKeeper's files") as refusal:
        server.start()
    [command] = re.findall(r"`(mv .*)`", str(refusal.value))
    script = f'zoolet() {{ "$ZOOLET_BIN" "$@"; }}; {command}'
    return subprocess.check_output(["sh", "-c", script], text=True)


def check_resumed(client: KazooClient) -> None:
    wait_until(lambda: client.connected, "the client is back")
    assert client.retry(client.exists, "/alive").ephemeralOwner == client.client_id[0]
    with pytest.raises(QuotaExceededError):
        client.create("/limited/another")


@pytest.mark.parametrize(
    ("compression", "log_dir"), [("", "1/data"), ("gz", "logs"), ("snappy", "1/data/logs")]
)
def test_in_and_out_after_a_kill_under_load(compression: str, log_dir: str, tmp_path: Path) -> None:
    logs, ours = tmp_path / log_dir, tmp_path / "ours"
    settings = {**BUSY, "snapshot.compression.method": compression, "dataLogDir": logs}

    def logs_once_moved(data: Path) -> Path:
        return tmp_path / log_dir.replace("1/data", str(data))

    with (
        launch(Product.ZOOKEEPER, tmp_path, settings=settings) as [server],
        resident(server) as client,
    ):
        calm = snapshots(server.data)
        acknowledged = kill_under_load([server])
        assert sum(name.endswith(compression) for name in snapshots(server.data) - calm) > 1
        expected = recovered_by_zookeeper(server.data, calm, logs, tmp_path / "copy")
        assert acknowledged <= expected.keys()

        source, old = read_files(server.data) | read_files(logs), tmp_path / "1/data.zookeeper"
        server.product = Product.ZOOLET
        assert "digest matches" in import_as_told(server)
        assert read_files(old) | read_files(logs_once_moved(old)) == source
        server.start()
        assert read_tree(server.address) == expected
        check_resumed(client)

        acknowledged = kill_under_load([server])
        server.start()
        expected = read_tree(server.address)
        assert acknowledged <= expected.keys()
        server.stop()
        server.data.rename(ours)
        folders = ("--from", ours, "--from-logs", logs_once_moved(ours), "--to", server.data)
        assert "TTL nodes" in zoolet("export", *folders)
        server.product = Product.ZOOKEEPER
        server.start()
        assert read_tree(server.address) == expected
        check_resumed(client)

    # ZooKeeper has logged its own digest of the exported tree since.
    again = zoolet("import", "--from", server.data, "--from-logs", logs, "--to", tmp_path / "again")
    assert "digest matches" in again


def last_zxid(data: Path) -> int:
    try:
        report = zoolet("import", "--from", data, "--to", data.with_name("trial"))
    except subprocess.CalledProcessError:
        # A member's snapshot can show a write that only the others had logged.
        return -1
    return int(re.findall(r"zxid (0x\w+)", report)[0], 16)


def set_aside(member: Server, name: str) -> Path:
    """Leaves the member a data directory with only `myid`."""
    old = member.data.rename(member.data.with_name(name))
    member.data.mkdir()
    shutil.copy(old / "myid", member.data)
    return old


def start_as(product: Product, members: list[Server]) -> None:
    for member in members:
        member.product = product
        member.spawn()
    for member in members:
        member.wait_until_serving()


def test_an_ensemble_becomes_a_cluster_and_goes_back(tmp_path: Path) -> None:
    with launch(Product.ZOOKEEPER, tmp_path, Topology(3), BUSY) as members:
        # The log then holds two epochs.
        [leader] = [member for member in members if member.mode() == "leader"]
        with Connection(leader.port) as connection:
            connection.handshake()
            assert connection.call(calls.create("/early")).status is Status.OK
        leader.stop()
        leader.start()
        wait_until(lambda: all(member.mode() for member in members), "all three serve")

        with resident(members[1]) as client:
            calm = {member: snapshots(member.data) for member in members}
            acknowledged = kill_under_load(members)
            old = {member: set_aside(member, "old") for member in members}
            # Any one member may lack the last writes, which the other two had logged.
            seed = max(members, key=lambda member: last_zxid(old[member]))
            expected = recovered_by_zookeeper(old[seed], calm[seed], old[seed], tmp_path / "copy")
            assert acknowledged | {"/early"} <= expected.keys()
            assert "digest matches" in zoolet("import", "--from", old[seed], "--to", seed.data)
            start_as(Product.ZOOLET, members)
            assert [read_tree(member.address) for member in members] == [expected] * 3
            check_resumed(client)
            client.create("/later")

        expected = read_tree(seed.address)
        for member in members:
            member.stop()
        ours = {member: set_aside(member, "ours") for member in members}
        zoolet("rebuild", "--from", ours[seed], "--to", tmp_path / "alone")
        for member in members:
            zoolet("export", "--from", tmp_path / "alone", "--to", member.data)
        start_as(Product.ZOOKEEPER, members)
        for member in members:
            assert lasting(read_tree(member.address)) == lasting(expected)
