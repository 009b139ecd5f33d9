"""The moves whose pause grows with the data. They have no targets."""
import os
import time

from pair import through_directory
from rows import Row


def offline(pair, _):
    pair.run("--offline")


def dirty_rollback(pair, client):
    pair.cluster.verb("start", "--to", pair.target.name)
    client.await_writes(pair.target.port, 200)
    pair.cluster.verb("abort")
    assert pair.cluster.verb("follow", status=4)["last"]["outcome"] == "rolled_back"


def stage_seconds(pair):
    os.sync()
    with pair.under_load():
        began = time.monotonic()
        pair.stage()
        return time.monotonic() - began


def roll_back(pair):
    pair.target.rewire(app={"health": {"soak": "1h"}})
    move = pair.measure(dirty_rollback)
    pair.target.rewire(app={"health": {"soak": "0s"}})
    return move


def rows_of(label, moves):
    yield Row(f"Pause, {label}", [move.pause_ms / 1000 for move in moves], "s")
    yield Row("  the whole move", [move.seconds for move in moves], "s")
    yield Row("  memory of the larger agent", [max(m.source_mib, m.target_mib) for m in moves], "MiB")


def measure(suite):
    with through_directory(suite.workloads.get("reference")) as pair:
        runs = [(pair.measure(offline), stage_seconds(pair), pair.measure(offline), roll_back(pair))
                for _ in range(suite.runs)]
    unstaged, stages, staged, rollbacks = map(list, zip(*runs))
    yield from rows_of("offline", unstaged)
    yield from rows_of("offline after `move stage`", staged)
    yield Row("  the `move stage` before it", stages, "s")
    yield from rows_of("rolled back after 200 writes", rollbacks)
