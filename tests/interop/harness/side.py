"""One side of a differential run: clients that play steps against one deployment."""

from collections.abc import Iterator, Sequence

from harness import calls
from harness.connection import Connection, Grant
from harness.protocol import Op, Stat, Status
from harness.replies import Event, Reply
from harness.steps import Connect, Disconnect, Rewatch, Send, Step

Message = Grant | Reply | Event
# What each client received during one step, in order.
Transcript = dict[int, list[Message]]

FIXED_ZXIDS = {Op.AUTH: 0, Op.UNASSIGNED: -1}


def stats_in(value: object) -> Iterator[Stat]:
    if isinstance(value, Stat):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from stats_in(item)


class Side:
    def __init__(self, ports: Sequence[int]) -> None:
        self._ports = ports
        self._connections: dict[int, Connection] = {}
        self._grants: dict[int, Grant] = {}
        self._last_zxid: dict[int, int] = {}
        self._zxid_at_disconnect: dict[int, int] = {}

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def can_read(self, client: int, path: str | None) -> bool:
        reply = self._connections[client].call(calls.read(Op.GET_DATA, path))
        return reply.status is not Status.NO_AUTH

    def play(self, step: Step) -> Transcript:
        transcript = {step.client: self._act(step)}
        self._check_zxids(step.client, transcript[step.client])
        # A sync flushes out the step's events, on whichever server a client is.
        for connection in self._connections.values():
            connection.send(calls.on_path(Op.SYNC, "/"))
        for client, connection in self._connections.items():
            *events, synced = connection.receive_outstanding()
            self._check_zxids(client, [synced])
            if events:
                transcript.setdefault(client, []).extend(events)
        return transcript

    def _act(self, step: Step) -> list[Message]:
        match step:
            case Connect():
                return [self._connect(step)]
            case Send(client, requests):
                return self._exchange(client, *requests)
            case Rewatch(client, op, lists):
                since = self._zxid_at_disconnect[client]
                return self._exchange(client, calls.set_watches(op, since, lists))
            case Disconnect():
                return self._disconnect(step)

    def _exchange(self, client: int, *requests: calls.Request) -> list[Message]:
        self._connections[client].send(*requests)
        return [*self._connections[client].receive_outstanding()]

    def _connect(self, step: Connect) -> Grant:
        connection = Connection(self._ports[step.server % len(self._ports)])
        self._connections[step.client] = connection
        if step.resume:
            earlier = self._grants[step.client]
            grant = connection.handshake(earlier.session_id, earlier.password)
            assert grant == earlier, f"resuming {earlier} gave {grant}"
        else:
            grant = connection.handshake()
        assert grant is not None, "the server refused a new session"
        self._grants[step.client] = grant
        return grant

    def _disconnect(self, step: Disconnect) -> list[Message]:
        self._zxid_at_disconnect[step.client] = self._last_zxid[step.client]
        with self._connections.pop(step.client) as connection:
            if step.last_request:
                connection.send(step.last_request)
            else:
                connection.stop_sending()
            return [*connection.receive_until_closed()]

    def _check_zxids(self, client: int, messages: Sequence[Message]) -> None:
        """Servers may spend zxids differently, so those in headers are only held to the rules."""
        for reply in messages:
            if not isinstance(reply, Reply):
                continue
            if reply.op in FIXED_ZXIDS:
                assert reply.zxid == FIXED_ZXIDS[reply.op], f"{reply} has the wrong zxid"
                continue
            in_body = (max(stat.mzxid, stat.pzxid) for stat in stats_in(reply))
            floor = max([self._last_zxid.get(client, 0), *in_body])
            assert reply.zxid >= floor, f"{reply} is behind zxid {floor}"
            self._last_zxid[client] = reply.zxid
