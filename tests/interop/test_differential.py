"""The subject answers random requests from several sessions as ZooKeeper does."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import differential
from harness.comparison import OrderedRenaming, Renaming
from harness.launcher import SUPER_DIGEST_KEY, Product, Server, Topology, launch
from harness.protocol import Change, Op, Status, digest_id
from harness.replies import Event, MultiResult, Reply


@pytest.fixture
def reference(tmp_path: Path) -> Iterator[list[Server]]:
    """Always one server: in an ensemble, ZooKeeper's own answers vary from run to run."""
    with launch(Product.ZOOKEEPER, tmp_path / "reference") as servers:
        yield servers


def test_no_difference_in_replies_stats_or_events(
    reference: list[Server],
    subject: Product,
    topology: Topology,
    seed: int,
    tmp_path: Path,
    pytestconfig: pytest.Config,
) -> None:
    with launch(subject, tmp_path / "subject", topology) as servers:
        agreed = differential.run(reference, servers, seed, pytestconfig.option.steps)

    # Agreement means little unless the run reached every operation, error and event.
    replies = [message for message in agreed if isinstance(message, Reply)]
    parts = [part for reply in replies for part in reply.fields if isinstance(part, MultiResult)]
    results: list[Reply | MultiResult] = [*replies, *parts]
    succeeded = {result.op for result in results if result.status is Status.OK}
    assert set(Op) - succeeded == {Op.UNASSIGNED}
    statuses = {result.status for result in results}
    assert set(Status) - statuses == {Status.SYSTEM_ERROR, Status.SESSION_EXPIRED}
    assert {message.change for message in agreed if isinstance(message, Event)} == set(Change)


def test_a_subject_with_another_super_user_is_caught(
    reference: list[Server], subject: Product, topology: Topology, tmp_path: Path
) -> None:
    settings = {SUPER_DIGEST_KEY: digest_id("super:another")}
    with (
        launch(subject, tmp_path / "subject", topology, settings) as servers,
        pytest.raises(differential.Difference, match=r"seed 1 differs at step \d+"),
    ):
        differential.run(reference, servers, seed=1, step_count=3000)


@pytest.mark.parametrize("renaming", [Renaming, OrderedRenaming])
def test_renamings_are_one_to_one_and_keep_zero(renaming: type[Renaming | OrderedRenaming]) -> None:
    numbers = renaming()
    assert numbers.admits(10, 100)
    assert numbers.admits(10, 100)
    assert not numbers.admits(10, 99)
    assert not numbers.admits(9, 100)
    assert not numbers.admits(0, 5)


def test_zxids_must_keep_their_order() -> None:
    zxids = OrderedRenaming()
    assert zxids.admits(10, 100)
    assert not zxids.admits(11, 99)
    assert zxids.admits(9, 99)
