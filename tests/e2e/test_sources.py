"""The stop: source boxes, stray processes, and what is found before any downtime."""
import fcntl
import os
import re
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import HOST, editing, until


def start(cluster, target):
    return cluster.verb("start", "--to", target.name, "--offline")


def test_every_box_of_the_source_region_must_prove_the_stop(cluster, a, b):
    other = cluster.box("ie-2", region="ie", apps=None).start()
    other.kill()
    assert start(cluster, b)["boxes"] == ["ie-1", "ie-2"]
    until(lambda: "ie-2" in cluster.view()["waiting"])
    assert cluster.verb("seal", status=3)["code"] == "not_stopped"
    other.start()
    assert cluster.verb("follow")["last"]["outcome"] == "done"
    assert b.entries() == [1] and other.registry("SELECT * FROM instances") == []


def test_data_on_a_second_source_box_stops_the_seal_and_both_copies_are_kept(cluster, a, b):
    other = cluster.box("ie-2", region="ie").start()
    other.dir().mkdir(parents=True)
    (other.dir() / "notes").write_text("somebody's")
    assert cluster.move(b, status=4)["failed"]
    assert cluster.verb("seal", status=3)["code"] == "data_on_several_boxes"
    cluster.abort()
    assert a.serves() and (other.dir() / "notes").read_text() == "somebody's"
    assert other.registry("SELECT * FROM instances") == []


def test_a_box_of_another_region_is_not_consulted(cluster, a, b):
    cluster.box("us-1", region="us", hooks={"source": "off"}).start().kill()
    assert cluster.move(b)["last"]["outcome"] == "done"


def test_a_stray_process_is_never_killed_but_waited_for_and_paged_once(cluster, a, b):
    a.recording("page")
    stray = sqlite3.connect(a.dir() / "app.db", isolation_level=None)
    stray.execute("SELECT * FROM ledger").fetchall()
    start(cluster, b)
    until(lambda: str(os.getpid()) in cluster.view()["waiting"])
    cluster.await_passes(a, "source")
    assert cluster.verb("seal", status=3)["code"] == "not_stopped"
    (page,) = until(lambda: a.heard("page"))
    assert (page["rule"], page["level"], page["host"], page["firing"]) == ("stray-process", "incident", HOST,
                                                                           True)
    assert page["body"].endswith(f"rehome move status {HOST}")
    stray.execute("INSERT INTO ledger VALUES(7)")
    stray.close()
    cluster.verb("follow")
    assert b.entries() == [1, 7]


def test_a_process_that_turns_up_after_the_seal_holds_up_the_flip(cluster, a, b):
    cluster.advance(b, "sealed")
    with open(a.dir() / "app.db", "rb"):
        cluster.await_passes(a, "source")
        assert cluster.verb("flip", status=3)["code"] == "process_left"
    cluster.verb("follow")


def test_what_cannot_move_is_found_while_the_app_still_serves(cluster, a, b):
    for name in ("one", "two", "three"):
        (a.dir() / name).touch()
    a.configure(app={"max_entries": 2})
    pid = a.json("instance", "show", HOST)["pid"]
    assert "max_entries" in a.json("move", "start", HOST, "--to", b.name, "--offline", "--dry-run",
                                   status=3)["blockers"][0]["error"]
    assert "max_entries" in cluster.move(b, status=4)["waiting"]
    cluster.abort()
    assert a.json("instance", "show", HOST)["pid"] == pid


def test_an_app_with_a_database_outside_its_directory_is_refused_unless_that_is_listed(cluster, b):
    elsewhere = cluster.root / "elsewhere.db"
    sqlite3.connect(elsewhere).executescript("CREATE TABLE t(x)").connection.close()
    a = cluster.box("a")
    plain = a.config["apps"]["ledger"]["command"]
    a.configure(app={
        "command": ["/bin/sh", "-c", f'exec "$@" 7<{elsewhere}', "sh", *plain], "outside": [str(elsewhere)]
    })
    a.start().create()
    a.configure(app={"outside": None})
    assert str(elsewhere) in cluster.move(b, status=4)["waiting"] and a.serves()
    a.configure(app={"outside": [str(elsewhere)]})
    assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_a_fenced_source_does_not_start_the_app_after_a_restart(cluster, a, b):
    cluster.advance(b, "stopping")
    a.kill()
    # Even with the hold gone and the store out of reach, the fence alone is enough.
    a.registry("UPDATE instances SET hold = ''")
    cluster.store.rename(cluster.root / "unmounted")
    a.start()
    until(lambda: "fenced" in a.log())
    assert not a.serves()
    (cluster.root / "unmounted").rename(cluster.store)
    cluster.verb("follow")
    assert b.entries() == [1]


@pytest.mark.parametrize("missing", ["data", "marker.json", "."])
def test_missing_data_is_never_moved_as_an_empty_instance(cluster, a, b, missing):
    a.run("instance", "stop", HOST)
    path = a.home() / missing
    path.rename(a.root / "unmounted")
    assert not a.json("move", "run", HOST, "--to", b.name, "--offline", "--dry-run", status=3)["ok"]
    assert "does not have the data" in cluster.move(b, status=4)["waiting"]
    (a.root / "unmounted").rename(path)
    cluster.verb("follow")
    assert b.entries() == [1]


def test_an_abort_keeps_the_sealed_copy_while_the_source_has_lost_its_own(cluster, a, b):
    cluster.advance(b, "sealed")
    shutil.rmtree(a.dir())
    cluster.verb("abort")
    until(lambda: "the sealed copy is kept" in cluster.view()["waiting"])
    assert cluster.verb("finish", status=3)["code"] == "not_settled"
    assert a.json("export", HOST, a.dir())["copy"] == "sealed"
    until(lambda: not cluster.view()["waiting"])
    assert cluster.verb("finish")["last"]["outcome"] == "aborted"
    until(a.serves)
    assert a.entries() == [1]


