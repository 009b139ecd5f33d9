"""The live pause, and that of each peer, taking turns."""
import contextlib
import dataclasses

import peer_pause
from machine import lacks
from pair import through_directory, through_minio
from rows import Row
from suite import handover_of, pause_of

RESTARTS_IN_A_RUN = 15
NEEDS = {"MinIO": ["minio"], "Litestream": ["litestream", "rsync"], "rsync": ["rsync"]}


def take_turns(suite):
    """The samples of each method that can run here."""
    workload = suite.workloads.get("reference")
    with contextlib.ExitStack() as stack:
        methods = {"restart": lambda: peer_pause.restarts(workload, RESTARTS_IN_A_RUN),
                   "store-dir": stack.enter_context(through_directory(workload)).measure}
        if not lacks(*NEEDS["Litestream"]):
            methods["Litestream"] = lambda: peer_pause.litestream(workload)
        if not lacks(*NEEDS["MinIO"]):
            methods["MinIO"] = stack.enter_context(through_minio(workload)).measure
        if not lacks(*NEEDS["rsync"]):
            methods["rsync"] = lambda: peer_pause.rsync(workload)
        runs = [{name: method() for name, method in methods.items()} for _ in range(suite.runs)]
    return {name: [run[name] for run in runs] for name in methods}


def rows_of_rehome(store, moves, floor, litestream, factor):
    pause = pause_of(f"rehome, {store}", moves)
    yield pause
    yield handover_of(moves)
    over = pause.over(floor, f"Live pause over a bare restart, {store}")
    if litestream:
        yield over.at_most_times(factor, litestream.median, "Litestream's")
    else:
        yield dataclasses.replace(over, note="not judged without Litestream")


def measure(suite):
    samples = take_turns(suite)
    for name in NEEDS:
        if name not in samples:
            yield Row(name, note=f"skipped: {lacks(*NEEDS[name])}")
    floor, over = Row("Bare restart", sum(samples["restart"], []), "ms"), {}
    yield floor
    for peer in filter(samples.get, ["Litestream", "rsync"]):
        pause = Row(peer, samples[peer], "ms")
        over[peer] = pause.over(floor, "  over a bare restart")
        yield from (pause, over[peer])
    for store, shared_as, factor in [("store-dir", "reference", 0.4), ("MinIO", "MinIO", 1)]:
        if store in samples:
            suite.measured[shared_as] = samples[store]
            yield from rows_of_rehome(store, samples[store], floor, over.get("Litestream"), factor)
