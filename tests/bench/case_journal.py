"""The pause with a rollback journal, which costs one pass over the database."""
import concurrent.futures
import hashlib
import os
import time

from machine import CORES, MIB
from pair import through_directory
from rows import Row
from suite import handover_of, pause_of


def hash_part(path, begin, size):
    digest, buffer = hashlib.sha256(), memoryview(bytearray(MIB // 4))
    with open(path, "rb", buffering=0) as file:
        file.seek(begin)
        while read := file.readinto(buffer[:size]):
            digest.update(buffer[:read])
            size -= read


def hash_pass_ms(path):
    """Reading and hashing both release the interpreter's lock."""
    share, began = path.stat().st_size // CORES + 1, time.monotonic()
    with concurrent.futures.ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda core: hash_part(path, core * share, share), range(CORES)))
    return 1000 * (time.monotonic() - began)


def measure(suite):
    workload, wal = suite.workloads.get("reference"), pause_of("Pause with a WAL", suite.live_moves())
    moves, hashing = [], Row(f"One SHA-256 pass on {CORES} cores", unit="ms")
    with through_directory(workload, app={"env": {"JOURNAL_MODE": "DELETE"}}) as pair:
        for _ in range(suite.runs):
            hash_pass_ms(workload / "app.db")  # Warms it.
            os.sync()
            hashing.samples.append(hash_pass_ms(workload / "app.db"))
            moves.append(pair.measure())
    suite.measured["rollback journal"] = moves
    pause = pause_of("Pause with a rollback journal", moves)
    yield from (wal, hashing, pause, handover_of(moves))
    over = pause.over(wal, "Pause with a rollback journal, over a WAL's")
    yield over.at_most_times(1.3, hashing.median, "the pass")
