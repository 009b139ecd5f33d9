"""The rate of a staged round under `moves.bandwidth`, with data that does not compress."""
import os
import time

from machine import MIB
from pair import through_directory
from rows import Row

LIMIT_MIB = 20


def rates(pair, mib):
    """In MiB a second: until the last object was stored, and until the target had them all."""
    (pair.source.dir() / "recording").write_bytes(os.urandom(mib * MIB))
    before = set(pair.lane())
    os.sync()
    with pair.under_load():
        began = time.time()
        pair.stage()
        ended = time.time()
    objects = [path.stat() for path in pair.lane() if path not in before]
    stored = sum(each.st_size for each in objects) / MIB
    return stored / (max(each.st_mtime for each in objects) - began), stored / (ended - began)


def measure(suite):
    with through_directory(suite.workloads.get("small"), moves={"bandwidth": f"{LIMIT_MIB}MiB"}) as pair:
        runs = [rates(pair, 32 if suite.quick else 128) for _ in range(suite.runs)]
    sending, staging = map(list, zip(*runs))
    row = Row(f"Sending, limited to {LIMIT_MIB} MiB/s", sending, "MiB/s")
    yield row.at_most_times(1.1, LIMIT_MIB, "the limit")
    yield Row("  the same, from below", sending, "MiB/s").at_least_times(0.8, LIMIT_MIB, "the limit")
    yield Row("  over the whole `move stage`", staging, "MiB/s")
