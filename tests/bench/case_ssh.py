"""A move over one slow SSH link, laid out as `rehome migrate` does it, taking turns with rsync.

Each total runs from the first command to the first write that the new box acknowledges.
"""
import contextlib
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from client import Client
from edges import is_listening
from harness import Cluster, until
from pair import WRITES_BEFORE, Pair, running
from peer_pause import site_of
from rows import Row
from sshd import Sshd

ROUND_TRIP_SECONDS = 0.03
BYTES_A_SECOND = 100e6 / 8


@contextlib.contextmanager
def slow_ssh():
    with running(Cluster()) as cluster:
        sshd, port = Sshd(cluster), cluster.free_port()
        link = [Path(__file__).with_name("slow_link.py"), port, sshd.port, ROUND_TRIP_SECONDS, BYTES_A_SECOND]
        cluster.own(subprocess.Popen([sys.executable, "-B", *map(str, link)]))
        until(lambda: is_listening(port))
        sshd.reach_at(port)
        yield cluster, sshd


def with_rehome(workload):
    """Gives the pause in milliseconds, and the total in seconds."""
    with slow_ssh() as (cluster, sshd):
        pair = Pair(cluster, workload)
        pair.source.configure(store=sshd.url(cluster.store), plugins=sshd.plugins())
        os.sync()
        with pair.under_load() as client:
            client.await_writes(pair.source.port, WRITES_BEFORE)
            began = time.time()
            pair.run()
        return 1000 * client.pause(), client.first_write_on(pair.source.port) - began


def with_rsync(workload):
    """Both runs share one connection, so the pause has no login in it."""
    with slow_ssh() as (_, sshd), site_of(workload) as site:
        ssh = [*sshd.command(), "-S", str(sshd.root / "shared")]
        site.spawn([*ssh, "-M", "-N", "server"])
        until((sshd.root / "shared").exists)

        def rsync(options):
            site.sh(f'rsync -az {options} -e "$0" a/ "server:$PWD/b/"', shlex.join(ssh))

        os.sync()
        with Client(site.ports) as client:
            client.await_writes(site.ports[0], WRITES_BEFORE)
            began = time.time()
            rsync("")
            site.hand_over(client, "b", lambda: rsync("--delete --inplace --fsync"))
        client.check_held_by(site.root / "b")
        return 1000 * client.pause(), client.first_write_on(site.ports[0]) - began


def rows_of(name, runs):
    return (Row(f"Pause, {name}", [pause for pause, _ in runs], "ms"),
            Row(f"Total, {name}", [total for _, total in runs], "s"))


def measure(suite):
    workload = suite.workloads.get("reference")
    ours, theirs = zip(*[(with_rehome(workload), with_rsync(workload)) for _ in range(suite.runs)])
    (pause, total), (their_pause, their_total) = rows_of("rehome", ours), rows_of("rsync -z", theirs)
    yield from (their_pause, their_total)
    yield pause.at_most_times(0.25, their_pause.median, "rsync's")
    yield total.at_most_times(1, their_total.median, "rsync's")
