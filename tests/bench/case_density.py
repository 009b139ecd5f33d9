"""One box with very many sleeping instances: what they cost, and how long a restart and a wake take."""
import os
import random
import re
import shutil
import time
from pathlib import Path

from case_idle import clone, copy_document, insert_clones
from harness import HOST, Cluster, read_json, until
from pair import running
from processes import cpu_share
from rows import Row
from sleeping import await_asleep
from wakes import added_rows, direct_ms, first_answer, sleepy_edge, wake_ms


def clone_asleep(box, row, number, is_woken):
    """Writes what an instance leaves as it falls asleep. Those never woken share their data files."""
    row = clone(box, row, number, shutil.copy2 if is_woken else os.link)
    host = row["host"]
    copy_document(box.data / "asleep" / HOST, box.data / "asleep" / host, incarnation=row["incarnation"])
    if is_woken:
        shutil.copytree(box.data / "run" / HOST, box.data / "run" / host)
    # By the time that a box has this many, most have given up their ports.
    return {**row, "port": row["port"] if number < 1000 else 0}


def resident_mib(pids, field):
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(map(int, re.findall(rf"{field}:\s*(\d+)", statuses))) / 1024


def settle(edge, count):
    """Until the agent has read every record, and then had a quiet second, if it ever has one."""
    until(lambda: edge.ask(host="nobody.example.com") == 404)
    any(cpu_share([edge.box.agent.pid], 1) < 0.02 for _ in range(60))
    entry = read_json(edge.cluster.store / "fleet" / f"{edge.box.name}.json")
    assert len(entry["hosts"]) + entry["unlisted_asleep"] == count and not any(
        host["problem"] for host in entry["hosts"]), "the agent does not take the clones for its own"


def restart_seconds(edge, host):
    """From the start of the agent until a sleeping instance has answered."""
    edge.box.stop()
    began = time.monotonic()
    edge.box.start()
    first_answer(edge.port, host)
    return time.monotonic() - began


def measure(suite):
    count, seconds, wakes = (300, 3, 10) if suite.quick else (50000, 120, 100 * suite.runs)
    with running(Cluster()) as cluster:
        edge = sleepy_edge(cluster).start()
        box = edge.box
        box.run("instance", "create", HOST, "--app", "ledger")
        await_asleep(box)
        copy, port = shutil.copytree(box.dir(), cluster.root / "copy"), cluster.free_port()
        box.stop()
        chosen = random.sample(range(1, count), wakes + suite.runs)
        insert_clones(box, count, lambda _, row, number: clone_asleep(box, row, number, number in chosen))
        os.sync()
        hosts = [f"{number}.{HOST}" for number in chosen]
        box.start()
        settle(edge, count)
        restarts = []
        for _ in range(suite.runs):
            restarts.append(restart_seconds(edge, hosts.pop()))
            settle(edge, count)
        yield Row(f"Restart until a wake is served, {count:,} asleep", restarts, "s").at_most(10, max)

        pids = [box.agent.pid, *edge.pids()]
        share = 100 * cpu_share(pids, seconds)
        yield Row(f"Share of a core over {seconds} s, agent and edge", [share], "%").under(1)
        directs, woken = zip(*[(direct_ms(copy, port), wake_ms(edge, host)) for host in hosts])
        direct = Row("Starting the app directly", list(directs), "ms")
        yield direct
        yield from added_rows("A wake, each of another instance", list(woken), direct)
        yield Row("Memory of the agent and the edge", [resident_mib(pids, "VmRSS")], "MiB").under(256)
        yield Row("  the sum of their peaks", [resident_mib(pids, "VmHWM")], "MiB").under(256)
