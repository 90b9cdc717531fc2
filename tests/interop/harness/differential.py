"""Plays one seeded workload against two deployments and stops at the first difference."""

from collections import deque
from collections.abc import Sequence
from contextlib import closing
from itertools import islice

from harness.comparison import Comparison
from harness.launcher import Server
from harness.protocol import Op
from harness.replies import Event
from harness.side import Message, Side, Transcript
from harness.steps import Disconnect, Step
from harness.workload import Workload

STEPS_IN_REPORT = 12
BROKEN_PROTOCOL = (AssertionError, LookupError, OSError, ValueError)


class Difference(AssertionError):
    """The subject did not answer as the reference did."""


def run(
    reference: Sequence[Server], subject: Sequence[Server], seed: int, step_count: int
) -> list[Message]:
    """Returns every message that the two agreed on."""
    comparison = Comparison()
    history: deque[tuple[int, Step, Transcript]] = deque(maxlen=STEPS_IN_REPORT)
    agreed: list[Message] = []
    with (
        closing(Side([server.port for server in reference])) as reference_side,
        closing(Side([server.port for server in subject])) as subject_side,
    ):
        workload = Workload(seed, reference_side.can_read)
        for number, step in enumerate(islice(workload.steps(), step_count), 1):
            try:
                expected = _canonical(step, reference_side.play(step))
            except BROKEN_PROTOCOL as error:
                error.add_note(f"The reference broke at step {number} of seed {seed}: {step}")
                raise
            history.append((number, step, expected))
            try:
                actual = _canonical(step, subject_side.play(step))
            except BROKEN_PROTOCOL as error:
                raise Difference(_report(seed, history, [f"  subject: {error!r}"])) from error
            if not comparison.same(sorted(expected.items()), sorted(actual.items())):
                raise Difference(_report(seed, history, _lines("subject", actual)))
            workload.learn(step, expected)
            agreed.extend(message for messages in expected.values() for message in messages)
    return agreed


def _canonical(step: Step, transcript: Transcript) -> Transcript:
    """Sorts the events of a closing session, whose ephemerals go in no set order."""
    last_request = step.last_request if isinstance(step, Disconnect) else None
    if last_request is None or last_request.op is not Op.CLOSE_SESSION:
        return transcript
    return {client: _with_events_sorted(messages) for client, messages in transcript.items()}


def _with_events_sorted(messages: list[Message]) -> list[Message]:
    events = iter(sorted((message for message in messages if isinstance(message, Event)), key=str))
    return [next(events) if isinstance(message, Event) else message for message in messages]


def _lines(side: str, transcript: Transcript) -> list[str]:
    return [
        f"  {side:9} to client {client}: {message}"
        for client, messages in sorted(transcript.items())
        for message in messages
    ]


def _report(seed: int, history: Sequence[tuple[int, Step, Transcript]], subject: list[str]) -> str:
    lines = [f"seed {seed} differs at step {history[-1][0]}, the last of these:"]
    for number, step, expected in history:
        lines += [f"{number}. {step}", *_lines("reference", expected)]
    return "\n".join([*lines, *subject])
