"""Live moves that go through, and those that go back before the app has started on the target."""
import contextlib
import os
import sqlite3
import subprocess

import pytest

import ledger
from haproxy import HAProxy, wire
from harness import HOST, SANITIZERS, THOROUGH, matching, snapshot, until
from live import FOREVER


@pytest.mark.long
def test_many_moves_to_and_fro_under_load_lose_nothing_and_pass_each_audit(cluster, a, b, record_property):
    # The load adds files. At the full rate, each slow move of a sanitized build would make the next slower.
    load, pauses = cluster.load(a, b, rate=10 if SANITIZERS else 100), []
    moves = [(a, b), (b, a)] * (25 if THOROUGH else 2)
    for source, target in moves:
        last = cluster.verb("run", "--to", target.name)["last"]
        # A difference would have left the move stuck, or its acceptance a warning.
        assert (last["outcome"], last["warning"], last["source"]) == ("done", "", source.name)
        pauses.append(last["pause_ms"])
        acked = len(load.acked)
        until(lambda: len(load.acked) > acked + 1)
        assert load.acked[-1][2] == target.port and not source.serves()
    load.stop()
    assert load.lost(a.dir()) == [] and all(pause > 0 for pause in pauses)
    steps = [event["step"] for event in cluster.verb("log")]
    assert steps == "start cut seal sealed flip landed probe open finish finish".split() * len(moves)
    record_property("figure", f"{len(moves)} live moves: {len(load.acked)} writes acknowledged, none lost")


def test_the_audit_comes_after_open_and_the_source_parks_only_then(live):
    live.to_open()
    view = live.cluster.view()
    assert (view["state"], live.cluster.item("audit")["status"]) == ("open", "waiting")
    assert "audited" in view["waiting"] and live.b.serves() and live.a.dir().exists()
    live.block(live.a, "source/registry.delete_if_held")
    live.a.start()
    live.cluster.await_item("audit", "ok")
    live.unblock()
    live.assert_only(live.b, [1])
    assert len(live.a.parked("data/app.db")) == 1
    assert [moment["box"] for moment in until(lambda: live.b.heard("after_open"))] == [live.b.name]


@pytest.mark.parametrize("journal_mode", ["WAL", "DELETE"])
def test_what_is_written_up_to_the_cut_arrives_and_so_does_a_mapped_file(live, journal_mode):
    for box in (live.a, live.b):
        box.configure(app={"env": {"JOURNAL_MODE": journal_mode}})
    live.a.run("instance", "stop", HOST)
    live.a.run("instance", "start", HOST)
    ledger.ask(live.a.port, "POST", "/map/1")
    live.to_preparing()
    live.a.write(50)
    ledger.ask(live.a.port, "POST", "/map/2")
    live.a.run("setting", "set", HOST, "COLOUR=green")
    timers = live.a.json("timer", "add", HOST, "daily", "--every", "1d", "--post", "/timer/daily")
    live.unblock()
    live.assert_only(live.b, [1, 50])
    assert (live.b.dir() / "files/mapped").read_bytes() == b"00000002"
    assert (live.b.dir() / "files/upload-50").exists() and live.b.environment()["COLOUR"] == "green"
    assert live.b.json("timer", "list", HOST) == timers


def test_the_target_has_the_data_before_the_cut_while_the_app_and_its_timers_go_on(live):
    live.a.run("timer", "add", HOST, "often", "--every", "100ms", "--post", "/timer/often")
    live.to_preparing()
    assert matching(live.b.data, "staging/*/databases/*.db") and not live.b.dir().exists()
    fired = len(ledger.query(live.a.dir(), "SELECT * FROM firings"))
    until(lambda: len(ledger.query(live.a.dir(), "SELECT * FROM firings")) > fired + 1)
    assert live.cluster.view()["serving"] == "running"


def test_a_staged_copy_is_reused_and_a_stopped_instance_moves_without_being_started(live):
    live.cluster.verb("stage", "--to", live.b.name)
    lane = live.cluster.record()["staging"]["lane"]
    live.a.run("instance", "stop", HOST)
    live.to_preparing()
    assert live.cluster.record()["move"]["lane"] == lane
    live.unblock()
    assert live.end()["outcome"] == "done" and not live.b.serves()
    live.b.run("instance", "start", HOST)
    live.assert_only(live.b, [1])


