"""A seeded, endless script of steps.

zoolet follows ZooKeeper 3.9, and the reference may be as old as 3.8.0. The script keeps clear of
requests that those two answer differently; each such place is marked "3.8".
"""

from collections.abc import Callable, Iterator
from enum import Enum
from random import Random

from harness import calls
from harness.arguments import USERS, Arguments
from harness.calls import Request
from harness.launcher import SUPER_CREDENTIALS
from harness.protocol import Flags, Op, Status
from harness.quotas import QuotaScript, is_under_quota
from harness.replies import CREATES, MultiResult, Reply
from harness.side import Transcript
from harness.steps import Connect, Disconnect, Rewatch, Send, Step

CLIENTS = range(4)
# Anyone may write these, but only their client watches them.
OWN_PATHS = [f"/own{client}" for client in CLIENTS]
READABLE_BUILT_INS = ("/", "/zookeeper", "/zookeeper/quota")
DAY_MS = 86_400_000
CHILD_WATCHES, DATA_WATCHES, ANY_WATCHES = 1, 2, 3
UNASSIGNED_NUMBER = 9


class WatchMode(Enum):
    PERSISTENT = 0
    RECURSIVE = 1
    ONE_SHOT = 2


class Workload:
    def __init__(self, seed: int, can_read: Callable[[int, str | None], bool]) -> None:
        self._random = Random(seed)
        self._pick = Arguments(self._random, OWN_PATHS)
        self._quotas = QuotaScript(self._random)
        self._can_read = can_read
        self._offline: set[int] = set()
        # 3.8 lets one mode replace another, so a client keeps to one mode for each path.
        self._watch_modes: list[dict[str, WatchMode]] = [{} for _ in CLIENTS]

    def steps(self) -> Iterator[Step]:
        for client in CLIENTS:
            yield Connect(client, client, resume=False)
        yield from (Send(0, (request,)) for request in self._quotas.set_up())
        scenes: dict[Callable[[int], Iterator[Step]], int] = {
            self._single_request: 60,
            self._pipeline: 10,
            self._exists: 7,
            self._set_acl: 4,
            self._quota: 9,
            self._own_watch: 3,
            self._authenticate: 4,
            self._leave: 3,
        }
        while True:
            client = self._random.choice(CLIENTS)
            if client not in self._offline:
                [scene] = self._random.choices(list(scenes), list(scenes.values()))
                yield from scene(client)
            elif self._pick.chance(0.3):
                yield from self._resume(client)

    def learn(self, step: Step, transcript: Transcript) -> None:
        """Follows the reference's replies, so that later steps can aim at nodes that exist."""
        if not isinstance(step, Send):
            return
        replies = [message for message in transcript[step.client] if isinstance(message, Reply)]
        for request, reply in zip(step.requests, replies, strict=True):
            parts = [part for part in reply.fields if isinstance(part, MultiResult)]
            for op, status, fields in [(reply.op, reply.status, reply.fields), *parts]:
                if op in CREATES and status is Status.OK and not is_under_quota(str(fields[0])):
                    self._pick.saw_created(str(fields[0]))
            if reply.status is Status.NO_NODE or (reply.op, reply.status) == (Op.DELETE, Status.OK):
                self._pick.saw_missing(request.arguments[0])

    def _single_request(self, client: int) -> Iterator[Step]:
        yield Send(client, (self._request(client),))

    def _pipeline(self, client: int) -> Iterator[Step]:
        yield Send(client, tuple(self._request(client) for _ in range(self._random.randint(2, 8))))

    def _exists(self, client: int) -> Iterator[Step]:
        request = self._read(client, Op.EXISTS)
        path = request.arguments[0]
        # 3.8 asks for no permission.
        if not isinstance(path, str) or self._can_read(client, path):
            yield Send(client, (request,))

    def _set_acl(self, client: int) -> Iterator[Step]:
        # Never pipelined: ZooKeeper may judge the next write by the old ACL.
        acl = None if self._pick.chance(0.05) else self._pick.acl()
        yield Send(client, (calls.set_acl(self._target(), acl, self._pick.version()),))

    def _quota(self, client: int) -> Iterator[Step]:
        yield from (Send(client, (request,)) for request in self._quotas.next_requests())

    def _own_watch(self, client: int) -> Iterator[Step]:
        # 3.8 lets checkWatches see the watches of other connections.
        path = OWN_PATHS[client]
        check = calls.with_number(Op.CHECK_WATCHES, path, self._watcher_type(client, path))
        change = self._random.choice((self._add_watch, self._remove_watches))(client, path)
        yield Send(client, (check, change, check))

    def _authenticate(self, client: int) -> Iterator[Step]:
        # Never pipelined: the reply may overtake others.
        credentials = self._random.choice((*USERS, SUPER_CREDENTIALS, "super:wrong"))
        yield Send(client, (calls.auth("ip" if self._pick.chance(0.1) else "digest", credentials),))

    def _leave(self, client: int) -> Iterator[Step]:
        if self._pick.chance(0.4):
            yield Disconnect(client, Request(Op.CLOSE_SESSION))
            self._watch_modes[client].clear()
            yield Connect(client, self._random.randrange(60), resume=False)
        elif len(self._offline) < len(CLIENTS) // 2:
            fatal = (calls.auth("world", "x"), calls.auth("digest", None), Request(Op.UNASSIGNED))
            self._offline.add(client)
            yield Disconnect(client, self._random.choice((None, None, *fatal)))

    def _resume(self, client: int) -> Iterator[Step]:
        self._offline.remove(client)
        yield Connect(client, self._random.randrange(60), resume=True)

        def some(wanted: WatchMode) -> list[str]:
            modes = self._watch_modes[client].items()
            return [path for path, mode in modes if mode is wanted and self._pick.chance(0.7)]

        one_shot = tuple(some(WatchMode.ONE_SHOT) for _ in ("data", "exist", "child"))
        if self._pick.chance(0.4):
            yield Rewatch(client, Op.SET_WATCHES, one_shot)
        else:
            lasting = some(WatchMode.PERSISTENT), some(WatchMode.RECURSIVE)
            yield Rewatch(client, Op.SET_WATCHES2, one_shot + lasting)

    def _request(self, client: int) -> Request:
        choose = self._random.choice
        reads = (Op.GET_DATA, Op.GET_DATA, Op.GET_CHILDREN, Op.GET_CHILDREN2)
        lookups = (Op.GET_ACL, Op.GET_ACL, Op.GET_ALL_CHILDREN_NUMBER)
        builders: dict[Callable[[], Request], int] = {
            self._create: 20,
            self._delete: 14,
            self._set_data: 10,
            self._multi: 10,
            self._multi_read: 3,
            self._get_ephemerals: 2,
            lambda: self._read(client, choose(reads)): 20,
            lambda: calls.on_path(choose(lookups), self._pick.spoiled(self._readable())): 6,
            # Never spoiled: ZooKeeper echoes any path, and writes those beyond the BMP as CESU-8.
            lambda: calls.on_path(Op.SYNC, self._readable()): 2,
            lambda: self._add_watch(client, self._watchable(client)): 7,
            lambda: self._remove_watches(client, self._watched(client)): 4,
            lambda: Request(choose((Op.PING, Op.WHO_AM_I, Op.WHO_AM_I))): 2,
        }
        [build] = self._random.choices(list(builders), list(builders.values()))
        return build()

    def _target(self) -> str | None:
        return self._pick.spoiled(self._pick.likely_path())

    def _readable(self) -> str:
        if self._pick.chance(0.1):
            return self._random.choice(READABLE_BUILT_INS)
        return self._pick.likely_path()

    def _create(self, in_multi: bool = False) -> Request:
        pick, choose = self._pick, self._random.choice
        flags: int = choose([Flags.PERSISTENT] * 4 + list(Flags))
        # 3.8 gives create2 no Stat inside a multi.
        op = Op.CREATE if in_multi else choose((Op.CREATE, Op.CREATE2))
        if flags == Flags.CONTAINER:
            op = Op.CREATE_CONTAINER
        elif flags in (Flags.TTL, Flags.TTL_SEQUENTIAL):
            op = Op.CREATE_TTL
        ttl_ms = choose((0, -1, 2**40)) if pick.chance(0.1) else choose((DAY_MS, 2**40 - 1))
        path = pick.spoiled("/" if pick.chance(0.01) else pick.new_path())
        # 3.8 differs on odd flags and on a null ACL inside a multi.
        if not in_multi and pick.chance(0.08):
            op, flags = choose(CREATES), choose((*Flags, UNASSIGNED_NUMBER, -1))
            # ZooKeeper lets a negative TTL with other flags through, then fails to apply it.
            ttl_ms = abs(ttl_ms)
        acl = None if not in_multi and pick.chance(0.01) else pick.mostly_open_acl()
        return calls.create(path, pick.data(), flags, acl, op, ttl_ms)

    def _delete(self) -> Request:
        built_in = self._random.choice((*READABLE_BUILT_INS, "/zookeeper/config"))
        path = built_in if self._pick.chance(0.03) else self._target()
        return calls.with_number(Op.DELETE, path, self._pick.version())

    def _set_data(self) -> Request:
        return calls.set_data(self._target(), self._pick.data(), self._pick.version())

    def _multi(self) -> Request:
        builders: list[Callable[[], list[Request]]] = [
            lambda: [self._create(in_multi=True)],
            lambda: [self._delete()],
            lambda: [self._set_data()],
            lambda: [calls.with_number(Op.CHECK, self._target(), self._pick.version())],
            self._dependent_parts,
        ]
        chosen = self._random.choices(builders, k=self._random.randint(0, 3))
        parts = [part for build in chosen for part in build()]
        # ZooKeeper answers a null path in a multi with an error followed by stray bytes.
        return calls.multi(Op.MULTI, [part for part in parts if part.arguments[0] is not None])

    def _dependent_parts(self) -> list[Request]:
        """Parts whose outcome rests on those before them in the same multi."""
        path = self._pick.new_path()
        followers = [
            calls.create(f"{path}/s", flags=Flags.SEQUENTIAL),
            calls.set_data(path, self._pick.data(), self._pick.version()),
            calls.with_number(Op.CHECK, path, self._pick.version()),
            calls.with_number(Op.DELETE, path, self._pick.version()),
        ]
        first = calls.create(path, acl=self._pick.mostly_open_acl())
        return [first, *self._random.choices(followers, k=2)]

    def _multi_read(self) -> Request:
        ops = self._random.choices((Op.GET_DATA, Op.GET_CHILDREN), k=self._random.randint(0, 4))
        parts = [calls.read(op, self._readable(), self._pick.chance(0.3)) for op in ops]
        return calls.multi(Op.MULTI_READ, parts)

    def _get_ephemerals(self) -> Request:
        prefixes = (None, "", " ", "/", "/a", "/a/", "/own", self._pick.likely_path())
        return calls.on_path(Op.GET_EPHEMERALS, self._random.choice(prefixes))

    def _read(self, client: int, op: Op) -> Request:
        if self._pick.chance(0.4):
            return calls.read(op, self._pick.spoiled(self._readable()))
        path = self._watchable(client)
        mode = self._watch_modes[client].setdefault(path, WatchMode.ONE_SHOT)
        return calls.read(op, path, watch=mode is WatchMode.ONE_SHOT)

    def _watchable(self, client: int) -> str:
        path = self._readable()
        return OWN_PATHS[client] if path in OWN_PATHS else path

    def _watched(self, client: int) -> str:
        return self._random.choice([*self._watch_modes[client], "/"][-6:])

    def _add_watch(self, client: int, path: str) -> Request:
        mode = self._watch_modes[client].setdefault(path, self._random.choice(list(WatchMode)))
        if mode is WatchMode.ONE_SHOT:
            return calls.read(self._random.choice((Op.GET_DATA, Op.GET_CHILDREN)), path, watch=True)
        number = UNASSIGNED_NUMBER if self._pick.chance(0.03) else mode.value
        return calls.with_number(Op.ADD_WATCH, path, number)

    def _remove_watches(self, client: int, path: str) -> Request:
        return calls.with_number(Op.REMOVE_WATCHES, path, self._watcher_type(client, path))

    def _watcher_type(self, client: int, path: str) -> int:
        if self._pick.chance(0.03):
            return UNASSIGNED_NUMBER
        # 3.8 lets the one-shot types match lasting watches, and has no types for those.
        if self._watch_modes[client].get(path) is WatchMode.ONE_SHOT:
            return self._random.choice((CHILD_WATCHES, DATA_WATCHES, ANY_WATCHES))
        return ANY_WATCHES
