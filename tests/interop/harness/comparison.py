"""Decides whether two servers said the same, up to the numbers that each picks for itself."""

from bisect import bisect_left

from harness.connection import Grant
from harness.protocol import Stat
from harness.replies import Reply


class Renaming:
    """A one-to-one map from the reference's numbers to the subject's, learnt as they appear."""

    def __init__(self) -> None:
        self._pairs = {0: 0}

    def admits(self, expected: int, actual: int) -> bool:
        if expected not in self._pairs and actual not in self._pairs.values():
            self._pairs[expected] = actual
        return self._pairs.get(expected) == actual


class OrderedRenaming:
    """A renaming that also keeps the order."""

    def __init__(self) -> None:
        self._expected = [0]
        self._actual = [0]

    def admits(self, expected: int, actual: int) -> bool:
        rank = bisect_left(self._expected, expected)
        if rank != bisect_left(self._actual, actual):
            return False
        known = self._expected[rank : rank + 1] == [expected]
        if known != (self._actual[rank : rank + 1] == [actual]):
            return False
        if not known:
            self._expected.insert(rank, expected)
            self._actual.insert(rank, actual)
        return True


class Comparison:
    def __init__(self) -> None:
        self._zxids = OrderedRenaming()
        self._sessions = Renaming()

    def same(self, expected: object, actual: object) -> bool:
        match expected, actual:
            case Stat() as left, Stat() as right:
                return self._same_stat(left, right)
            case Grant() as granted, Grant() as other:
                return (
                    self._sessions.admits(granted.session_id, other.session_id)
                    and (granted.timeout_ms, granted.read_only)
                    == (other.timeout_ms, other.read_only)
                    and len(granted.password or b"") == len(other.password or b"")
                )
            case Reply() as reply, Reply() as answer:
                return (reply.op, reply.status) == (answer.op, answer.status) and self.same(
                    reply.fields, answer.fields
                )
            case [*items], [*others]:
                return len(items) == len(others) and all(map(self.same, items, others))
            case _:
                return expected == actual

    def _same_stat(self, expected: Stat, actual: Stat) -> bool:
        def counters(stat: Stat) -> Stat:
            return stat._replace(czxid=0, mzxid=0, pzxid=0, ephemeral_owner=0)

        return (
            counters(expected) == counters(actual)
            and self._sessions.admits(expected.ephemeral_owner, actual.ephemeral_owner)
            and self._zxids.admits(expected.czxid, actual.czxid)
            and self._zxids.admits(expected.mzxid, actual.mzxid)
            and self._zxids.admits(expected.pzxid, actual.pzxid)
        )
