"""Processes other than the app that could still write to the source's data."""
import os
import signal
import subprocess
import sys

import pytest

import ledger
from harness import HOST, replace, snapshot, until

# It commits a row for each line that it reads, with a connection of its own, and says how that went.
WORKER = """
import sqlite3, sys
for line in sys.stdin:
    try:
        db = sqlite3.connect(sys.argv[1], isolation_level=None)
        db.execute("CREATE TABLE IF NOT EXISTS jobs(n)")
        db.execute("INSERT INTO jobs VALUES(?)", (line, ))
        db.close()
        print("committed", flush=True)
    except sqlite3.Error:
        print("failed", flush=True)
"""
HOLDER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
print(db.execute("SELECT count(*) FROM ledger").fetchall(), flush=True)
sys.stdin.read()
"""


def helper(cluster, program, path, **options):
    return cluster.own(subprocess.Popen([sys.executable, "-c", program, path], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True, **options))


def job(worker):
    print("job", file=worker.stdin, flush=True)
    return worker.stdout.readline().strip()


def hold_open(cluster, path):
    holder = helper(cluster, HOLDER, path)
    assert holder.stdout.readline()
    return holder


@pytest.mark.parametrize("mounted", [False, True], ids=["a folder", "a mount point"])
def test_a_worker_that_connects_for_each_job_fails_loudly_after_the_move(cluster, b, mounted):
    a = cluster.box("a")
    if mounted:
        cluster.mount(a.dir())
    a.start().create()
    workers = [
        helper(cluster, WORKER, "app.db", cwd=a.dir()),
        helper(cluster, WORKER, "../app.db", cwd=a.dir() / "files"),
        helper(cluster, WORKER, a.dir() / "app.db")
    ]
    assert [job(worker) for worker in workers] == ["committed"] * 3
    assert cluster.verb("run", "--to", b.name)["last"]["outcome"] == "done"
    [parked] = a.parked("data")
    before = snapshot(parked)
    assert [job(worker) for worker in workers] == ["failed"] * 3 and snapshot(parked) == before
    assert cluster.verb("run", "--to", a.name)["last"]["outcome"] == "done"


def test_a_commit_between_the_audit_and_the_parking_makes_the_move_stuck(live):
    worker = helper(live.cluster, WORKER, "app.db", cwd=live.a.dir())
    replace(live.a.faults / "kill", "source.journal.parking 1")
    live.start()
    until(live.a.agent.poll)
    assert job(worker) == "committed"
    live.a.start()
    until(lambda: live.cluster.state() == "none" or live.cluster.view()["stuck"])
    assert "-source/data, is not what was sealed and moved: app.db" in live.cluster.view()["stuck"]
    live.resolve("accept-difference")
    assert "differs from the data in use" in live.end()["warning"] and live.b.serves()


def test_a_worker_writes_to_the_served_database_after_a_rollback(live):
    worker = helper(live.cluster, WORKER, "app.db", cwd=live.a.dir())
    assert job(worker) == "committed"
    live.to_probing()
    live.b.write(2)
    live.sicken(live.b)
    live.assert_only(live.a, [1, 2])
    assert job(worker) == "committed"
    assert ledger.query(live.a.dir(), "SELECT count(*) FROM jobs") == [(2, )]


def test_a_parking_that_is_cut_short_is_completed_with_every_mode_and_attribute(cluster, a, b):
    deep = a.dir() / "files" / "one" / "two"
    deep.mkdir(parents=True)
    (deep / "upload").write_text("kept")
    os.setxattr(deep, "user.colour", b"green")
    deep.chmod(0o2550)
    replace(a.with_faults().faults / "kill", "park.renamed 1")
    cluster.verb("start", "--to", b.name)
    assert until(a.agent.poll) == -signal.SIGKILL
    (a.faults / "kill").unlink(missing_ok=True)
    a.start()
    assert cluster.verb("follow")["last"]["outcome"] == "done"
    [parked] = a.parked("data*")
    deep = parked / "files" / "one" / "two"
    assert (parked.name, (deep / "upload").read_text()) == ("data", "kept")
    assert (deep.stat().st_mode & 0o7777, os.getxattr(deep, "user.colour")) == (0o2550, b"green")


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_an_agent_that_is_not_root_waits_for_a_root_process_that_has_the_database_open(cluster, journal):
    a, b = (cluster.box(name, app={"env": {"JOURNAL_MODE": journal}}) for name in ("a", "b"))
    cluster.drop_root()
    b.start()
    a.start().create()
    a.write(1)
    holder = hold_open(cluster, a.dir() / "app.db")
    cluster.verb("start", "--to", b.name)
    # A connection to a WAL database holds a lock, which names it while the app still serves.
    unseen = "cannot see has the instance's data open: app.db"
    named = f"process {holder.pid} " if journal == "WAL" else unseen
    until(lambda: named in cluster.view()["waiting"] or cluster.state() == "none")
    assert cluster.record()["holder"] == "a" and a.serves() == (journal == "WAL")
    holder.communicate()
    assert cluster.verb("follow")["last"]["outcome"] == "done" and b.entries() == [1]


def test_a_writer_that_came_through_a_hard_link_holds_the_stop_up(cluster, a, b):
    os.link(a.dir() / "app.db", cluster.root / "link.db")
    with open(cluster.root / "link.db", "r+b"):
        cluster.verb("start", "--to", b.name, "--offline")
        until(lambda: "data open: app.db" in cluster.view()["waiting"], patience=20)
        assert cluster.verb("seal", status=3)["code"] == "not_stopped"
    assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_a_move_is_refused_while_the_app_serves_if_no_stop_could_be_proven(cluster):
    a, b = cluster.box("a"), cluster.box("b")
    cluster.drop_root()
    b.start()
    a.start().create()
    a.write(1)
    os.chown(a.dir() / "app.db", 0, 0)
    (a.dir() / "app.db").chmod(0o666)
    last = cluster.verb("run", "--to", b.name, status=4)["last"]
    assert "no stop can be proven" in last["reason"] and last["pause_ms"] is None


def test_the_source_is_not_parked_under_a_process_that_came_after_the_commit(cluster, a, b):
    cluster.advance(b, "landed")
    with a.away():
        cluster.verb("open")
        holder = hold_open(cluster, a.dir() / "app.db")
    until(lambda: f"process {holder.pid} " in cluster.view()["waiting"] or a.parked("data"))
    assert not a.parked("data") and until(b.serves)
    holder.communicate()
    assert cluster.verb("follow")["last"]["outcome"] == "done" and a.parked("data")


def test_a_deleted_instance_is_not_parked_under_a_process_that_has_it_open(cluster, a):
    holder = hold_open(cluster, a.dir() / "app.db")
    assert f"process {holder.pid} " in a.run("instance", "delete", HOST, status=1).stderr
    assert not a.parked("data")
    holder.communicate()
    until(lambda: a.parked("data/app.db"))
