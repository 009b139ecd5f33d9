"""The operator's own process writes the lock and the record, and can be killed between the two."""
import collections
import signal

import pytest

from harness import HOST, editing, read_json, replace, sample

# An agent frees the slot of a move that has ended too. When it is first, the command has nothing to write.
FREEING_THE_SLOT = ("core/store.put/lock", 2)


@pytest.mark.long
def test_move_run_can_be_killed_at_each_of_its_fault_points(cluster, a, b, record_property):
    ops = cluster.ops.with_faults()
    load = cluster.load(a, b, rate=30)
    cluster.move(b)
    points = collections.Counter((ops.faults / "points").read_text().split())
    # Whether it has to log an agent's transition as well depends on timing.
    points["log_event/store.put/events"] = points["core/store.put/records"]
    points |= collections.Counter(dict([FREEING_THE_SLOT]))
    source, target = b, a
    kills = sample(((point, time) for point, count in points.items() for time in range(1, count + 1)), 4)
    for point, time in kills:
        replace(ops.faults / "kill", f"{point} {time}")
        for _ in range(10 if (point, time) == FREEING_THE_SLOT else 1):
            (ops.faults / "points").write_text("")
            done = ops.run("move", "run", HOST, "--to", target.name, "--offline", status=None)
            if done.returncode != 0:
                break
            source, target = target, source
        assert done.returncode == -signal.SIGKILL, (point, time, done.stderr)
        if cluster.state() != "none":
            cluster.verb("follow")
        # A slot that was left behind stops counting once it is old.
        with editing(cluster.store / "lock.json") as lock:
            for slot in lock["slots"]:
                slot["at"] = "2020-01-01T00:00:00Z"
        if cluster.record()["holder"] == source.name:
            cluster.move(target)
        assert target.serves() and not source.serves() and load.lost(target.dir()) == [], (point, time)
        last = cluster.record()["last"]["id"]
        assert len([event for event in cluster.verb("log") if event["move"] == last]) == 8, (point, time)
        source, target = target, source
    cluster.move(target)
    assert read_json(cluster.store / "lock.json")["slots"] == []
    record_property("figure", f"crash sweep, the command: killed at {len(kills)} fault points")
