"""The bytes that a staged round stores after a small change."""
import os

import workload
from machine import MIB
from pair import through_directory
from rows import Row


def next_round_mib(pair):
    before = set(pair.lane())
    pair.stage()
    return sum(path.stat().st_size for path in pair.lane() if path not in before) / MIB


def append(path, mib):
    with open(path, "ab") as file:
        for _ in range(mib):
            file.write(os.urandom(MIB))


def scattered_changes(pair, runs):
    changed = Row("Changed: 1% of the pages, and 10 files", unit="MiB")
    stored = Row("Stored by the round after that change", unit="MiB")
    pair.stage()
    for run in range(runs):
        changed.samples.append(workload.mutate(pair.source.dir(), seed=2 + run) / MIB)
        stored.samples.append(next_round_mib(pair))
    assert min(stored.samples) > changed.median / 10, "the round is too small to hold the changes"
    return changed, stored.at_most_times(1, changed.median, "the changed bytes")


def appends(pair, runs, mib):
    path = pair.source.dir() / "recording"
    stored = Row(f"Stored after 1 MiB is appended to {mib} MiB", unit="MiB")
    append(path, mib)
    pair.stage()
    for _ in range(runs):
        append(path, 1)
        stored.samples.append(next_round_mib(pair))
    assert min(stored.samples) >= 1, "random bytes were stored in less than their size"
    return stored.at_most_times(1.25, 1, "the appended bytes")  # One block more would miss this.


def measure(suite):
    with through_directory(suite.workloads.get("reference")) as pair:
        yield from scattered_changes(pair, suite.runs)
        yield appends(pair, suite.runs, 16 if suite.quick else 256)
