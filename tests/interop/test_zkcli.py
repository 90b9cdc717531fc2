"""zkCli.sh, and with it the Java client."""

import re
import signal
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from harness.launcher import SUPER_CREDENTIALS, Product, Server, Topology, launch
from harness.shell import Shell

CONNECTED = "state:SyncConnected type:None"
OWNER = r"^ephemeralOwner = (0x[0-9a-f]+)"
VERSION = r"^version=([0-9a-f]+)$"


@pytest.fixture
def shell(server: Server) -> Iterator[Shell]:
    with closing(Shell(server.address)) as shell:
        shell.expect(CONNECTED)
        yield shell


def test_a_scripted_session(shell: Shell) -> None:
    shell.ask("create /app v1", "^Created /app$")
    shell.ask("create -s /app/job-", "^Created /app/job-0000000000$")
    shell.ask("create -c /app/box", "^Created /app/box$")
    shell.ask("create -t 600000 /app/lease", "^Created /app/lease$")
    shell.ask("ls /app", r"^\[box, job-0000000000, lease\]$")
    shell.ask("getAllChildrenNumber /app", "^3$")
    shell.ask("get -w /app", "^v1$")
    shell.ask("set /app v2", "type:NodeDataChanged path:/app")
    shell.ask("stat /app", "^dataVersion = 1$")
    shell.ask("delete /app", "Node not empty: /app")

    shell.type("setquota -N 4 /app")
    shell.ask("listquota /app", "^Output stat for /app count=4,bytes=2")
    shell.ask("create /app/extra", "Quota has exceeded")

    shell.ask("create /private hidden digest:ann:unknown:r", "^Created /private$")
    shell.ask("get /private", "Insufficient permission")
    shell.type("addauth digest bob:secret")
    shell.ask("whoami", "^digest: bob$")

    shell.type("deleteall /app")
    shell.ask("ls /", r"^\[private, zookeeper\]$")


def test_the_session_and_its_watch_resume_across_kill_9(server: Server, shell: Shell) -> None:
    shell.ask("create -e /alive here", "^Created /alive$")
    owner = shell.ask("stat -w /alive", OWNER)[1]
    assert owner != "0x0"

    server.stop(signal.SIGKILL)
    shell.expect("state:Disconnected")
    server.start()
    shell.expect(CONNECTED)

    shell.ask("getEphemerals /", r"^\[/alive\]$")
    assert shell.ask("stat /alive", OWNER)[1] == owner
    shell.ask("set /alive still", "type:NodeDataChanged path:/alive")


def test_reconfig_removes_a_member_and_adds_it_again(either: Product, tmp_path: Path) -> None:
    with launch(either, tmp_path, Topology(3), {"reconfigEnabled": "true"}) as members:
        # A change of leader would cost the shell its connection.
        [leader] = [member for member in members if member.mode() == "leader"]
        number, other = next(pair for pair in enumerate(members, 1) if pair[1] is not leader)
        with closing(Shell(leader.address)) as shell:
            shell.expect(CONNECTED)
            line = shell.ask("config", rf"^server\.{number}=.*:participant")[0]
            first = shell.expect(VERSION)[1]
            shell.ask(f"reconfig -remove {number}", "Insufficient permission")
            shell.type(f"addauth digest {SUPER_CREDENTIALS}")
            second = shell.ask(f"reconfig -v {first} -remove {number}", VERSION)[1]
            assert int(second, 16) > int(first, 16)

            joining = f"{line};{other.address}"
            shell.ask(f"reconfig -v {first} -add {joining}", "version No is not valid")
            shell.ask(f"reconfig -v {second} -add {joining}", f"^{re.escape(joining)}$")
