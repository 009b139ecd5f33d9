"""Two boxes in the default config, and an instance that moves to and fro between them."""
import contextlib
import dataclasses
import os
import shutil
import sys
import tempfile
import time

from client import Client
from harness import Cluster, matching, until
from machine import bytes_in, need, need_room
from processes import PeakMemory
from round_trips import seconds_of
from s3_cluster import S3Cluster
from s3_servers import MinIO

WRITES_BEFORE = 150  # Enough to know the app's rate.
WRITES_AFTER = 10


@dataclasses.dataclass
class Move:
    pause_ms: float  # The longest gap between two writes, whenever it came.
    handover_ms: float  # The longest gap in which the app changed boxes.
    seconds: float
    source_mib: float
    target_mib: float
    rate_before: float
    rate_preparing: float | None


def default_box(cluster, name, **config):
    """Without the harness's quick heartbeat."""
    box = cluster.box(name)
    box.write_config(moves=None)
    box.write_config(**config)
    return box


@contextlib.contextmanager
def running(cluster):
    cluster.ops.write_config(moves=None)
    with contextlib.closing(cluster):
        try:
            yield cluster
        except Exception:
            for box in cluster.boxes[1:]:
                print(f"--- the log of {box.name}\n{box.log()[-3000:]}", file=sys.stderr)
            raise


@contextlib.contextmanager
def through_directory(workload, **config):
    with running(Cluster()) as cluster:
        yield Pair(cluster, workload, **config)


@contextlib.contextmanager
def through_minio(workload, kind=S3Cluster, **config):
    need("minio")
    with contextlib.closing(MinIO(on_disk=True)) as server, running(kind(server)) as cluster:
        yield Pair(cluster, workload, **config)


class Pair:
    """`source` is whichever box holds the instance now."""
    def __init__(self, cluster, workload, **config):
        need_room(tempfile.gettempdir(), 3 * bytes_in(workload))
        self.cluster, self.next_entry = cluster, 1
        self.source, self.target = (default_box(cluster, name, **config).start() for name in "ab")
        self.source.create("--from", workload, "--env-file", workload / "app.env")
        until(self.source.serves)

    def time_of(self, state):
        """When the newest move reached it, by the wall clock; or nothing."""
        history = self.cluster.record()["history"]
        return next((seconds_of(event["at"]) for event in history if event["to"] == state), None)

    def stage(self):
        self.cluster.verb("stage", "--to", self.target.name)

    def run(self, *options):
        self.moved(self.cluster.verb("run", "--to", self.target.name, *options))

    def moved(self, view):
        assert view["last"]["outcome"] == "done", view["last"]
        self.source, self.target = self.target, self.source

    def lane(self):
        """The objects of all lanes in a directory store."""
        return [path for path in self.cluster.staged() if path.is_file()]

    def clear_up(self):
        """Leaves neither work nor data for the next measurement to meet."""
        for box in (self.source, self.target):
            until(lambda: not matching(box.data, "journals/*/*") + matching(box.data, "staging/*"),
                  f"a cleared {box.name}")
            for parked in matching(box.data, "parked/*/*"):
                shutil.rmtree(parked)

    @contextlib.contextmanager
    def under_load(self):
        """Checks at its end that the holder has every write."""
        with Client([self.source.port, self.target.port], self.next_entry) as client:
            yield client
            client.await_writes(self.source.port, WRITES_AFTER)
        client.check_held_by(self.source.dir())
        self.next_entry += len(client.acked)

    def measure(self, move=lambda pair, client: pair.run()):
        """By default a live move."""
        source, target = self.source, self.target
        os.sync()
        with PeakMemory(source, target) as peak, self.under_load() as client:
            client.await_writes(source.port, WRITES_AFTER)
            warm = time.time()
            client.await_writes(source.port, WRITES_BEFORE)
            began = time.time()
            move(self, client)
            seconds = time.time() - began
        self.clear_up()
        preparing = self.time_of("preparing")
        return Move(1000 * client.pause(), max(client.handovers_ms()), seconds, peak.mib[source],
                    peak.mib[target], client.rate_between(warm, began),
                    preparing and client.rate_between(preparing, self.time_of("stopping")))
