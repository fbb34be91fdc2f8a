"""Ctrl-C, SIGTERM and SIGKILL. `pytest -m slow -s` on this file makes over 100 kills, at random moments."""

import random
import re
from signal import SIGINT, SIGKILL, SIGTERM

import pytest

from tests.whole.killing import AsvRun, Bisect, Install, PerfcoreRun, Publish, Survey

KILLS_OF_A_KIND = 6


def kill_and_carry_on(victim, until, number):
    """Gives the killed run, and what it had finished."""
    killed = victim.run(until, number)
    victim.lingering = victim.seconds_for_children
    victim.require_whole()
    finished = victim.finished(killed)
    victim.require_complete(victim.run(), finished)
    victim.require_whole()
    return killed, finished


def after(pattern, delay):
    seen = []

    def until(output, seconds):
        if not seen and re.search(pattern, output, re.MULTILINE):
            seen.append(seconds)
        return seen and seconds >= seen[0] + delay

    return until


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "number", "sign"),
    [
        (Survey, SIGTERM, r"\[1 of 3\]"),
        (Install, SIGKILL, r"lib==1.0: use ok"),
        (Publish, SIGKILL, r"Building perfcore's pages"),
    ],
)
def test_a_killed_command_loses_nothing_and_carries_on(tmp_path, kind, number, sign):
    delay = random.Random(kind.__name__).uniform(0, 0.1)
    killed, finished = kill_and_carry_on(kind(tmp_path), after(sign, delay), number)
    assert killed.status == (-number if number == SIGKILL else 128 + number)
    assert finished
    assert "Traceback" not in killed.text


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "number"), [(AsvRun, SIGINT), (PerfcoreRun, SIGKILL)])
def test_a_killed_history_keeps_its_values_against_the_right_anchor(tmp_path, kind, number):
    victim = kind(tmp_path)
    killed, finished = kill_and_carry_on(victim, lambda *_: len(victim.clone.result_files()) > 1, number)
    assert killed.status == (-number if number == SIGKILL else 128 + number)
    assert len(finished) > 7
    assert "Traceback" not in killed.text


@pytest.mark.slow
@pytest.mark.parametrize("kind", [PerfcoreRun, AsvRun, Survey, Bisect, Install, Publish])
def test_kills_at_random_moments(tmp_path, kind):
    victim = kind(tmp_path)
    chance = random.Random(kind.__name__)
    unharmed = victim.run()
    victim.require_complete(unharmed, {})
    whole = victim.seconds
    for number in (SIGINT, SIGTERM, SIGKILL):
        hits = 0
        while hits < KILLS_OF_A_KIND:
            victim.reset()
            moment = chance.uniform(0, whole)
            killed, _ = kill_and_carry_on(victim, after("", moment), number)
            if killed.status != unharmed.status:
                hits += 1
                assert killed.status in (-number, 128 + number), killed.text
                print(
                    f"{kind.__name__} {number.name} at {moment:.2f} of {whole:.1f} s: "
                    f"children gone in {victim.lingering:.1f} s{', traceback' * ('Traceback' in killed.text)}"
                )
