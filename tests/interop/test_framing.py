"""Requests that are too large, unknown or malformed."""

from collections.abc import Iterator

import pytest

from harness import calls
from harness.calls import Request
from harness.connection import Connection
from harness.jute import int32, string
from harness.protocol import OPEN_ACL, Flags, Op, Status

MAX_FRAME_BYTES = 1_048_575
HEADER_BYTES = 8


@pytest.fixture
def session(port: int) -> Iterator[Connection]:
    with Connection(port) as connection:
        assert connection.handshake() is not None
        yield connection


def test_the_largest_frame_is_served(session: Connection) -> None:
    data = b"x" * (MAX_FRAME_BYTES - HEADER_BYTES - len(calls.create("/largest").body))
    assert session.call(calls.create("/largest", data)).status is Status.OK
    assert session.call(calls.read(Op.GET_DATA, "/largest")).fields[0] == data


@pytest.mark.parametrize("length", [MAX_FRAME_BYTES + 1, -1])
def test_a_bad_length_closes_the_connection_but_not_the_session(port: int, length: int) -> None:
    with Connection(port) as first, Connection(port) as second:
        grant = first.handshake()
        assert grant is not None
        first.send_bytes(int32(length))
        assert first.receive() is None
        assert second.handshake(grant.session_id, grant.password) == grant


def test_an_unknown_opcode_is_refused_and_closes_the_connection(session: Connection) -> None:
    reply = session.call(Request(Op.UNASSIGNED))
    assert (reply.status, reply.zxid) == (Status.UNIMPLEMENTED, -1)
    assert session.receive() is None


@pytest.mark.parametrize(
    "malformed",
    [
        Request(Op.GET_DATA),
        Request(Op.GET_DATA, int32(100) + b"/short"),
        Request(Op.CREATE, string("/cut")),
        Request(Op.SET_DATA, string("/") + int32(100)),
        Request(Op.MULTI, int32(Op.DELETE)),
        calls.multi(Op.MULTI, [calls.set_acl("/", OPEN_ACL)]),
        calls.multi(Op.MULTI, [calls.create("/no-ttl", flags=Flags.TTL)]),
        calls.with_number(Op.ADD_WATCH, "/", 9),
        calls.with_number(Op.REMOVE_WATCHES, "/", 9),
    ],
    ids=lambda request: request.op.name,
)
def test_an_unparsable_body_leaves_the_connection_open(
    session: Connection, malformed: Request
) -> None:
    assert session.call(malformed).status is Status.MARSHALLING_ERROR
    assert session.call(calls.read(Op.EXISTS, "/")).status is Status.OK


def test_spare_bytes_after_a_body_are_ignored(session: Connection) -> None:
    assert session.call(Request(Op.SYNC, string("/") + b"spare")).fields == ("/",)
