"""zoolet's in-process recipes against Curator's and kazoo's, on the same paths.

Each contender is a process that reads `COMMAND PATH` lines and answers each with one line.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from select import select

import pytest
from kazoo.client import KazooClient

from harness.java import CURATOR_CLASSPATH
from harness.waiting import PATIENCE_SECONDS, wait_until

SOURCES = Path(__file__).parent / "contenders"
# Long enough for a contender that wrongly thinks itself first to say so.
QUIET_SECONDS = 0.3


class Contender:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._commands, self._answers = process.stdin, process.stdout

    def tell(self, command: str, path: str) -> None:
        self._commands.write(f"{command} {path}\n".encode())

    def has_answered(self, within_seconds: float = 0) -> bool:
        return bool(select([self._answers], [], [], within_seconds)[0])

    def answer(self) -> str:
        assert self.has_answered(PATIENCE_SECONDS)
        return self._answers.readline().decode().strip()

    def ask(self, command: str, path: str) -> str:
        self.tell(command, path)
        return self.answer()


@contextmanager
def contender(*command: str | Path) -> Iterator[Contender]:
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Contender(process)
        finally:
            process.kill()


@dataclass
class Arena:
    contenders: dict[str, Contender]
    observer: KazooClient

    def line_length(self, folder: str) -> int:
        return len(self.observer.get_children(folder))


@pytest.fixture(scope="module")
def arena() -> Iterator[Arena]:
    with ExitStack() as cleanup:
        embedded = cleanup.enter_context(contender(os.environ["ZOOLET_CONTENDER"]))
        address = embedded.answer()
        java = ("java", "-cp", CURATOR_CLASSPATH, SOURCES / "CuratorContender.java")
        python = (sys.executable, SOURCES / "kazoo_contender.py")
        contenders = {
            "zoolet": embedded,
            "curator": cleanup.enter_context(contender(*java, address)),
            "kazoo": cleanup.enter_context(contender(*python, address)),
        }
        observer = KazooClient(address)
        observer.start(PATIENCE_SECONDS)
        cleanup.callback(observer.close)
        cleanup.callback(observer.stop)
        yield Arena(contenders, observer)


@pytest.mark.parametrize("zoolet_is_first", [True, False])
@pytest.mark.parametrize(
    ("peer", "held", "wanted"),
    [
        ("kazoo", "lock", "lock"),
        ("curator", "lock", "lock"),
        ("curator", "read", "write"),
        ("curator", "write", "read"),
        ("curator", "permit", "permit"),
        ("curator", "lead", "lead"),
    ],
)
def test_a_holder_excludes_the_other_library(
    arena: Arena, peer: str, held: str, wanted: str, zoolet_is_first: bool
) -> None:
    names = ("zoolet", peer) if zoolet_is_first else (peer, "zoolet")
    holder, waiter = (arena.contenders[name] for name in names)
    path = "/" + "-".join((*names, held))
    assert holder.ask(held, path) == "done"
    waiter.tell(wanted, path)
    line = f"{path}/leases" if held == "permit" else path
    wait_until(lambda: arena.line_length(line) == 2, "the waiter is in line")
    assert not waiter.has_answered(QUIET_SECONDS)
    assert holder.ask("release", path) == "done"
    assert waiter.answer() == "done"
    assert waiter.ask("release", path) == "done"


def test_readers_of_both_libraries_share(arena: Arena) -> None:
    readers = [arena.contenders[name] for name in ("zoolet", "curator")]
    for order in (readers, readers[::-1]):
        assert [reader.ask("read", "/shared") for reader in order] == ["done", "done"]
        assert [reader.ask("release", "/shared") for reader in order] == ["done", "done"]


@pytest.mark.parametrize(("leader", "asker"), [("zoolet", "curator"), ("curator", "zoolet")])
def test_each_library_names_the_others_leader(arena: Arena, leader: str, asker: str) -> None:
    assert arena.contenders[leader].ask("lead", "/named") == "done"
    assert arena.contenders[asker].ask("leader", "/named") == leader
    assert arena.contenders[leader].ask("release", "/named") == "done"
