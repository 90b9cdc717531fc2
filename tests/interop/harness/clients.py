"""kazoo, for tests that need a real client and are not about it."""

from collections.abc import Iterator
from contextlib import contextmanager

from kazoo.client import KazooClient

from harness.waiting import PATIENCE_SECONDS


@contextmanager
def kazoo(address: str, **options: object) -> Iterator[KazooClient]:
    """A connected client that keeps trying to reconnect."""
    retry = {"max_tries": -1, "max_delay": 0.2}
    client = KazooClient(address, timeout=30, connection_retry=retry, **options)
    try:
        client.start(PATIENCE_SECONDS)
        yield client
    finally:
        client.stop()
        client.close()
