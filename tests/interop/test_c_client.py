"""The C library, through its shell. Debian builds it without TLS and SASL."""

import os
from contextlib import closing

from harness.connection import LOOPBACK
from harness.shell import Dialogue

C_CLI = os.environ.get("ZK_C_CLI", "/usr/lib/zookeeper/bin/cli_mt")


def test_a_scripted_session(port: int) -> None:
    with closing(Dialogue(["stdbuf", "-oL", C_CLI, "-h", f"{LOOPBACK}:{port}"])) as shell:
        shell.expect("state = CONNECTED_STATE")
        shell.ask("create /c", r"name = /c$")
        shell.ask("create +es /c/job-", r"name = /c/job-0000000000$")
        shell.ask("ls /c", r"^\tjob-0000000000$")
        shell.ask("get /c", "^new$")
        shell.ask("set /c v2", "Watcher CHANGED_EVENT state = CONNECTED_STATE for path /c")
        shell.ask("get /c", "^v2$")
        shell.ask("delete /c", "rc = -111")
        shell.ask("delete /c/job-0000000000", "rc = 0")
        shell.ask("delete /c", "Watcher DELETED_EVENT")
