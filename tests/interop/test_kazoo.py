"""kazoo, the Python client, and its recipes."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import Queue
from threading import Event, Thread

import pytest
from kazoo.client import KazooClient, KazooState
from kazoo.exceptions import BadVersionError, NoAuthError, NodeExistsError, RolledBackError
from kazoo.security import make_digest_acl

from harness.clients import kazoo
from harness.launcher import Product, Server
from harness.waiting import PATIENCE_SECONDS, wait_until

Connect = Callable[[], KazooClient]


@pytest.fixture
def connect(server: Server) -> Iterator[Connect]:
    with ExitStack() as clients:
        yield lambda: clients.enter_context(kazoo(server.address))


def test_nodes_transactions_watches_and_acls(connect: Connect) -> None:
    client, other = connect(), connect()
    assert client.server_version() >= (3, 8, 0)
    client.create("/app/config", b"v1", makepath=True)
    with pytest.raises(NodeExistsError):
        client.create("/app/config")

    events: Queue[tuple[str, str]] = Queue()
    other.get("/app/config", watch=lambda event: events.put((event.type, event.path)))
    assert client.set("/app/config", b"v2", version=0).version == 1
    assert events.get(timeout=PATIENCE_SECONDS) == ("CHANGED", "/app/config")

    transaction = client.transaction()
    transaction.create("/app/never")
    transaction.check("/app/config", 0)
    assert [type(result) for result in transaction.commit()] == [RolledBackError, BadVersionError]
    assert client.get_children("/app") == ["config"]

    client.add_auth("digest", "ann:secret")
    client.create("/app/private", b"hidden", acl=[make_digest_acl("ann", "secret", all=True)])
    assert client.get("/app/private")[0] == b"hidden"
    with pytest.raises(NoAuthError):
        other.get("/app/private")

    client.delete("/app", recursive=True)
    assert other.exists("/app") is None


def test_a_lock_keeps_increments_from_being_lost(connect: Connect) -> None:
    clients, rounds = [connect() for _ in range(4)], 10
    clients[0].create("/counter", b"0")

    def increment(client: KazooClient) -> None:
        lock = client.Lock("/lock")
        for _ in range(rounds):
            assert lock.acquire(timeout=PATIENCE_SECONDS)
            client.set("/counter", b"%d" % (int(client.get("/counter")[0]) + 1))
            lock.release()

    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(increment, clients))
    assert int(clients[0].get("/counter")[0]) == len(clients) * rounds


def test_an_election_passes_on_when_the_leader_leaves(connect: Connect) -> None:
    first, second = connect(), connect()
    leaders: Queue[str] = Queue()
    finished = Event()

    def lead(name: str) -> None:
        leaders.put(name)
        finished.wait(PATIENCE_SECONDS)

    # The first stands through the election's lock, so that it can leave without resigning.
    assert first.Election("/election", "first").lock.acquire(timeout=PATIENCE_SECONDS)
    election = second.Election("/election", "second")
    candidate = Thread(target=election.run, args=(lead, "second"), daemon=True)
    candidate.start()
    wait_until(lambda: election.contenders() == ["first", "second"], "both are standing")
    assert leaders.empty()

    first.stop()
    assert leaders.get(timeout=PATIENCE_SECONDS) == "second"
    assert election.contenders() == ["second"]
    finished.set()
    candidate.join(PATIENCE_SECONDS)
    assert election.contenders() == []


def test_a_session_and_its_ephemeral_survive_kill_9(server: Server, connect: Connect) -> None:
    client = connect()
    session = client.client_id
    client.create("/alive", b"here", ephemeral=True)
    before = client.get("/alive")
    states: Queue[str] = Queue()
    client.add_listener(states.put)

    server.stop(signal.SIGKILL)
    assert states.get(timeout=PATIENCE_SECONDS) == KazooState.SUSPENDED
    server.start()
    assert states.get(timeout=PATIENCE_SECONDS) == KazooState.CONNECTED
    assert client.client_id == session
    assert client.get("/alive") == before

    client.stop()
    assert connect().exists("/alive") is None


def test_sigterm_stops_cleanly_and_keeps_the_data(
    subject: Product, server: Server, connect: Connect
) -> None:
    client = connect()
    client.create("/kept", b"data")
    before = client.get("/kept")

    # A JVM reports the signal in its exit code.
    assert server.stop(signal.SIGTERM) == (0 if subject is Product.ZOOLET else 128 + signal.SIGTERM)
    server.start()
    assert connect().get("/kept") == before
