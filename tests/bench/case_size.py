"""The pause and the memory must not grow with the database."""
from suite import handover_of, memory_of, pause_of
from workload_cache import FACTOR


def measure(suite):
    mib = suite.workloads.db_mib
    usual = pause_of(f"Pause with a database of {mib:,} MiB", suite.live_moves())
    yield usual
    moves, size = suite.live_moves("large"), f"{FACTOR * mib:,} MiB"
    large = pause_of(f"Pause with a database of {size}", moves)
    yield large.at_most_times(1.25, usual.median, f"that with {mib:,} MiB")
    yield handover_of(moves)
    yield from memory_of(size, moves)