@pytest.mark.parametrize("generation, outcome", [(1, "done"), (0, "aborted")])
def test_the_one_box_with_data_seals_unless_its_copy_is_stale(cluster, a, b, generation, outcome):
    other = cluster.box("ie-2", region="ie").start()
    a.run("instance", "stop", HOST)
    other.home().parent.mkdir()
    a.home().rename(other.home())
    with editing(other.home() / "marker.json") as marker:
        marker["generation"] = generation
    if outcome == "done":
        assert cluster.advance(b, "sealed")["sealer"] == "ie-2"
        cluster.verb("follow")
        assert b.entries() == [1] and other.parked("data/app.db")
    else:
        assert "generation 0" in cluster.move(b, status=4)["waiting"]
        cluster.abort()
        assert other.entries() == [1] and not b.dir().exists()


def test_a_box_that_returns_amid_a_later_move_parks_its_old_copy_before_it_takes_part(cluster, a, b):
    other = cluster.box("ie-2", region="ie").start()
    a.run("instance", "stop", HOST)
    with a.away():
        shutil.copytree(a.data, a.root / "backup")
    cluster.move(other)
    a.kill()
    shutil.rmtree(a.data)
    (a.root / "backup").rename(a.data)
    cluster.verb("start", "--to", b.name, "--offline")
    # A role waits for this lock, and so gets it before the supervisor, which only tries it.
    with open(a.data / "locks" / HOST) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        a.start()
        until(lambda: re.search(rf"-> FLOCK .* {a.agent.pid} ", Path("/proc/locks").read_text()))
    assert cluster.advance(b, "sealed")["sealer"] == "ie-2"
    assert a.parked("data/app.db") and not a.home().exists()


def test_the_route_pauses_before_the_stop_and_resumes_on_the_box_that_serves(cluster, a, b):
    for box in (a, b):
        box.recording("route.pause", "route.point", "route.resume", "before_cut", "after_open")
    cluster.advance(b, "landed")
    cluster.abort()
    assert (a.heard(), b.heard()) == (["before_cut", "route.pause", "route.point", "route.resume"], [])
    cluster.move(b)
    until(lambda: b.heard() == ["route.point", "route.resume", "after_open"])
    (pointed,) = b.heard("route.point")
    assert (pointed["host"], pointed["box"], pointed["port"]) == (HOST, "uk-1", b.port)


@pytest.mark.parametrize("what", ["database", "file"])
def test_a_write_to_the_source_after_the_seal_stops_the_open_and_a_mere_reader_does_not(cluster, a, b, what):
    def run(sql):
        with a.away():
            sqlite3.connect(a.dir() / "app.db").executescript(sql).connection.close()
        cluster.await_passes(a, "sealer")

    cluster.advance(b, "landed")
    run("SELECT * FROM ledger")
    assert cluster.item("audit")["status"] == "ok"
    if what == "database":
        run("INSERT INTO ledger VALUES(7)")
    else:
        (a.dir() / "late").write_text("written by a cron job")
    cluster.await_item("audit", "failed")
    assert "changed since the seal" in cluster.verb("open", status=3)["error"]
    cluster.abort()
    cluster.move(b)
    assert b.entries() == [1, 7] if what == "database" else (b.dir() / "late").exists()


def test_a_target_whose_data_store_is_gone_blocks_neither_the_abort_nor_the_next_move(cluster, a, b):
    bulk = cluster.root / "bulk"
    lost = cluster.box("us-1", region="us", data_store=str(bulk)).start()
    cluster.advance(lost, "landed")
    lost.kill()
    bulk.rename(cluster.root / "unmounted")
    cluster.abort()
    cluster.move(b)
    assert b.entries() == [1]
    (cluster.root / "unmounted").rename(bulk)
    until(lambda: not list(bulk.glob("lanes/*")))


@pytest.mark.parametrize("state", ["stopping", "sealed", "landed", "open", "finishing"])
def test_a_move_goes_on_after_a_store_outage(cluster, a, b, state):
    cluster.advance(b, state)
    cluster.store.rename(cluster.root / "unmounted")
    for box in (a, b):
        until(lambda: "there is no store" in box.log())
    assert not a.serves() and b.serves() == (state in ("open", "finishing"))
    (cluster.root / "unmounted").rename(cluster.store)
    assert cluster.verb("follow")["last"]["outcome"] == "done" and b.entries() == [1]


def test_a_dry_run_on_the_holder_finds_a_database_outside_the_directory(cluster, a, b):
    a.run("instance", "stop", HOST)
    a.configure(app={"box_env": {"ALSO_OPEN": str(a.root / "other.db")}})
    assert "outside its directory" in a.run("instance", "start", HOST, status=1).stderr
    (blocker, ) = a.json("move", "run", HOST, "--to", b.name, "--dry-run", status=3)["blockers"]
    assert "other.db, outside its directory" in blocker["error"]


def test_no_box_is_forgotten_while_a_record_is_unreadable(cluster, a):
    a.stop()
    cluster.record_file().write_text("{")
    assert cluster.ops.json("box", "forget", a.name, status=1)["code"] == "unreadable_object"


def test_the_app_serves_until_every_source_box_has_been_heard(cluster, a, b):
    other = cluster.box("ie-2", region="ie").start()
    other.kill()
    cluster.verb("start", "--to", b.name, "--offline")
    until(lambda: "box ie-2 has yet to run its checks" in str(cluster.view()["reports"]))
    a.write(2)
    other.start()
    cluster.verb("follow")
    assert b.entries() == [1, 2]
