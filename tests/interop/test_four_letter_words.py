"""The four-letter words that health checks and clients rely on."""

import re

from harness import calls
from harness.connection import Connection, four_letter_word
from harness.launcher import Server

SRVR = re.compile(
    r"Zookeeper version: \d+\.\d+\.\d+-.*\n"
    r"Latency min/avg/max: \d+/[\d.]+/\d+\n"
    r"Received: \d+\nSent: \d+\nConnections: \d+\nOutstanding: \d+\n"
    r"Zxid: 0x(?P<zxid>[0-9a-f]+)\nMode: standalone\nNode count: (?P<nodes>\d+)\n"
)


def srvr(port: int) -> re.Match[str]:
    report = four_letter_word(port, "srvr")
    found = SRVR.fullmatch(report)
    assert found, report
    return found


def test_ruok(port: int) -> None:
    assert four_letter_word(port, "ruok") == "imok"


def test_isro(port: int) -> None:
    assert four_letter_word(port, "isro") == "rw"


def test_an_unknown_word_just_closes(port: int) -> None:
    assert four_letter_word(port, "what") == ""


def test_envi_gives_a_version_that_clients_can_parse(port: int) -> None:
    report = four_letter_word(port, "envi")
    assert report.startswith("Environment:\n")
    assert re.search(r"^zookeeper\.version=3\.\d+\.\d+-", report, re.MULTILINE)


def test_srvr_follows_the_tree(port: int) -> None:
    with Connection(port) as connection:
        connection.handshake()
        before = srvr(port)
        zxid = connection.call(calls.create("/counted")).zxid
        after = srvr(port)
    assert int(after["nodes"]) == int(before["nodes"]) + 1
    assert int(after["zxid"], 16) >= zxid > int(before["zxid"], 16)


def test_a_fresh_server_counts_five_nodes(server: Server) -> None:
    assert srvr(server.port)["nodes"] == "5"
