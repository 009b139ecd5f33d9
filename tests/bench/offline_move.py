#!/usr/bin/python3
"""offline_move.py WORKLOAD_DIR [RUNS]: time, pause and each agent's peak memory, for offline moves.

WORKLOAD_DIR is what `workload.py create` made. The ledger takes about 100 writes a second throughout.
"""
import re
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness import Cluster, until  # noqa: E402

MEMORY_TARGET_MIB = 128


def peak_mib(box):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{box.agent.pid}/status").read_text())[1]) / 1024


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def measure(workload, staged):
    cluster = Cluster()
    try:
        source, target = (cluster.box(name, moves=None).start() for name in "ab")
        source.create("--from", workload, "--env-file", workload / "app.env")
        load = cluster.load(source, target)
        until(lambda: len(load.acked) > 100)
        figures = {"stage (s)": timed(lambda: cluster.verb("stage", "--to", "b"))} if staged else {}
        figures["move run (s)"] = timed(lambda: cluster.move(target))
        until(lambda: load.acked[-1][2] == target.port)
        load.stop()
        assert load.lost(target.dir()) == [], "acknowledged writes were lost"
        return {
            **figures, "pause (s)": load.pause(), "source (MiB)": peak_mib(source), "target (MiB)":
            peak_mib(target)
        }
    finally:
        cluster.close()


def main(workload, runs=3):
    worst = 0
    for staged in (False, True):
        results = [measure(Path(workload).resolve(), staged) for _ in range(int(runs))]
        print("after a stage:" if staged else "with no stage:")
        for name in results[0]:
            values = [result[name] for result in results]
            print(f"  {name:14} {statistics.median(values):6.1f} ({min(values):.1f} to {max(values):.1f})")
            worst = max(worst, *values) if "MiB" in name else worst
    return 0 if worst < MEMORY_TARGET_MIB else f"an agent took {worst:.0f} MiB, which misses the target"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
