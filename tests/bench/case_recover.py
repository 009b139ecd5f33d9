"""`box recover` of a box that has died just now, while a client of each tenant writes through an edge."""
import time

import ledger
from dead_box import DoomedBox
from harness import Cluster, until
from pair import running
from rows import Row


def recover_once(count):
    """Returns the seconds until the last tenant serves, those of the command, and the failed requests."""
    with running(Cluster()) as cluster:
        site = DoomedBox(cluster, count, every="10s", app={"health": {"soak": None}}, moves=None)
        with site.with_edges().start().load(rate=5) as loads:
            site.power_off()
            began = time.monotonic()
            assert site.recover("--yes")["recovered"] == count
            ended = time.monotonic()
            until(lambda: all(load.acked[-1][1] > ended for load in loads.values()), "every tenant")
        # An answer of the dead box may still have been on its way when the clock started.
        since = {host: [(n, at) for n, at, _ in load.acked if at > began + 1] for host, load in loads.items()}
        for host, box in site.holders().items():
            kept = {n for (n, ) in ledger.query(site.boxes[box].dir(host), "SELECT n FROM ledger")}
            assert {n for n, _ in since[host]} <= kept
        return (max(acked[0][1] for acked in since.values()) - began, ended - began,
                sum(len(load.failures) for load in loads.values()))


def measure(suite):
    count = 4 if suite.quick else 30
    serving, whole, failed = map(list, zip(*(recover_once(count) for _ in range(suite.runs))))
    yield Row(f"Until all {count} tenants serve again", serving, "s").at_most(60, max)
    yield Row("Until the command ends", whole, "s")
    yield Row("Requests that failed, as the box died", failed)
