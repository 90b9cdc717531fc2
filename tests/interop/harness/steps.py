"""The steps of a differential run. Each acts for one client, numbered from 0."""

from dataclasses import dataclass

from harness.calls import Request
from harness.protocol import Op


@dataclass(frozen=True)
class Connect:
    client: int
    # Taken modulo the number of servers, so one script suits every topology.
    server: int
    resume: bool


@dataclass(frozen=True)
class Send:
    """Requests sent back to back, without waiting for replies."""

    client: int
    requests: tuple[Request, ...]


@dataclass(frozen=True)
class Rewatch:
    """setWatches, relative to the last zxid seen on the client's previous connection."""

    client: int
    op: Op
    lists: tuple[list[str], ...]


@dataclass(frozen=True)
class Disconnect:
    client: int
    # A request that makes the server close the connection; without one the client hangs up.
    last_request: Request | None


Step = Connect | Send | Rewatch | Disconnect
