#!/usr/bin/python3
"""move.py WORKLOAD_DIR [RUNS [KIND...]]: time, pause and each agent's peak memory, for each kind of move.

WORKLOAD_DIR is what `workload.py create` made. The ledger takes about 100 writes a second throughout.
"""
import re
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness import HOST, Cluster, until  # noqa: E402

MEMORY_TARGET_MIB = 128
KINDS = ["restart", "live", "rollback", "staged", "offline"]


def peak_mib(box):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{box.agent.pid}/status").read_text())[1]) / 1024


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def restart(cluster, source, target, load):
    """For comparison: `instance stop` and `instance start`, with no move."""
    for wish in ("stop", "start"):
        source.run("instance", wish, HOST)
    return {}, source


def live(cluster, source, target, load):
    return {"move run (s)": timed(lambda: cluster.verb("run", "--to", "b"))}, target


def rollback(cluster, source, target, load):
    """Of a target that has taken 200 writes. The pause is the longer one, on the way back."""
    target.configure(app={"health": {"soak": "1h"}})
    cluster.verb("start", "--to", "b")
    until(lambda: sum(port == target.port for _, _, port in load.acked) >= 200)
    cluster.verb("abort")
    cluster.verb("follow", status=4)
    return {}, source


def staged(cluster, *others):
    figures = {"stage (s)": timed(lambda: cluster.verb("stage", "--to", "b"))}
    more, holder = offline(cluster, *others)
    return {**figures, **more}, holder


def offline(cluster, source, target, load):
    return {"move run (s)": timed(lambda: cluster.move(target))}, target


def measure(workload, kind):
    cluster = Cluster()
    try:
        source, target = (cluster.box(name, moves=None).start() for name in "ab")
        source.create("--from", workload, "--env-file", workload / "app.env")
        load = cluster.load(source, target)
        until(lambda: len(load.acked) > 100)
        figures, holder = globals()[kind](cluster, source, target, load)
        acked = len(load.acked)
        until(lambda: len(load.acked) > acked + 1)
        load.stop()
        assert load.lost(holder.dir()) == [], "acknowledged writes were lost"
        if kind != "restart":
            figures["pause_ms"] = cluster.record()["last"]["pause_ms"]
        return {
            **figures, "pause (ms)": load.pause() * 1000, "source (MiB)": peak_mib(source), "target (MiB)":
            peak_mib(target)
        }
    finally:
        cluster.close()


def main(workload, runs=3, *kinds):
    worst = 0
    for kind in kinds or KINDS:
        results = [measure(Path(workload).resolve(), kind) for _ in range(int(runs))]
        print(f"{kind}:")
        for name in results[0]:
            values = [result[name] for result in results]
            print(f"  {name:14} {statistics.median(values):8.1f} ({min(values):.1f} to {max(values):.1f})")
            worst = max(worst, *values) if "MiB" in name else worst
    return 0 if worst < MEMORY_TARGET_MIB else f"an agent took {worst:.0f} MiB, which misses the target"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
