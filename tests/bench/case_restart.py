"""How long an app is down after a crash or a reboot, when something else is wrong too."""
import contextlib
import os
import time

from harness import Cluster, until
from machine import need
from outages import add_unhealthy_instances, box_with_small_data_dir, crash, fill, launch_agent, reboot
from pair import default_box, running
from rows import Row
from s3_cluster import S3Cluster
from s3_servers import MinIO

TARGET_SECONDS = 3


def serving(box):
    box.write_config(app={"health": {"timeout": None, "soak": None}})
    box.start().create()
    return box


def downtime(box, mishap):
    """An agent that the mishap has ended is started at once."""
    mishap(box)
    began = time.monotonic()
    if not box.agent:
        launch_agent(box)
    until(box.serves)
    return time.monotonic() - began


def crash_with_agent(box):
    box.kill()
    crash(box)


def beside(count):
    with running(Cluster()) as cluster:
        box = serving(default_box(cluster, "a"))
        if count:
            add_unhealthy_instances(box, count)
        return downtime(box, crash)


def with_full_data_dir():
    with running(Cluster()) as cluster:
        box = serving(box_with_small_data_dir(cluster, default_box(cluster, "a")))
        fill(box.data)
        return downtime(box, crash)


def with_store_down(server, how, mishap):
    with running(S3Cluster(server, proxy={})) as cluster:
        box = serving(default_box(cluster, "a"))
        cluster.proxy.down = how
        return downtime(box, mishap)


def measure(suite):
    def row(label, sample, *arguments):
        """Each sample has a new instance, as an app that keeps crashing is restarted less and less often."""
        return Row(label, [sample(*arguments) for _ in range(suite.runs)], "s").at_most(TARGET_SECONDS, max)

    yield row("Restart after a crash", beside, 0)
    for count in (16, 40):
        yield row(f"  beside {count} unhealthy instances", beside, count)
    if os.geteuid() == 0:
        yield row("  with data_dir full", with_full_data_dir)
    else:
        yield Row("  with data_dir full", note="skipped: mounting a file system takes root")
    need("minio")
    with contextlib.closing(MinIO()) as server:
        yield row("  with a store that hangs", with_store_down, server, "silent", crash)
        yield row("  with that, and a new agent", with_store_down, server, "silent", crash_with_agent)
        yield row("Start after a reboot, with a store that hangs", with_store_down, server, "silent", reboot)
        yield row("  with a store that resets connections", with_store_down, server, "reset", reboot)
