"""The simulator's share of a test run."""
import bisect
import os
import re
import subprocess

import pytest

from harness import BUILD, SANITIZERS, SEED, THOROUGH

SITUATIONS = ["awake", "falling_asleep", "asleep", "waking", "evicting", "evicted", "restoring"]
# What a sample of the stories about sleep must reach.
COMMON = {
    f"sleep: {name}" for name in [
        "stopped when idle", "stopped by order", "woken by a request", "woken by a timer",
        "tried on a move's target", "the evicted copy is inspected",
        "the sleeping instance's standby copy is inspected", "a standby copy is relocated"]}
# What the first of them must reach besides.
RARE = {f"race: {what} while {situation}" for situation in SITUATIONS
        for what in ["request", "order", "move", "relocation", "power_loss"]}
RARE |= {f"race: kill while {situation}" for situation in SITUATIONS[:5]}
RARE |= {f"race: abort while {situation}" for situation in ["awake", "falling_asleep", "asleep", "evicting"]}
RARE |= {
    f"sleep: a sleeping instance's {move}" for move in [
        "live move is done", "live move is aborted", "live move is rolled_back", "offline move is done",
        "offline move is aborted"]}
RARE |= {
    f"sleep: {name}" for name in [
        "woken by an order", "woken by a config without sleep", "restored for a timer",
        "started with a changed setting", "an evicted copy goes to another box"]}
RARE |= {
    "race: request while a sleeping instance moves", "reply: wake_failed", "fault: edge_crash",
    "fault: evicted_copy_spoiled"}


def sim(*words):
    # To make a folder for its reports, ASan would call the simulator's mkdir before it has started.
    environment = {**os.environ, "REHOME_JOBS": "1", "ASAN_OPTIONS": "log_path=stderr"}
    done = subprocess.run([BUILD / "tests/sim/sim", *map(str, words)], capture_output=True, text=True,
                          env=environment, timeout=3600 if SANITIZERS else 1800)
    violations = re.findall("^(?:./dev|VIOLATION|before).*", done.stdout, re.MULTILINE)
    assert done.returncode == 0, f"{violations}\n{done.stderr[-4000:]}"
    return done.stdout


def reached_in(output):
    return {line.split(maxsplit=1)[1] for line in output.splitlines() if re.match(r" *[1-9]\d* \w+: ", line)}


@pytest.mark.parametrize("theme", [[], ["sleeping"]], ids=["moving", "sleeping"])
def test_a_seed_tells_the_same_story_each_time_and_another_seed_another(theme):
    assert sim(*theme, "seed", 1) == sim(*theme, "seed", 1) != sim(*theme, "seed", 2)


def test_a_journal_whose_sync_has_failed_is_synced_before_the_seal_is_built_on_it():
    def trace(moment):
        return sim("script", "live", "io_error", moment)

    def strikes_after_journal(moment):
        return "at sealer.journal.sealed" in trace(moment).split("FAULT")[0]

    last_before = bisect.bisect(range(4000), False, lo=1, key=strikes_after_journal) - 1
    struck = [trace(last_before - back).split("FAULT")[1] for back in range(5)]
    assert any("sealer: cannot sync /box/data/journals" in rest and "seal.age" in rest for rest in struck)


@pytest.mark.long
@pytest.mark.thorough
def test_two_minutes_worth_of_further_seeds_break_no_promise(record_property):
    summary = sim("seeds", 1 if SANITIZERS else 601, 100_000, 120).splitlines()[-1]
    assert re.fullmatch(r"[1-9]\d* stories, 0 with a violation", summary)
    record_property("figure", f"simulator, random: {summary}")


def test_a_sample_of_seeds_breaks_no_promise():
    first = 1 + 100 * (int(SEED) - 1)
    assert sim("seeds", first, 100).splitlines()[-1] == "100 stories, 0 with a violation"


@pytest.mark.long
@pytest.mark.thorough
@pytest.mark.skipif(SANITIZERS != "", reason="a story takes ten times as long there, and reaches nothing new")
def test_the_first_seeds_break_no_promise_and_reach_every_transition(record_property):
    lines = sim("seeds", 1, 600).splitlines()
    reached = [line for line in lines if " transition: " in line]
    assert reached and not [line for line in reached if line.split()[0] == "0"]
    record_property("figure", f"simulator, random: {lines[-1]}")


@pytest.mark.long
def test_moves_survive_power_loss_a_full_disk_and_an_io_error_at_a_sample_of_moments(record_property):
    lines = sim("sweep", 397 if THOROUGH else 2003).splitlines()
    assert not [line for line in lines if " at 0 of " in line]
    record_property("figure", "simulator, disk faults: " + lines[-1])


def test_a_sample_of_stories_about_sleep_breaks_no_promise():
    output = sim("sleeping", "seeds", 1 + 50 * (int(SEED) - 1), 50)
    assert output.splitlines()[-1] == "50 stories, 0 with a violation"
    assert COMMON - reached_in(output) == set()


@pytest.mark.long
@pytest.mark.thorough
@pytest.mark.skipif(SANITIZERS != "", reason="a story takes ten times as long there, and reaches nothing new")
def test_the_first_stories_about_sleep_break_no_promise_and_reach_every_race(record_property):
    output = sim("sleeping", "seeds", 1, 800)
    assert (COMMON | RARE) - reached_in(output) == set()
    record_property("figure", f"simulator, sleep: {output.splitlines()[-1]}")


@pytest.mark.long
def test_sleep_and_eviction_survive_disk_faults_at_a_sample_of_moments(record_property):
    lines = sim("sleeping", "sweep", 97 if THOROUGH else 2003).splitlines()
    assert not [line for line in lines if " at 0 of " in line]
    record_property("figure", "simulator, disk faults in sleep: " + lines[-1])
