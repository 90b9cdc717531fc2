"""Drives ZooKeeper's command-line clients through pipes."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from queue import Empty, Queue
from threading import Thread

from harness.java import ZK_CLASSPATH
from harness.waiting import PATIENCE_SECONDS


class Dialogue:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
        self._process = subprocess.Popen(
            command,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # zkCli.sh forks the JVM; a process group of their own lets `close` end both.
            process_group=0,
        )
        self._unread: Queue[str] = Queue()
        self._read: list[str] = []
        Thread(target=self._collect_output, daemon=True).start()

    def close(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def type(self, command: str) -> None:
        print(command, file=self._process.stdin, flush=True)

    def expect(self, pattern: str) -> re.Match[str]:
        """Skips output up to the first line that holds `pattern`."""
        while True:
            try:
                self._read.append(self._unread.get(timeout=PATIENCE_SECONDS))
            except Empty:
                raise AssertionError(f"no {pattern!r} in:\n{''.join(self._read)}") from None
            if found := re.search(pattern, self._read[-1]):
                return found

    def ask(self, command: str, pattern: str) -> re.Match[str]:
        self.type(command)
        return self.expect(pattern)

    def _collect_output(self) -> None:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            self._unread.put(line)


class Shell(Dialogue):
    """zkCli.sh."""

    def __init__(self, address: str, java_flags: Sequence[str] = ()) -> None:
        script = os.environ.get("ZK_CLI", "/usr/share/zookeeper/bin/zkCli.sh")
        flags = " ".join(["-cp", ZK_CLASSPATH, *java_flags])
        super().__init__([script, "-server", address], {"CLIENT_JVMFLAGS": flags})
