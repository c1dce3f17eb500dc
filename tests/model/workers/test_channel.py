"""The channel between a process and its subprocess."""

import os
import signal
from contextlib import closing

import pytest
from channel_targets import echo_messages

from keyphrase.model import EngineError, InputError
from keyphrase.model.workers.channel import ChannelClosedError, SubprocessChannel


@pytest.fixture
def channel():
    with closing(SubprocessChannel(echo_messages)) as channel:
        yield channel


def test_messages_round_trip_and_printed_output_stays_out_of_the_pipe(channel):
    for message in ("text", {"bytes": os.urandom(2**20)}, None):
        assert channel.exchange(message) == message


def test_a_keyphrase_error_is_raised_with_its_code(channel):
    with pytest.raises(InputError, match="too long") as raised:
        channel.exchange(InputError("too_large", "too long"))
    assert raised.value.code == "too_large"


def test_any_other_error_becomes_an_engine_error_with_a_trace(channel):
    with pytest.raises(EngineError, match="KeyError: 'secret'") as raised:
        channel.exchange(KeyError("secret"))
    assert "echo_messages" in raised.value.trace
    assert "secret" not in raised.value.trace


def test_the_child_ignores_sigterm_and_its_death_closes_the_channel(channel):
    assert channel.exchange(1) == 1
    channel.process.terminate()
    assert channel.exchange(2) == 2
    channel.process.kill()
    assert channel.process.wait(30) == -signal.SIGKILL
    with pytest.raises(ChannelClosedError):
        channel.exchange(3)


def test_the_child_exits_when_its_input_closes(channel):
    channel.process.stdin.close()
    assert channel.process.wait(30) == 0
