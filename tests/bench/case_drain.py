"""A drain of many small sleeping instances to one other box, with default settings."""
import os
import random
import resource
import time

from case_density import clone_asleep, settle
from case_idle import insert_clones
from harness import HOST, Cluster, matching, until
from pair import running
from processes import cpu_seconds
from rows import Row
from sleeping import await_asleep, starts
from wakes import first_answer, sleepy_edge

ENTRIES = 5  # Each is a row of the database and a file.


def started_edge(cluster, name, ports):
    edge = sleepy_edge(cluster, name, ports)
    edge.box.write_config(app={"sleep": {"after": "1s"}})
    return edge.start()


def populate(cluster, count):
    """Returns the two boxes' edges. The first has the instances."""
    source, target = started_edge(cluster, "a", "10000-10999"), started_edge(cluster, "b", "11000-11999")
    source.box.run("instance", "create", HOST, "--app", "ledger")
    for entry in range(ENTRIES):
        until(lambda: source.ask(f"/entries/e{entry}", "POST") == 200)
    await_asleep(source.box)
    source.box.stop()
    insert_clones(source.box, count, lambda *each: clone_asleep(*each, is_woken=True))
    os.sync()
    source.box.start()
    settle(source, count)
    return source, target


def processor_seconds(edges):
    """Those of the agents, the edges, and the commands that have ended."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    pids = [pid for edge in edges for pid in (edge.box.agent.pid, *edge.pids())]
    return commands.ru_utime + commands.ru_stime + sum(map(cpu_seconds, pids))


def drain_once(count):
    """Returns the seconds, and the processor's milliseconds for each instance."""
    with running(Cluster()) as cluster:
        source, target = edges = populate(cluster, count)
        hosts = [HOST, *(f"{number}.{HOST}" for number in range(1, count))]
        woken = starts(source.box)
        spent, began = processor_seconds(edges), time.monotonic()
        report = cluster.ops.json("box", "drain", "a", "--to", "b")
        seconds, spent = time.monotonic() - began, processor_seconds(edges) - spent
        assert report["moved"] == count == len(matching(target.box.data, "asleep/*"))
        assert sum(starts(source.box, f" {host}") for host in hosts) == woken, "an instance woke on the source"
        for host in random.sample(hosts, 10):
            first_answer(source.port, host)
        return seconds, 1000 * spent / count


def measure(suite):
    count = 40 if suite.quick else 1000
    seconds, spent = map(list, zip(*(drain_once(count) for _ in range(suite.runs))))
    yield Row(f"Draining {count:,} sleeping instances", seconds, "s").under(180)
    yield Row("  processor time for each, of all processes", spent, "ms")
