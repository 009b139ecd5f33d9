"""The simulator's share of a test run."""
import os
import re
import subprocess

import pytest

from harness import BUILD


def sim(*words):
    done = subprocess.run([BUILD / "tests/sim/sim", *map(str, words)], capture_output=True, text=True,
                          env={**os.environ, "REHOME_JOBS": "1"}, timeout=1800)
    assert done.returncode == 0, re.findall("^(?:./dev|VIOLATION|before).*", done.stdout, re.MULTILINE)
    return done.stdout


def test_a_seed_tells_the_same_story_each_time_and_another_seed_another():
    assert sim("seed", 1) == sim("seed", 1) != sim("seed", 2)


@pytest.mark.long
def test_no_story_of_two_minutes_worth_of_seeds_breaks_a_promise(record_property):
    record_property("figure", "simulator, random: " + sim("seeds", 1, 100_000, 120).splitlines()[-1])


@pytest.mark.long
def test_moves_survive_power_loss_a_full_disk_and_an_io_error_at_a_sample_of_moments(record_property):
    lines = sim("sweep", 397).splitlines()
    assert not [line for line in lines if " at 0 of " in line]
    record_property("figure", "simulator, disk faults: " + lines[-1])
