"""Messages arrive as they were sent."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.worker import handlers, protocol
from perfcore.worker.channel import Channel
from perfcore.worker.protocol import BuildCase, CaseSpec, Problem

TEXTS = st.text(st.characters(), max_size=40)
CASES = st.builds(CaseSpec, TEXTS, TEXTS, TEXTS, st.lists(TEXTS, max_size=3))
MESSAGES = st.builds(BuildCase, CASES, st.integers(), st.just([0, 1])) | st.builds(Problem, TEXTS)


@given(st.lists(MESSAGES, max_size=5), st.integers(0, 20))
def test_messages_arrive_whole_even_after_a_line_that_a_killed_fork_left_unfinished(messages, written):
    channel = Channel(*os.pipe())
    os.write(channel.outgoing, protocol.encode(Problem("cut short"))[:written].encode())
    for message in messages:
        channel.send(message)
    assert [channel.receive(1) for _ in messages] == messages
    os.close(channel.outgoing)
    with pytest.raises(EOFError):
        channel.receive(1)
    os.close(channel.incoming)


def test_a_worker_answers_every_request_that_the_host_can_make():
    assert set(protocol.Request.__subclasses__()) == {
        *handlers._HANDLERS,
        protocol.StartWorker,
        protocol.Exit,
    }
