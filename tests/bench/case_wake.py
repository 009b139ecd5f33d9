"""The first request to a sleeping instance, against starting its app directly and by socket activation."""
import contextlib
import shutil

from harness import HOST, Cluster
from machine import need
from pair import running
from round_trips import CountingCluster
from rows import Row
from s3_servers import MinIO
from sleeping import await_asleep
from wakes import activated_ms, added_rows, direct_ms, sleepy_edge, wake_ms


DELAY_MS = 30


def sleeping_instance(cluster):
    edge = sleepy_edge(cluster, trace=None).start()
    edge.box.run("instance", "create", HOST, "--app", "ledger")
    await_asleep(edge.box)
    return edge


def measure(suite):
    need("systemd-socket-activate")
    count = 10 if suite.quick else 100 * suite.runs
    with running(Cluster()) as cluster:
        edge = sleeping_instance(cluster)
        copy, port = shutil.copytree(edge.box.dir(), cluster.root / "copy"), cluster.free_port()
        samples = [(direct_ms(copy, port), activated_ms(copy, port), wake_ms(edge)) for _ in range(count)]
    directs, activations, wakes = map(list, zip(*samples))
    direct = Row("Starting the app directly", directs, "ms")
    yield direct
    yield Row("Socket activation", activations, "ms")
    yield from added_rows("A wake", wakes, direct)

    need("minio")
    with contextlib.closing(MinIO(on_disk=True)) as server, running(CountingCluster(server)) as cluster:
        edge = sleeping_instance(cluster)
        cluster.set_delay(DELAY_MS / 1000)
        wakes = [wake_ms(edge) for _ in range(count)]
    yield from added_rows(f"A wake with the store {DELAY_MS} ms away", wakes, direct)
