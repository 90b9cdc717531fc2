"""A raw client connection, which does nothing unasked: no pings, retries or reconnects."""

import socket
from collections import deque
from typing import NamedTuple, Self

from harness.calls import Request
from harness.jute import Reader, boolean, buffer, int32, int64
from harness.protocol import EVENT_XID, PING_XID, Op, Status
from harness.replies import Event, Reply, decode_event, decode_reply
from harness.waiting import PATIENCE_SECONDS

LOOPBACK = "127.0.0.1"


class Grant(NamedTuple):
    """The server's half of the handshake."""

    timeout_ms: int
    session_id: int
    password: bytes | None
    # None if the server left the flag out.
    read_only: bool | None


class Connection:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection((LOOPBACK, port), PATIENCE_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._incoming = self._socket.makefile("rb")
        self._unanswered: deque[tuple[int, Op]] = deque()
        self._last_xid = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

    def stop_sending(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def handshake(
        self,
        session_id: int = 0,
        password: bytes | None = bytes(16),
        *,
        timeout_ms: int = 40_000,
        last_zxid: int = 0,
        read_only: bool | None = False,
    ) -> Grant | None:
        """Returns None if the server closes the connection without a response."""
        hello = int32(0) + int64(last_zxid) + int32(timeout_ms) + int64(session_id)
        flag = b"" if read_only is None else boolean(read_only)
        self.send_bytes(buffer(hello + buffer(password) + flag))
        if (reader := self._read_frame()) is None:
            return None
        assert reader.int32() == 0, "the protocol version is 0"
        granted = reader.int32(), reader.int64(), reader.buffer()
        return Grant(*granted, {b"": None, b"\0": False, b"\1": True}[reader.rest()])

    def send_bytes(self, raw: bytes) -> None:
        self._socket.sendall(raw)

    def send(self, *requests: Request) -> None:
        frames = []
        for request in requests:
            self._last_xid += 1
            xid = PING_XID if request.op is Op.PING else self._last_xid
            self._unanswered.append((xid, request.op))
            frames.append(buffer(int32(xid) + int32(request.op) + request.body))
        self.send_bytes(b"".join(frames))

    def receive(self) -> Reply | Event | None:
        """Returns None once the server has closed the connection."""
        if (reader := self._read_frame()) is None:
            return None
        xid, zxid, status = reader.int32(), reader.int64(), Status(reader.int32())
        if xid == EVENT_XID:
            return decode_event(reader)
        expected_xid, op = self._unanswered.popleft()
        assert xid == expected_xid, f"the reply to {op.name} has xid {xid}, not {expected_xid}"
        return decode_reply(op, zxid, status, reader)

    def receive_outstanding(self) -> list[Reply | Event]:
        """Everything up to and including the reply to the last request sent."""
        messages: list[Reply | Event] = []
        while self._unanswered:
            if (message := self.receive()) is None:
                raise ConnectionError(f"closed by the server, having sent {messages}")
            messages.append(message)
        return messages

    def receive_until_closed(self) -> list[Reply | Event]:
        return list(iter(self.receive, None))

    def call(self, request: Request) -> Reply:
        self.send(request)
        messages = self.receive_outstanding()
        assert len(messages) == 1, f"unexpected events: {messages}"
        assert isinstance(messages[0], Reply)
        return messages[0]

    def _read_frame(self) -> Reader | None:
        try:
            prefix = self._incoming.read(4)
        except ConnectionResetError:
            return None
        return Reader(self._incoming.read(Reader(prefix).int32())) if prefix else None


def four_letter_word(port: int, word: str, timeout_seconds: float = PATIENCE_SECONDS) -> str:
    with socket.create_connection((LOOPBACK, port), timeout_seconds) as connection:
        connection.sendall(word.encode())
        with connection.makefile() as answer:
            return answer.read()
