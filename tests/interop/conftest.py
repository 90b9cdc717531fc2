"""Options and fixtures. The subject is the server under test; the reference is ZooKeeper."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.launcher import Product, Server, Topology, launch


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--subject", type=Product, choices=list(Product), default=Product.ZOOLET)
    parser.addoption("--seeds", default="1,2,3", help="seeds of the differential runs")
    parser.addoption("--steps", type=int, default=3000, help="steps in each differential run")
    parser.addoption("--voters", type=int, default=1, help="the subject's voters in those runs")
    parser.addoption("--observers", type=int, default=0, help="its observers")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize(
            "seed", [int(seed) for seed in metafunc.config.option.seeds.split(",")]
        )


@pytest.fixture(scope="session")
def subject(pytestconfig: pytest.Config) -> Product:
    return Product(pytestconfig.option.subject)


@pytest.fixture
def topology(pytestconfig: pytest.Config) -> Topology:
    return Topology(pytestconfig.option.voters, pytestconfig.option.observers)


@pytest.fixture
def server(subject: Product, tmp_path: Path) -> Iterator[Server]:
    """A fresh subject, which the test may stop and start."""
    with launch(subject, tmp_path) as [server]:
        yield server


@pytest.fixture(scope="session", params=["reference", "subject"])
def either(request: pytest.FixtureRequest, subject: Product) -> Product:
    """Each kind in turn, so that ZooKeeper vouches for what a test expects."""
    return subject if request.param == "subject" else Product.ZOOKEEPER


@pytest.fixture(scope="session")
def port(either: Product, tmp_path_factory: pytest.TempPathFactory) -> Iterator[int]:
    """A shared server of either kind."""
    with launch(either, tmp_path_factory.mktemp(either)) as [server]:
        yield server.port
