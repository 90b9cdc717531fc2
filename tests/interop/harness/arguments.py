"""Random arguments for requests: mostly good ones, from pools small enough to collide."""

from collections.abc import Sequence
from random import Random

from harness.protocol import ALL_PERMS, OPEN_ACL, Acl, digest_id

NAMES = ("a", "b", "c", "é")
USERS = ("ann:secret", "ann:other", "bob:secret", "nocolon")
MALFORMED_PATHS = (
    *(None, "", "a", "a/b", "//", "/a/", "/a//b", "/.", "/a/.", "/a/..", "/gone/.", "/a/../b"),
    *("/a\0", "/\x01", "/a/\x7f", "/\ue000", "/\ufff0", "/\U0001f600", "/\udcff"),
)
VALID_IDS = (
    *[("world", "anyone")] * 4,
    *(("digest", digest_id(user)) for user in USERS),
    *(("digest", id) for id in ("a:b", ":b", "a:b:")),
    *(("ip", id) for id in ("127.0.0.1", "127.0.0.0/8", "0.0.0.0/0", "127.0.0.2", "10.0.0.0/8")),
    ("auth", ""),
    ("auth", "ignored"),
)
INVALID_IDS = (
    *(("world", "nobody"), ("super", ""), ("sasl", "ann"), ("unknown", "x"), ("", "")),
    *(("digest", id) for id in ("a", "a:", "a:b:c")),
    *(("ip", id) for id in ("host", "127.0.0", "127.0.0.256", "127.0.0.1/33")),
)


class Arguments:
    def __init__(self, random: Random, own_paths: Sequence[str]) -> None:
        self._random = random
        self._own_paths = own_paths
        # Nodes believed to exist. A wrong guess only makes for another kind of request.
        self._live: list[str] = []

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def saw_created(self, path: str) -> None:
        if path not in self._live:
            self._live.append(path)

    def saw_missing(self, path: object) -> None:
        self._live = [live for live in self._live if live != path]

    def new_path(self) -> str:
        if self.chance(0.1):
            return self._random.choice(self._own_paths)
        parent = self._random.choice(self._live) if self._live and self.chance(0.7) else ""
        return f"{parent}/{self._random.choice(NAMES)}"

    def likely_path(self) -> str:
        """Favours the newest nodes, so that several requests meet on each."""
        if self._live and self.chance(0.85):
            return self._random.choice(self._live[-8:] if self.chance(0.6) else self._live)
        return self.new_path()

    def spoiled(self, path: str) -> str | None:
        return self._random.choice(MALFORMED_PATHS) if self.chance(0.06) else path

    def data(self) -> bytes | None:
        return self._random.choice((None, b"", b"x", self._random.randbytes(12)))

    def version(self) -> int:
        return -1 if self.chance(0.65) else self._random.choice((0, 0, 0, 1, 2, -2))

    def acl(self) -> Sequence[Acl]:
        if self.chance(0.06):
            return ()
        if self.chance(0.04):
            # Always alone: ZooKeeper trips over a null id when it looks for duplicates.
            return [Acl(ALL_PERMS, "auth", None)]
        entries = [self._acl_entry() for _ in range(self._random.randint(1, 3))]
        return entries + entries[:1] if self.chance(0.2) else entries

    def mostly_open_acl(self) -> Sequence[Acl]:
        return self.acl() if self.chance(0.25) else OPEN_ACL

    def _acl_entry(self) -> Acl:
        perms = self._random.choice((ALL_PERMS, ALL_PERMS, 255, self._random.randrange(32)))
        return Acl(perms, *self._random.choice(INVALID_IDS if self.chance(0.08) else VALID_IDS))
