"""Making standby copies, and using them."""
import datetime
import time

import ledger
from harness import HOST, end_supervisor, read_json, until


def copied_at(cluster):
    written = cluster.ops.json("instance", "show", HOST)["standby_at"]
    return datetime.datetime.fromisoformat(written).timestamp() if written else 0


def await_copy(cluster):
    """Of all that is written by now."""
    now = time.time()
    until(lambda: copied_at(cluster) > now, "a standby copy")


def replicate(box, every="200ms"):
    box.run("instance", "replicate", HOST, "--every", every)
    until(lambda: copied_at(box.cluster))


def power_off(box):
    box.kill()
    end_supervisor(read_json(box.data / "run" / HOST / "process.json")["supervisor"])


def relocate(cluster, to="uk-1", **keywords):
    return cluster.ops.json("relocate", HOST, "--to", to, "--yes", **keywords)


def export(cluster, name, *options, **keywords):
    return cluster.ops.json("export", HOST, cluster.root / name, *options, **keywords)


def entries(directory):
    assert ledger.query(directory, "PRAGMA integrity_check") == [("ok", )]
    return [n for (n, ) in ledger.query(directory, "SELECT n FROM ledger")]


def lanes(cluster):
    return sorted({path.parents[1].name for path in cluster.staged("*.age")})
