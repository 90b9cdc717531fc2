"""The part of the random workload that exercises quotas.

Quotas are never nested: zoolet counts a node in every quota above it, ZooKeeper in the nearest.
Requests go one at a time, because ZooKeeper checks limits against committed usage only.
"""

from random import Random

from harness import calls
from harness.calls import Request
from harness.protocol import Flags, Op

ROOTS = ("/limited1", "/limited2")
LIMITS = (
    b"count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=3",
    b"count=-1,bytes=-1=;byteHardLimit=20;countHardLimit=-1",
    b"count=1,bytes=1=;byteHardLimit=30;countHardLimit=4",
    b"count=2,bytes=5",
)


def is_under_quota(path: str) -> bool:
    return path.startswith((*ROOTS, "/zookeeper/"))


def _limits_node(root: str) -> str:
    return f"/zookeeper/quota{root}/zookeeper_limits"


def _usage_node(root: str) -> str:
    return f"/zookeeper/quota{root}/zookeeper_stats"


def _impose(root: str, limits: bytes) -> list[Request]:
    return [
        calls.create(_limits_node(root), limits),
        calls.create(_usage_node(root), b"count=0,bytes=0"),
    ]


class QuotaScript:
    def __init__(self, random: Random) -> None:
        self._random = random

    def set_up(self) -> list[Request]:
        requests = []
        for root, limits in zip(ROOTS, LIMITS, strict=False):
            requests += [calls.create(root, b"root"), calls.create(f"/zookeeper/quota{root}")]
            requests += _impose(root, limits)
        return requests

    def next_requests(self) -> list[Request]:
        choose = self._random.choice
        root = choose(ROOTS)
        path = root + choose(("/a", "/b", "/c", "/a/a"))
        data = choose((None, b"", b"x" * 4, b"x" * 9, b"x" * 15))
        lift = [
            calls.with_number(Op.DELETE, node, -1)
            for node in (_limits_node(root), _usage_node(root))
        ]
        options = [
            [calls.create(path, data, choose((Flags.PERSISTENT, Flags.EPHEMERAL)))],
            [calls.set_data(choose((root, path)), data, choose((-1, -1, 1)))],
            [calls.with_number(Op.DELETE, path, -1)],
            [calls.set_data(_limits_node(root), choose(LIMITS))],
            [*lift, calls.create(path, data), *_impose(root, choose(LIMITS))],
        ]
        [requests] = self._random.choices(options, (10, 6, 5, 1, 1))
        # ZooKeeper's getData may serve a cached usage; its multiRead does not.
        usage = calls.multi(Op.MULTI_READ, [calls.read(Op.GET_DATA, _usage_node(root))])
        return [*requests, usage]
