"""An agent that holds many stopped instances, and has nothing to do."""
import contextlib
import json
import os
import secrets
import shutil
import sqlite3
import time

from harness import HOST, Cluster, read_json, until
from pair import default_box, running
from processes import agent_with_helpers, cpu_share, resident_mib
from rows import Row

STATUS_SAMPLES = 20


def copy_document(source, destination, **changes):
    destination.write_text(json.dumps({**read_json(source), "nonce": secrets.token_hex(8), **changes}))


def clone(box, row, number, copy_file=shutil.copy2):
    """Writes what `instance create --stopped` would have, and gives the row for the registry."""
    host, incarnation = f"{number}.{HOST}", f"in_{secrets.token_hex(10)}"
    shutil.copytree(box.home(), box.home(host), copy_function=copy_file, ignore=lambda *_: ["marker.json"])
    copy_document(box.home() / "marker.json", box.home(host) / "marker.json", incarnation=incarnation)
    cluster = box.cluster
    copy_document(cluster.record_file(), cluster.record_file(host), host=host, incarnation=incarnation)
    # The store's own writes leave this mark in a file's time. Without it, each listing hashes every record.
    os.utime(cluster.record_file(host), ns=(time.time_ns() // 1000 * 1000 + 777, ) * 2)
    return {**row, "host": host, "incarnation": incarnation, "port": row["port"] + number,
            "dir": str(box.dir(host))}


def populate(box, count):
    box.start().create("--stopped")
    until(lambda: box.cluster.view()["serving"] == "stopped")
    box.stop()
    insert_clones(box, count, clone)


def insert_clones(box, count, make):
    with contextlib.closing(sqlite3.connect(box.data / "registry.db")) as db, db:
        db.row_factory = sqlite3.Row
        row = dict(db.execute("SELECT * FROM instances").fetchone())
        db.executemany(f"INSERT INTO instances VALUES({', '.join(f':{column}' for column in row)})",
                       [make(box, row, number) for number in range(1, count)])


def settle(box, count):
    """Until the agent has reported on every instance, and then had a quiet second, if it ever has one."""
    def reported():
        entry = read_json(box.cluster.store / "fleet" / f"{box.name}.json")
        return [host for host in entry["hosts"] if host["revision"] > 0]

    until(lambda: len(reported()) == count, "a fleet entry with every instance")
    problems = {host["problem"] for host in reported()} - {""}
    assert not problems, f"the agent does not take the clones for its own: {problems}"
    any(cpu_share([box.agent.pid], 1) < 0.02 for _ in range(30))


def status_ms(cluster):
    began = time.monotonic()
    cluster.view()
    return 1000 * (time.monotonic() - began)


def measure(suite):
    # Long enough for the agent's rarest work: at this count, it lists the records every 330 s.
    count, seconds = (300, 3) if suite.quick else (10000, 340)
    with running(Cluster()) as cluster:
        box = default_box(cluster, "a", app={"port": "20000-30000"})
        populate(box, count)
        os.sync()
        settle(box.start(), count)
        share = cpu_share(agent_with_helpers(box), seconds)
        yield Row(f"Share of a core over {seconds} s, {count:,} instances", [100 * share], "%").under(1)
        yield Row("Memory of the idle agent", [resident_mib(box, "VmRSS")], "MiB").at_most(128)
        yield Row("Memory of the idle agent, at its peak", [resident_mib(box)], "MiB").at_most(128)
        latencies = [status_ms(cluster) for _ in range(STATUS_SAMPLES)]
        yield Row(f"`move status`, {count:,} instances", latencies, "ms").under(50)
