"""A whole move of an idle app through MinIO, until it is open, taking turns with the pipeline."""
import os
import time

import peer_copy
from harness import HOST, until
from machine import MIB, lacks
from pair import through_minio
from rows import Row

# Keeps the lane from being cleared away before it is counted. The move is open by then.
AFTER_OPEN = ["/bin/sh", "-c", 'touch "$0"; while test -e "$0"; do sleep 0.05; done']


def whole_move(pair, opened):
    """The seconds from `move start` to open, and the bytes in the lane."""
    cluster = pair.cluster
    with pair.under_load() as client:
        pass  # A few writes, which the move must not lose.
    os.sync()
    began = time.time()
    cluster.verb("start", "--to", pair.target.name)
    follower = cluster.ops.spawn("--json", "move", "follow", HOST)
    until(lambda: opened.exists() or follower.poll() is not None, "the open")
    assert opened.exists(), follower.communicate()
    stored = cluster.server.stored_bytes(cluster.buckets["control"], "lanes/")
    assert cluster.state() == "open" and stored, "the lane was cleared before it was counted"
    opened.unlink()
    follower.communicate()
    pair.moved(cluster.view())
    client.check_held_by(pair.source.dir())
    pair.clear_up()
    return pair.time_of("open") - began, stored


def rows_of(name, runs):
    return (Row(f"Whole move, {name}", [seconds for seconds, _ in runs], "s"),
            Row(f"Stored, {name}", [stored / MIB for _, stored in runs], "MiB"))


def measure(suite):
    workload, no_peer, ours, theirs = suite.workloads.get("reference"), lacks(*peer_copy.PROGRAMS), [], []
    with through_minio(workload) as pair:
        opened = pair.cluster.root / "opened"
        for box in (pair.source, pair.target):
            box.rewire(hooks={"after_open": {"exec": [*AFTER_OPEN, str(opened)]}})
        for _ in range(suite.runs):
            ours.append(whole_move(pair, opened))
            if not no_peer:
                theirs.append(peer_copy.pipeline(workload, pair.cluster.server))
    seconds, stored = rows_of("rehome", ours)
    if no_peer:
        yield from (Row("The pipeline", note=f"skipped: {no_peer}"), seconds, stored)
        return
    their_seconds, their_stored = rows_of("the pipeline", theirs)
    yield from (their_seconds, their_stored)
    yield seconds.at_most_times(0.5, their_seconds.median, "the pipeline's")
    yield stored.at_most_times(1.15, their_stored.median, "the pipeline's")
