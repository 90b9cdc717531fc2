"""Opening, resuming and closing sessions."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import calls
from harness.calls import Request
from harness.connection import Connection, Grant
from harness.launcher import TICK_MS, Product, Server, launch
from harness.protocol import Change, Flags, Op, Status
from harness.replies import Event, Reply

EXPIRED = Grant(timeout_ms=0, session_id=0, password=bytes(16), read_only=False)
PING = Request(Op.PING)


def open_session(connection: Connection) -> Grant:
    grant = connection.handshake()
    assert grant is not None
    return grant


@pytest.mark.parametrize("password", [None, b"", b"ignored"])
def test_a_new_session_ignores_the_password_sent(port: int, password: bytes | None) -> None:
    with Connection(port) as connection:
        grant = connection.handshake(password=password)
        assert grant is not None and grant.password is not None
        assert grant.session_id != 0
        assert len(grant.password) == 16
        assert connection.call(PING).status is Status.OK


@pytest.mark.parametrize(("sent", "answered"), [(None, None), (False, False), (True, False)])
def test_the_read_only_flag_is_answered_only_if_sent(
    port: int, sent: bool | None, answered: bool | None
) -> None:
    with Connection(port) as connection:
        grant = connection.handshake(read_only=sent)
        assert grant is not None and grant.read_only is answered


@pytest.mark.parametrize(
    ("asked", "granted"),
    [(-1, 2 * TICK_MS), (0, 2 * TICK_MS), (12_345, 12_345), (2**31 - 1, 20 * TICK_MS)],
)
def test_the_timeout_is_clamped(port: int, asked: int, granted: int) -> None:
    with Connection(port) as connection:
        grant = connection.handshake(timeout_ms=asked)
        assert grant is not None and grant.timeout_ms == granted


def test_a_client_from_the_future_gets_no_response(port: int) -> None:
    with Connection(port) as first, Connection(port) as fresh, Connection(port) as resuming:
        grant = open_session(first)
        assert fresh.handshake(last_zxid=2**62) is None
        assert resuming.handshake(grant.session_id, grant.password, last_zxid=2**62) is None


def test_resuming_renegotiates_the_timeout_and_closes_the_older_connection(port: int) -> None:
    with Connection(port) as older, Connection(port) as newer:
        grant = open_session(older)
        seen = older.call(PING).zxid
        resumed = newer.handshake(grant.session_id, grant.password, timeout_ms=9000, last_zxid=seen)
        assert resumed == grant._replace(timeout_ms=9000)
        assert older.receive() is None
        assert newer.call(PING).status is Status.OK


@pytest.mark.parametrize("wrong", [None, b"", b"x" * 16])
def test_a_wrong_password_reads_as_expired_and_spares_the_session(
    port: int, wrong: bytes | None
) -> None:
    with Connection(port) as first, Connection(port) as mistaken, Connection(port) as second:
        grant = open_session(first)
        assert mistaken.handshake(grant.session_id, wrong) == EXPIRED
        assert mistaken.receive() is None
        assert second.handshake(grant.session_id, grant.password) == grant


def test_an_unknown_session_reads_as_expired(port: int) -> None:
    with Connection(port) as connection:
        assert connection.handshake(session_id=12345) == EXPIRED
        assert connection.receive() is None


def test_a_closed_session_cannot_be_resumed(port: int) -> None:
    with Connection(port) as first, Connection(port) as second:
        grant = open_session(first)
        assert first.call(Request(Op.CLOSE_SESSION)).status is Status.OK
        assert first.receive() is None
        assert second.handshake(grant.session_id, grant.password) == EXPIRED


def test_a_session_outlives_a_restart(server: Server) -> None:
    with Connection(server.port) as connection:
        grant = open_session(connection)
        seen = connection.call(calls.create("/mine", flags=Flags.EPHEMERAL)).zxid
    server.stop()
    server.start()
    with Connection(server.port) as connection:
        assert connection.handshake(grant.session_id, grant.password, last_zxid=seen) == grant
        assert connection.call(calls.on_path(Op.GET_EPHEMERALS, "/")).fields == (["/mine"],)


def test_a_silent_session_expires_with_its_ephemeral(subject: Product, tmp_path: Path) -> None:
    settings = {"tickTime": 100, "maxSessionTimeout": 40_000}
    with (
        launch(subject, tmp_path, settings=settings) as [server],
        Connection(server.port) as watcher,
        Connection(server.port) as silent,
    ):
        open_session(watcher)
        assert watcher.call(calls.with_number(Op.ADD_WATCH, "/mine", 0)).status is Status.OK
        grant = silent.handshake(timeout_ms=1500)
        assert grant is not None
        silent.send(calls.create("/mine", flags=Flags.EPHEMERAL))

        [created] = silent.receive_until_closed()
        assert isinstance(created, Reply) and created.status is Status.OK
        assert watcher.receive() == Event(Change.CREATED, 3, "/mine")
        assert watcher.receive() == Event(Change.DELETED, 3, "/mine")
        with Connection(server.port) as late:
            assert late.handshake(grant.session_id, grant.password) == EXPIRED


def test_connections_over_the_limit_get_no_response(subject: Product, tmp_path: Path) -> None:
    limit = 3
    with (
        launch(subject, tmp_path, settings={"maxClientCnxns": limit}) as [server],
        ExitStack() as held,
    ):
        grants = [held.enter_context(Connection(server.port)).handshake() for _ in range(limit + 2)]
    # The launcher's last probe may still hold one place.
    assert limit - 1 <= len([grant for grant in grants if grant]) <= limit