def corrupt_database(live):
    path = live.a.dir() / "broken.db"
    subprocess.run(["sqlite3", path, "CREATE TABLE t(x); INSERT INTO t VALUES (zeroblob(20000))"], check=True)
    with open(path, "r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 4096)
    os.utime(path, (1, 1))
    live.b.configure(app={"block_on_damage": True})


def open_outside(live):
    live.a.configure(app={"box_env": {"ALSO_OPEN": str(live.cluster.witness / "outside.db")}})
    live.a.run("instance", "stop", HOST)
    live.a.run("instance", "start", HOST, status=1)


@pytest.mark.parametrize("spoil, words", [
    (lambda live: live.b.configure(app={"env": {"MODE": "other"}}), "these variables differ"),
    (lambda live: live.b.configure(app={"version": ["echo", "2.0"]}), "would run '2.0'"),
    (lambda live: live.a.configure(hooks={"before_cut": {"exec": ["false"]}}), "before_cut"),
    (corrupt_database, "broken.db: SQLite's integrity check reports"),
    (open_outside, "outside its directory"),
], ids=["env", "build", "before_cut", "integrity", "outside"])
def test_what_would_fail_the_move_is_found_before_the_app_is_stopped(live, spoil, words):
    spoil(live)
    pid = live.a.json("instance", "show", HOST)["pid"]
    last = live.run(status=4)["last"]
    assert (last["outcome"], last["pause_ms"]) == ("aborted", None) and words in last["reason"]
    assert live.a.json("instance", "show", HOST)["pid"] == pid
    live.assert_only(live.a, [1])
    assert [page["level"] for page in until(lambda: live.pages("reverted"))] == ["warning"]


def test_a_stray_is_waited_for_and_paged_while_the_app_serves(live):
    stray = sqlite3.connect(live.a.dir() / "app.db")
    stray.execute("SELECT * FROM ledger").fetchall()
    live.start()
    until(lambda: live.pages("stray-process"))
    until(lambda: f"process {os.getpid()} " in live.cluster.view()["waiting"])
    assert live.cluster.state() == "preparing" and live.a.serves()
    stray.close()
    live.assert_only(live.b, [1])
    until(lambda: live.pages("stray-process", firing=False))


@pytest.mark.parametrize("state", ["preparing", "stopping", "sealing", "landing"])
def test_an_abort_before_probing_reverts_and_closes_by_itself(live, state):
    getattr(live, f"to_{state}")()
    assert live.cluster.verb("abort")["state"] == "reverting"
    live.unblock()
    assert live.end()["outcome"] == "aborted"
    if not live.b.agent:
        live.b.start()
    live.assert_only(live.a, [1])
    assert live.run()["last"]["outcome"] == "done"


@pytest.mark.parametrize("state, deadline, judge", [("preparing", "preparing", "b"), ("stopping", "cut", "b"),
                                                    ("sealing", "cut", "a"), ("landing", "landing", "a"),
                                                    ("landing", "cut", "a")])
def test_either_box_aborts_a_move_that_is_past_a_deadline(live, state, deadline, judge):
    getattr(live, f"to_{state}")()
    getattr(live, judge).configure(moves={"deadlines": {deadline: "200ms"}})
    until(lambda: live.cluster.state() in ("reverting", "none"))
    live.unblock()
    last = live.end()
    assert last["outcome"] == "aborted" and f"moves.deadlines.{deadline} " in last["reason"]
    until(live.a.serves)


def test_the_soak_is_added_to_the_deadline_and_an_app_that_never_gets_healthy_meets_it(live):
    live.to_probing()
    live.a.configure(moves={"deadlines": {"landing": "1ms", "cut": "1ms"}})
    live.cluster.await_passes(live.a, "source")
    assert live.cluster.state() == "probing"
    live.cluster.verb("abort")
    live.end()

    live.a.configure(moves={"deadlines": None})
    live.b.configure(app={"health": {"soak": "0s", "timeout": FOREVER}})
    live.sicken(live.b)
    live.start()
    live.await_state("probing")
    live.b.configure(moves={"deadlines": {"landing": "300ms"}})
    last = live.end()
    assert last["outcome"] == "rolled_back" and "in state probing at the deadline" in last["reason"]


def test_a_source_that_loses_the_store_before_its_seal_serves_again_and_never_seals(live):
    live.a.configure(moves={"deadlines": {"outage": "200ms"}})
    live.to_sealing()
    away = live.cluster.store.with_name("away")
    live.cluster.store.rename(away)
    live.unblock()
    until(live.a.serves)
    live.a.write(2)
    away.rename(live.cluster.store)
    assert "out of reach during the cut" in live.end()["reason"]
    live.assert_only(live.a, [1, 2])


def test_a_source_that_may_have_written_its_seal_stays_stopped_through_an_outage(live):
    live.a.configure(moves={"deadlines": {"outage": "1ms"}})
    live.to_sealing()
    # The journal has the seal, and the pass ends before the store does.
    live.block(live.a, "sealer.journal.sealed")
    live.b.stop()
    until(lambda: "sealer.journal.sealed" in (live.a.faults / "points").read_text())
    away = live.cluster.store.with_name("away")
    live.cluster.store.rename(away)
    complaints = live.a.log().count("there is no store")
    until(lambda: live.a.log().count("there is no store") > complaints)
    assert not live.a.serves()
    live.unblock()
    away.rename(live.cluster.store)
    live.b.start()
    live.assert_only(live.b, [1])


def test_before_start_mends_an_app_that_would_be_healthy_on_the_wrong_data(live):
    outside = live.cluster.witness / "old.db"
    live.b.configure(app={"box_env": {"ALSO_OPEN": "{dir}/where"}})
    (live.a.dir() / "where").symlink_to(outside)
    last = live.run(status=4)["last"]
    assert last["outcome"] == "rolled_back" and str(outside) in last["reason"]
    outside.unlink()  # The two boxes share this machine's files.
    live.b.configure(hooks={"before_start": {"exec": ["rm", str(live.b.dir() / "where")]}})
    assert live.run()["last"]["outcome"] == "done"


def test_the_pause_has_no_report_listing_fleet_entry_or_event_in_its_way(live):
    live.run()
    for box, first, last in [(live.a, "source/runtime.stop", "core/store.put/records"),
                             (live.b, "landing.placed", "landing/runtime.start")]:
        points = (box.faults / "points").read_text().split()
        points = points[points.index(first):]
        pause = points[:points.index(last) + 1]
        assert pause.count("core/store.put/records") == 1
        assert not {f"core/store.put/{role}" for role in ("source", "sealer", "target")} & set(pause)


def test_behind_haproxy_no_request_fails_through_a_move_or_a_rollback(live):
    a, b, cluster = live.a, live.b, live.cluster
    with HAProxy(cluster) as proxy:
        wire([a, b], proxy)
        until(proxy.route)
        with proxy.writes() as load:
            load.await_more()
            live.to_probing()
            load.await_more()
            live.sicken(b)
            assert live.end()["outcome"] == "rolled_back"
            load.await_more()
            assert (load.lost(a.dir()), proxy.route()) == ([], ["127.0.0.1", str(a.port)])

            b.configure(app={"health": {"timeout": "300ms", "soak": "0s"}})
            assert live.run(status=4)["last"]["outcome"] == "rolled_back"
            load.await_more()

            (cluster.witness / f"sick-{b.port}").unlink()
            b.configure(app={"health": {"timeout": FOREVER}})
            assert live.run()["last"]["outcome"] == "done"
            load.await_more()
        assert (load.failures, load.lost(b.dir())) == ([], [])


def test_the_target_applies_the_first_parts_of_a_large_instance_while_the_rest_is_still_to_be_sent(live):
    with contextlib.closing(sqlite3.connect(live.a.dir() / "large.db")) as db, db:
        db.execute("CREATE TABLE t AS SELECT randomblob(17000000)")
    for number in range(10):
        (live.a.dir() / f"upload{number}").write_bytes(os.urandom(2_000_000))
    before = snapshot(live.a.dir())
    rounds, rest = live.cluster.root / "rounds", live.cluster.root / "the-rest-may-go"
    script = f"echo >>{rounds}; until test $(wc -l <{rounds}) -lt 3 -o -e {rest}; do sleep 0.05; done"
    live.a.rewire(hooks={"archive.send": {"before": [{"exec": ["/bin/sh", "-c", script]}]}})
    live.start()
    until(lambda: len(matching(live.b.data, "staging/**/*/*/upload*")) == 8)
    refused = live.cluster.ops.run("export", HOST, live.cluster.root / "out", status=None)
    assert refused.returncode != 0 and "lacks 2 of its files" in refused.stderr
    rest.touch()
    assert live.end()["outcome"] == "done"
    after = snapshot(live.b.dir())
    assert all(after[name] == before[name] for name in before if name.startswith(("large", "upload")))
